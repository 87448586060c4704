"""The default model's main contributions to one prediction, in words and with stored facts."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from relatum.labelling.auto import AutoModel, Columns, Inputs
from relatum.labelling.clock import DAY
from relatum.labelling.naming import Fact, Naming, shown
from relatum.labelling.neighbours import labelled_reach
from relatum.labelling.paths import EITHER, Path, Walker
from relatum.labelling.summaries import Block, Summariser
from relatum.labelling.task import Scene
from relatum.latent.catalogue import catalogue
from relatum.latent.hypergraph import Column
from relatum.latent.neighbourhoods import AGGREGATES
from relatum.latent.sentences import date_text, rounded

_MOST_ENDS = 3


class Feature(NamedTuple):
    block: Block
    code: int
    value: float
    usual: float


def contributions(model: AutoModel, inputs: Inputs, direction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Share out one row's score along `direction`: among the blocks' columns, and among the paths' label shares."""
    parts, starts = model.parts, np.cumsum([0, *(matrix.shape[1] for matrix in inputs.matrices)])
    by_column = np.zeros(starts[-1])
    by_path = np.array(
        [weight * share[0] @ direction for weight, share in zip(parts.path_weights, inputs.shares, strict=True)]
    )
    for view, row in enumerate(model.scaling.apply(inputs.matrices) if len(parts.kernels.duals) else ()):
        columns = np.concatenate([np.arange(starts[at], starts[at + 1]) for at in model.scaling.blocks_of(view)])
        by_column[columns] += parts.kernels.contributions(view, row, model.anchors[view], direction)
    if parts.trees:
        of_trees = direction @ parts.trees.contributions(model.tree_rows(inputs), len(direction))
        by_column[Columns(inputs.matrices, 1).order[parts.chosen]] += of_trees[: len(parts.chosen)]
        by_path += of_trees[len(parts.chosen) :].reshape(-1, len(direction)).sum(axis=1)
    return by_column, by_path


