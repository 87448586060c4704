"""What the user says of the data to read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from relatum.data.database import Database
from relatum.runtime.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """None means: work it out."""

    columns: str | Sequence[str | int] | None = None
    header: bool | None = None
    delimiter: str | None = None
    encoding: str | None = None
    schema: Any = None  # of tables: a TOML file, or what one holds
    drop: Sequence[str] = ()
    tables: bool = False  # the data is wanted as tables, even if it is one file or frame
    target: str | tuple[str, str, str] | None = None  # a label column: as typed, or a model's table, column and kind
    earlier: Database | None = None  # a model's, whose schema applies, and whose rows may be linked to
    also: Sequence[Any] = ()  # more facts or nodes of a graph

    def refuse(self, source: str, *names: str) -> None:
        """Refuse options that cannot act on a kind of source."""
        if given := [name for name in names if getattr(self, name) not in (None, ())]:
            raise InputError(f"--{given[0].replace('also', 'with')} cannot act on {source}. Leave it out.")
