"""The settings of a run, their defaults, and the checks on what users give."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from relatum.latent.neighbourhoods import AGGREGATES
from relatum.latent.profiles import COMPONENTS
from relatum.runtime.errors import InputError, check_range, check_seed, choose, quoted

INTERPRETATIONS: dict[str, tuple[float, ...]] = {
    "everything": (0.2, 0.2, 0.2, 0.2, 0.2),
    "attributes": (0.5, 0.5, 0, 0, 0),
    "links": (0, 0, 0.33, 0.33, 0.34),
    **{name: tuple(np.eye(len(COMPONENTS))[place].tolist()) for place, name in enumerate(COMPONENTS)},
}
METHODS = ("spectral", "plain-spectral", "average", "complete")
CRITERIA = ("ladder", "all", "saturation", "silhouette")
LADDER = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96)
MOST_CLUSTERS, MOST_HOPS = 100, 10


@dataclass(frozen=True)
class Settings:
    hops: int = 1
    interpretations: dict[str, tuple[float, ...]] = field(default_factory=INTERPRETATIONS.copy)
    aggregates: tuple[str, ...] = ("mean",)
    method: str = "spectral"
    k: str | tuple[int, ...] = "ladder"
    k_max: int = 24
    alpha: float = 0.95
    theta: float = 0.3
    pairs: bool = True
    exact: bool | None = None
    seed: int = 0

    @property
    def hierarchical(self) -> bool:
        return self.method in ("average", "complete")

    def counts(self, items: int, distinct: int) -> list[int]:
        """List the numbers of clusters to try."""
        most = min(items - 1, distinct)
        if self.k == "ladder":
            most = min(most, self.k_max, max(2, items // 4))
            return sorted({min(k, distinct) for k in LADDER if min(k, distinct) <= most} - {1})
        wanted = range(2, self.k_max + 1 + (self.k == "saturation")) if isinstance(self.k, str) else self.k
        return sorted({min(k, most) for k in wanted} - {0, 1})

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Settings":
        weights = {name: tuple(values) for name, values in stored["interpretations"].items()}
        tuples = {name: tuple(value) for name, value in stored.items() if isinstance(value, list)}
        fields: dict[str, Any] = stored | tuples | {"interpretations": weights}
        return cls(**fields)


PRESETS = {
    "default": Settings(),
    "reference": Settings(
        interpretations={"everything": INTERPRETATIONS["everything"]}, method="plain-spectral", k="saturation",
        k_max=10, alpha=1.0,
    ),
}  # fmt: skip


def settings_from(preset: str = "default", **wishes: Any) -> Settings:
    """Lay the wishes that are not None over a preset."""
    given = {name: wish for name, wish in wishes.items() if wish is not None}
    check_range("--hops", given.get("hops"), 1, MOST_HOPS, optional=True)
    check_range("--k-max", given.get("k_max"), 2, MOST_CLUSTERS, optional=True)
    check_range("--alpha", given.get("alpha"), 0, 1, whole=False, optional=True)
    check_range("--theta", given.get("theta"), 0, 10, whole=False, optional=True)
    check_seed(given.get("seed", 0))
    readers = {
        "hops": int, "k_max": int, "seed": int, "alpha": float, "theta": float, "pairs": bool, "exact": bool,
        "method": lambda name: choose("--method", name, METHODS),
        "aggregates": lambda names: tuple(choose("--aggregate", name, AGGREGATES) for name in _several(names)),
        "interpretations": _interpretations,
        "k": _counts,
    }  # fmt: skip
    read = {name: readers[name](wish) for name, wish in given.items()}  # type: ignore[operator]
    settings = replace(PRESETS[choose("--preset", preset, PRESETS)], **read)
    if "k_max" in given and not isinstance(settings.k, str):
        raise InputError("--k-max cannot act, since --k gives the numbers of clusters. Leave one out.")
    if settings.hierarchical and settings.exact is False:
        raise InputError("--no-exact cannot act, since hierarchical clustering needs the exact matrix. Leave it out.")
    return settings


def _several(wish: Any) -> list[Any]:
    return [part.strip() for part in wish.split(",")] if isinstance(wish, str) else np.atleast_1d(wish).tolist()


def _counts(wish: str | int | Sequence[int]) -> str | tuple[int, ...]:
    if isinstance(wish, str) and wish.casefold() in CRITERIA:
        return wish.casefold()
    counts = [str(count) for count in _several(wish)]
    if not counts or not all(count.isdecimal() and 2 <= int(count) <= MOST_CLUSTERS for count in counts):
        raise InputError(
            f"--k must be one of {', '.join(CRITERIA)}, or numbers from 2 to {MOST_CLUSTERS}, as in 4 or 2,4,8; "
            f"got {quoted(str(wish))}."
        )
    return tuple(map(int, counts))


def _interpretations(wishes: Any) -> dict[str, tuple[float, ...]]:
    single = isinstance(wishes, str) or (len(wishes) and isinstance(wishes[0], int | float | np.number))
    found: dict[str, tuple[float, ...]] = {}
    for number, wish in enumerate([wishes] if single else wishes, 1):
        parts = _several(wish)
        if all(str(part).casefold() in INTERPRETATIONS for part in parts):
            found |= {part.casefold(): INTERPRETATIONS[part.casefold()] for part in parts}
            continue
        try:
            weights = np.array(parts, float)
        except ValueError:
            weights = np.empty(0)
        if weights.shape != (len(COMPONENTS),) or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
            raise InputError(
                f"--interpretation must be one of {', '.join(INTERPRETATIONS)}; or five weights, none negative and "
                f"not all 0, as in 1,1,0,0,2. Got {quoted(str(wish))}."
            )
        found[f"weights{number}"] = tuple((weights / weights.sum()).tolist())
    if not found:
        raise InputError("Give at least one interpretation, or None for the usual ones.")
    return found
