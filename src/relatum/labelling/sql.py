"""A tree as one SQLite query over the user's own tables."""

from collections.abc import Sequence

from relatum.data.schema import Link
from relatum.formats.tables.sqlite import identifier
from relatum.formats.tables.values import TRUE_WORDS
from relatum.labelling.naming import Naming
from relatum.labelling.tilde import TreeModel
from relatum.runtime.errors import InputError
from relatum.trees.logic import KEY, Bound, Constant, Literal, Predicate, Test
from relatum.trees.queries import independent_parts, rules

_PREFACE = "-- A decision tree from relatum. It gives each entity's id and label, by the first rule that applies.\n"


class SqlQuery:
    """Each literal becomes a common table with a column for each of its variables. An entity is its id, as text."""

    def __init__(self, model: TreeModel) -> None:
        if model.task.time:
            raise InputError("A tree trained with --time cannot be written as SQL. Export prolog, or use `predict`.")
        self._model, self._schema = model, model.task.database.schema
        self._naming = Naming(model.task.scene.graph)
        self._predicates = model.predicates(model.task.scene, model.task.members)
        self._columns = {attribute.name: attribute for attribute in model.task.database.all_attributes()}
        self._tables: dict[str, str] = {}  # each one's definition, and its name

    def text(self) -> str:
        cases = [(self._condition(query), _text(self._model.class_of(leaf))) for query, leaf in rules(self._model.root)]
        whens = "".join(f"  WHEN {condition}\n    THEN {label}\n" for condition, label in cases[:-1])
        label = f"CASE\n{whens}  ELSE {cases[-1][1]}\nEND" if whens else cases[-1][1]
        entities = self._table(self._entities(self._model.task.type))
        common = ",\n".join(f"{name} AS (\n  {definition})" for definition, name in self._tables.items())
        return f"{_PREFACE}WITH {common}\nSELECT id, {label} AS label\nFROM {entities};\n"

    def _condition(self, query: Sequence[Test]) -> str:
        return "\n    AND ".join(f"id IN ({self._joined(part)})" for part in independent_parts(query))

    def _joined(self, tests: Sequence[Test]) -> str:
        tables = [table for test in tests for table in self._tables_of(test)]
        return f"SELECT v{KEY} FROM " + " NATURAL JOIN ".join(f"{table} AS t{n}" for n, table in enumerate(tables))

    def _tables_of(self, test: Test) -> list[str]:
        tables = [self._literal(literal, with_value=bool(test.aggregate)) for literal in test.literals]
        if test.aggregate is None:
            return tables
        (function, _, bound), inputs = (
            test.aggregate,
            ", ".join(f"v{variable}" for variable in dict.fromkeys(test.inputs)),
        )
        summary = {"count": "COUNT(*)", "mean": "AVG(value)", "sum": "SUM(value)"}[function]
        return [
            self._table(
                f"SELECT {inputs} FROM {' NATURAL JOIN '.join(tables)} GROUP BY {inputs} HAVING {summary} "
                f"{_bound(bound)}"
            )
        ]

    def _literal(self, literal: Literal, *, with_value: bool) -> str:
        predicate = self._predicates[literal.predicate]
        source, cells, conditions = self._rows(predicate, literal)
        selected: dict[str, str] = {}
        for place, (argument, cell) in enumerate(zip(literal.arguments, cells, strict=True)):
            is_value = place == len(cells) - 1 and predicate.kind in ("category", "number")
            if isinstance(argument, Bound):
                conditions.append(f"{cell} {_bound(argument)}")
            elif isinstance(argument, Constant):
                text = self._naming.constant(predicate, place, argument.code)
                # SQLite's LOWER knows only ASCII, so a category's other cases are spelled out.
                cases = [text.lower(), text.upper(), text.title(), text.capitalize()] * (
                    len(text) > 3 and not text.isascii()
                )
                spellings = (
                    [_category(_text(each)) for each in dict.fromkeys([text, *cases])] if is_value else [_text(text)]
                )
                conditions.append(f"{cell} IN ({', '.join(spellings)})")
            elif argument is not None or is_value:
                name = "value" if argument is None else f"v{argument}"
                conditions.append(f"{cell} = {selected[name]}" if name in selected else f"{cell} IS NOT NULL")
                if argument is not None or (with_value and predicate.kind == "number"):
                    selected.setdefault(name, cell)
        columns = ", ".join(f"{cell} AS {name}" for name, cell in selected.items())
        return self._table(f"SELECT DISTINCT {columns}\n  FROM {source}\n  WHERE {' AND '.join(conditions)}")

    def _rows(self, predicate: Predicate, literal: Literal) -> tuple[str, list[str], list[str]]:
        """Give what to select from, an expression for each argument, and the conditions for being a row at all."""
        if predicate.kind == "latent":
            last = literal.arguments[-1]
            kept = predicate.columns[-1] == last.code if isinstance(last, Constant) else slice(None)
            rows = zip(*(column[kept].tolist() for column in predicate.columns), strict=True)
            listing = ", ".join(
                "(" + ", ".join(_text(self._naming.constant(predicate, *each)) for each in enumerate(row)) + ")"
                for row in rows
            )
            return f"(VALUES {listing})", [f"column{place + 1}" for place in range(len(predicate.types))], []
        joins: list[str] = []
        if predicate.kind == "relation":
            table = predicate.name if predicate.name in self._schema else predicate.types[0]
            links = [
                link
                for link in self._schema[table].links
                if table == predicate.name or predicate.name == f"{table}.{link.name}"
            ]
            if not links:  # the link lies in a table of more columns
                table, links = next(
                    (name, [link])
                    for name, each in self._schema.items()
                    for link in each.links
                    if predicate.name == f"{name}.{link.name}"
                )
            cells = [self._follow(link, "t", joins) for link in links]
            cells = (
                [*cells, "t._rowid_"][: len(predicate.types)]
                if table == predicate.name
                else [self._identity(table, "t", joins), *cells]
            )
            # A bare link needs two of its ends, and a link in a table of entities both.
            ends = [f"({cell} IS NOT NULL)" for cell in cells[: len(links) + (table != predicate.name)]]
            enough = 1 if predicate.types[-1].endswith(" row") else min(2, len(ends))
            return " ".join([f"{identifier(table)} AS t", *joins]), cells, [f"{' + '.join(ends)} >= {enough}"]
        attribute = self._columns[predicate.name]
        holder, cell = self._identity(attribute.table, "t", joins), f"t.{identifier(attribute.column)}"
        source = " ".join([f"{identifier(attribute.table)} AS t", *joins])
        if attribute.kind == "flag":
            return source, [holder], [f"LOWER(TRIM({cell})) IN ({', '.join(map(_text, TRUE_WORDS))})"]
        values = {
            "category": _category(f"NULLIF(TRIM({_as_text(cell)}), '')"),
            "number": f"(CASE WHEN {cell} GLOB '*[0-9]*' THEN CAST({cell} AS REAL) END)",
            "date": f"CAST(STRFTIME('%s', {cell}) AS REAL)",
        }
        return source, [holder, values[attribute.kind]], []

    def _entities(self, kind: str) -> str:
        if kind in self._schema:
            return f"SELECT DISTINCT {self._identity(kind, 't', [])} AS id FROM {identifier(kind)} AS t"
        found = [(name, link) for name, table in self._schema.items() for link in table.links if link.to == kind]
        return " UNION ".join(
            f"SELECT {self._follow(link, 't', [])} AS id FROM {identifier(name)} AS t WHERE id IS NOT NULL"
            for name, link in found
        )

    def _identity(self, table: str, alias: str, joins: list[str]) -> str:
        """Give the entity that a row stands for."""
        about = self._schema[table]
        if about.extends:
            return self._follow(about.extends, alias, joins)
        return (
            _key(alias, about.key)
            if about.key
            else f"{alias}._rowid_"
            if about.links
            else f"CAST({alias}._rowid_ AS TEXT)"
        )

    def _follow(self, link: Link, alias: str, joins: list[str]) -> str:
        if link.to not in self._schema:
            return _key(alias, link.columns, with_gaps=True)
        parent, theirs = f"p{len(joins)}", link.on or self._schema[link.to].key or ()
        equal = (
            f"{parent}.{identifier(other)} = {alias}.{identifier(ours)}"
            for ours, other in zip(link.columns, theirs, strict=True)
        )
        joins.append(f"LEFT JOIN {identifier(link.to)} AS {parent} ON {' AND '.join(equal)}")
        return self._identity(link.to, parent, joins)

    def _table(self, definition: str) -> str:
        return self._tables.setdefault(definition, f"relatum_{len(self._tables) + 1}")


def _key(alias: str, columns: Sequence[str], *, with_gaps: bool = False) -> str:
    cells = [f"{alias}.{identifier(column)}" for column in columns]
    parts = [f"NULLIF({_as_text(cell)}, '')" if with_gaps else f"CAST({cell} AS TEXT)" for cell in cells]
    escaped = (rf"REPLACE(REPLACE({part}, '\', '\\'), '|', '\|')" for part in parts)
    return parts[0] if len(parts) == 1 else "(" + " || '|' || ".join(escaped) + ")"


def _as_text(cell: str) -> str:
    """A whole number in a column of reals is still that number."""
    return f"CAST(IIF(TYPEOF({cell}) = 'real' AND {cell} = ROUND({cell}), CAST({cell} AS INTEGER), {cell}) AS TEXT)"


def _category(text: str) -> str:
    return f"IIF(LENGTH({text}) > 3, LOWER({text}), {text})"


def _bound(bound: Bound) -> str:
    return f"{'>' if bound.above else '<='} {bound.threshold!r}"


def _text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
