"""An embedding's scores of all entities, summed up a tile at a time on its own device, and over all its shards."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from relatum.data.graph import Answers
from relatum.embeddings.cluster import ALONE, Cluster
from relatum.embeddings.embedding import Embedding
from relatum.ranking.scorer import NotANumberError
from relatum.runtime.threads import mapped

_TILES = {"cpu": (256, 2_048)}  # queries and entities, whose scores then stay in the cache
_TILE_ELSEWHERE = 4_096, 32_768
_LARGEST_EXPONENT = 60.0


@dataclass(frozen=True)
class Tiles:
    """`embedding` has this process's shard of the entities. Queries are (anchor, direction, answer) rows."""

    embedding: Embedding
    threads: int
    cluster: Cluster = ALONE

    def ranks(
        self, queries: np.ndarray, known: Answers, advance: Callable[[int], None] = lambda count: None
    ) -> np.ndarray:
        """Give each answer's rank among the entities that `known` does not list for its query."""
        rank, size = self.cluster.rank, self.cluster.size

        def ahead(some: np.ndarray, tiles: Iterator[tuple[int, Tensor]]) -> Tensor:
            places, answers = known.listed(some[:, 0], some[:, 1])
            held = np.flatnonzero(answers % size == rank)
            held = held[answers[held].argsort()]
            columns = answers[held] // size
            masked = torch.from_numpy(np.stack([places[held], columns])).to(self._device)
            counts = torch.zeros(len(some), dtype=torch.float64, device=self._device)
            for first, leads in tiles:
                low, high = columns.searchsorted([first, first + leads.shape[1]])
                counts += 0 * leads.sum(1)  # the sign of NaN is 0
                leads[masked[0, low:high], masked[1, low:high] - first] = -1
                counts += (leads.sign_().sum(1) + leads.shape[1]) / 2
            advance(len(some))
            return counts

        ranks = 1 + self._summed(queries, ahead)
        if np.isnan(ranks).any():
            raise NotANumberError
        return np.asarray(ranks)

    def moments(self, queries: np.ndarray, factor: float) -> tuple[np.ndarray, np.ndarray]:
        """Give the mean and the variance of an entity's lead over the answer, under the softmax of factor x scores."""

        def sums(some: np.ndarray, tiles: Iterator[tuple[int, Tensor]]) -> Tensor:
            totals = torch.zeros(len(some), 3, dtype=torch.float64, device=self._device)
            for _, leads in tiles:
                weights = (factor * leads).clamp_(-_LARGEST_EXPONENT, _LARGEST_EXPONENT).exp_()
                totals += torch.stack([weights.sum(1), weights.mul_(leads).sum(1), weights.mul_(leads).sum(1)], 1)
            return totals

        total, first, second = self._summed(queries, sums).T
        return first / total, second / total - (first / total) ** 2

    @property
    def _device(self) -> torch.device:
        return self.embedding.entity_rows.device

    def _summed(
        self, queries: np.ndarray, work: Callable[[np.ndarray, Iterator[tuple[int, Tensor]]], Tensor]
    ) -> np.ndarray:
        """`work` gets some queries and, with each tile's first row, how far its entities lead each one's answer."""
        table, kernel = self.embedding.entity_rows, self.embedding.model.kernel
        height, width = _TILES.get(self._device.type, _TILE_ELSEWHERE)
        order = np.argsort(queries[:, 1], kind="stable")
        needed, places = np.unique(queries[:, ::2], return_inverse=True)
        fetched = replace(self.embedding, entity_rows=self._rows(needed))

        def of_block(start: int) -> Tensor:
            some = order[start : start + height]
            vectors = fetched.queries(places[some, 0], queries[some, 1])
            answers = fetched.entity_rows[torch.from_numpy(places[some, 1]).to(self._device)]
            bars = kernel.scores(vectors, answers).diagonal()[:, None]  # rounded as the others are, so that ties hold
            firsts = range(0, len(table), width)
            return work(queries[some], ((f, kernel.scores(vectors, table[f : f + width]).sub_(bars)) for f in firsts))

        results = mapped(of_block, range(0, len(order), height), self.threads if table.is_cpu else 1)
        return np.asarray(self.cluster.summing(torch.cat(results))().cpu().numpy()[order.argsort()])

    def _rows(self, entities: np.ndarray) -> Tensor:
        table, held = self.embedding.entity_rows, np.flatnonzero(entities % self.cluster.size == self.cluster.rank)
        places, local = torch.from_numpy(np.stack([held, entities[held] // self.cluster.size])).to(self._device)
        return self.cluster.summing(
            table.new_zeros(len(entities), table.shape[1]).index_copy_(0, places, table[local])
        )()
