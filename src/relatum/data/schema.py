"""What each column of a set of tables means."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from relatum.runtime.errors import InputError, listed, quoted

DATE_KINDS = ("date", "date day-first", "date month-first")
KINDS = ("category", "flag", "number", *DATE_KINDS, "name", "ignore")


@dataclass(frozen=True)
class Link:
    """A foreign key. `to` is a table, or else a type that has no table and whose entities are the values seen."""

    columns: tuple[str, ...]
    to: str
    on: tuple[str, ...] = ()  # the columns of `to` that it matches, if they are not its key

    @property
    def name(self) -> str:
        return "+".join(self.columns)


@dataclass(frozen=True)
class Table:
    """A table's schema. In one that the user gave, whatever is not mentioned is still to be inferred."""

    key: tuple[str, ...] | None = None  # () says that there is none
    links: tuple[Link, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)  # the kind of each column outside the key and the links
    guarded: bool = False  # an apostrophe stands before each cell that a spreadsheet would run

    @property
    def extends(self) -> Link | None:
        """Give the link that is also the key: the table then holds more columns of the table that it links to."""
        return next((link for link in self.links if link.columns == self.key), None)

    @property
    def shape(self) -> str:
        """Say what the rows are: `entities`, `links`, `more columns` of another table's rows, or `nothing` of use."""
        if self.key:
            return "more columns" if self.extends else "entities"
        return "links" if self.links else "entities" if set(self.columns.values()) != {"ignore"} else "nothing"

    def mentioned(self) -> list[str]:
        """List the columns that have a meaning here."""
        linked = (column for link in self.links for column in link.columns)
        return list(dict.fromkeys([*(self.key or ()), *linked, *self.columns]))


Schema = Mapping[str, Table]


def spelled(name: str, among: Iterable[str]) -> str | None:
    """Find a table or a column, whatever the letter case and the spaces or underscores in its name."""
    among = list(among)
    alike = [other for other in among if _plain(other) == _plain(name)]
    return name if name in among else alike[0] if len(alike) == 1 else None


def find_column(text: str, columns: Mapping[str, Iterable[str]], option: str) -> tuple[str, str | None]:
    """Resolve TABLE.COLUMN, a column that only one table has, or a whole TABLE, which gives no column."""
    for dot in re.finditer(r"\.", text):
        if (table := spelled(text[: dot.start()], columns)) and (column := spelled(text[dot.end() :], columns[table])):
            return table, column
    found = [(table, column) for table in columns if (column := spelled(text, columns[table]))]
    if (table := spelled(text, columns)) and all(owner == table for owner, _ in found):
        return found[0] if found and option != "--drop" else (table, None)
    if table:
        hint = f"{listed(f'{owner}.{column}' for owner, column in found)}, or the table of that name"
        raise InputError(f"{option} {quoted(text)} could be {hint}. Give TABLE.COLUMN.")
    if len(found) == 1:
        return found[0]
    if found:
        hint = f"It could be {listed(f'{table}.{column}' for table, column in found)}."
    elif table := spelled(text.partition(".")[0], columns):
        hint = f"The columns of {quoted(table)} are {listed(columns[table], 30) or 'none that can be used'}."
    else:
        hint = f"Give TABLE.COLUMN. The tables are {listed(columns, 30)}."
    raise InputError(f"{option} {quoted(text)} names no single column. {hint}")


def _plain(name: str) -> str:
    return re.sub(r"[\s_]", "", name).casefold()
