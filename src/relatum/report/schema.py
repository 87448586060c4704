"""Laying out linked tables: one under another, with each foreign key drawn to its table in a lane at the side."""

from collections import Counter
from itertools import count
from typing import NamedTuple

from relatum.data.database import Database
from relatum.data.schema import Link, Table

_MOST_TABLES, _MOST_COLUMNS = 40, 14


class Box(NamedTuple):
    """It takes a line for its name, one for each link, and one for its columns."""

    name: str
    line: int
    rows: int | None
    shape: str
    links: list[Link]
    columns: list[tuple[str, str]]  # with their kinds; the target's is "target"
    more_columns: int
    colour: int  # of the links that lead to it, or -1


class Wire(NamedTuple):
    start: int  # lines
    end: int
    lane: int  # from 0, outwards
    colour: int


class Diagram(NamedTuple):
    boxes: list[Box]
    wires: list[Wire]
    more_tables: int


def diagram(database: Database, target: tuple[str, str] | None = None) -> Diagram:
    schema = dict(database.schema)
    schema |= {link.to: Table(()) for table in schema.values() for link in table.links if link.to not in schema}
    names = _in_order(schema, target and target[0])[:_MOST_TABLES]
    linked = [name for name in names if any(link.to == name for other in names for link in schema[other].links)]
    sizes = Counter(database.types.ids.gather(database.entity_types))
    sizes.update({name: len(relation.rows) for name, relation in database.named_relations() if name not in sizes})
    boxes, line = [], 1
    for name in names:
        table = schema[name]
        columns = [(column, "target" if (name, column) == target else kind) for column, kind in table.columns.items()]
        columns.sort(key=lambda column: (column[1] != "target", column[1] == "ignore"))
        boxes.append(Box(
            name, line, sizes.get(name), table.shape if name in database.schema else "values", list(table.links),
            columns[:_MOST_COLUMNS], max(len(columns) - _MOST_COLUMNS, 0), linked.index(name) if name in linked else -1,
        ))  # fmt: skip
        line += len(table.links) + 2
    return Diagram(boxes, _wires(boxes), len(schema) - len(names))


def _in_order(schema: dict[str, Table], first: str | None) -> list[str]:
    """Go depth first along the links, the smallest branch first, so that linked tables lie near each other."""
    near = {name: {link.to for link in table.links} for name, table in schema.items()}
    for name, table in schema.items():
        for link in table.links:
            near[link.to].add(name)
    pending, order = sorted(schema, key=lambda name: (name == first, len(near[name]), name)), dict[str, None]()
    while pending:
        if (name := pending.pop()) not in order:
            order[name] = None
            pending += sorted(near[name], key=lambda other: (len(near[other]), other), reverse=True)
    return list(order)


def _wires(boxes: list[Box]) -> list[Wire]:
    """All links to one table share a lane. The shortest bundles get the inner lanes, which avoids most crossings."""
    keys = [(link.to, box.line + at) for box in boxes for at, link in enumerate(box.links, 1)]
    bundles = [(box, [box.line, *(line for to, line in keys if to == box.name)]) for box in boxes if box.colour >= 0]
    taken, wires = set[tuple[int, int]](), []
    for box, lines in sorted(bundles, key=lambda bundle: max(bundle[1]) - min(bundle[1])):
        span = range(min(lines), max(lines) + 1)
        lane = next(lane for lane in count() if not any((lane, line) in taken for line in span))
        taken |= {(lane, line) for line in span}
        wires += [Wire(start, box.line, lane, box.colour) for start in lines[1:]]
    return wires
