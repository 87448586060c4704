"""The names file: display names for the ids of the graph that it lies beside."""

import re
from pathlib import Path

import polars as pl

from relatum.formats.delimited import DelimitedFile, usual_delimiter

NAMES_FILE = re.compile(r"names\.(tsv|csv)(\.gz)?", re.IGNORECASE)


def read_labels(path: Path, encoding: str | None) -> pl.DataFrame:
    """Read `id` and `label`: the first two columns, unless a header has `id`, and `name` or `label`, elsewhere.

    A header or a title that stays among the rows does no harm, since it is no entity's id.
    """
    for delimiter in (usual_delimiter(path), None):
        file = DelimitedFile(path, 2, delimiter, encoding)
        if wide := [row for row in file.sample if len(row.cells) > 1]:
            break
    else:
        if file.sample:
            raise file.error(file.sample[0], "expected an id, a tab and a display name", "Correct or move the file.")
        return pl.DataFrame(schema={"id": pl.String, "label": pl.String})
    headings = [cell.strip().casefold() for cell in wide[0].cells]
    named = [headings.index(word) for word in ("name", "label") if word in headings]
    columns = [headings.index("id"), named[0]] if named and "id" in headings else [0, 1]
    cells = file.frame(1, max(len(row.cells) for row in wide), columns)
    return cells.select(id=str(columns[0]), label=str(columns[1]))
