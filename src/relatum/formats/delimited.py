"""Delimited text: work out how a file is separated and quoted, and read its cells as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from relatum.formats.regular import is_regular
from relatum.formats.text import text_pieces
from relatum.runtime import limits
from relatum.runtime.errors import InputError, quoted
from relatum.runtime.threads import streamed

SEPARATORS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "pipe", " ": "space"}
SAMPLE_ROWS, _HELD_PIECES = 200, 3
_HAS_CONTENT = (pl.col(pl.String).str.strip_chars_start() != "").fill_null(False)
Piece = tuple[int, bytes]  # whole lines, and the number of the first
Digest = TypeVar("Digest")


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


class _UnendedError(InputError):
    """A piece of a file could not be read alone, perhaps because it ends within quotes."""


class DelimitedFile:
    """`rows` defines what a file means. `frame` gives the same cells much faster where the file is regular.

    Only the start of a large file is held. The rest is read anew, piece by piece, each time.
    """

    def __init__(
        self, path: Path, width: int, delimiter: str | None = None, encoding: str | None = None, *, spaces: bool = True
    ) -> None:
        """`width` is the number of columns that such a file usually has, and `spaces` whether they may separate."""
        self.path, self.name, self._encoding, self._spaces = path, str(path), encoding, spaces
        self._held = list(islice(text_pieces(path, encoding), _HELD_PIECES if path.is_file() else None))
        self._is_held = len(self._held) < _HELD_PIECES or not path.is_file()
        self.short_rows: list[Row] = []  # that `frame` has filled up
        self.dialect = self._sniff(width, delimiter)
        self.sample = self._sample(self.dialect)
        self.format = str(self.dialect)
        check_width(self)

    def rows(self, first_line: int = 1) -> Iterator[Row]:
        return (row for row in self._parse(self.dialect, self._pieces(), strict=True) if row.line >= first_line)

    def frame(self, first_line: int, width: int, columns: list[int]) -> pl.DataFrame:
        """Read chosen columns of a table `width` cells wide: a row for each of `rows(first_line)`, null where empty.

        A row that has no content at all is all null, and false in the added column `filled`.
        """
        return pl.concat(self.blocks(first_line, width, columns, blanks_emptied))

    def blocks(
        self, first_line: int, width: int, columns: list[int], digest: Callable[[pl.DataFrame], Digest]
    ) -> list[Digest]:
        """Give `digest` of each run of the rows of `frame`, blanks as they are. The text then need not be kept."""

        def of_piece(piece: Piece) -> Digest:
            if (body := self._regular_body(piece, first_line, width)) is None:
                rows = (row for row in self._parse(self.dialect, [piece], strict=True) if row.line >= first_line)
                return digest(self._of_rows(rows, width, columns))
            everything = pl.scan_csv(
                body, has_header=False, schema=_schema(width), separator=self.dialect.delimiter,
                quote_char='"' if self.dialect.quoting else None,
            )  # fmt: skip
            return digest(_chosen(everything, columns))

        try:
            found = streamed(of_piece, self._pieces(), pl.thread_pool_size() if len(self._held) > 1 else 1)
        except _UnendedError:
            self.short_rows = []
            found = [digest(self._of_rows(self.rows(first_line), width, columns))]
        self.short_rows.sort()
        return found or [digest(self._of_rows(iter(()), width, columns))]

    def row_at(self, first_line: int, index: int) -> Row:
        return next(islice(self.rows(first_line), index, None))

    def error(self, row: Row, cause: str, remedy: str) -> InputError:
        return InputError(
            f"{self.name}:{row.line}: {cause}: {quoted(self.dialect.delimiter.join(row.cells))}\n{remedy}"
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

    def _pieces(self) -> Iterator[Piece]:
        """Join a piece to the next where it seems to end within quotes."""
        pieces = iter(self._held) if self._is_held else text_pieces(self.path, self._encoding)
        for line, text in pieces:
            for _ in range(2 * self.dialect.quoting):
                if np.count_nonzero(np.frombuffer(text, np.uint8) == ord('"')) % 2 == 0:
                    break
                text += next(pieces, (0, b""))[1]
            yield line, text

    def _of_rows(self, rows: Iterator[Row], width: int, columns: list[int]) -> pl.DataFrame:
        return _chosen(pl.LazyFrame([self._fitted(row, width) for row in rows], _schema(width), orient="row"), columns)

    def _fitted(self, row: Row, width: int) -> list[str]:
        if len(row.cells) > width and row.width > width:
            raise self.misshapen(row, width)
        if len(row.cells) < width:
            self.short_rows.append(row)
        return row.cells if len(row.cells) == width else (row.cells + [""] * width)[:width]

    def _regular_body(self, piece: Piece, first_line: int, width: int) -> bytes | None:
        """Return the text from `first_line` on, if polars may read it."""
        title = re.match(rb"(?:[^\r\n]*\r?\n){%d}" % max(first_line - piece[0], 0), piece[1])
        if self.dialect.padded or not title:
            return None
        body = piece[1][title.end() :]
        plain = body[:3] not in (b"", "\ufeff".encode()) and not body.isspace()
        return body if plain and is_regular(body, self.dialect.delimiter, self.dialect.quoting, width) else None

    def _parse(self, dialect: Dialect, pieces: Iterable[Piece], *, strict: bool) -> Iterator[Row]:
        pieces = iter(pieces)
        line, text = next(pieces, (1, b""))
        texts = chain([text], (text for _, text in pieces))
        csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
        reader = csv.reader(
            chain.from_iterable(io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="") for text in texts),
            delimiter=dialect.delimiter, strict=strict,
            quoting=csv.QUOTE_MINIMAL if dialect.quoting else csv.QUOTE_NONE, skipinitialspace=dialect.padded,
        )  # fmt: skip
        first = line
        try:
            for cells in reader:
                yield Row(line, cells)
                line = first + reader.line_num
        except csv.Error as error:
            if strict:
                raise _UnendedError(
                    f"{self.path}:{line}: cannot read this row as {dialect} text ({error}). A name that starts with a "
                    'quote must close it, and write each quote inside as "". In a TSV file, quotes need no care.'
                ) from None

    def _sample(self, dialect: Dialect) -> list[Row]:
        rows = self._parse(dialect, self._held, strict=False)
        return list(islice((row for row in rows if row.width), SAMPLE_ROWS))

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
        for delimiter in (d for d in SEPARATORS if any(d.encode() in text for _, text in self._held)):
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


def check_width(file: DelimitedFile) -> None:
    if wide := next((row for row in file.sample if row.width > limits.COLUMNS), None):
        raise InputError(
            f"{file.name}:{wide.line}: this row has {wide.width:,} columns, and the limit is {limits.COLUMNS:,}. "
            "Check the separator, or leave some columns out."
        )


def _schema(width: int) -> dict[str, type[pl.DataType]]:
    return dict.fromkeys(map(str, range(width)), pl.String)


def _chosen(everything: pl.LazyFrame, columns: list[int]) -> pl.DataFrame:
    """The other columns are read only if they decide whether a row is filled."""
    cells = everything.select(map(str, columns)).collect()
    if (cells.to_series().str.strip_chars_start() != "").sum() == len(cells):
        return cells.hstack([pl.Series("filled", np.ones(len(cells), bool))])
    return cells.hstack(everything.select(filled=pl.any_horizontal(_HAS_CONTENT)).collect())


def blanks_emptied(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.with_columns(pl.when(_HAS_CONTENT).then(pl.col(pl.String)))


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
