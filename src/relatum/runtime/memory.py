"""How much memory this process has and may yet take, and arrays that lie in files."""

import mmap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO
from weakref import WeakSet

import numpy as np

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_PIECE = 32 << 20
_MAPPED = WeakSet[mmap.mmap]()


def mapped_floats(file: IO[bytes]) -> np.ndarray:
    """The array outlives the open file. It must not be written to."""
    _MAPPED.add(mapping := mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))  # torch wants it writable
    return np.frombuffer(mapping, np.float32)


def pieces_of(array: np.ndarray) -> Iterator[memoryview]:
    """Yield the array's bytes, and after each large piece hand back the pages that mapped arrays have taken."""
    flat = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    for first in range(0, len(flat), _PIECE):
        yield flat[first : first + _PIECE].data
        for mapping in list(_MAPPED) if len(flat) > _PIECE and hasattr(mmap, "MADV_DONTNEED") else ():
            mapping.madvise(mmap.MADV_DONTNEED)


def in_use() -> int:
    import psutil

    return int(psutil.Process().memory_info().rss)


def available() -> int:
    """A container or a scheduler may allow less than the machine has."""
    import psutil

    return max(min(psutil.virtual_memory().available, *(limit - in_use() for limit in _group_limits()), 1 << 62), 0)


def _group_limits() -> Iterator[int]:
    with suppress(OSError):
        for _, controllers, group in (line.split(":", 2) for line in _OWN_GROUPS.read_text().splitlines()):
            root, name = (_GROUPS / "memory", "memory.limit_in_bytes") if controllers else (_GROUPS, "memory.max")
            for folder in (Path(group), *Path(group).parents) if controllers in ("", "memory") else ():
                with suppress(OSError, ValueError):
                    yield int((root / folder.relative_to("/") / name).read_text())
