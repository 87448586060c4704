"""How much work each effort puts into the reranker. docs/reranker.md gives the reasons."""

from typing import NamedTuple

from relatum.completion.evidence.gathering import Length
from relatum.completion.judge import Training
from relatum.rules.mining import Budget


class Plan(NamedTuple):
    mining: Budget | None
    length: Length
    training: Training
    facts: int  # held out for the main judge: the validation facts, and then folds of the training facts
    embedded_folds: int  # at most; each trains an embedding
    plain_facts: int  # held out for the judge that has no embedding, where it is not the main one
    plain_folds: int  # at most


_SMALL = 50_000  # facts
_PLANS = {
    "low": Plan(Budget(1_500, 3e7, 500), Length(32, 24), Training(2, 3, 30), 6_000, 0, 1_500, 3),
    "normal": Plan(Budget(6_500, 6e7, 2_000), Length(56, 40), Training(2, 4, 80), 20_000, 3, 4_000, 10),
    "high": Plan(Budget(15_000, 3e8, 5_000), Length(96, 64), Training(4, 6, 200), 55_000, 10, 12_000, 10),
}
PROBABILITIES_ONLY = Plan(None, Length(32, 0), Training(2, 3, 0), 2_000, 0, 0, 0)  # for an embedding on its own


def plan_for(effort: str, facts: int) -> Plan:
    """Where examples are few, four rankers each leave out less of them, and trees do more than the network."""
    plan = _PLANS[effort]
    if facts >= _SMALL or effort == "low":
        return plan
    return plan._replace(training=Training(4, plan.training.epochs - 1, 2 * plan.training.rounds))
