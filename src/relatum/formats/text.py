"""A file's text, compressed or not."""

import bz2
import codecs
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import webencodings

from relatum.runtime import limits
from relatum.runtime.errors import InputError, quoted

COMPRESSED = r"(?:\.(?:gz|bz2|xz))?"
_CHUNK = 1 << 23
_OPENERS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open, rb"BZh\d(1AY&SY|\x17rE8P\x90)": bz2.open, rb"\xfd7zXZ\0": lzma.open,
}  # fmt: skip


class _LongLineError(Exception):
    pass


def suffix_of(path: Path) -> str:
    """Give the suffix that tells the format, in lower case: `.nt` for `Dump.NT.gz`."""
    found = re.search(rf"(\.[^.]*?){COMPRESSED}$", path.name.lower())
    return found[1] if found else ""


def read_text(path: Path, encoding: str | None = None) -> bytes:
    return b"".join(piece for _, piece in text_pieces(path, encoding))


def text_pieces(path: Path, encoding: str | None = None) -> Iterator[tuple[int, bytes]]:
    """Yield whole lines as UTF-8, with the first one's number. A byte-order mark overrides `encoding`, and goes."""
    encoding, line = encoding or "UTF-8", 1
    try:
        for piece in _whole_lines(_as_utf8(chunks(path), encoding)):
            if b"\0" in piece:
                raise InputError(f"{path} is not a text file: it holds NUL bytes. Save it as TSV or CSV, in UTF-8.")
            if not piece.isascii() and not _is_utf8(piece):
                piece.decode()  # raises, with the place
            if codecs.BOM_UTF8[:1] in piece:  # joined files have one each
                piece = piece.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
            yield line, piece
            line += int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord("\r" if piece[-1:] == b"\r" else "\n")))
    except _LongLineError:
        raise InputError(
            f"{path}:{line}: this line is longer than the limit of {limits.LINE_BYTES >> 20} MiB. "
            "Check that the file holds one row or statement on each line."
        ) from None
    except UnicodeDecodeError as error:
        line += error.object[: error.start].count(b"\n")
        raise InputError(
            f"{path}:{line}: the text is not {encoding} (byte 0x{error.object[error.start]:02x}). "
            "Save the file as TSV or CSV in UTF-8, or name its encoding, as in "
            "--encoding windows-1252 (which applies to every file read)."
        ) from None
    except (LookupError, UnicodeError):
        raise InputError(f"Unknown encoding {quoted(encoding)}. Try utf-8, windows-1252 or utf-16.") from None


def _as_utf8(raw: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    "".encode(encoding)  # refuses codecs that are not for text
    first, named = next(raw, b""), webencodings.Encoding(encoding, codecs.lookup(encoding))
    whole = chain([first], raw)
    if webencodings.decode(first[:3], named)[1].codec_info.name == "utf-8":
        return whole  # decoding and encoding it again would take longer than parsing it
    return map(str.encode, webencodings.iter_decode(whole, named, errors="strict")[0])


def _is_utf8(text: bytes) -> bool:
    try:
        pl.Series([text]).cast(pl.String)
    except pl.exceptions.ComputeError:
        return False
    return True


def _whole_lines(texts: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for text in texts:
        end = text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1
        if len(rest) + (text.index(text[end - 1]) if end else len(text)) > limits.LINE_BYTES:
            raise _LongLineError
        if end:
            yield b"".join([rest, memoryview(text)[:end]])
        rest = text[end:] if end else rest + text
    if rest:
        yield rest


def chunks(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            opener = next((opener for mark, opener in _OPENERS.items() if re.match(mark, file.peek(10))), None)
            stream, size = opener(file) if opener else file, 0
            while chunk := stream.read(_CHUNK):
                size += len(chunk)
                if opener and file.seekable():
                    check_expansion(path, file.tell(), size)
                yield chunk
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        if getattr(error, "strerror", None):
            raise InputError(f"Cannot read {path}: {error.args[1]}. Check the path.") from None
        raise InputError(f"{path} is a damaged compressed file ({error}). Copy or download it again.") from None


def check_expansion(path: Path, packed: int, unpacked: int) -> None:
    if unpacked > limits.most_expanded(packed):
        raise InputError(
            f"{path} unpacks to more than {limits.EXPANSION} times its size, which is the limit. "
            "If you trust it, unpack it yourself, and give the result."
        )
