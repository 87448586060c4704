"""A team of threads that sleep while they wait.

OpenMP threads spin at each barrier, which is ruinous once another process wants a core. So relatum runs torch
single-threaded and brings its own parallelism: torch and `nogil` numba kernels both release the interpreter lock.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import count
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Self, TypeVar

from relatum.runtime import interrupts
from relatum.runtime.errors import check_range

Task = Callable[[int], object]
Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(wish: int | None, processes: int = 1) -> int:
    """By default, use every core that this process may run on, or its share of them."""
    check_range("--threads", wish, 1, 1024, optional=True)
    if wish is not None:
        return int(wish)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(cores // processes, 1)


def sharers() -> int:
    """Give how many processes torchrun has started on this machine."""
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def share(count: int, part: int, parts: int) -> slice:
    """Give `part` its run of `count` items, the runs being as even as possible."""
    return slice(count * part // parts, count * (part + 1) // parts)


class Team:
    """Runs `task(0) ... task(size - 1)` at once, part 0 on the calling thread.

    A training step hands over work thousands of times a second, for which an executor's futures are too dear.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._inboxes: list[SimpleQueue[Task | None]] = [SimpleQueue() for _ in range(1, size)]
        self._outcomes: SimpleQueue[BaseException | None] = SimpleQueue()
        self._threads = [Thread(target=self._serve, args=(part,), daemon=True) for part in range(1, size)]

    def __enter__(self) -> Self:
        self._open = ExitStack()
        if self._threads:
            self._open.enter_context(interrupts.deferred())
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._open:
            for inbox in self._inboxes:
                inbox.put(None)
            for thread in self._threads:
                thread.join()

    def run(self, task: Task) -> None:
        """Return when every part is done. After an error, the team is fit only to be closed."""
        interrupts.check()
        for inbox in self._inboxes:
            inbox.put(task)
        task(0)
        for _ in self._inboxes:
            if error := self._outcomes.get():
                raise error

    def _serve(self, part: int) -> None:
        while task := self._inboxes[part - 1].get():
            try:
                task(part)
            except BaseException as error:
                self._outcomes.put(error)
            else:
                self._outcomes.put(None)


def for_each(work: Callable[..., object], arguments: Sequence[tuple[int, ...]], threads: int) -> None:
    """Call `work(*item)` for every item. Threads take the next item as they come free; an error stops them all."""
    pending = deque(arguments)

    def drain(_: int) -> None:
        try:
            while (item := _next(pending)) is not None:
                work(*item)
                interrupts.check()
        finally:
            pending.clear()

    with Team(max(1, min(threads, len(arguments)))) as team:
        team.run(drain)


def mapped(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """Give `work(item)` for every item, in order."""
    results: dict[int, Result] = {}
    for_each(lambda at: results.update({at: work(items[at])}), [(at,) for at in range(len(items))], threads)
    return [results[at] for at in range(len(items))]


def streamed(work: Callable[[Item], Result], items: Iterator[Item], threads: int) -> list[Result]:
    """Like `mapped`, but each item is made only when a thread is free for it. The earliest item's error is raised."""
    results, errors, lock, places = dict[int, Result](), dict[int, BaseException](), Lock(), count()

    def drain(_: int) -> None:
        place = -1
        while not errors:
            try:
                with lock:
                    place = next(places)
                    item = next(items)
                results[place] = work(item)
                interrupts.check()
            except StopIteration:
                return
            except BaseException as error:
                errors[place] = error

    with Team(threads) as team:
        team.run(drain)
    if errors:
        raise errors[min(errors)]
    return [results[place] for place in sorted(results)]


def _next(pending: deque[tuple[int, ...]]) -> tuple[int, ...] | None:
    try:
        return pending.popleft()
    except IndexError:
        return None
