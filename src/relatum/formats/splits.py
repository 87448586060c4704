"""Writing a split as a folder."""

from contextlib import ExitStack
from pathlib import Path

import polars as pl

from relatum.data.database import Database
from relatum.formats.columns import MOST_TITLE_ROWS, heading_like
from relatum.formats.delimited import quoted_throughout
from relatum.formats.graphs.as_tables import node_table
from relatum.formats.graphs.finding import NODES_FILE, PART_FILES, find_file
from relatum.formats.graphs.labels import NAMES_FILE
from relatum.formats.results import NOT_IN_TSV, write_tsv
from relatum.runtime.errors import InputError
from relatum.runtime.files import check_output, replacing


def write_split(database: Database, folder: Path, *, force: bool) -> None:
    """Write each part as the plain TSV that other tools expect or, if a name would not read back from that, as CSV."""
    # The commonest relation comes first, so that the first row cannot be taken for a header.
    tables = {
        part: database.graph(part).to_frame().sort(pl.len().over("relation"), descending=True, maintain_order=True)
        for part in database.parts
    }
    named = [pl.DataFrame({"id": n.ids, "name": n.labels}) for n in (database.entities, database.relation_names)]
    already_there = database.names_file and folder.is_dir() and folder.samefile(Path(database.names_file).parent)
    if len(labels := pl.concat(named).drop_nulls()) and not already_there:
        tables["names"] = labels
    plain = all(map(_reads_back_from_tsv, tables.values()))
    paths = {part: folder / f"{part}.{'tsv' if plain else 'csv'}" for part in tables}
    if (nodes := node_table(database)) is not None:
        tables["nodes"], paths["nodes"] = nodes, folder / "nodes.csv"
    _check_free(folder, paths, [source.name for source in database.sources], force)
    for part, pattern in (("names", NAMES_FILE), ("nodes", NODES_FILE)):
        is_foreign = part not in paths and not (part == "names" and already_there)
        if is_foreign and (other := find_file(folder, pattern) if folder.is_dir() else None):
            raise InputError(f"{other} would be read as part of this split. Move it, or choose another folder.")
    with ExitStack() as written:  # no file is renamed until all are written
        for part, table in tables.items():
            temporary = written.enter_context(replacing(paths[part]))
            if plain and part != "nodes":
                write_tsv(table, temporary, header=False)
            else:
                table.write_csv(temporary, quote_style="non_numeric" if part == "nodes" else "always")


def _check_free(folder: Path, paths: dict[str, Path], inputs: list[str], force: bool) -> None:
    for part, path in paths.items():
        check_output(path, inputs)
        pattern = (PART_FILES | {"names": NAMES_FILE, "nodes": NODES_FILE})[part]
        for other in folder.glob("*"):
            if pattern.fullmatch(other.name) and other != path:
                raise InputError(f"{other} would be read in place of {path.name}. Move it, or choose another folder.")
        if path.exists() and not force:
            raise InputError(f"{path} exists. Choose another folder, or replace the split with --force.")


def _reads_back_from_tsv(table: pl.DataFrame) -> bool:
    fragile = pl.any_horizontal(pl.all().str.contains(f"{NOT_IN_TSV}|^\ufeff"))
    padded = pl.all_horizontal(pl.nth(range(1, table.width)).str.starts_with(" "))
    top = table.head(MOST_TITLE_ROWS).rows()
    return not (
        table.select((fragile | padded).any()).item() or any(map(heading_like, top)) or any(map(quoted_throughout, top))
    )
