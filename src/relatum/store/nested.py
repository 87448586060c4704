"""Nested dicts and lists of arrays, as a few flat arrays. A safetensors header is too small to list thousands."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

_MARK = "$array"


def flattened(tree: Any, prefix: str) -> dict[str, np.ndarray]:
    """`prefix.json` holds the tree, with [type, start, shape] for each array, whose values are in `prefix.TYPE`."""
    pools: dict[str, list[np.ndarray]] = {}
    ends: dict[str, int] = {}

    def placed(array: np.ndarray) -> dict[str, Any]:
        kind, start = array.dtype.name, ends.get(array.dtype.name, 0)
        pools.setdefault(kind, []).append(array.ravel())
        ends[kind] = start + array.size
        return {_MARK: [kind, start, array.shape]}

    text = np.frombuffer(json.dumps(tree, default=placed).encode(), np.uint8)
    return {f"{prefix}.json": text} | {f"{prefix}.{kind}": np.concatenate(parts) for kind, parts in pools.items()}


def nested(arrays: Mapping[str, np.ndarray], prefix: str) -> Any:
    def restored(entry: dict[str, Any]) -> Any:
        if not isinstance(entry.get(_MARK), list):
            return entry
        kind, start, shape = entry[_MARK]
        return arrays[f"{prefix}.{kind}"][start : start + int(np.prod(shape))].reshape(shape)

    return json.loads(arrays[f"{prefix}.json"].tobytes(), object_hook=restored)
