"""A file's text, gzipped or not."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import webencodings

from relatum.runtime.errors import InputError, quoted

_CHUNK = 1 << 22


def read_text(path: Path, encoding: str | None = None) -> bytes:
    """Return the text as UTF-8. A byte-order mark overrides `encoding`, and is dropped."""
    pieces: list[bytes] = []
    encoding = encoding or "UTF-8"
    try:
        "".encode(encoding)  # refuses codecs that are not for text
        codec = webencodings.Encoding(encoding, codecs.lookup(encoding))
        decoded, _ = webencodings.iter_decode(_chunks(path), codec, errors="strict")
        for piece in decoded:
            pieces.append(piece.encode())
            if "\0" in piece:
                raise InputError(f"{path} is not a text file: it holds NUL bytes. Save it as TSV or CSV, in UTF-8.")
    except UnicodeDecodeError as error:
        line = 1 + sum(piece.count(b"\n") for piece in [*pieces, error.object[: error.start]])
        raise InputError(
            f"{path}:{line}: the text is not {encoding} (byte 0x{error.object[error.start]:02x}). "
            "Save the file as TSV or CSV in UTF-8, or name its encoding, as in "
            "--encoding windows-1252 (which applies to every file read)."
        ) from None
    except (LookupError, UnicodeError):
        raise InputError(f"Unknown encoding {quoted(encoding)}. Try utf-8, windows-1252 or utf-16.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}). Copy or download it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    return b"".join(pieces).replace(b"\n" + codecs.BOM_UTF8, b"\n")  # joined files have one each


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        yield from iter(partial(stream.read, _CHUNK), b"")
