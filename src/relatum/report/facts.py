"""What the page of a fact model says."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from relatum.analysis.survey import survey
from relatum.completion.evaluation import Evaluation
from relatum.completion.predictor import Predictor
from relatum.data.graph import Graph, run_starts
from relatum.report import plots
from relatum.report.entity_map import entity_map
from relatum.report.rendering import page
from relatum.report.wording import PATTERN_FORMS
from relatum.rules.pairs import CONFIDENT
from relatum.runtime.progress import progress

_MOST_RELATIONS, _MOST_RULES, _MOST_PATTERNS = 500, 300, 50  # the last is of each kind


class Proposals(NamedTuple):
    facts: list[dict[str, Any]]  # as `explain` gives them
    query: dict[str, str]  # the head, relation or tail that they were narrowed to
    relation: int | None


class Tested(NamedTuple):
    evaluation: Evaluation
    facts: Graph


def facts_page(
    predictor: Predictor, proposals: Proposals, tested: Tested | None, title: str | None, threads: int, quiet: bool
) -> str:
    evaluation, held = tested or (predictor.valid, predictor.withheld)
    reranker, embedded = predictor.reranker, predictor.embedded
    judge = reranker and (reranker.with_embedding or reranker.without_embedding)
    parts: dict[str, Callable[[], object]] = {
        "relations": lambda: _relations(predictor),
        "patterns": lambda: _patterns(predictor, held, threads),
        "rules": lambda: _rules(predictor, proposals.relation),
        "reliability": lambda: judge and _reliability(judge.reliability),
        "map": lambda: (
            embedded
            and entity_map(
                predictor.learned_facts,
                embedded.embedding.entity_rows.numpy(),
                predictor.types,
                predictor.seed,
            )
        ),
    }
    made = {}
    with progress("Drawing", len(parts), quiet=quiet) as bar:
        for name, make in parts.items():
            made[name] = make()
            bar.advance()
    codes, sizes = np.unique(predictor.types.codes[predictor.types.codes >= 0], return_counts=True)
    return page(
        "facts", **made, title=title, model=predictor, evaluation=evaluation, judge=judge, proposals=proposals,
        confirmed=tested and _confirmed(proposals, tested.facts), tested=tested is not None,
        types=[(predictor.types.names[codes[at]], sizes[at]) for at in np.argsort(-sizes, kind="stable")],
        most_relations=_MOST_RELATIONS,
    )  # fmt: skip


def _reliability(table: np.ndarray) -> str | None:
    """A fact is a candidate from each of its ends, and is one case for all that."""
    return plots.inline_svg(plots.reliability_curve(table / [1, 1, 2], open_world=True)) if len(table) else None


def _confirmed(proposals: Proposals, held: Graph) -> list[bool]:
    true = set(held.to_frame().iter_rows())
    return [(fact["head"], fact["relation"], fact["tail"]) in true for fact in proposals.facts]


def _relations(predictor: Predictor) -> list[dict[str, Any]]:
    """Describe the largest relations, each with the fact whose ends are both well connected as its example."""
    graph = predictor.learned_facts
    count = len(graph.relations)
    facts, sizes = graph.facts, np.bincount(graph.facts[:, 1], minlength=count)
    ends = np.bincount(graph.answers.keys % (2 * count), minlength=2 * count).reshape(-1, 2).tolist()
    fame = graph.degrees()[facts[:, ::2]].min(axis=1)
    order = np.lexsort((-fame, facts[:, 1], -sizes[facts[:, 1]]))
    examples = facts[order[run_starts(facts[order, 1])[:_MOST_RELATIONS]]]
    return [
        example | {"facts": int(sizes[code]), "heads": ends[code][0], "tails": ends[code][1]}
        for example, code in zip(graph.named(examples, display=True).to_dicts(), examples[:, 1], strict=True)
    ]


def _patterns(predictor: Predictor, held: Graph, threads: int) -> dict[str, Any]:
    learned, held = predictor.learned_facts, held.compact()
    everything = learned.union(held)
    train, held = (graph.coded_as(everything.entities, everything.relations) for graph in (learned, held))
    found = survey(train, held.where(~train.contains(held.facts)), everything, None, CONFIDENT, 0, threads, quiet=True)
    seen, shown = Counter[str](), []
    for entry in found["patterns"]:
        seen[entry["pattern"]] += 1
        if seen[entry["pattern"]] <= _MOST_PATTERNS:
            shown.append(entry | {"text": PATTERN_FORMS[entry["pattern"]].format(*entry["names"])})
    return found | {"shown": shown}


def _rules(predictor: Predictor, relation: int | None) -> list[dict[str, Any]] | None:
    """Take each relation's most confident rule before any relation's second, so that one cannot fill the list."""
    if not predictor.reranker or not predictor.reranker.without_embedding:
        return None
    seen, ranked = Counter[int](), []
    for rule in predictor.reasoner.evidence.rules.listing():
        if relation in (None, own := rule.clause.head.relation) and own < len(predictor.stated.relations):
            seen[own] += 1
            ranked.append((seen[own], rule))
    names = predictor.known.entities.display(), predictor.known.relations.display()
    return [
        rule._asdict() | {"text": rule.clause.text(*names), "confidence": rule.confidence}
        for _, rule in sorted(ranked, key=lambda entry: entry[0])[:_MOST_RULES]
    ]
