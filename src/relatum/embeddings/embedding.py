"""A trained embedding: a model's formula and its two tables."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from relatum.embeddings.models import Model
from relatum.embeddings.settings import Settings


@dataclass(frozen=True, eq=False)
class Embedding:
    """A `ranking.Scorer`. `relation_rows` has a row for each direction: 2r predicts tails, and 2r + 1 heads."""

    model: Model
    entity_rows: Tensor
    relation_rows: Tensor

    @property
    def entities(self) -> int:
        return len(self.entity_rows)

    @property
    def directions(self) -> int:
        return len(self.relation_rows)

    def scores(self, anchors: np.ndarray, directions: np.ndarray) -> np.ndarray:
        anchor_codes, direction_codes = torch.from_numpy(np.stack([anchors, directions])).to(self.entity_rows.device)
        queries = self.model.query(self.entity_rows[anchor_codes], self.relation_rows[direction_codes])
        return self.model.kernel.scores(queries, self.entity_rows).cpu().numpy()

    def copy(self) -> "Embedding":
        """Take a snapshot on the CPU, which further training does not change."""
        return Embedding(self.model, self.entity_rows.to("cpu", copy=True), self.relation_rows.to("cpu", copy=True))

    def likeness(self, entity: int, others: np.ndarray) -> np.ndarray:
        """Give the cosines between an entity's row and others'."""
        return torch.cosine_similarity(
            self.entity_rows[entity][None], self.entity_rows[others.astype(np.int64)]
        ).numpy()

    def arrays(self, prefix: str) -> dict[str, np.ndarray]:
        return {
            f"{prefix}.entities": self.entity_rows.cpu().numpy(),
            f"{prefix}.relations": self.relation_rows.cpu().numpy(),
        }

    @classmethod
    def from_arrays(cls, model: Model, arrays: dict[str, np.ndarray], prefix: str) -> "Embedding":
        return cls(model, *(torch.from_numpy(arrays[f"{prefix}.{table}"]) for table in ("entities", "relations")))


class TrainedEmbedding(NamedTuple):
    embedding: Embedding
    settings: Settings
    epochs: int  # that it had trained for when it was validated
