"""Holding Ctrl-C back until a safe point.

Python raises KeyboardInterrupt wherever the main thread happens to be. Inside numba's wrappers that becomes a
SystemError, and inside a lock's it can leave the lock held, so that the other threads never end.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_pressed = False


@contextmanager
def deferred() -> Iterator[None]:
    """Within this, Ctrl-C acts at the next `check`, or at the end. A second one acts at once."""
    global _pressed
    if not _on_main_thread() or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, _note)
    try:
        yield
        check()
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        _pressed = False


def check() -> None:
    global _pressed
    if _pressed and _on_main_thread():
        _pressed = False
        raise KeyboardInterrupt


def _note(*_: object) -> None:
    global _pressed
    check()
    _pressed = True


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
