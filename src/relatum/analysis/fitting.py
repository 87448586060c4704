"""Fitting a model's textbook form to true and false facts: one row for each relation, and one threshold for all."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from relatum.embeddings.embedding import Embedding
from relatum.embeddings.kernels import Kernel
from relatum.embeddings.model import Model

_RATE, _START = 0.03, 0.2
_MARGIN = 1.0


class Textbook(NamedTuple):
    """A fact is true if its score, with the head as the anchor, is over the threshold. Nothing is reciprocal."""

    model: Model
    entities: Tensor
    relations: Tensor
    shared: dict[str, Tensor]
    threshold: Tensor

    def leads(self, facts: np.ndarray, divisors: np.ndarray | int = 1) -> Tensor:
        """Give how far each fact's score, after any division, is over the threshold."""
        heads, relations, tails = torch.from_numpy(facts.astype(np.int64)).T
        rows = self.entities.index_select(0, heads), self.relations.index_select(0, relations)
        scores = self.model.kernel.formula(self.model.query(*rows, **self.shared), self.entities.index_select(0, tails))
        return scores / torch.as_tensor(divisors, dtype=scores.dtype) - self.threshold


def fitted(
    model: Model, dim: int, facts: np.ndarray, truths: np.ndarray, steps: int, decay: float, seed: int, ratio: float = 1
) -> Textbook:
    """Descend the logistic loss of all the facts at once. With no weight `decay`, stop once all are judged rightly.

    A false fact must be `ratio` times as distant as the threshold.
    """
    random, layout = np.random.default_rng(seed), model.tables(dim)
    entities, relations = (
        weights._replace(spread=max(weights.spread, _START)).drawn(random, int(count) + 1)
        for weights, count in ((layout.entity, facts[:, ::2].max()), (layout.relation, facts[:, 1].max()))
    )
    shared = {name: weights.drawn(random) for name, weights in layout.shared.items()}
    Embedding(model, entities, relations, shared).checked()
    form = Textbook(model, entities, relations, shared, entities.new_zeros(()))
    form.threshold.copy_(form.leads(facts).median())
    weights = [array.requires_grad_() for array in (entities, relations, form.threshold, *shared.values())]
    decaying = [entities, relations] if model.kernel is Kernel.DOT else [entities]  # or relations would grow instead
    optimiser, signs = torch.optim.Adam(weights, _RATE, fused=True), torch.from_numpy(np.where(truths, 1, -1))
    divisors = np.where(truths, 1, ratio)
    with torch.enable_grad():
        for step in range(steps):
            leads = signs * form.leads(facts, divisors)
            if not decay and leads.min() > 0:
                break
            optimiser.zero_grad()
            optimiser.param_groups[0]["lr"] = _RATE * min(1, 3 * (1 - step / steps))
            penalty = decay * sum(rows.square().sum() for rows in decaying)
            (torch.nn.functional.softplus(_MARGIN - leads).sum() + penalty).backward()
            optimiser.step()
    for array in weights:
        array.requires_grad_(False)
    return form
