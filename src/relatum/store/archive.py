"""One safetensors file: named arrays, and a JSON description in its header. Opening one runs no code."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from relatum.runtime.errors import InputError
from relatum.runtime.files import check_output, has_content, replacing

FORMAT = 1
_KEY = "relatum"
_MARK = b'{"__metadata__":{"relatum":'  # follows the 8 bytes of the header's length


class Archive(NamedTuple):
    description: dict[str, Any]
    arrays: dict[str, np.ndarray]


def check_replaceable(path: Path) -> None:
    """A model replaces only another model: a slip in `-o` must not cost the user a data file."""
    check_output(path)
    if has_content(path) and not is_marked(path):
        raise InputError(f"{path} exists and is not a relatum model, so it is left alone. Choose another name.")


def write(path: Path, kind: str, archive: Archive) -> None:
    check_replaceable(path)
    arrays = {name: np.ascontiguousarray(array) for name, array in archive.arrays.items()}
    content = {"kind": kind, **archive.description}
    header = json.dumps({"format": FORMAT, "checksum": checksum(arrays, content), "content": content})
    with replacing(path) as temporary:
        try:
            save_file(arrays, temporary, {_KEY: header})
        except SafetensorError as error:
            raise OSError(str(error)) from error


def read(path: Path, kind: str) -> Archive:
    if not path.is_file():
        raise InputError(f"There is no {kind} file {str(path)!r}. Make one with `relatum train DATA -o MODEL`.")
    if not is_marked(path):
        raise InputError(f"{path} is not a relatum {kind}. Give a file that `relatum train` saved.")
    damaged = InputError(f"{path} is truncated or damaged. Copy it again, or train again.")
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()[_KEY])
            if header["format"] > FORMAT:
                raise InputError(
                    f"{path} is in format {header['format']}, from a newer relatum; this one reads up to format "
                    f"{FORMAT}. Upgrade relatum to open it."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        content = header["content"]
        if header["checksum"] != checksum(arrays, content):
            raise damaged
    except (SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise damaged from error
    if content["kind"] != kind:
        raise InputError(f"{path} is a {content['kind']}, not a {kind}. Give the file that `relatum train -o` names.")
    return Archive(content, arrays)


def checksum(arrays: Mapping[str, np.ndarray], description: object = None) -> int:
    total = zlib.crc32(json.dumps(description).encode())
    for name in sorted(arrays):
        total = zlib.crc32(np.ascontiguousarray(arrays[name]).reshape(-1).data, zlib.crc32(name.encode(), total))
    return total


def is_marked(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(8 + len(_MARK))[8:] == _MARK
