"""Compiling loops: where they are kept, and saying why a first run is slow."""

import atexit
import os
import shutil
import tempfile
import time
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from relatum.runtime.progress import log

_PACKAGE = Path(__file__).parent.parent
_SECONDS_BETWEEN_LINES = 10


def jit(**options: Any) -> Any:
    """Compile a function on first use, to run without the interpreter lock, and keep it for later processes."""

    def decorate(function: Any) -> Any:
        settings: Any = numba.config
        theirs, settings.CACHE_DIR = settings.CACHE_DIR, _folder(settings.CACHE_DIR)
        try:
            # Otherwise a callee's sums are ordered one way when it is fresh, and another when it comes from the cache.
            return numba.njit(nogil=True, cache=True, forceinline="fastmath" in options, **options)(function)
        finally:
            settings.CACHE_DIR = theirs

    return decorate


@cache
def _folder(chosen: str) -> str:
    """It is named after all the loops' source, since numba does not notice a change in a function that one calls."""
    event.register("numba:compile", _Notice())
    sources = (path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))
    name = f"relatum-{zlib.crc32(b''.join(text for text in sources if b'jit(' in text or b'from numba' in text)):08x}"
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for place in filter(None, (chosen, str(_PACKAGE / "__pycache__"), os.path.join(home, "relatum"))):
        with suppress(OSError):
            Path(place, name).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=Path(place, name)).close()
            return str(Path(place, name))
    log.warning("No folder can keep relatum's compiled loops, so each run compiles them. Name one in NUMBA_CACHE_DIR.")
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(), ignore_errors=True)
    return folder


class _Notice(event.Listener):
    def __init__(self) -> None:
        self._count, self._due = 0, 0.0

    def on_start(self, compiling: Any) -> None:
        if compiling.data["dispatcher"].py_func.__module__.startswith("relatum."):
            if time.monotonic() > self._due:
                first = "Compiling relatum's loops for this machine, this time only. That adds up to half a minute."
                log.info(f"Still compiling: {self._count} loops so far." if self._count else first)
                self._due = time.monotonic() + _SECONDS_BETWEEN_LINES
            self._count += 1

    def on_end(self, compiling: Any) -> None:
        pass
