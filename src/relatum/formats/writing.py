"""Writing results and splits."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from relatum.data.database import Database
from relatum.formats.columns import MOST_TITLE_ROWS, heading_like
from relatum.formats.graphs import NAMES_FILE, PART_FILES
from relatum.formats.spreadsheet import guarded
from relatum.runtime.errors import InputError, quoted
from relatum.runtime.files import check_output, replacing

_NOT_IN_TSV = r"[\t\r\n]"


def _write_tsv(frame: pl.DataFrame, path: Path, *, header: bool = True) -> None:
    for column in frame.select(pl.col(pl.String)):
        if len(unfit := column.filter(column.str.contains(_NOT_IN_TSV))):
            raise InputError(f"TSV cannot hold the name {quoted(unfit[0])}. Write a .csv, .parquet or .json file.")
    frame.write_csv(path, separator="\t", quote_style="never", include_header=header)


_WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    ".csv": lambda frame, path: guarded(frame).write_csv(path),
    ".tsv": _write_tsv,
    ".parquet": pl.DataFrame.write_parquet,
    ".json": pl.DataFrame.write_json,
}


def check_table_format(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot tell which format {path} should have. End its name in one of {', '.join(_WRITERS)}.")


def write_table(frame: pl.DataFrame, path: Path) -> None:
    check_table_format(path)
    with replacing(path) as temporary:
        _WRITERS[path.suffix.lower()](frame, temporary)


def write_split(database: Database, folder: Path, *, replace: bool) -> None:
    """Write each part as the plain TSV that other tools expect or, if a name would not read back from that, as CSV."""
    # The commonest relation comes first, so that the first row cannot be taken for a header.
    tables = {
        part: database.graph(part).to_frame().sort(pl.len().over("relation"), descending=True, maintain_order=True)
        for part in database.parts
    }
    named = [pl.DataFrame({"id": n.ids, "name": n.labels}) for n in (database.entities, database.relation_names)]
    if len(labels := pl.concat(named).drop_nulls()):
        tables["names"] = labels
    plain = all(map(_reads_back_from_tsv, tables.values()))
    paths = {part: folder / f"{part}.{'tsv' if plain else 'csv'}" for part in tables}

    patterns = [*PART_FILES.values(), NAMES_FILE]
    present = folder.iterdir() if folder.is_dir() else ()
    earlier = sorted(path for path in present if any(pattern.fullmatch(path.name) for pattern in patterns))
    for path in [*earlier, *paths.values()]:
        check_output(path, [source.name for source in database.sources])
    if earlier and not replace:
        raise InputError(
            f"{folder} already holds {earlier[0].name}. Choose another folder, or replace it with --force."
        )
    with ExitStack() as written:  # no file is renamed until all are written
        for part, table in tables.items():
            temporary = written.enter_context(replacing(paths[part]))
            if plain:
                _write_tsv(table, temporary, header=False)
            else:
                table.write_csv(temporary, quote_style="always")
    for path in earlier:
        if not any(path.samefile(new) for new in paths.values()):
            path.unlink()


def _reads_back_from_tsv(table: pl.DataFrame) -> bool:
    fragile = pl.any_horizontal(pl.all().str.contains(f"{_NOT_IN_TSV}|^\ufeff"))
    padded = pl.all_horizontal(pl.nth(range(1, table.width)).str.starts_with(" "))
    all_quoted = pl.all_horizontal(pl.all().str.contains('^".*"$'))
    headed = table.width > 2 and any(heading_like(row) for row in table.head(MOST_TITLE_ROWS).rows())
    return not headed and not table.select((fragile | padded | all_quoted).any()).item()
