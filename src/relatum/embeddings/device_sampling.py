"""`Sampler`'s batches, made on a GPU. No shape depends on a value, so the host never waits for the device."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from relatum.data.graph import Graph
from relatum.embeddings.portable import NEVER
from relatum.embeddings.sampling import Batch, Sampler
from relatum.embeddings.settings import Settings


class DeviceSampler(Sampler):
    """A candidate that comes up twice keeps both places, and the later one is no negative."""

    def __init__(
        self, graph: Graph, settings: Settings, longest_run: int, types: np.ndarray | None, device: torch.device
    ) -> None:
        super().__init__(graph, settings, longest_run, types)
        self._device, self._entities = device, len(graph.entities)
        listed = self._entities if self._draws is None else self._draws + self.most_queries * (not self.apart)
        self.most_candidates = -(-(listed + self.apart) // 8) * 8  # as tensor cores want it
        self._rows, self._shifts = self._sent(graph.queries()), self._sent(self._offsets)
        self._known = self._keys(*self._rows.long().T).sort().values if settings.filtered else None
        self._typed = None if self._fits is None else (self._sent(self._fits), self._sent(self._types).long())

    def epoch(self, random: np.random.Generator) -> Iterator[Batch]:
        generator = torch.Generator(self._device if self._device.type == "cuda" else "cpu")
        generator.manual_seed(int(random.spawn(1)[0].integers(2**62)))
        everyone = torch.arange(self._entities, device=self._device) if self._draws is None else None
        for order, steps in self._orders(random):
            runs = self._sent(order)
            for some in steps:
                draws = torch.randint(self._entities, (self._draws or 0,), generator=generator, device=self._device)
                yield self._of_runs(runs[some], draws if everyone is None else everyone)

    def barred(self, batch: Batch, shard: slice, part: int = 0) -> Tensor:
        if self._known is None and self._typed is None:
            return torch.empty(0, len(batch.candidates), dtype=torch.bool, device=self._device)
        anchors, directions, _ = self._rows[batch.queries[shard]].long().T[:, :, None]
        marks = torch.zeros(len(anchors), len(batch.candidates), dtype=torch.bool, device=self._device)
        if self._typed is not None:
            fits, types = self._typed
            marks |= ~(fits[directions, types[batch.candidates]] | _among(batch.drawn.sort().values, batch.candidates))
        if self._known is not None:
            marks |= _among(self._known, self._keys(anchors, directions, batch.candidates))
        return marks

    def _of_runs(self, runs: Tensor, draws: Tensor) -> Batch:
        queries = runs.flatten()
        anchors, directions, answers = self._rows[queries].long().T.contiguous()
        listed = (draws if self.apart or self._draws is None else torch.cat([answers, draws])).sort().values
        candidates = torch.cat([listed, listed[-1:].expand(self.most_candidates - len(listed))])
        repeated = torch.cat([torch.zeros_like(listed[:1], dtype=torch.bool), candidates[1:] == candidates[:-1]])
        offsets, uses = self._shifts[candidates].masked_fill_(repeated, NEVER), torch.zeros_like(candidates)
        if self.apart:
            own, targets = torch.cat([anchors, answers]), torch.full_like(answers, len(candidates) - 1)
        else:
            own, targets = anchors, torch.searchsorted(candidates, answers)
            uses.index_add_(0, targets, torch.ones_like(targets))
        return Batch(
            own, directions[:: self.run].contiguous(), targets, candidates, offsets, uses, queries, draws, candidates
        )

    def _keys(self, anchors: Tensor, directions: Tensor, answers: Tensor) -> Tensor:
        return (anchors * (2 * len(self._counts)) + directions) * self._entities + answers

    def _sent(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self._device)


def _among(ascending: Tensor, values: Tensor) -> Tensor:
    return torch.searchsorted(ascending, values, right=True) > torch.searchsorted(ascending, values)
