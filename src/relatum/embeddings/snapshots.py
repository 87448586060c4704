"""Copies of an embedding on the CPU. A large table's copy is a file, which takes memory only while it is read."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from relatum.embeddings.cluster import Cluster
from relatum.embeddings.embedding import Embedding
from relatum.embeddings.hardware import CPU
from relatum.runtime.errors import RelatumError
from relatum.runtime.memory import mapped_floats

LARGE = 128 << 20  # bytes
_PIECE = 8 << 20


def snapshot(live: Embedding, folder: Path | None) -> Embedding:
    """Further training does not change the result. Any file goes in `folder`, and has no name."""
    table = live.entity_rows
    return _with_table(live, (piece.cpu() for piece in table.split(_rows_in_piece(table))), len(table), folder)


def assembled(
    shard: Embedding, entities: int, cluster: Cluster, device: torch.device, folder: Path | None
) -> Embedding:
    """Give the first process the whole embedding, a piece at a time. The others keep their shards."""
    if cluster.size == 1:
        return shard
    table, size = shard.entity_rows, cluster.size
    step = max(_rows_in_piece(table) // size, 1)

    def pieces() -> Iterator[Tensor]:
        for first in range(0, -(-entities // size), step):
            own = table[first : first + step]
            padded = torch.cat([own, own.new_zeros(step - len(own), own.shape[1])]).to(device)
            arrived = cluster.exchanging(padded, [step] + [0] * (size - 1), [step * (cluster.rank == 0)] * size)()
            yield arrived.view(size, -1, own.shape[1]).transpose(0, 1).flatten(0, 1)[: entities - first * size].cpu()

    if cluster.rank == 0:
        return _with_table(shard, pieces(), entities, folder)
    for _ in pieces():
        pass
    return shard


def _with_table(like: Embedding, pieces: Iterator[Tensor], rows: int, folder: Path | None) -> Embedding:
    shape = rows, like.entity_rows.shape[1]
    small = replace(like, entity_rows=like.entity_rows[:0]).on(CPU)
    if 4 * shape[0] * shape[1] < LARGE:
        return replace(small, entity_rows=torch.cat(list(pieces)))
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.writelines(piece.numpy().data for piece in pieces)
            file.flush()
            return replace(small, entity_rows=torch.from_numpy(mapped_floats(file).reshape(shape)))
    except OSError as error:
        raise RelatumError(
            f"Could not keep a copy of the embedding in {folder or tempfile.gettempdir()}: {error.strerror}. "
            "Free some space there, or write the model to another disk."
        ) from error


def _rows_in_piece(table: Tensor) -> int:
    return max(_PIECE // (4 * table.shape[1]), 1)
