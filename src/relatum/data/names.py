"""The names behind integer codes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from relatum.runtime.errors import InputError, quoted

_SHOWN = 5


@dataclass(frozen=True, eq=False)
class Names:
    """Code i stands for `ids[i]`, exactly as the user wrote it. `labels[i]` is its display name, or null."""

    ids: pl.Series
    labels: pl.Series

    @classmethod
    def of(cls, ids: pl.Series, labels: pl.DataFrame | None = None) -> "Names":
        """Number the distinct ids in sorted order, so that codes do not depend on the order of the input's rows."""
        return cls.in_order(ids.unique().cast(pl.String).sort(), labels)

    @classmethod
    def in_order(cls, ids: pl.Series, labels: pl.DataFrame | None) -> "Names":
        distinct = ids.to_frame("id")
        if labels is None:
            labels = pl.DataFrame(schema={"id": pl.String, "label": pl.String})
        first = labels.drop_nulls().unique("id", keep="first")
        return cls(*distinct.join(first, on="id", how="left", maintain_order="left").get_columns())

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def labelled(self) -> bool:
        return self.labels.null_count() < len(self)

    def display(self) -> pl.Series:
        return self.labels.fill_null(self.ids)

    def take(self, codes: np.ndarray) -> "Names":
        return Names(self.ids.gather(codes), self.labels.gather(codes))

    def extended(self, other: "Names") -> "Names":
        """Keep these codes, and number the names that only `other` has after them."""
        if other is self:
            return self
        new = other.take(np.flatnonzero(self.codes(other.ids) < 0))
        return Names(pl.concat([self.ids, new.ids]), pl.concat([self.labels, new.labels])) if len(new) else self

    def codes(self, ids: pl.Series) -> np.ndarray:
        """Look up exact ids. An unknown one gives -1."""
        if ids.dtype == pl.Categorical and len(ids) > len(self) and not ids.null_count():  # no text is hashed for a row
            own, wanted = self.ids.cast(ids.dtype).to_physical().to_numpy(), ids.to_physical().to_numpy()
            table = np.full(max(own.max(initial=0), wanted.max()) + 1, -1, np.int32)
            table[own] = np.arange(len(own))
            return np.asarray(table[wanted])
        return _look_up(ids.cast(pl.String), self.ids.to_frame("key").with_row_index("code"))

    def resolve(self, texts: pl.Series) -> np.ndarray:
        """Look up what users type: an id, or else a display name, or else either in another letter case.

        An unknown or ambiguous text gives -1.
        """
        codes = self.codes(texts)
        if (codes < 0).any():
            spellings = self._spellings()
            for key in (pl.col("key"), _folded(pl.col("key"))):
                sole = spellings.select("code", key).unique().unique("key", keep="none")
                typed = texts.to_frame("key").select(key).to_series()
                codes = np.where(codes < 0, _look_up(typed, sole), codes)
        return codes

    def require(self, texts: pl.Series, kind: str, place: Callable[[int], str] = lambda index: "") -> np.ndarray:
        """Resolve every text, or refuse the first that fails, with its likeliest meanings."""
        codes = self.resolve(texts)
        if len(failed := np.flatnonzero(codes < 0)):
            others = f" {len(failed) - 1:,} more of the names are unknown or ambiguous." if len(failed) > 1 else ""
            raise InputError(place(int(failed[0])) + self._refusal(texts[int(failed[0])], kind) + others)
        return codes

    def _refusal(self, text: str, kind: str) -> str:
        from rapidfuzz import fuzz, process

        spellings = self._spellings()
        same = spellings.filter(_folded(pl.col("key")) == _folded(pl.lit(text)))["code"].unique().sort()
        if len(same):
            return f"The {kind} {quoted(text)} could be {self._described(same, ' or ')}. Give its id."
        keys = spellings["key"].to_list()
        close = process.extract(text, keys, scorer=fuzz.ratio, processor=str.casefold, score_cutoff=65, limit=3)
        containing = spellings.filter(_folded(pl.col("key")).str.contains(_folded(pl.lit(text)), literal=True))
        codes = [spellings["code"][index] for _, _, index in close]
        codes += containing.sort(pl.col("key").str.len_chars(), "code")["code"].head(3).to_list()
        if codes:
            hint = f"Did you mean {self._described(dict.fromkeys(codes), ' or ')}?"
        else:
            hint = f"The {kind} names look like {self._described(range(min(len(self), _SHOWN)))}."
        return f"There is no {kind} {quoted(text)}. {hint}"

    def _spellings(self) -> pl.DataFrame:
        return pl.concat([keys.to_frame("key").with_row_index("code") for keys in (self.ids, self.labels)]).drop_nulls()

    def _described(self, codes: Iterable[int], joint: str = ", ") -> str:
        codes = list(codes)
        shown = [
            quoted(self.ids[c]) + (f" ({quoted(self.labels[c])})" if self.labels[c] else "") for c in codes[:_SHOWN]
        ]
        return joint.join(shown) + (", ..." if len(codes) > _SHOWN else "")


def _folded(text: pl.Expr) -> pl.Expr:
    return text.str.normalize().str.strip_chars().str.to_lowercase()


def _look_up(keys: pl.Series, table: pl.DataFrame) -> np.ndarray:
    found = keys.to_frame("key").join(table, on="key", how="left", maintain_order="left")
    return found["code"].cast(pl.Int32).fill_null(-1).to_numpy()
