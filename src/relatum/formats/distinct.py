"""Numbering the distinct rows of a stream of frames."""

from threading import Lock

import numpy as np
import polars as pl

_SLOTS_PER_ROW = 4


class Distinct:
    """Millions of edges repeat what they say of a few nodes, and hashing text is far cheaper than comparing it.

    Rows count as equal if their 64-bit hashes are. Among ten million, two clash with a chance of 3 in a million.
    """

    def __init__(self) -> None:
        self._frames: list[pl.DataFrame] = []
        self._hashes, self._numbers, self._count = np.zeros(1, np.uint64), np.zeros(1, np.int32), 0
        self._lock = Lock()

    def rows(self) -> pl.DataFrame:
        return pl.concat(self._frames, how="diagonal", rechunk=True)

    def numbers(self, frame: pl.DataFrame) -> np.ndarray:
        """Give each row's place in `rows`. Threads may call this at once; the places then depend on their timing."""
        hashes = np.zeros(len(frame), np.uint64)
        for column in frame:
            hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + column.hash().to_numpy()
        np.maximum(hashes, 1, out=hashes)  # 0 marks a free slot
        with self._lock:
            numbers = self._numbers[slots := self._slots(hashes)]
            new = np.flatnonzero(self._hashes[slots] == 0)
            distinct, firsts, places = np.unique(hashes[new], return_index=True, return_inverse=True)
            numbers[new] = self._count + places
            if len(new) or not self._frames:
                copied = [column.gather(new[firsts]) + "" for column in frame]  # so that the frame's text can go
                self._frames.append(pl.DataFrame(copied))
            self._insert(distinct, np.arange(self._count, self._count + len(distinct)))
            self._count += len(distinct)
        return np.asarray(numbers)

    def _slots(self, hashes: np.ndarray) -> np.ndarray:
        """Find each hash's slot, or the first free one after its home."""
        mask = len(self._hashes) - 1
        slots = (hashes >> 20).view(np.int64) & mask
        found = self._hashes[slots]
        pending = np.flatnonzero((found != hashes) & (found != 0))
        while len(pending):
            slots[pending] = (slots[pending] + 1) & mask
            found = self._hashes[slots[pending]]
            pending = pending[(found != hashes[pending]) & (found != 0)]
        return np.asarray(slots)

    def _insert(self, hashes: np.ndarray, numbers: np.ndarray) -> None:
        if (wanted := _SLOTS_PER_ROW * (self._count + len(hashes))) > len(self._hashes):
            used, size = self._hashes != 0, 1 << wanted.bit_length()
            hashes, numbers = np.r_[self._hashes[used], hashes], np.r_[self._numbers[used], numbers]
            self._hashes, self._numbers = np.zeros(size, np.uint64), np.zeros(size, np.int32)
        while len(hashes):
            self._hashes[slots := self._slots(hashes)] = hashes
            won = self._hashes[slots] == hashes
            self._numbers[slots[won]] = numbers[won]
            hashes, numbers = hashes[~won], numbers[~won]