class Reasoner:
    def __init__(self, model: AutoModel, scene: Scene, vertex: int) -> None:
        self._model, self._graph, self._naming = model, scene.graph, Naming(scene.graph)
        self._inputs = model.inputs(scene, np.array([vertex]))
        self._walker: Walker = self._inputs.walker
        self._known = scene.known
        self._summariser = Summariser(model.plan, self._walker)
        self._tokens, self._numbers = list(self._graph.token_names.codes), list(self._graph.number_names.codes)

    def reasons(self, outputs: np.ndarray, top: int) -> list[dict[str, Any]]:
        """A contribution is to the number, or to the log-odds of the likeliest class against the next."""
        found = self._weighed(outputs)
        told = [
            (share, self._told(what) if isinstance(what, Feature) else self._neighbours(what))
            for share, what in found[:top]
            if share
        ]
        rest = [(sum(share for share, _ in found[top:]), ("all other features together", list[Fact]()))] * (
            len(found) > top
        )
        return [{"text": text, "contribution": share, "facts": facts} for share, (text, facts) in told + rest]

    def _weighed(self, outputs: np.ndarray) -> list[tuple[float, Feature | Path]]:
        parts, task = self._model.parts, self._model.task
        direction = parts.seen[1:] if task.classes is None else np.zeros(len(parts.seen))
        if task.classes:
            second, first = outputs[parts.seen].argsort(kind="stable")[-2:]
            direction[[first, second]] = 1, -1
        by_column, by_path = contributions(self._model, self._inputs, direction)
        # The summaries of one column along one path say much the same, so they count as one, told by the strongest.
        topics: dict[object, list[tuple[float, Feature]]] = {}
        for feature, share in zip(self._features(), by_column.tolist(), strict=True):
            topics.setdefault(self._topic(feature), []).append((share, feature))
        found: list[tuple[float, Feature | Path]] = [
            *zip(by_path.tolist(), self._model.plan.labelled_paths, strict=True)
        ]
        for members in topics.values():
            total = sum(share for share, _ in members)
            found.append((total, max(members, key=lambda member: member[0] * total)[1]))
        return sorted(found, key=lambda entry: -abs(entry[0]))

    def _features(self) -> Iterator[Feature]:
        for block, matrix, usual in zip(
            self._inputs.blocks, self._inputs.matrices, self._model.scaling.centres, strict=True
        ):
            values = (matrix.toarray() if isinstance(matrix, csr_array) else matrix)[0]
            yield from (
                Feature(block, *each)
                for each in zip(block.columns.tolist(), values.tolist(), usual.tolist(), strict=True)
            )

    def _topic(self, feature: Feature) -> object:
        about = self._about(feature)
        return feature.block.path, about, None if isinstance(about, Column) else feature.code

    def _about(self, feature: Feature) -> str | Column:
        """Give the column that a feature sums up, or else its kind."""
        kind = feature.block.kind
        if kind in ("count", "identities", "latent"):
            return kind
        return self._numbers[feature.code] if kind in AGGREGATES else self._token(feature.code)[0]

    def _token(self, code: int) -> tuple[Column, str]:
        if code < self._model.plan.tokens:
            column, value = self._tokens[code]
            return column, value or self._graph.truth_of(column)
        number, value = self._model.plan.levels[code - self._model.plan.tokens]
        return self._numbers[int(number)], f"{value:g}"

    def _told(self, feature: Feature) -> tuple[str, list[Fact]]:
        (path, kind, *_), code, value, usual = feature
        if kind == "latent":
            assert self._model.latent
            meaning = catalogue(self._model.latent, 1).features["meaning"][code]
            return f"it is {'' if value else 'not '}in the group where {meaning}", []
        ends, rows = self._summariser.rows(feature.block).indices, self._narrowed_rows(feature.block)
        if kind == "count":
            return f"it has {_plain(value)} {rows} (usually {_plain(usual)})", self._chains(path, ends)
        if kind == "identities":
            text = (
                f"it is {'' if value else 'not '}linked to {shown(self._naming.id(code))} {_route(self._walker, path)}"
            )
            return f"{text} ({usual:.0%} are)", self._chains(path, ends[ends == code])
        if kind in AGGREGATES:
            return self._told_number(feature, ends)
        column, token = self._token(code)
        name = column.name or column.table
        held = ends[self._holds(ends, code)]
        facts = self._chains(path, held) + [
            self._naming.value(int(end), f"{column.table}.{column.name}", token) for end in held[:_MOST_ENDS]
        ]
        if not path:
            return f"its {name} is {'' if value else 'not '}{token} ({usual:.0%} are)", facts
        amount, usually = (f"{x:.0%}" if kind == "shares" else _plain(x) for x in (value, usual))
        return f"{name} is {token} in {amount} of its {rows} (usually {usually})", facts

    def _told_number(self, feature: Feature, ends: np.ndarray) -> tuple[str, list[Fact]]:
        (path, kind, *_), code, value, usual = feature
        column, clock = self._numbers[code], self._walker.clock
        timed = bool(clock and clock.measures(column))

        def told(number: float) -> str:
            if column.kind == "date" and not timed:
                return date_text(number, np.inf)
            return _plain(number / (DAY if column.kind == "date" else 1)) + (" days" if column.kind == "date" else "")

        subject = f"time since {column.name}" if timed else column.name
        subject = f"the {kind} {subject} of its {self._narrowed_rows(feature.block)}" if path else f"its {subject}"
        if np.isnan(value):
            return f"{subject} is missing" if len(ends) else f"it has no {self._narrowed_rows(feature.block)}", []
        held = self._graph.numbers[ends][:, [code]].tocoo()
        order = np.argsort(held.data * (-1 if (kind == "min") == timed else 1), kind="stable")
        if clock and timed:
            order = order[held.data[order] < clock.moments[self._walker.roots[0]]]
        chosen, values = ends[held.row[order[:_MOST_ENDS]]], held.data[order[:_MOST_ENDS]]
        facts = [
            self._naming.value(int(end), f"{column.table}.{column.name}", x, column.kind)
            for end, x in zip(chosen, values, strict=True)
        ]
        return f"{subject} is {told(value)} (usually {told(usual)})", self._chains(path, chosen) + facts

    def _neighbours(self, path: Path) -> tuple[str, list[Fact]]:
        task, (known, labels) = self._model.task, self._known
        places = np.sort(labelled_reach(self._walker, path, known, task.horizon).indices)
        ends, labels = known[places], labels[places]
        if not len(ends):
            return f"none of its {self._rows(path)} has a known {task.target.name}", []
        if task.classes is None:
            text, values = f"the mean {task.target.name} is {_plain(labels.mean())} among", labels.tolist()
        else:
            commonest = int(np.bincount(labels).argmax())
            text, values = (
                f"{task.target.name} is {task.classes[commonest]} in {np.sum(labels == commonest):,} of",
                [task.classes[commonest]] * _MOST_ENDS,
            )
            ends = ends[labels == commonest]
        facts = [
            self._naming.value(int(end), task.name, label)
            for end, label in zip(ends[:_MOST_ENDS], values, strict=False)
        ]
        return f"{text} its {len(labels):,} labelled {self._rows(path)}", self._chains(path, ends) + facts

    def _holds(self, ends: np.ndarray, code: int) -> np.ndarray:
        plan = self._model.plan
        if code < plan.tokens:
            return np.asarray(self._graph.tokens[ends][:, [code]].toarray()[:, 0] > 0)
        number, value = plan.levels[code - plan.tokens]
        held = self._graph.numbers[ends][:, [int(number)]].tocoo()
        return np.isin(np.arange(len(ends)), held.row[held.data == value])

    def _narrowed_rows(self, block: Block) -> str:
        column, token = self._token(block.where) if block.where >= 0 else (None, "")
        condition = (
            f" whose {column.name or column.table} is {token}"
            if column
            else f" of the last {block.days} days" * block.narrowed
        )
        return self._rows(block.path) + condition

    def _rows(self, path: Path) -> str:
        if not path:
            return ""
        ends = self._graph.ends_of(self._walker.code_of(path[-1]))[max(path[-1].target, 0)]
        kind = (
            list(self._graph.types.codes)[self._graph.vertex_types[ends.max()]]
            if ends.max(initial=-1) >= 0
            else "linked"
        )
        if kind.endswith(" row") and len(path) == 1:
            return f"{kind}s"
        return f"{kind.removesuffix(' row')} rows {_route(self._walker, path)}"

    def _chains(self, path: Path, ends: np.ndarray) -> list[Fact]:
        """Give the facts of one walk to each of the first few ends."""
        found: list[Fact] = []
        for end in ends[:_MOST_ENDS].tolist():
            chain: list[Fact] = []
            for length in range(len(path), 0, -1):
                fact, end = self._walker.way_back(path[:length], end)
                columns = self._graph.ends_of(self._walker.code_of(path[length - 1]))
                chain = self._naming.facts(path[length - 1].relation, [int(column[fact]) for column in columns]) + chain
            found += [fact for fact in chain if fact not in found]
        return found


def _route(walker: Walker, path: Path) -> str:
    """Name each step's relation, and the role at its far end where that is not plain."""
    names: list[str] = []
    for step in path:
        roles = walker.graph.database.relations[walker.code_of(step)].roles
        ends = walker.graph.ends_of(walker.code_of(step))
        kinds = [walker.graph.vertex_types[end.max(initial=0)] for end in ends[: len(roles)]]
        role = step.source if step.target >= len(roles) else step.target
        unclear = step.source != EITHER and kinds.count(kinds[role]) > 1
        back = "back through " * bool(names and step.relation == path[len(names) - 1].relation and not unclear)
        names.append(
            back + step.relation + (f" ({'as' if role == step.source else 'to the'} {roles[role]})" if unclear else "")
        )
    return "through " + ", then ".join(names)


def _plain(number: float) -> str:
    return rounded(number, 10 if 1000 <= abs(number) < 10_000 else np.inf)
