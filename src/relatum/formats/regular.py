"""Whether delimited text is so regular that polars is sure to read it as the csv module does.

polars lets a stray quote swallow lines, and fills up short rows in silence. This check costs a fifth of its parsing.
"""

import numpy as np

_QUOTE, _FEED, _RETURN = b'"\n\r'


def is_regular(text: bytes, delimiter: str, quoting: bool, width: int) -> bool:
    """Every line but the first may be empty. All others have `width` cells, and quotes only around whole cells."""
    codes, gap = np.frombuffer(text, np.uint8), ord(delimiter)
    quotes = np.flatnonzero(codes == _QUOTE) if quoting and b'"' in text else np.empty(0, np.int64)
    if len(quotes) % 2:
        return False
    before, after = quotes[::2] - 1, quotes[1::2] + 1
    opened = np.isin(codes[before[before >= 0]], [gap, _FEED, _QUOTE])
    closed = np.isin(codes[after[after < len(codes)]], [gap, _FEED, _RETURN, _QUOTE])
    if not (opened.all() and closed.all()):
        return False
    ends = np.flatnonzero(codes == _FEED)
    ends = np.append(ends[quotes.searchsorted(ends) % 2 == 0], len(codes))
    returned = np.append(codes[np.maximum(ends[:-1] - 1, 0)] == _RETURN, False)
    if b"\r" in text and np.count_nonzero(codes == _RETURN) > np.count_nonzero(returned):
        return False
    counts = _Counter(codes == gap)
    within = np.append(0, (counts.before(quotes[1::2]) - counts.before(quotes[::2])).cumsum())
    gaps = np.diff(counts.before(ends) - within[quotes.searchsorted(ends) // 2], prepend=0)
    empty = np.diff(ends, prepend=-1) - returned == 1
    return bool(((gaps == width - 1) | empty).all() and not empty[0])


class _Counter:
    """Counts the marks before any place, 64 at a time."""

    def __init__(self, marks: np.ndarray) -> None:
        packed = np.packbits(marks, bitorder="little")
        self._words = np.append(packed, np.zeros(8 - len(packed) % 8, np.uint8)).view("<u8")
        self._totals = np.bitwise_count(self._words).cumsum(dtype=np.int64)

    def before(self, places: np.ndarray) -> np.ndarray:
        words = places >> 6
        return np.asarray(self._totals[words] - np.bitwise_count(self._words[words] >> (places & 63).astype(np.uint64)))
