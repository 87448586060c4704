"""Delimited text: work out how a file is separated and quoted, and read its cells as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from relatum.formats.text import read_text
from relatum.runtime.errors import InputError, quoted

SEPARATORS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "pipe", " ": "space"}
_SAMPLE_ROWS = 200


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """Count the cells up to the last that holds something."""
        return next((place for place in range(len(self.cells), 0, -1) if self.cells[place - 1].strip()), 0)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoting: bool  # if not, a quote is a character like any other
    padded: bool = False  # spaces follow each delimiter, and are no part of the cell

    def __str__(self) -> str:
        return f"{SEPARATORS.get(self.delimiter, repr(self.delimiter))}-separated"


class DelimitedFile:
    """`rows` defines what a file means. `frame` gives the same cells much faster where the file is regular."""

    def __init__(
        self, path: Path, width: int, delimiter: str | None = None, encoding: str | None = None, *, spaces: bool = True
    ) -> None:
        """`width` is the number of columns that such a file usually has, and `spaces` whether they may separate."""
        self.path, self._text, self._spaces = path, read_text(path, encoding), spaces
        self.short_rows: list[Row] = []  # that `frame` has filled up
        self.dialect = self._sniff(width, delimiter)
        self.sample = self._sample(self.dialect)

    def rows(self, first_line: int = 1) -> Iterator[Row]:
        return (row for row in self._parse(self.dialect, strict=True) if row.line >= first_line)

    def frame(self, first_line: int, width: int, columns: list[int]) -> pl.DataFrame:
        """Read chosen columns of a table `width` cells wide: a row for each of `rows(first_line)`, null where empty.

        A row that has no content at all is all null, and false in the added column `filled`.
        """
        names = [str(column) for column in range(width)]
        body = self._regular_body(first_line, width)
        if body is None:
            cells = pl.DataFrame(list(self._fitted(first_line, width)), dict.fromkeys(names, pl.String), orient="row")
        else:
            cells = pl.read_csv(
                body, has_header=False, schema=dict.fromkeys(names, pl.String), separator=self.dialect.delimiter,
                quote_char='"' if self.dialect.quoting else None,
            )  # fmt: skip
        content = {name: pl.col(name).str.contains(r"\S").fill_null(False) for name in names}
        chosen = [pl.when(content[names[c]]).then(pl.col(names[c])).alias(names[c]) for c in columns]
        return cells.select(*chosen, filled=pl.any_horizontal(content.values()))

    def row_at(self, first_line: int, index: int) -> Row:
        return next(islice(self.rows(first_line), index, None))

    def error(self, row: Row, cause: str, remedy: str) -> InputError:
        return InputError(
            f"{self.path}:{row.line}: {cause}: {quoted(self.dialect.delimiter.join(row.cells))}\n{remedy}"
        )

    def misshapen(self, row: Row, width: int) -> InputError:
        others = [d for d in ",;|\t" if d != self.dialect.delimiter and "".join(row.cells).count(d) >= width - 1]
        if len(row.cells) > width:
            remedy = "Correct the line. In a CSV file, a name that holds the separator needs double quotes around it."
        elif others:
            remedy = f"The line looks {Dialect(others[0], False)}. Use one separator throughout, or pass --delimiter."
        else:
            remedy = (
                "Complete or delete the line. Only the top of a file may hold a title, above a header or an empty line."
            )
        return self.error(row, f"expected {width} {self.dialect} fields, found {len(row.cells)}", remedy)

    def _fitted(self, first_line: int, width: int) -> Iterator[list[str]]:
        for row in self.rows(first_line):
            if len(row.cells) > width and row.width > width:
                raise self.misshapen(row, width)
            if len(row.cells) < width:
                self.short_rows.append(row)
            yield row.cells if len(row.cells) == width else (row.cells + [""] * width)[:width]

    def _regular_body(self, first_line: int, width: int) -> bytes | None:
        """Return the text from `first_line` on if polars is sure to read it as `rows` does.

        polars lets a stray quote swallow lines, so the whole text is first matched against the strict grammar.
        """
        title = re.match(rb"(?:[^\r\n]*\r?\n){%d}" % (first_line - 1), self._text)
        if self.dialect.padded or not title:
            return None
        body, d = self._text[title.end() :], f"\\x{ord(self.dialect.delimiter):02x}"
        cell = f'(?:[^"{d}\\r\\n]*|"(?:[^"\\r]|"")*")' if self.dialect.quoting else f"[^{d}\\r\\n]*"
        line = f"{cell}(?:{d}{cell}){{{width - 1}}}"
        grammar = f"\\A{line}(?:\\r?\\n(?:{line})?)*\\z"
        regular = width <= 256 and pl.Series([body]).cast(pl.String).str.contains(grammar).item()
        return body if regular and body.strip() and not body.startswith("\ufeff".encode()) else None

    def _parse(self, dialect: Dialect, *, strict: bool) -> Iterator[Row]:
        reader = csv.reader(
            io.TextIOWrapper(io.BytesIO(self._text), "utf-8", newline=""), delimiter=dialect.delimiter, strict=strict,
            quoting=csv.QUOTE_MINIMAL if dialect.quoting else csv.QUOTE_NONE, skipinitialspace=dialect.padded,
        )  # fmt: skip
        line = 1
        try:
            for cells in reader:
                yield Row(line, cells)
                line = reader.line_num + 1
        except csv.Error as error:
            if strict:
                raise InputError(
                    f"{self.path}:{line}: cannot read this row as {dialect} text ({error}). A name that starts with a "
                    'quote must close it, and write each quote inside as "". In a TSV file, quotes need no care.'
                ) from None

    def _sample(self, dialect: Dialect) -> list[Row]:
        return list(islice((row for row in self._parse(dialect, strict=False) if row.width), _SAMPLE_ROWS))

    def _sniff(self, width: int, delimiter: str | None) -> Dialect:
        delimiter = self._find_delimiter(width) if delimiter is None else _checked(delimiter)
        plain = [row.cells[: row.width] for row in self._sample(Dialect(delimiter, False)) if row.width > 1]
        padded = delimiter == " " or _nearly_all([all(cell[:1] in " " for cell in cells[1:]) for cells in plain])
        all_quoted = _nearly_all([quoted_throughout(cells) for cells in plain])
        return Dialect(delimiter, delimiter != "\t" or all_quoted, padded)

    def _find_delimiter(self, width: int) -> str:
        """Choose the one that cuts most rows into one number of cells. Names often hold the others, but seldom tabs."""
        fits: dict[str, tuple[bool, float, bool, bool]] = {}
        usual = usual_delimiter(self.path)
        for delimiter in (d for d in SEPARATORS if d.encode() in self._text):
            sample = self._sample(Dialect(delimiter, delimiter != "\t", delimiter == " "))
            counts = Counter(len(row.cells) for row in sample if len(row.cells) > 1)
            if counts and 2 * counts.total() >= len(sample):
                cells, rows = max(counts.items(), key=lambda count: count[::-1])
                if delimiter == usual == "\t" or (delimiter == " " and self._spaces and not fits):
                    return delimiter
                fits[delimiter] = cells >= width, rows / len(sample), cells == width, delimiter == usual == ","
        fits.pop(" ", None)
        best = [delimiter for delimiter, fit in fits.items() if fit == max(fits.values())]
        if len(best) > 1:
            raise InputError(
                f"{self.path} could be separated by {best[0]!r} or by {best[1]!r}. Choose with --delimiter."
            )
        return best[0] if best else usual


def usual_delimiter(path: Path) -> str:
    """Give the one that the file's name suggests."""
    return "," if ".csv" in path.name.lower() else "\t"


def quoted_throughout(cells: Sequence[str]) -> bool:
    """Tell if a row looks written by a program that quotes all text, such as R, and leaves only numbers bare."""
    bare = [cell for cell in cells if not re.fullmatch('".*"', cell)]
    return len(cells) - len(bare) > 1 and all(re.fullmatch(r"[-+.,\deE]*|NA|TRUE|FALSE", cell) for cell in bare)


def _nearly_all(verdicts: list[bool]) -> bool:
    """Judge a sample's rows, save the first, which may be a title or a header typed in another way."""
    return bool(verdicts) and all(verdicts[1:] if len(verdicts) > 2 else verdicts)


def _checked(delimiter: str) -> str:
    delimiter = ({name: d for d, name in SEPARATORS.items()} | {"\\t": "\t"}).get(delimiter.lower(), delimiter)
    if len(delimiter.encode()) != 1 or delimiter in '"\r\n':
        raise InputError(f"The delimiter must be one character, such as ',' or ';', or `tab`; got {quoted(delimiter)}.")
    return delimiter
