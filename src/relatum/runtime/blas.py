"""Keeping the matrix libraries to one thread each, since relatum runs its own tasks side by side."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from threadpoolctl import threadpool_limits

_inside = ContextVar("inside", default=False)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Finding the libraries takes milliseconds, so a nested use does nothing."""
    if _inside.get():
        yield
        return
    token = _inside.set(True)
    try:
        with threadpool_limits(1):
            yield
    finally:
        _inside.reset(token)
