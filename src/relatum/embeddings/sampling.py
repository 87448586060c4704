"""Batches of queries, and the candidates that a batch shares."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from relatum.data.graph import Graph, run_starts
from relatum.embeddings.portable import NEVER
from relatum.embeddings.settings import Settings
from relatum.runtime.compiling import jit
from relatum.runtime.errors import InputError
from relatum.runtime.threads import share

ALIGNMENT = 32  # candidates are padded to a multiple of this, since each new shape of product is compiled afresh
_AHEAD = 32  # batches made in one go, since a step pushes the sampler out of the caches
_SHUFFLED_AT_ONCE = 1 << 21  # queries
_SPARSE = 5  # facts for each entity
_LEAST_RUNS = 16  # in a batch


class Batch(NamedTuple):
    own: Tensor  # each query's anchor; then, if the answers are not candidates, each query's answer
    relations: Tensor  # one direction for each run of queries
    targets: Tensor  # each query's answer, as a place among the candidates; or else all the last place, of padding
    candidates: Tensor  # distinct entities, then padding
    offsets: Tensor  # added to each candidate's score where it is a negative
    uses: Tensor  # how many queries each candidate answers
    queries: Tensor  # numbers in `Graph.queries`
    drawn: Tensor  # the uniform draws
    listed: Tensor  # the candidates again, on the sampler's device; the others may become places among borrowed rows

    def to(self, device: torch.device) -> "Batch":
        return Batch._make([*(tensor.to(device) for tensor in self[:-3]), *self[-3:]])


class Sampler:
    """Draws batches whose queries share their candidates: uniform draws and, unless `apart`, their own answers.

    Subtracting the logarithm of a candidate's chance to be drawn makes the loss estimate that over all entities.

    On a sparse graph, a fact's two queries go in one batch. Each anchor is then a candidate too, at no cost, and
    there it is the wrong answer that a model most likes to give. On a dense graph, this would cost accuracy.
    """

    def __init__(
        self,
        graph: Graph,
        settings: Settings,
        longest_run: int = 1,
        types: np.ndarray | None = None,
        processes: int = 1,
    ) -> None:
        """`types` codes each entity's type. Without it, each entity is a type of its own."""
        self._graph, self._sampling, self._filtered = graph, settings.sampling, settings.filtered
        entities, counts = len(graph.entities), np.bincount(graph.facts[:, 1], minlength=len(graph.relations))
        self._draws = None if settings.negatives >= entities else settings.negatives
        self.apart = settings.sampling in ("uniform", "bernoulli")
        most = min(longest_run, settings.batch // _LEAST_RUNS, len(graph) // (4 * len(counts)))
        self.run: int = 2 ** int(np.log2(max(most, 1)))
        self._counts, self._runs = counts, -(-counts // self.run)
        runs = int(self._runs.sum()) * (1 if settings.sampling == "bernoulli" else 2)
        if runs < processes:
            raise InputError(f"{len(graph)} facts are too few to share among {processes} processes. Use fewer.")
        self._is_sparse = len(graph) < _SPARSE * entities
        self._is_plain = self.run == 1 and not self._is_sparse and settings.sampling != "bernoulli"
        self._rounds = -(-runs // _SHUFFLED_AT_ONCE) if self._is_plain else 1
        unit = processes * self._rounds
        self.steps = min(-(-runs // (unit * (settings.batch // self.run))), runs // unit) * unit
        self.most_queries = -(-runs // self.steps) * self.run
        distinct = min(entities, settings.negatives + self.most_queries * (not self.apart)) + self.apart
        self.most_candidates = -(-distinct // ALIGNMENT) * ALIGNMENT
        self._places = np.full(entities, -1, np.int64)
        self._offsets = self._log_offsets()
        self._scratch = defaultdict[int, np.ndarray](lambda: np.zeros(entities, np.uint32))  # for each thread
        self._types, self._fits = np.arange(entities) if types is None else types, None
        if settings.sampling == "typed":
            self._fits = np.zeros((2 * len(counts), self._types.max() + 1), bool)
            heads, relations, tails = graph.facts.T
            self._fits[2 * relations, self._types[tails]] = self._fits[2 * relations + 1, self._types[heads]] = True

    def epoch(self, random: np.random.Generator) -> Iterator[Batch]:
        runs = (order[some] for order, steps in self._orders(random) for some in steps)
        while batches := [self._batch(some, random) for some in islice(runs, _AHEAD)]:
            yield from batches

    def barred(self, batch: Batch, shard: slice, part: int = 0) -> Tensor:
        """Mark the candidates that are no negatives for these queries. With nothing to mark, there are no rows."""
        queries, size = batch.queries[shard].numpy(), len(batch.candidates)
        if not self._filtered and self._fits is None:
            return torch.empty(0, size, dtype=torch.bool)
        candidates = batch.listed[: len(batch.uses)].numpy()
        marks = np.zeros((len(queries), size), bool)
        if self._fits is not None:  # uniform draws stay, or nothing would push the other types down
            fits = self._fits[:, self._types[candidates]] | np.isin(candidates, batch.drawn)
            backwards, facts = np.divmod(queries, len(self._graph))
            marks[:, : len(candidates)] = ~fits[2 * self._graph.facts[facts, 1] + backwards]
        if self._filtered:
            _mark_known(self._spans[queries], self._graph.answers.entities, candidates, self._scratch[part], marks)
        return torch.from_numpy(marks).to(batch.candidates.device)

    @cached_property
    def _spans(self) -> np.ndarray:
        return np.stack(self._graph.answers.spans(*self._graph.queries().T[:2]), 1)

    def _orders(self, random: np.random.Generator) -> Iterator[tuple[np.ndarray, list[slice]]]:
        """Give an epoch's runs of queries, and each step's share. A large graph's come in rounds, to save memory."""
        steps = self.steps // self._rounds
        for first in random.permutation(self._rounds):
            if self._is_plain:
                random.shuffle(queries := np.arange(first, 2 * len(self._graph), self._rounds))
            order = queries[:, None] if self._is_plain else self._shuffled_runs(random)
            yield order, [share(len(order), step, steps) for step in range(steps)]

    def _shuffled_runs(self, random: np.random.Generator) -> np.ndarray:
        facts = len(self._graph)
        runs = self._fact_runs(random)
        if self._sampling == "bernoulli":
            heads = random.random(len(runs)) < self._head_chances()[self._graph.facts[runs[:, 0], 1]]
            return np.asarray((runs + facts * heads[:, None])[random.permutation(len(runs))])
        if self._is_sparse:
            return np.asarray(runs[random.permutation(len(runs)), None] + [[0], [facts]]).reshape(-1, self.run)
        return np.concatenate([runs, runs + facts])[random.permutation(2 * len(runs))]

    def _fact_runs(self, random: np.random.Generator) -> np.ndarray:
        """Cut each relation's facts into runs. Its last run is filled up from its first."""
        if self.run == 1:
            return np.arange(len(self._graph))[:, None]
        shuffled = random.permutation(len(self._graph))
        shuffled = shuffled[np.argsort(self._graph.facts[shuffled, 1], kind="stable")]
        of_relations = zip(np.split(shuffled, self._counts.cumsum()[:-1]), self._runs, strict=True)
        return np.concatenate([np.resize(facts, (runs, self.run)) for facts, runs in of_relations])

    def _head_chances(self) -> np.ndarray:
        """Wang et al., 2014: corrupt the head more often where a head has many tails."""
        index = self._graph.answers
        heads, tails = np.bincount(index.keys % index.directions, minlength=index.directions).reshape(-1, 2).T
        return np.asarray(tails / np.maximum(heads + tails, 1))

    def _log_offsets(self) -> np.ndarray:
        entities, facts = len(self._places), self._graph.facts
        if self._draws is None or self._sampling == "typed":
            return np.zeros(entities, np.float32)
        missed = np.full(entities, (1 - 1 / entities) ** self._draws)
        if self.run == 1 and not self.apart:
            missed *= (1 - self._graph.degrees() / (2 * len(facts))) ** self.most_queries
        elif not self.apart:
            _, directions, answers = self._graph.queries().T
            keys = np.sort(directions.astype(np.int64) * entities + answers)
            starts = run_starts(keys)
            relations, answers = keys[starts] // entities // 2, keys[starts] % entities
            in_run = 1 - (1 - np.diff(starts, append=len(keys)) / self._counts[relations]) ** self.run
            in_any = np.bincount(answers, in_run * self._runs[relations] / (2 * self._runs.sum()), entities)
            missed *= (1 - in_any) ** (self.most_queries // self.run - 1)
        return np.asarray(-np.log(np.maximum(1 - missed, 1e-30)), np.float32)

    def _batch(self, runs: np.ndarray, random: np.random.Generator) -> Batch:
        entities = len(self._places)
        draws = np.arange(entities) if self._draws is None else random.integers(entities, size=self._draws)
        arrays = _assemble(self._graph.facts, runs, draws, self._offsets, self._places, self.apart)
        return Batch(*map(torch.from_numpy, (*arrays, runs.flatten(), draws, arrays[3])))


@jit()
def _assemble(
    facts: np.ndarray, runs: np.ndarray, draws: np.ndarray, offsets: np.ndarray, places: np.ndarray, apart: bool
) -> tuple[np.ndarray, ...]:
    """Make the arrays of a `Batch`. `places` is scratch space with an entry per entity, all -1 before and after."""
    size = runs.size
    own, relations, targets = np.empty(2 * size, np.int64), np.empty(len(runs), np.int64), np.empty(size, np.int64)
    for i, query in enumerate(runs.ravel()):
        back = int(query >= len(facts))
        fact = query - back * len(facts)
        own[i], own[size + i] = facts[fact, 2 * back], facts[fact, 2 - 2 * back]
        relations[i // runs.shape[1]] = 2 * facts[fact, 1] + back
    candidates = np.zeros(size + len(draws) + ALIGNMENT, np.int64)
    uses, count = np.zeros(len(candidates), np.int64), 0
    for i in range(size if apart else 0, size + len(draws)):
        entity = own[size + i] if i < size else draws[i - size]
        if places[entity] < 0:
            places[entity], candidates[count] = count, entity
            count += 1
        if i < size:
            targets[i] = places[entity]
            uses[places[entity]] += 1
    padded = np.full(-(-(count + apart) // ALIGNMENT) * ALIGNMENT, NEVER, np.float32)
    for place in range(count):
        padded[place] = offsets[candidates[place]]
        places[candidates[place]] = -1
    if apart:
        targets[:] = len(padded) - 1
    return own if apart else own[:size], relations, targets, candidates[: len(padded)], padded, uses[:count]


@jit()
def _mark_known(
    spans: np.ndarray, answers: np.ndarray, candidates: np.ndarray, places: np.ndarray, marks: np.ndarray
) -> None:
    """answers[spans[i, 0]:spans[i, 1]] are query i's known answers. `places` is all 0 before and after."""
    places[candidates] = np.arange(1, len(candidates) + 1)
    found = np.empty(len(candidates) + 1, np.bool_)  # the first takes the misses, which saves a branch
    for i in range(len(spans)):
        found[:] = False
        for entity in answers[spans[i, 0] : spans[i, 1]]:
            found[places[np.uintp(entity)]] = True
        row, hits = marks[i], found[1:]
        for j in range(len(hits)):
            row[j] |= hits[j]
    places[candidates] = 0
