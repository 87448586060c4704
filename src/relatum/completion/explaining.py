"""Why a fact gets its probability: how far each kind of evidence moved it, and the stored facts behind each kind."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from relatum.completion.evidence.gathering import KINDS
from relatum.completion.predictor import Predictor
from relatum.completion.reasoner import FLOOR
from relatum.data.graph import ROLES, facts_of
from relatum.learning.calibration import probability
from relatum.rules.clauses import Clause
from relatum.rules.rulebook import Rule

Reason = dict[str, Any]
Fact = Sequence[int]
_PATHS, _CONSTANTS, _, _SIMILAR, _EMBEDDING = KINDS
_TELLING = 0.1  # log-odds; a kind of evidence that adds less gives no reasons
_WEAKEST, _STRONG = 0.02, 0.2  # merits: of any rule worth telling, and of one that goes before similar entities
_FOR_EACH_STEP = 0.7  # a rule's merit is its confidence, times this for each step past the second
_LEAST_COSINE, _PEERS_TOLD, _PEERS_TRIED = 0.2, 3, 2_000


class Explainer:
    def __init__(self, predictor: Predictor) -> None:
        self._predictor, self._reasoner, graph = predictor, predictor.reasoner, predictor.known
        self._ids = graph.entities.ids, graph.relations.ids
        self._names = graph.entities.display(), graph.relations.display()

    def explain(self, facts: np.ndarray, top: int, *, any_type: bool = False) -> list[dict[str, Any]]:
        reranker, queries = self._reasoner.reranker, self._reasoner.cheaper_queries(facts)
        (directions, anchors, answers), places = np.unique(queries[[1, 0, 2]], axis=1, return_inverse=True)
        rows, odds = self._reasoner.judged_rows(anchors, directions, answers)
        moved: dict[int, dict[str, float]] = {}
        for judge, own in ((reranker.with_embedding, rows.learned), (reranker.without_embedding, ~rows.learned)):
            if judge and own.any():
                shares = judge.contributions(rows.columns[own], rows.groups[own], rows.trained_on[own])
                moved.update(zip(np.flatnonzero(own).tolist(), shares, strict=True))
        fitting = self._predictor.fitting(facts) | any_type
        chances = probability(np.where(fitting, odds[places], FLOOR)).tolist()
        found, lowered = [], odds < self._reasoner.without_rivals(rows)
        for fact, row, fits, chance in zip(facts.tolist(), places.tolist(), fitting, chances, strict=True):
            contributions = moved.get(row, {}) if fits else {}
            reasons = self._reasons(fact, contributions, top) if contributions else []
            reasons = reasons or [self._reason("none", _no_reason(contributions) if fits else self._misfit(fact), [])]
            reasons += [self._rivalry(fact)] if fits and lowered[row] else []
            found.append({
                **dict(zip(ROLES, self._spelled(fact, self._ids), strict=True)),
                "names": self._spelled(fact, self._names), "probability": None if math.isnan(chance) else chance,
                "known": bool(rows.stored[row]), "contributions": contributions, "reasons": reasons,
            })  # fmt: skip
        return found

    def _rivalry(self, fact: Fact) -> Reason:
        head, relation, tail = fact
        sides = np.array([[head, 2 * relation, tail], [tail, 2 * relation + 1, head]])
        anchors, directions, own = sides[self._reasoner.reranker.profiles.sole(sides[:, 1])].T
        queries, answers = self._reasoner.evidence.links.answers(anchors, directions)
        stored = facts_of(anchors[queries], directions[queries], answers)[answers != own[queries]][:_PEERS_TOLD]
        why = "another is stored" if len(stored) else "other candidates are likely too"
        text = f"Against: {self._names[1][relation]} hardly ever has two answers, and {why}"
        return self._reason("rivals", text, stored.tolist())

    def _misfit(self, fact: Fact) -> str:
        types = self._predictor.types
        first, second = (types.names[code] if code >= 0 else "any" for code in types.codes[[fact[0], fact[2]]])
        return f"No stored fact of {self._names[1][fact[1]]} leads from the type {first} to the type {second}."

    def _reasons(self, fact: Fact, contributions: dict[str, float], top: int) -> list[Reason]:
        """Choose each telling kind's best reason before any kind's second. Tell the strong rules first."""
        head, relation, tail = fact
        fired = self._reasoner.evidence.rules.fired(head, relation, tail, 2 * top + 2)
        found: list[tuple[int, int, float, Reason]] = []
        for turn, (kind, added) in enumerate(contributions.items()):
            if added >= _TELLING and kind in (_PATHS, _CONSTANTS):
                rules = sorted(fired[kind == _CONSTANTS], key=_merit, reverse=True)[: top + 1]
                rules = [rule for rule in rules if _merit(rule) >= _WEAKEST]
                found += [(place, turn, _merit(rule), self._of_rule(kind, rule)) for place, rule in enumerate(rules)]
            elif added >= _TELLING and kind in (_SIMILAR, _EMBEDDING):
                found += [(place, turn, 0, why) for place, why in enumerate(self._of_peers(kind, head, relation, tail))]
        found.sort(key=lambda entry: (-entry[2] if entry[2] >= _STRONG else 0, entry[1], entry[0]))
        distinct = {str(entry[3]["facts"]): place for place, entry in reversed([*enumerate(found)])}.values()
        chosen = sorted(distinct, key=lambda place: (place > 0, found[place][:2]))[:top]
        return [found[place][3] for place in sorted(chosen)]

    def _of_rule(self, kind: str, rule: Rule) -> Reason:
        clause, relation = rule.clause, rule.clause.head.relation
        symmetry = "Symmetry: " if clause == Clause.of_path(relation, [2 * relation + 1]) else ""
        cases = (
            "other cases"
            if kind == _CONSTANTS
            else "sampled pairs"
            if self._reasoner.reranker.paths.sampled
            else "pairs"
        )
        text = (
            f"{symmetry}{clause.text(*self._names)}, right for {rule.right:,} of {rule.predictions:,} {cases} "
            f"({rule.right / rule.predictions:.0%})"
        )
        record = {
            "rule": clause.text(*self._ids),
            "confidence": rule.confidence,
            "right": rule.right,
            "predictions": rule.predictions,
        }
        return self._reason(kind, text, rule.facts) | record

    def _of_peers(self, kind: str, head: int, relation: int, tail: int) -> list[Reason]:
        """From each end: the entities most like it, among those that have the same fact."""
        learned, found = self._reasoner.evidence.learned, []
        assert learned is not None
        for entity, direction, other in ((head, 2 * relation, tail), (tail, 2 * relation + 1, head)):
            holders = self._reasoner.evidence.links.answers(np.array([other]), np.array([direction ^ 1]))[1]
            holders = holders[(holders != entity) & (holders < learned.opinion.embedding.entities)]
            if kind == _SIMILAR:
                peers, cosines = learned.likeness.peers(entity)
                voting = np.isin(peers, holders)
                peers, cosines, how = peers[voting], cosines[voting], "shares many facts with"
            else:
                peers = holders[:: len(holders) // _PEERS_TRIED + 1]
                cosines, how = learned.opinion.embedding.likeness(entity, peers), "is, in the embedding, close to"
            best = [
                place for place in np.argsort(-cosines, kind="stable")[:_PEERS_TOLD] if cosines[place] >= _LEAST_COSINE
            ]
            if best:
                names = ", ".join(f"{self._names[0][int(peers[place])]} ({cosines[place]:.2f})" for place in best)
                text = f"{self._names[0][entity]} {how} {names}, for which this is stored"
                facts = facts_of(peers[best], np.full(len(best), direction), np.full(len(best), other))
                found.append((-cosines[best[0]], self._reason(kind, text, facts.tolist())))
        return [reason for _, reason in sorted(found, key=lambda entry: entry[0])]

    def _reason(self, kind: str, text: str, facts: Sequence[Fact]) -> Reason:
        return {
            "text": text, "facts": [self._spelled(fact, self._ids) for fact in facts],
            "fact_names": [self._spelled(fact, self._names) for fact in facts], "kind": kind,
            **dict.fromkeys(("rule", "confidence", "right", "predictions")),
        }  # fmt: skip

    @staticmethod
    def _spelled(fact: Fact, spellings: tuple[Any, Any]) -> list[str]:
        entities, relations = spellings
        return [entities[fact[0]], relations[fact[1]], entities[fact[2]]]


def _merit(rule: Rule) -> float:
    """One case makes no rule, and a long rule is hard to read."""
    return rule.confidence * (rule.right > 1) * _FOR_EACH_STEP ** max(len(rule.clause.body) - 2, 0)


def _no_reason(contributions: dict[str, float]) -> str:
    if not contributions:
        return "The embedding learned from this fact, and the model has no rules to judge it without itself."
    kind = max(contributions, key=contributions.__getitem__)
    source = {"counts": "how many facts the two entities have", _EMBEDDING: "the embedding"}.get(kind, "weak evidence")
    rest = f" What probability it has comes from {source}." if contributions[kind] >= _TELLING else ""
    return f"No readable reason: no good rule or similar entity speaks for this fact.{rest}"
