"""What the default model relies on overall: the contributions to many predictions, summed up by column and link."""

from collections import defaultdict

import numpy as np

from relatum.labelling.auto import AutoModel
from relatum.labelling.paths import Path
from relatum.labelling.reasons import Feature, Reasoner
from relatum.latent.hypergraph import Column

Subject = tuple[Path, str | Column]


def reliance(model: AutoModel, vertices: np.ndarray) -> list[tuple[str, float]]:
    """Give each subject's share in how far the vertices' scores are moved, either way. The largest comes first."""
    scene, totals = model.task.scene, defaultdict[Subject, float](float)
    for vertex, outputs in zip(vertices.tolist(), model.predict(scene, vertices), strict=True):
        weigher = _Weigher(model, scene, vertex)
        for subject, moved in weigher.by_subject(outputs).items():
            totals[subject] += abs(moved)
    whole, ranked = sum(totals.values()), sorted(totals.items(), key=lambda entry: -entry[1])
    return [(weigher.named(*subject), moved / whole) for subject, moved in ranked if moved]


class _Weigher(Reasoner):
    def by_subject(self, outputs: np.ndarray) -> dict[Subject, float]:
        totals = defaultdict[Subject, float](float)
        for share, what in self._weighed(outputs):
            totals[(what.block.path, self._about(what)) if isinstance(what, Feature) else (what, "labels")] += share
        return totals

    def named(self, path: Path, what: str | Column) -> str:
        rows = self._rows(path)
        if isinstance(what, Column):
            return f"the {what.name or what.table} of its {rows}" if path else f"its own {what.name or what.table}"
        return {
            "labels": f"the known {self._model.task.target.name} of its {rows}",
            "count": f"the number of its {rows}",
            "identities": f"which are its {rows}",
            "latent": "its latent features",
        }[what]
