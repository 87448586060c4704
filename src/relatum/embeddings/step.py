"""One training step: each thread takes a shard of the queries, and then a share of the rows to update."""

from functools import partial

import torch

from relatum.embeddings.models import Model
from relatum.embeddings.portable import Gradient
from relatum.embeddings.sampling import Batch, Sampler
from relatum.embeddings.table import Table, operations
from relatum.runtime.threads import Team, share


class Step:
    """Autograd sees only the model's query. The kernel and the loss, which are most of the work, bring their own
    gradients. Sums run in a fixed order, so the threads' timing cannot change the result."""

    def __init__(
        self, model: Model, entities: Table, relations: Table, sampler: Sampler, precision: torch.dtype, team: Team
    ) -> None:
        self._model, self._entities, self._relations, self._team = model, entities, relations, team
        dim, device = entities.weights.shape[1], entities.weights.device
        self._softmax_slopes = operations(device).softmax_slopes
        self._anchors, self._relation_rows = torch.empty(
            2, sampler.most_queries, dim, dtype=torch.float32, device=device
        )
        shape = (2, team.size, sampler.most_candidates, dim)
        self._candidates, self._candidate_gradients = torch.empty(shape, dtype=precision, device=device)

    def __call__(self, batch: Batch, rate: float, n3: float) -> None:
        self._team.run(partial(self._differentiate, batch))
        shared, none = self._candidate_gradients, batch.uses[:0]
        of_entities = Gradient(batch.anchors, self._anchors, batch.candidates[: len(batch.uses)], shared, batch.uses)
        of_relations = Gradient(batch.relations, self._relation_rows, none, shared, none)

        def update(part: int) -> None:
            self._entities.update(of_entities, rate, n3, part, self._team.size)
            self._relations.update(of_relations, rate, n3, part, self._team.size)

        self._team.run(update)

    def _differentiate(self, batch: Batch, part: int) -> None:
        """Leave a shard's gradients in the buffers. The anchors' and relations' replace the rows themselves."""
        shard, count, kernel = (
            share(len(batch.anchors), part, self._team.size),
            len(batch.candidates),
            self._model.kernel,
        )
        anchors = self._entities.fetch(batch.anchors[shard], self._anchors[shard])
        relations = self._relations.fetch(batch.relations[shard], self._relation_rows[shard])
        inputs = anchors.data.requires_grad_(), relations.data.requires_grad_()
        queries = self._model.query(*inputs)
        rounded = queries.detach().to(self._candidates.dtype)
        candidates = self._entities.fetch(batch.candidates, self._candidates[part, :count])
        scores = kernel.scores(rounded, candidates)
        self._softmax_slopes(scores, batch.targets[shard], batch.offsets)
        query_gradient = kernel.backward(rounded, candidates, scores, self._candidate_gradients[part, :count])
        of_anchors, of_relations = torch.autograd.grad(queries, inputs, query_gradient.float())
        anchors.copy_(of_anchors)
        relations.copy_(of_relations)
