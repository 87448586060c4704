"""What each model's textbook form can express. docs/capacity.md derives each cell, and the tests check it."""

from relatum.analysis.patterns import KINDS

FORCED = "yes"  # some relation parameters make the rule hold, whatever the entities' vectors
UNFORCED = "unforced"  # none do, though facts that obey the rule may still be fitted
RULED_OUT = "no"  # the model cannot even fit a few facts that obey the rule

_MARKS = {"Y": FORCED, "u": UNFORCED, "N": RULED_OUT}
# In the order of KINDS: symmetry, anti-symmetry, inversion, composition, hierarchy, intersection, mutual exclusion.
_ROWS = {
    "TransE": "NYYYuYY", "TransE-L1": "NYYYuYY", "RotatE": "YYYYuYY", "BoxE": "YYYuYYY", "DistMult": "YNNuYYY",
    "ComplEx": "YYYuYYY", "SimplE": "YYYuYYY", "RESCAL": "YYYuYYY", "TuckER": "YYYuYYY", "ConvE": "uuuuuYu",
}  # fmt: skip
PATTERNS = {model: {kind: _MARKS[mark] for kind, mark in zip(KINDS, row, strict=True)} for model, row in _ROWS.items()}
FULLY_EXPRESSIVE = {model: RULED_OUT not in row.values() for model, row in PATTERNS.items()}

_HEIGHTS = (
    "Two relations' squared L2 distances differ only by a height for each entity, and this graph gives every entity "
    "the same mix of facts. So it cannot be fitted, although the rule alone could be."
)
_ORIGIN = (
    "The theory needs entities of unit modulus. Training shrinks a true fact's entities towards zero instead, "
    "where every relation holds."
)
_KNOWN = {
    ("TransE", "hierarchy"): _HEIGHTS, ("TransE", "intersection"): _HEIGHTS,
    ("RotatE", "anti-symmetry"): _ORIGIN, ("RotatE", "mutual-exclusion"): _ORIGIN,
}  # fmt: skip


def disagreement(model: str, pattern: str, *, fits: bool, learned: bool) -> str | None:
    """Say why a measurement is not what the theory suggests, if it is not."""
    theory = PATTERNS.get(model, {}).get(pattern)
    if theory == UNFORCED and learned:
        return (
            "Nothing forces the rule for all vectors, but weight decay finds vectors for these entities that obey it."
        )
    if theory is None or theory == RULED_OUT or learned or (theory == UNFORCED and fits):
        return None
    found = "fit the shown facts in another way" if fits else "did not fit the shown facts"
    return _KNOWN.get((model, pattern), f"The theory does not promise that training finds the parameters: it {found}.")
