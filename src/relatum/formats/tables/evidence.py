"""What a column's values say of its being a key or a link."""

import re
from collections.abc import Set
from functools import cached_property

import numpy as np
import polars as pl

from relatum.formats.tables.matching import by_value
from relatum.formats.tables.values import MISSING

NEARLY_ALL = 0.9
_GLANCE = 300
_NUMBER = re.compile(r"[+-]?[\d.,]+")


class Evidence:
    def __init__(self, column: pl.Series) -> None:
        self._distinct = column.drop_nulls().unique()

    @cached_property
    def values(self) -> frozenset[str]:
        """The distinct values, as links are matched."""
        return frozenset(by_value(self._distinct).to_list())

    @cached_property
    def count(self) -> int:
        return len(self._distinct)

    @cached_property
    def _glance(self) -> list[str]:
        few = self._distinct.sort().gather_every(self.count // _GLANCE + 1)
        return [value for value in by_value(few).to_list() if value not in MISSING]

    @cached_property
    def numeric(self) -> bool:
        """Tell if most values are numbers. A stray word among them changes nothing."""
        return 2 * sum(bool(_NUMBER.fullmatch(value)) for value in self._glance) > len(self._glance)

    @cached_property
    def whole(self) -> bool:
        return all(map(str.isdecimal, self._glance))

    @property
    def dated(self) -> bool:
        return bool(self._glance) and all(re.match(r"\d{4}-\d\d-\d\d($|[ t])", value) for value in self._glance)

    @property
    def mere_letters(self) -> bool:
        """Tell if the values are so few and so short that they would be among some keys by chance."""
        return self.count <= 3 and all(len(value) == 1 and value.isalpha() for value in self._glance)

    def share_in(self, keys: Set[str]) -> float:
        if not self._glance or keys.isdisjoint(self._glance[::10]):
            return 0.0
        return sum(value in keys for value in self._glance) / len(self._glance)

    def spread_over(self, keys: Set[str]) -> bool:
        """Tell if numbers look drawn from the keys, and not like the first few numbers of another count."""
        ours, theirs = ([int(text) for text in texts if text.isdecimal()] for texts in (self.values, keys))
        return bool(ours and theirs and np.mean(np.array(theirs, float) <= max(ours)) ** len(ours) > 0.01)
