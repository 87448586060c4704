"""The user's choice about time, and the checks that no table escapes it."""

import numpy as np

from relatum.data.database import Database
from relatum.labelling.clock import is_timing
from relatum.latent.hypergraph import Column, column_of
from relatum.runtime.errors import InputError, listed
from relatum.runtime.progress import log


def time_column(database: Database, target: Column, members: np.ndarray, time: str | bool | None) -> Column | None:
    """`time` names a column, or is False to say that order does not matter. Without dated links it may be None."""
    home = {target.table, database.types.ids[int(database.entity_types[members[0]])]}
    dated = [attribute for attribute in database.all_attributes() if is_timing(attribute)]
    linked = [attribute for attribute in dated if attribute.table not in home]
    if time is None and linked:
        example = next((attribute.name for attribute in dated if attribute.table in home), f"{target.table}.COLUMN")
        raise InputError(
            f"Linked rows carry dates ({listed((attribute.name for attribute in linked), 5)}), so a model could learn "
            f"from what happened after the moment that it is to predict. Give that moment with --time {example}, or, "
            "if the order of events does not matter here, say so with --no-time."
        )
    if time is True:
        raise InputError('time takes a column, as "TABLE.COLUMN", or False.')
    if not time:
        return None
    column = column_of(database.attribute(time, "--time"))
    if column.kind not in ("date", "number"):
        raise InputError(f"--time takes a column of dates or numbers, and {time} is a {column.kind}.")
    if column.kind == "number" and linked:
        raise InputError(f"{time} is a number, so the dates in {linked[0].name} cannot be set against it. Give a date.")
    _check_tables(database, column, home | {column.table})
    return column


def _check_tables(database: Database, time: Column, home: set[str]) -> None:
    timing = [attribute for attribute in database.all_attributes() if is_timing(attribute, time)]
    dated = {attribute.table for attribute in timing}
    for table in sorted(dated - home):
        if link := database.schema[table].extends:
            raise InputError(
                f"{table} is read as more columns of {link.to}, so its later rows could not be hidden. "
                f"Put `key = []` under [{table}] in a --schema file, or --drop the table."
            )
    for table, column in database.unread_dates:
        if table not in dated and database.schema[table].shape != "nothing":
            raise InputError(
                f"{table}.{column} is dropped or cannot be read as dates, so the later rows of {table} could not be "
                "hidden. Keep or repair that column, or --drop the whole table."
            )
    undated = [name for name, table in database.schema.items() if name not in dated and table.shape != "nothing"]
    others = f" Rows of {listed(undated)} have no time, and are seen once the rows that they link to are." * bool(
        undated
    )
    log.info(f"Rows are dated by {listed(attribute.name for attribute in timing)}.{others}")
