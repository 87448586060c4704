"""Writing a file so that a failure at any moment leaves the old one whole."""

import hashlib
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from relatum.runtime.errors import InputError, RelatumError

PathLike = str | os.PathLike[str]


def as_path(path: PathLike) -> Path:
    return Path(os.path.expanduser(path))


def has_content(path: Path) -> bool:
    """Tell if replacing `path` would lose anything. An empty file, as `mktemp` makes, may go."""
    return path.exists() and path.stat().st_size > 0


def check_output(path: Path, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any long work, an output that cannot be written or that would destroy an input."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file. Give the name of a file to write.")
    if path.exists() and any(other and os.path.exists(other) and path.samefile(other) for other in inputs):
        raise InputError(f"{path} is an input of this command, and would be lost. Write to another file.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}: {folder} is not a folder that you may write to. Choose another place.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary file to write, which becomes `path` once it is safely on disk."""
    check_output(path)
    target = path.resolve()
    temporary = target.with_name(f"{_hidden(target)}-{secrets.token_hex(4)}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch()
        mode = (target if target.exists() else temporary).stat().st_mode
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        temporary.chmod(mode)
        temporary.replace(target)
    except OSError as error:
        raise RelatumError(
            f"Could not write {path}: {error.strerror or error}. Any earlier file is unchanged."
        ) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Keep other runs away from an output and its checkpoints, and sweep up what a killed one left half written."""
    from filelock import FileLock, Timeout

    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        (lock := FileLock(target.with_name(f"{_hidden(target)}.lock"))).acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another run is training {path}. Wait for it to end, or write to another file.") from None
    except OSError as error:
        raise RelatumError(f"Could not write in {target.parent}: {error.strerror or error}.") from error
    try:
        for left in target.parent.glob(f"{_hidden(target)}-*.partial"):
            left.unlink(missing_ok=True)
        yield
    finally:
        with suppress(OSError):
            os.unlink(lock.lock_file)
        lock.release()


def _hidden(target: Path) -> str:
    """Name the temporary files of a model and of its checkpoints alike."""
    model = re.sub(r"\.checkpoint[.\d]*$", "", target.name)
    return f".relatum-{hashlib.sha256(os.fsencode(model)).hexdigest()[:12]}"
