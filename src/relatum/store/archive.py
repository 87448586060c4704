"""One safetensors file: named arrays, and a JSON description in its header. Opening one runs no code."""

import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from relatum.runtime.errors import InputError
from relatum.runtime.files import check_output, has_content, replacing
from relatum.runtime.memory import pieces_of

Arrays = Mapping[str, np.ndarray]
FORMAT = 1
_KEY = "relatum"
_MARK = b'{"__metadata__":{"relatum":'  # follows the 8 bytes of the header's length


class Archive(NamedTuple):
    description: dict[str, Any]
    arrays: Arrays


def check_replaceable(path: Path) -> None:
    """A model replaces only another model: a slip in `-o` must not cost the user a data file."""
    check_output(path)
    if has_content(path) and not is_marked(path):
        raise InputError(f"{path} exists and is not a relatum model, so it is left alone. Choose another name.")


def write(path: Path, kind: str, archive: Archive) -> None:
    """The library would write each array in one go, and so bring the whole of a mapped one into memory."""
    check_replaceable(path)
    arrays = dict(sorted(archive.arrays.items(), key=lambda item: (-item[1].itemsize, item[0])))  # keeps them aligned
    content, end = {"kind": kind, **archive.description}, 0
    about = json.dumps({"format": FORMAT, "checksum": checksum(arrays, content), "content": content})
    header: dict[str, Any] = {"__metadata__": {_KEY: about}}
    for name, array in arrays.items():
        dtype = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [end, end := end + array.nbytes]}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for array in arrays.values():
            file.writelines(pieces_of(array))


def read(path: Path, kind: str) -> Archive:
    with opened(path, kind, dict) as archive:
        return archive


@contextmanager
def opened(path: Path, kind: str, keep: Callable[[Arrays], Arrays] = lambda arrays: arrays) -> Iterator[Archive]:
    """By default, an array is read each time that it is asked for, so that only one at a time takes memory."""
    if not path.is_file():
        raise InputError(f"There is no {kind} file {str(path)!r}. Make one with `relatum train DATA -o MODEL`.")
    if not is_marked(path):
        raise InputError(f"{path} is not a relatum {kind}. Give a file that `relatum train` saved.")
    damaged = InputError(f"{path} is truncated or damaged. Copy it again, or train again.")
    with ExitStack() as stack:
        try:
            file = stack.enter_context(safe_open(path, "numpy", backend="pread"))
            header = json.loads(file.metadata()[_KEY])
            if header["format"] > FORMAT:
                raise InputError(
                    f"{path} is in format {header['format']}, from a newer relatum; this one reads up to format "
                    f"{FORMAT}. Upgrade relatum to open it."
                )
            content, arrays = header["content"], keep(_Stored(file))
            if header["checksum"] != checksum(arrays, content):
                raise damaged
        except (SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
            raise damaged from error
        if content["kind"] != kind:
            raise InputError(
                f"{path} is a {content['kind']}, not a {kind}. Give the file that `relatum train -o` names."
            )
        yield Archive(content, arrays)


class _Stored(Arrays):
    def __init__(self, file: Any) -> None:
        self._file = file

    def __getitem__(self, name: str) -> np.ndarray:
        return np.asarray(self._file.get_tensor(name))

    def __iter__(self) -> Iterator[str]:
        yield from self._file.keys()

    def __len__(self) -> int:
        return len(self._file.keys())


def checksum(arrays: Arrays, description: object = None) -> int:
    total = zlib.crc32(json.dumps(description).encode())
    for name in sorted(arrays):
        total = zlib.crc32(name.encode(), total)
        for piece in pieces_of(arrays[name]):
            total = zlib.crc32(piece, total)
    return total


def is_marked(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(8 + len(_MARK))[8:] == _MARK
