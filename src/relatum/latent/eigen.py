"""The leading eigenvectors of a symmetric matrix that is known only by its products."""

from collections.abc import Callable

import numpy as np

_SPARE = 8  # vectors beyond those wanted, which speed the last of them up
_DEPTH, _TOLERANCE, _NOISE = 4, 3e-3, 3e-7


def leading(
    multiply: Callable[[np.ndarray], np.ndarray], size: int, count: int, rounds: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Give the `count` largest eigenvalues, falling, and their vectors as columns.

    This is a restarted block Krylov method. A block costs little more than one vector does, and unlike ARPACK it finds
    every copy of a repeated eigenvalue, as graphs with several components have.
    """
    width = -(-(count + _SPARE) // 16) * 16
    if size <= _DEPTH * width:
        values, vectors = np.linalg.eigh(multiply(np.eye(size, dtype=np.float32)).astype(float))
        return values[::-1][:count], vectors[:, ::-1][:, :count].astype(np.float32)
    vectors = _orthonormal(random.standard_normal((size, width), np.float32), [])
    products = multiply(vectors)
    for _ in range(rounds):
        basis, images = [vectors], [products]
        while len(basis) < _DEPTH and (block := _orthonormal(images[-1], basis)).shape[1]:
            basis.append(block)
            images.append(multiply(block))
        spanning, spanned = np.hstack(basis), np.hstack(images)
        values, rotation = np.linalg.eigh((spanning.T @ spanned).astype(float))
        values, rotation = values[::-1][:width], rotation[:, ::-1][:, :width].astype(np.float32)
        vectors, products = spanning @ rotation, spanned @ rotation
        residuals = np.linalg.norm(products[:, :count] - vectors[:, :count] * values[:count].astype(np.float32), axis=0)
        if (residuals <= np.maximum(_TOLERANCE * np.abs(values[:count]), _NOISE)).all():
            break
    return values[:count], vectors[:, :count]


def _orthonormal(block: np.ndarray, basis: list[np.ndarray]) -> np.ndarray:
    """Span what `block` adds to the basis, without the directions that are only rounding error."""
    floor = 1e-12 * float(np.einsum("ij,ij->", block, block)) / block.shape[1]
    for _ in range(2):
        for known in basis:
            block = block - known @ (known.T @ block)
        values, rotation = np.linalg.eigh((block.T @ block).astype(float))
        kept = values > max(floor, 1e-6 * values.max(initial=0))
        block, floor = block @ (rotation[:, kept] / np.sqrt(values[kept])).astype(np.float32), 0.1
    return block
