"""What a call of `predict` asks for: checking its options against each other, and finding the answer."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from relatum.completion.answering import Admission, Answers, answer, given_facts
from relatum.completion.discovery import SEARCHED, best_new_facts, doubtful_facts, scope_of
from relatum.completion.evidence.gathering import KINDS
from relatum.completion.explaining import Explainer
from relatum.completion.predictor import Predictor
from relatum.data.graph import ROLES
from relatum.formats.options import ReadOptions
from relatum.formats.queries import Listing, candidates_from, facts_from, queries_from
from relatum.learning.calibration import probability
from relatum.runtime.errors import InputError, check_range
from relatum.runtime.progress import progress

Named = tuple[str | None, ...]  # head, relation and tail
_TOP, _REASONS, _ALL = 10, 3, 2**31
_MOST_LIKELY = 1_000  # answers for each query, where only a probability limits them
_EXPLAINED_AT_ONCE = 256
_FACTS = pl.List(pl.List(pl.String))
_REASON = pl.Struct({
    "text": pl.String, "facts": _FACTS, "fact_names": _FACTS, "kind": pl.String, "rule": pl.String,
    "confidence": pl.Float64, "right": pl.Int64, "predictions": pl.Int64,
})  # fmt: skip
# What each kind of request is called in a message, and the options that can act on it.
_USES = {
    "queries": ("a query", {"candidates", "include-known", "include-self", "any-type", "min-probability"}),
    "facts": ("given facts", {"any-type", "min-probability"}),
    "doubtful": ("--doubtful", set()),
    "search": ("a search with no query", {"search", "include-self", "any-type", "min-probability"}),
}


def checked_names(*names: Any) -> Named:
    if not all(name is None or isinstance(name, str | Integral) for name in names):
        raise InputError("head, relation and tail each take one name. For several, pass a frame as `queries`.")
    return tuple(None if name is None else str(name) for name in names)


@dataclass(frozen=True)
class Request:
    names: Named
    queries: Any
    facts: Any
    doubtful: bool
    candidates: Any
    top: int | None
    least: float | None
    search: int | None
    admission: Admission
    options: ReadOptions

    def __post_init__(self) -> None:
        check_range("--top", self.top, 1, _ALL, optional=True)
        check_range("--min-probability", self.least, 0, 1, whole=False, optional=True)
        check_range("--search", self.search, 1, _ALL, optional=True)
        files = [name for name in ("queries", "facts") if getattr(self, name) is not None]
        if files and (len(files) > 1 or self.doubtful or self.names != (None, None, None)):
            raise InputError(
                f"--{files[0]} says by itself what to predict. Leave out any of --head, --relation, --tail, "
                f"--doubtful and --{'facts' if files[0] == 'queries' else 'queries'}."
            )
        given = {"candidates": self.candidates, "search": self.search, "min-probability": self.least}
        given |= {name.replace("_", "-"): wanted or None for name, wanted in vars(self.admission).items()}
        called, usable = _USES[self.kind]
        if idle := [name for name, value in given.items() if value is not None and name not in usable]:
            raise InputError(f"--{idle[0]} cannot act on {called}. Leave it out.")

    @property
    def kind(self) -> str:
        head, relation, tail = (name is not None for name in self.names)
        if self.doubtful:
            return "doubtful"
        if self.facts is not None or (head and tail):
            return "facts"
        return "queries" if self.queries is not None or (relation and (head or tail)) else "search"

    def answered(self, predictor: Predictor, *, explain: bool, threads: int, quiet: bool) -> pl.DataFrame:
        if self.kind in ("search", "doubtful") and self.names[::2] == (None, None):
            predictor = predictor.for_new_graph()
        if explain or self.least is not None:
            _ = predictor.reasoner  # refuses a model without probabilities before any long work
        answers, unjudged = self._answers(predictor, threads, quiet)
        if self.least is not None:
            answers = answers.where(probability(answers.log_odds) >= self.least)
        frame = answers.frame(predictor.known, with_known=self.admission.include_known or self.kind == "facts")
        if explain:
            frame = frame.hstack(self._explained(predictor, answers.facts, quiet))
        return (
            frame if unjudged is None or unjudged.is_empty() else pl.concat([frame, unjudged], how="diagonal_relaxed")
        )

    def _answers(self, predictor: Predictor, threads: int, quiet: bool) -> tuple[Answers, pl.DataFrame | None]:
        known, encoding, admission = predictor.stated, self.options.encoding, self.admission
        row = pl.DataFrame([dict(zip(ROLES, self.names, strict=True))], dict.fromkeys(ROLES, pl.String))
        if self.kind == "queries":
            asked = Listing(row, lambda index: "") if self.queries is None else queries_from(self.queries, encoding)
            candidates = None if self.candidates is None else candidates_from(self.candidates, encoding)
            top = self.top or (_TOP if self.least is None else _MOST_LIKELY)
            return answer(predictor, asked, candidates, top, admission, threads, quiet), None
        head, relation, tail = (
            None if row[role][0] is None else int(names.require(row[role], noun)[0])
            for role, names, noun in zip(
                ROLES, (known.entities, known.relations, known.entities), ("entity", "relation", "entity"), strict=True
            )
        )
        if self.kind == "doubtful":
            return doubtful_facts(predictor, [head, relation, tail], self.top or _TOP, threads, quiet), None
        if self.kind == "facts":
            if self.facts is not None:
                row = facts_from(self.facts, self.options)
            elif relation is None:
                row = row.drop("relation").join(known.relations.ids.to_frame("relation"), how="cross").select(ROLES)
            answers, unjudged = given_facts(predictor, row, admission, threads, quiet)
            room = 0 if self.least is not None else max((self.top or _ALL) - len(answers.facts), 0)
            return answers.where(slice(self.top)), unjudged.head(room)
        scope = scope_of(predictor, relation, tail if head is None else head, as_tail=tail is not None)
        top = self.top or (_TOP if self.least is None else _ALL)
        return best_new_facts(
            predictor, scope, top, self.least or 0, self.search or SEARCHED, admission, threads, quiet
        ), None

    def _explained(self, predictor: Predictor, facts: np.ndarray, quiet: bool) -> pl.DataFrame:
        explainer, found = Explainer(predictor), []
        with progress("Explaining", len(facts), quiet=quiet or len(facts) < 200) as bar:
            for first in range(0, len(facts), _EXPLAINED_AT_ONCE):
                some = facts[first : first + _EXPLAINED_AT_ONCE]
                found += explainer.explain(some, _REASONS, any_type=self.admission.any_type)
                bar.advance(len(some))
        moved = pl.Struct(dict.fromkeys(KINDS, pl.Float64))
        return pl.DataFrame([
            pl.Series("reasons", [each["reasons"] for each in found], pl.List(_REASON)),
            pl.Series("contributions", [each["contributions"] for each in found], moved),
        ])  # fmt: skip
