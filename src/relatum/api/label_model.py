"""The label model that users hold."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from relatum.api.data import Data
from relatum.api.displays import LabelExplanation, html
from relatum.data.database import Database
from relatum.formats.options import ReadOptions
from relatum.formats.results import write_program
from relatum.formats.sources import read_database
from relatum.labelling import storage
from relatum.labelling.later import Later
from relatum.labelling.prolog import prolog_program
from relatum.labelling.reasons import Reasoner
from relatum.labelling.sql import SqlQuery
from relatum.labelling.tilde import TreeModel
from relatum.labelling.training import Model, Validation, majority_outputs
from relatum.labelling.tree_text import TreeText
from relatum.learning.metrics import likeliest, measures
from relatum.report.tree import Drawing, drawing
from relatum.runtime.errors import InputError, check_range, choose, listed
from relatum.runtime.files import PathLike, as_path
from relatum.runtime.progress import log


class LabelModel:
    """Predicts a column of linked tables. `relatum.train(data, target=...)` and `relatum.load` make one."""

    def __init__(self, model: Model, metrics: dict[str, Any], validation: Validation) -> None:
        self._model, self._task, self._validation = model, model.task, validation
        self.metrics = metrics
        """The cross-validated accuracy, the baselines, and what was found to give the label away."""

    @property
    def target(self) -> str:
        return self._task.name

    @property
    def classes(self) -> list[str] | None:
        """None if the target is a number."""
        return self._task.classes

    @property
    def tree(self) -> str | None:
        """The tree, drawn as text with the meaning of each latent test. None for the default model."""
        return "\n".join(self.tree_lines()) or None

    def tree_lines(self) -> list[str]:
        return self._tree_text.drawn() if isinstance(self._model, TreeModel) else []

    @property
    def cross_validation(self) -> pl.DataFrame:
        """Each labelled entity's prediction by the model of the fold that held it out, beside its `actual` label."""
        rows, folds, outputs, _ = self._validation
        training = Later.of(self._task, None)
        return self._frame(training, self._task.entities[rows], outputs).with_columns(
            actual=training.labels.gather(rows), fold=folds
        )

    def predict(
        self, data: Data = None, *, entities: str | Sequence[str] | None = None, everything: bool = False,
        delimiter: str | None = None, encoding: str | None = None,
    ) -> pl.DataFrame:  # fmt: skip
        """Label the entities whose target is empty, the surest first.

        Args:
            data: Later tables, in place of those trained on. Their new entities are labelled too.
            entities: Label only these, by id or display name.
            everything: Label every entity, even those that the model learned from.
            delimiter: As for `read`.
            encoding: As for `read`.
        """
        later = self._later(data, delimiter, encoding)
        vertices = later.members
        if entities is not None:
            vertices = np.unique(self._vertices(later, entities))
        elif not everything:
            vertices = vertices[~np.isin(vertices, later.settled)]
        found = self._frame(later, vertices, self._outputs(later, vertices))
        return found.sort("probability" if self.classes else "label", descending=True, maintain_order=True)

    def evaluate(self, data: Data, *, delimiter: str | None = None, encoding: str | None = None) -> dict[str, Any]:
        """Measure the model on labelled entities that it did not learn from. The others are counted and left out."""
        task, later = self._task, self._later(data, delimiter, encoding, with_labels=False)
        new = ~later.learned
        if not new.any():
            cause = f"all of its {len(new):,} labelled rows were learned from" if len(new) else f"it has no {task.name}"
            raise InputError(
                f"There is nothing to evaluate on: {cause}. Give new labelled rows; `train` prints the "
                "cross-validated accuracy."
            )
        labels = later.labels.filter(new)
        if task.classes:
            if unseen := sorted(set(labels.unique()) - set(task.classes)):
                log.warning(f"The model knows no class {listed(unseen)}, so it gets those rows wrong.")
            labels = labels.replace_strict({name: code for code, name in enumerate([*task.classes, *unseen])})

        def measured(outputs: np.ndarray) -> dict[str, float | None]:
            found = measures(labels.to_numpy(), outputs, np.zeros(len(labels), int), numeric=task.classes is None)
            return {name: value for name, value in found.items() if name != "standard_error"}

        majority = majority_outputs(task, np.arange(len(task.labels)), len(labels))
        counts = {
            "evaluated": len(labels),
            "left_out": len(new) - len(labels),
            "baselines": {"majority": measured(majority)},
        }
        return measured(self._outputs(later, later.labelled[new])) | counts

    def explain(
        self, entity: str, data: Data = None, *, top: int = 5, delimiter: str | None = None, encoding: str | None = None
    ) -> dict[str, Any]:
        """Give an entity's `label`, its `probability` and the `reasons`, each with `text` and stored `facts`.

        For a tree they are its path. For the default model they are the `top` contributions, for and against.
        """
        check_range("--top", top, 1, 2**31)
        later = self._later(data, delimiter, encoding)
        vertices = self._vertices(later, [entity])
        outputs, vertex = self._outputs(later, vertices), int(vertices[0])
        if isinstance(self._model, TreeModel):
            reasons = self._tree_text.reasons(later.scene, vertex)
        else:
            reasons = Reasoner(self._model, later.scene, vertex).reasons(outputs[0], top)
        answer = self._frame(later, vertices, outputs).select("entity", "label", "probability").row(0, named=True)
        return LabelExplanation(answer, learned_from=bool(vertex in later.settled), reasons=reasons)

    def export(self, what: str, output: PathLike | None = None, *, force: bool = False) -> str:
        """Give a tree as a "sql" query or a "prolog" program, and write it to `output` if that is given."""
        what = choose("What to export from a label model", what, ("sql", "prolog"))
        if not isinstance(self._model, TreeModel):
            raise InputError(f"Only a tree can be written as {what}. Train one with --model tree.")
        text = SqlQuery(self._model).text() if what == "sql" else prolog_program(self._model)
        if output is not None:
            write_program(text, as_path(output), force=force)
        return text

    def report(
        self, output: PathLike, held_out: Data = None, *, top: int = 10, title: str | None = None, force: bool = False,
        threads: int | None = None, quiet: bool = False,
    ) -> None:  # fmt: skip
        """Write one self-contained HTML page, with `top` explained predictions.

        With `held_out`, as for `evaluate`, it is measured on those rows. `force` replaces a file that is no report.
        """
        from relatum.api.label_reports import report_labels

        report_labels(self, output, held_out, top, title, force, threads, quiet)

    def save(self, path: PathLike) -> None:
        """Write the model file, which also holds the tables."""
        storage.save(as_path(path), self._model, self.metrics, self._validation)

    @cached_property
    def _tree_text(self) -> TreeText:
        assert isinstance(self._model, TreeModel)
        return TreeText(self._model)

    def _drawing(self) -> Drawing | None:
        return drawing(self._model, self._tree_text) if isinstance(self._model, TreeModel) else None

    def _later(self, data: Data, delimiter: str | None, encoding: str | None, *, with_labels: bool = True) -> Later:
        if data is None:
            if delimiter or encoding:
                raise InputError("--delimiter and --encoding describe --data. Give that too, or leave them out.")
            return Later.of(self._task, None)
        options = ReadOptions(delimiter=delimiter, encoding=encoding)
        if not isinstance(data, Database):
            options = replace(options, tables=True, target=self._task.target, earlier=self._task.database)
        return Later.of(self._task, read_database(data, options), with_labels=with_labels)

    def _vertices(self, later: Later, names: str | Sequence[str]) -> np.ndarray:
        texts = pl.Series([str(name) for name in np.atleast_1d(np.asarray(names, object))], dtype=pl.String)
        graph = later.scene.graph
        return np.asarray(
            later.members[
                graph.database.entities.take(graph.vertex_entities[later.members]).require(texts, self._task.type)
            ]
        )

    def _outputs(self, later: Later, vertices: np.ndarray) -> np.ndarray:
        if not len(vertices):
            return np.empty((0, self._task.outputs))
        clock = later.scene.clock
        if clock and (undated := int(np.isnan(clock.moments[vertices]).sum())):
            log.warning(
                f"{undated:,} of the rows have no {clock.column.table}.{clock.column.name}, so they see no dated row."
            )
        return self._model.predict(later.scene, vertices)

    def _frame(self, later: Later, vertices: np.ndarray, outputs: np.ndarray) -> pl.DataFrame:
        names = later.scene.graph.database.entities.take(later.scene.graph.vertex_entities[vertices])
        if self.classes is None:
            columns = {
                "label": pl.Series(outputs[:, 0]),
                "probability": pl.Series(dtype=pl.Float64).clear(len(outputs)),
            }
        else:
            columns = {
                "label": pl.Series(self.classes).gather(likeliest(outputs)),
                "probability": pl.Series(outputs.max(axis=1)),
            }
            columns |= {f"p({name})": pl.Series(column) for name, column in zip(self.classes, outputs.T, strict=True)}
        return pl.DataFrame({"entity": names.ids, **columns, **({"name": names.display()} if names.labelled else {})})

    def _repr_html_(self) -> str:
        return html("label_parts", "overview", self._task, self.metrics, self._drawing())

    def __repr__(self) -> str:
        figure = "accuracy" if self.classes else "rmse"
        measured = f", cross-validated {figure} {self.metrics[figure]:.3f}" if figure in self.metrics else ""
        return f"<LabelModel: {self.target}, {'tree' if isinstance(self._model, TreeModel) else 'auto'}{measured}>"
