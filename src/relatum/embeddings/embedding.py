"""A trained embedding: a model's formula and its tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from relatum.data.graph import run_starts
from relatum.embeddings.kernels import Kernel
from relatum.embeddings.model import Model
from relatum.embeddings.settings import Settings
from relatum.runtime.errors import InputError


@dataclass(frozen=True, eq=False)
class Embedding:
    """A `ranking.Scorer`. `relation_rows` has a row for each direction: 2r predicts tails, and 2r + 1 heads."""

    model: Model
    entity_rows: Tensor
    relation_rows: Tensor
    shared: Mapping[str, Tensor] = field(default_factory=dict)

    @property
    def entities(self) -> int:
        return len(self.entity_rows)

    @property
    def directions(self) -> int:
        return len(self.relation_rows)

    @property
    def query_width(self) -> int:
        return self.entity_rows.shape[1] * (2 if self.model.kernel is Kernel.BOX else 1)

    @property
    def weights(self) -> dict[str, Tensor]:
        shared = {f"shared.{name}": array for name, array in self.shared.items()}
        return {"entities": self.entity_rows, "relations": self.relation_rows, **shared}

    @classmethod
    def of(cls, model: Model, weights: Mapping[str, Tensor]) -> "Embedding":
        shared = {name.removeprefix("shared."): array for name, array in weights.items() if name.startswith("shared.")}
        return cls(model, weights["entities"], weights["relations"], shared)

    def checked(self) -> "Embedding":
        """The compiled loops trust their shapes, so try a user's class before they run."""
        model, dim = self.model, self.entity_rows.shape[1]
        wanted = 2, self.query_width
        queries = self.queries(*np.zeros((2, 2), np.int64))
        if queries.shape != wanted or queries.dtype != self.entity_rows.dtype:
            raise InputError(
                f"{model.name}.query must give float32 of shape {wanted} for two anchors of {dim} numbers, and gave "
                f"{queries.dtype} of shape {tuple(queries.shape)}. Correct its query or its tables."
            )
        if dim % 2 and model.kernel is Kernel.MODULUS:
            raise InputError(f"{model.name}'s kernel takes pairs of reals, so --dim must be even; got {dim}.")
        return self

    def queries(self, anchors: np.ndarray, directions: np.ndarray) -> Tensor:
        anchor_codes, direction_codes = torch.from_numpy(np.stack([anchors, directions])).to(self.entity_rows.device)
        rows = self.entity_rows[anchor_codes]
        if self.model.longest_run == 1:
            return self.model.query(rows, self.relation_rows[direction_codes], **self.shared).contiguous()
        starts = run_starts(directions)
        runs = zip(rows.tensor_split(starts[1:].tolist()), directions[starts].tolist(), strict=True)
        return torch.cat([self.model.query(run, self.relation_rows[its, None], **self.shared) for run, its in runs])

    def scores(self, anchors: np.ndarray, directions: np.ndarray) -> np.ndarray:
        return self.model.kernel.scores(self.queries(anchors, directions), self.entity_rows).cpu().numpy()

    def on(self, device: torch.device) -> "Embedding":
        """Give a copy there."""
        return Embedding.of(self.model, {name: array.to(device, copy=True) for name, array in self.weights.items()})

    def likeness(self, entity: int, others: np.ndarray) -> np.ndarray:
        """Give the cosines between an entity's row and others'."""
        return torch.cosine_similarity(
            self.entity_rows[entity][None], self.entity_rows[others.astype(np.int64)]
        ).numpy()

    def arrays(self, prefix: str) -> dict[str, np.ndarray]:
        return {f"{prefix}.{name}": array.cpu().numpy() for name, array in self.weights.items()}

    @classmethod
    def from_arrays(cls, model: Model, arrays: Mapping[str, np.ndarray], prefix: str) -> "Embedding":
        own = {name.removeprefix(f"{prefix}."): arrays[name] for name in arrays if name.startswith(prefix)}
        return cls.of(model, {name: torch.from_numpy(array) for name, array in own.items()}).checked()


class TrainedEmbedding(NamedTuple):
    embedding: Embedding
    settings: Settings
    epochs: int  # that it had trained for when it was validated
