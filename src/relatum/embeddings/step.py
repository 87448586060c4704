"""One training step: each thread takes a shard of the queries, and then a share of the rows to update."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

import numpy as np
import torch
from torch import Tensor

from relatum.embeddings.kernels import Kernel
from relatum.embeddings.model import Model
from relatum.embeddings.portable import BINARY, MARGIN, SOFTMAX, Descent, Gradient, Loss
from relatum.embeddings.sampling import Batch, Sampler
from relatum.embeddings.settings import Settings
from relatum.embeddings.table import Table, operations
from relatum.runtime.threads import Team, share

GRAIN = 1 / 32  # see `Kernel.backward`
_LOSSES = {"softmax": SOFTMAX, "margin": MARGIN, "bce": BINARY, "self-adversarial": BINARY}


class Step:
    """Autograd sees only the model's query. The kernel and the loss, which are most of the work, bring their own
    gradients. Sums run in a fixed order, so the threads' timing cannot change the result."""

    def __init__(
        self, model: Model, tables: dict[str, Table], settings: Settings, sampler: Sampler, precision: torch.dtype,
        team: Team, random: np.random.Generator,
    ) -> None:  # fmt: skip
        self._model, self._settings, self._sampler, self._team = model, settings, sampler, team
        self._entities, self._relations = tables["entities"], tables["relations"]
        self._shared = {name.removeprefix("shared."): table for name, table in tables.items() if "." in name}
        self._layout, rows = model.tables(settings.dim), self._entities.rows
        dim = rows.shape[1]
        self._slopes = operations(rows.device).slopes
        self._loss = Loss(_LOSSES[settings.loss], settings.margin, settings.temperature)
        self._dropout = Dropout(settings.dropout, sampler.most_queries * dim, random, rows.device)
        self._autocast = precision != torch.float32 and bool(self._shared or model.longest_run > 1)
        self._own = rows.new_empty(sampler.most_queries * (1 + sampler.apart), dim)
        self._relation_rows = rows.new_empty(sampler.most_queries // sampler.run, self._relations.rows.shape[1])
        shape = (2, team.size, sampler.most_candidates, dim)
        self._candidates, self._candidate_gradients = rows.new_empty(shape, dtype=precision)
        self._shared_gradients = [rows.new_empty(team.size, *table.rows.shape) for table in self._shared.values()]

    def __call__(self, batch: Batch, rate: float, strength: float, steps: int) -> None:
        self._dropout.advance()
        self._entities.begin()
        self._team.run(partial(self._differentiate, batch, strength))
        shared, none = self._candidate_gradients, batch.uses[:0]
        own, relations = self._own[: len(batch.own)], self._relation_rows[: len(batch.relations)]
        gradients = [
            Gradient(batch.own, own, batch.candidates[: len(batch.uses)], shared, batch.uses),
            Gradient(batch.relations, relations, none, relations[None, :0], none),
        ]
        for terms in self._shared_gradients:
            rows = torch.arange(terms.shape[1], device=terms.device)
            gradients.append(Gradient(none, terms[0, :0], rows, terms, rows))
        self.update(gradients, rate, strength, steps)

    def update(self, gradients: Sequence[Gradient] | None, rate: float, strength: float, steps: int) -> None:
        """Without gradients, apply only those that are still on their way."""
        tables = self._entities, self._relations, *self._shared.values()
        descents = [
            self._descent(rate, strength * self._layout.entity.penalised, steps),
            self._descent(rate, strength * self._relation_share(), steps),
            *[Descent(rate, 0, 2, 1, steps)] * len(self._shared),
        ]
        due = [table.collected(gradients[place] if gradients else None) for place, table in enumerate(tables)]

        def update(part: int) -> None:
            for table, gradient, descent in zip(tables, due, descents, strict=True):
                if gradient is not None:
                    table.update(gradient, descent, part, self._team.size)

        self._team.run(update)

    def _descent(self, rate: float, strength: float, steps: int) -> Descent:
        """Of DURA, the rows take the half that is on the entities; `_differentiate` adds the queries'."""
        regulariser = self._settings.regulariser
        width = self._model.reals_per_coordinate if regulariser == "n3" and strength else 1
        return Descent(rate, strength / 2 if regulariser == "dura" else strength, self._settings.power, width, steps)

    def _relation_share(self) -> int:
        return self._sampler.run * (self._layout.relation.penalised and self._settings.regulariser != "dura")

    def _differentiate(self, batch: Batch, strength: float, part: int) -> None:
        """Leave a shard's gradients in the buffers. Those of the queries' own rows replace the rows themselves."""
        runs, run = share(len(batch.relations), part, self._team.size), self._sampler.run
        shard = slice(runs.start * run, runs.stop * run)
        anchors = self._entities.fetch(batch.own[shard], self._own[shard])
        relations = self._relations.fetch(batch.relations[runs], self._relation_rows[runs])
        inputs = [rows.data.requires_grad_() for rows in (anchors, relations)]
        shared = {name: table.weights.data.requires_grad_() for name, table in self._shared.items()}
        with torch.autocast(anchors.device.type, self._candidates.dtype) if self._autocast else nullcontext():
            queries = self._model.query(self._dropout(inputs[0], shard, 0), inputs[1], **shared)
        if self._model.kernel is Kernel.DOT:
            queries = self._dropout(queries, shard, 1)
        gradient = self._query_gradient(queries.detach().contiguous(), batch, shard, part)
        if self._settings.regulariser == "dura":
            gradient.add_(queries.detach(), alpha=2 * strength)
        found = torch.autograd.grad(queries, [*inputs, *shared.values()], gradient, materialize_grads=True)
        buffers = anchors, relations, *(terms[part] for terms in self._shared_gradients)
        for buffer, values in zip(buffers, found, strict=True):
            buffer.view(values.shape).copy_(values)

    def _query_gradient(self, queries: Tensor, batch: Batch, shard: slice, part: int) -> Tensor:
        kernel, count, sampler = self._model.kernel, len(batch.candidates), self._sampler
        rounded = queries.to(self._candidates.dtype)
        candidates = self._entities.fetch(batch.candidates, self._candidates[part, :count])
        scores = kernel.scores(rounded, candidates)
        if sampler.apart:
            queries, later = queries.float(), slice(len(batch.targets) + shard.start, len(batch.targets) + shard.stop)
            answers = self._entities.fetch(batch.own[later], self._own[later])
            scores[:, -1] = kernel.alongside(queries, answers)
        barred = sampler.barred(batch, shard, part)
        self._slopes(scores, batch.targets[shard], batch.offsets, barred, sampler.run, self._loss)
        if sampler.apart:
            own_slopes = scores[:, -1].to(torch.float32, copy=True, memory_format=torch.contiguous_format)
            scores[:, -1] = 0
        gradient = kernel.backward(rounded, candidates, scores, self._candidate_gradients[part, :count], GRAIN).float()
        if sampler.apart:
            kernel.backward_alongside(queries, answers, own_slopes, gradient)
        return gradient


class Dropout:
    """Drawing a mask would cost more than the rest of a step, so masks are windows on one long random sequence."""

    def __init__(self, chance: float, size: int, random: np.random.Generator, device: torch.device) -> None:
        self._chance, self._size, self._random, self._starts = chance, size, random, [0, 0]
        if chance:
            kept = random.random(2 * size, np.float32) >= chance
            self._factors = torch.from_numpy(kept / np.float32(1 - chance)).to(device)

    def advance(self) -> None:
        if self._chance:
            self._starts = self._random.integers(self._size, size=2).tolist()

    def __call__(self, rows: Tensor, shard: slice, window: int) -> Tensor:
        if not self._chance:
            return rows
        start = self._starts[window] + shard.start * rows.shape[1]
        return rows * self._factors[start : start + rows.numel()].view(rows.shape)
