"""The reranker proper: from a fact's row of evidence to the log-odds that it is true."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from relatum.completion.evidence.gathering import COLUMN_KINDS, KINDS, PRIOR
from relatum.completion.examples import Examples
from relatum.embeddings.hardware import training_precision
from relatum.learning.calibration import Calibration
from relatum.learning.forest import Forest
from relatum.learning.lists import Lists
from relatum.learning.network import Network
from relatum.learning.reliability import cross_reliability
from relatum.runtime.progress import progress
from relatum.runtime.threads import mapped

_ENOUGH = 1000  # validation facts, to be told apart from the folds and to calibrate on alone
_RULE_KINDS = [KINDS.index("path rules"), KINDS.index("rules with constants")]


class Training(NamedTuple):
    members: int
    epochs: int
    rounds: int


class Member(NamedTuple):
    network: Network
    forest: Forest

    def scores(self, columns: np.ndarray, groups: np.ndarray) -> np.ndarray:
        return np.asarray(self.network.scores(columns, groups) + self.forest.scores(columns, groups))


@dataclass(frozen=True, eq=False)
class Judge:
    """The mean of a few rankers. Each left out a part of the held-out facts, on which it was then measured.

    A supplied validation part may differ from the training facts in kind, and then resembles what is missing. So the
    rankers get one more column, which marks its rows, and is set for new facts of the relations that it has.
    """

    used: np.ndarray  # the evidence's columns
    members: list[Member]
    calibration: Calibration
    validated: np.ndarray  # of each group
    typical: np.ndarray  # a row for which nothing speaks
    share: float  # of the facts, were held out
    reliability: np.ndarray  # of the probabilities, on the shortlists of held-out facts
    tested: int  # those facts

    @classmethod
    def fit(
        cls, valid: Examples | None, folds: Sequence[Examples], kinds: Sequence[str], groups: int, training: Training,
        seed: int, threads: int, quiet: bool,
    ) -> tuple["Judge", np.ndarray]:  # fmt: skip
        """Also give each member's scores of the rows of `valid`. This uses up the examples' columns."""
        sources = [valid, *folds] if valid else list(folds)
        alone = valid is not None and len(valid.facts) >= _ENOUGH
        measured = sources[:1] if alone else sources
        share = measured[-1].share
        used = np.flatnonzero(np.isin(COLUMN_KINDS, [KINDS.index(kind) for kind in kinds]))
        lists = _joined(sources, used, share)
        held = sum(len(source.labels) for source in measured)
        lists.columns[:held, -1] = alone
        count = training.members
        parts = np.concatenate([source.parts(count) for source in sources])
        # A wrong row in one source may be right in another, or really missing: a ranker must see it in none. The
        # right rows of the sources that are not measured can all be kept, if the wrong ones then count for more.
        parts[held:][lists.labels[held:]] = count
        lists.counts[held:][~lists.labels[held:]] *= count / (count - 1)

        def fit(part: int) -> tuple[Member, np.ndarray]:
            random, usable = np.random.default_rng([seed, 3, part]), (parts != part) & (lists.counts > 0)
            precision = training_precision(torch.device("cpu"))
            network = Network.fit(
                lists, usable, np.r_[PRIOR[used], 0], groups, training.epochs, precision, random, bar.advance
            )
            scores = network.scores(lists.columns, lists.groups)
            forest = Forest.fit(lists, usable, scores, training.rounds, random)
            return Member(network, forest), scores[:held] + forest.scores(lists.columns[:held], lists.groups[:held])

        with progress("Fitting the reranker", count * training.epochs, quiet=quiet) as bar:
            members, scores = zip(*mapped(fit, range(count), threads), strict=True)
        # The few rows drawn from off the shortlists stand for so many that one of them could bend the curve.
        listed = np.concatenate([source.listed for source in measured])
        weights = (lists.counts * np.repeat(lists.weights, np.diff(lists.starts)))[:held][listed]
        unseen = np.choose(parts[:held], scores)[listed], lists.labels[:held][listed], weights
        thirds = np.concatenate([source.parts(3) for source in measured])[listed]  # each has every ranker's scores
        calibration, reliability = Calibration.fit(*unseen), cross_reliability(*unseen, thirds)
        validated = (np.bincount(lists.groups[:held], minlength=groups) > 0) & alone
        typical = np.median(lists.columns[:: len(lists.labels) // 20_000 + 1, :-1], axis=0)
        typical[np.isin(COLUMN_KINDS[used], _RULE_KINDS)] = 0
        tested = sum(len(source.facts) for source in measured)
        judge = cls(used, list(members), calibration, validated, typical, share, reliability, tested)
        return judge, np.array(scores)[:, : len(valid.labels) if valid else 0]

    def log_odds(self, columns: np.ndarray, groups: np.ndarray, trained_on: np.ndarray) -> np.ndarray:
        return self._log_odds(columns.take(self.used, axis=1), groups, trained_on)

    def contributions(self, columns: np.ndarray, groups: np.ndarray, trained_on: np.ndarray) -> list[dict[str, float]]:
        """Share out, among the kinds of evidence, how far they move each row's log-odds from a typical candidate's.

        These are exact Shapley values: each kind's mean effect over all orders of bringing the kinds in.
        """
        kinds, of_columns = np.unique(COLUMN_KINDS[self.used], return_inverse=True)
        present = np.arange(2 ** len(kinds))[:, None] >> np.arange(len(kinds)) & 1 == 1
        rows = np.where(present[:, of_columns], columns.take(self.used, axis=1)[:, None], self.typical).reshape(
            -1, len(self.used)
        )
        values = self._log_odds(rows, groups.repeat(len(present)), trained_on.repeat(len(present))).reshape(
            -1, len(present)
        )
        shares = np.empty((len(columns), len(kinds)))
        for place in range(len(kinds)):
            without = np.flatnonzero(~present[:, place])
            orders = [len(kinds) * math.comb(len(kinds) - 1, size) for size in present[without].sum(axis=1)]
            shares[:, place] = ((values[:, without + 2**place] - values[:, without]) / orders).sum(axis=1)
        return [{KINDS[kinds[place]]: float(row[place]) for place in np.argsort(-row, kind="stable")} for row in shares]

    def _log_odds(self, columns: np.ndarray, groups: np.ndarray, trained_on: np.ndarray) -> np.ndarray:
        marked = np.concatenate([columns, (self.validated[groups] & ~trained_on)[:, None]], axis=1, dtype=np.float16)
        return self.calibration(np.mean([member.scores(marked, groups) for member in self.members], axis=0))

    def plain(self) -> dict[str, Any]:
        members = [[vars(part) for part in member] for member in self.members]
        return vars(self) | {"members": members, "calibration": vars(self.calibration)}

    @classmethod
    def from_plain(cls, fields: dict[str, Any]) -> "Judge":
        members = [Member(Network(**network), Forest(**forest)) for network, forest in fields["members"]]
        return replace(cls(**fields), members=members, calibration=Calibration(**fields["calibration"]))


def _joined(sources: Sequence[Examples], used: np.ndarray, share: float) -> Lists:
    groups, labels, counts, lengths, weights = (
        np.concatenate([getattr(source, name) for source in sources])
        for name in ("groups", "labels", "counts", "lengths", "weights")
    )
    columns, first = np.zeros((len(labels), len(used) + 1), np.float16), 0
    for source in sources:
        while source.columns:
            block = source.columns.pop(0)
            columns[first : first + len(block), :-1] = block if len(used) == block.shape[1] else block[:, used]
            first += len(block)
    offsets = np.concatenate([np.full(len(source.lengths), math.log(source.share / share)) for source in sources])
    starts = np.r_[0, lengths.cumsum()]
    return Lists(columns, groups, labels, counts, starts, weights.astype(np.float32), offsets.astype(np.float32))
