"""Progress bars and notices. Both go to stderr, since stdout is for results."""

import logging
import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from relatum.runtime import interrupts

log = logging.getLogger("relatum")

_SECONDS_BETWEEN_LINES = 10
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot drive a terminal or break a line."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


class Bar:
    """Counts work, and shows it at most a few times a second."""

    def __init__(self, done: int, show: Callable[[int, str], object], seconds: float) -> None:
        self._done, self._show, self._seconds = done, show, seconds
        self._status, self._due = "", time.monotonic() + seconds

    def describe(self, status: str) -> None:
        self._status = status

    def advance(self, count: int = 1) -> None:
        interrupts.check()
        self._done += count
        if (now := time.monotonic()) >= self._due:
            self._due = now + self._seconds
            self._show(self._done, self._status)


@contextmanager
def progress(title: str, total: int, *, start: int = 0, quiet: bool = False) -> Iterator[Bar]:
    """Show a bar with the time left on a terminal or in a notebook, and an occasional line in a log."""
    if quiet:
        yield Bar(start, lambda done, status: None, math.inf)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    console, began = Console(stderr=True), time.monotonic()

    def line(done: int, status: str) -> None:
        left = (time.monotonic() - began) * (total - done) / max(done - start, 1)
        console.out(f"{title}: {done / total:.0%}, {left:.0f} s left  {status}".rstrip(), highlight=False)

    if not (console.is_terminal or console.is_jupyter):
        yield Bar(start, line, _SECONDS_BETWEEN_LINES)
        return
    columns = (
        title,
        BarColumn(16),
        TaskProgressColumn(),
        TimeRemainingColumn(compact=True),
        "left ",
        "{task.description}",
    )
    with Progress(*columns, console=console, auto_refresh=False, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total, completed=start)
        yield Bar(start, lambda done, status: bar.update(task, completed=done, description=status, refresh=True), 0.25)
