"""Saying, once, why a first run is slow."""

from functools import cache
from typing import Any

from numba.core import event

from relatum.runtime.progress import log


class _Notice(event.Listener):
    told = False

    def on_start(self, compiling: Any) -> None:
        if not self.told and compiling.data["dispatcher"].py_func.__module__.startswith("relatum."):
            self.told = True
            log.info("Compiling relatum's loops for this machine. That takes about half a minute, this time only.")

    def on_end(self, compiling: Any) -> None:
        pass


@cache
def announce_compiling() -> None:
    event.register("numba:compile", _Notice())
