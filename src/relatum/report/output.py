"""The page's file."""

import os
from pathlib import Path

from relatum.runtime.errors import InputError, check_range
from relatum.runtime.files import PathLike, as_path, check_output, has_content, replacing
from relatum.store.archive import is_marked

_START, _MARK = b"<!doctype html>", b'<meta name="generator" content="relatum '
_MOST_TOP = 1_000


def checked_page(output: PathLike, data: object, top: int, force: bool) -> Path:
    """Refuse before any long work. A page replaces only an earlier one unless forced, and never a model or `data`."""
    check_range("--top", top, 1, _MOST_TOP)
    check_output(path := as_path(output), _files_of(data))
    if has_content(path) and is_marked(path):
        raise InputError(f"{path} holds a model, which would be lost. Write to another file.")
    if has_content(path) and not force and not _is_page(path):
        raise InputError(f"{path} exists, and is no report of relatum's. Choose another name, or add --force.")
    return path


def write_page(text: str, path: Path) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(text.encode(errors="backslashreplace"))


def _files_of(data: object) -> list[Path]:
    if not isinstance(data, str | os.PathLike):
        return []
    source = as_path(data)
    return [file for file in source.iterdir() if file.suffix != ".html"] if os.path.isdir(source) else [source]


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(512)
    return start.startswith(_START) and _MARK in start
