"""Which candidate tests hold for which inputs. This is worked out once, without the labels."""

from collections.abc import Iterator
from threading import Lock

import numpy as np
from scipy.sparse import csr_array

from relatum.trees import kernels
from relatum.trees.blocks import (
    ROW,
    Block,
    Index,
    aggregate_columns,
    block_of,
    chained_block,
    count_columns,
    simple_block,
)
from relatum.trees.candidates import Candidate
from relatum.trees.logic import KEY
from relatum.trees.modes import Bias, Lookahead, Template
from relatum.trees.tables import Table


class Coverage:
    """All the tests whose inputs have given types. A test's number runs over the bits, and then the thresholds."""

    def __init__(self, index: Index, blocks: list[Block]) -> None:
        self.index, self._blocks = index, blocks
        self.bits, self.bins = (np.hstack([getattr(block, part) for block in blocks]) for part in ("bits", "bins"))
        self._columns = [column for block in blocks for column in block.columns]
        sizes = np.array([len(column.thresholds) for column in self._columns], int)
        self.column_starts = np.r_[0, sizes.cumsum()]
        self._bit_starts = 64 * np.cumsum([0, *(block.bits.shape[1] for block in blocks)])

        def by_test(values: list[np.ndarray]) -> np.ndarray:
            cuts = np.diff(self._bit_starts)
            of_columns = np.concatenate([each[cut:] for each, cut in zip(values, cuts, strict=True)])
            return np.concatenate(
                [*(each[:cut] for each, cut in zip(values, cuts, strict=True)), of_columns.repeat(sizes)]
            )

        self.modes = by_test([block.modes for block in blocks])
        self.literals = by_test([np.full(len(block.modes), block.literals) for block in blocks])
        # The bits that it takes to name a test: any link that it looks across, its mode, and its constant or threshold.
        self.costs = by_test([_costs(block) + (block.literals - 1) * np.log2(len(blocks)) for block in blocks])
        for block in blocks:
            block.bits = block.bins = np.empty((0, 0))

    def passing(self, matches: Table, keys: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
        """Count by class the examples that pass each test. `matches` pairs the ascending `keys` with their rows."""
        order = matches[KEY].argsort(kind="stable")
        starts = np.append(matches[KEY][order].searchsorted(keys), len(order))
        counts = kernels.passing(starts, matches[ROW][order], labels, classes, self.bits, self.bins, self.column_starts)
        return np.asarray(counts)

    def candidate(self, test: int) -> Candidate:
        if test < self._bit_starts[-1]:
            block = int(self._bit_starts.searchsorted(test, "right")) - 1
            return self._blocks[block].flags(test - int(self._bit_starts[block]))
        place = int(self.column_starts.searchsorted(test - self._bit_starts[-1], "right")) - 1
        column = self._columns[place]
        return column.candidate(float(column.thresholds[test - self._bit_starts[-1] - self.column_starts[place]]))


class Coverages:
    """Makes each signature's coverage when a query first has variables of its types."""

    def __init__(self, bias: Bias) -> None:
        self.bias, self._made = bias, dict[tuple[str, ...], Coverage]()
        self._seconds: dict[int, tuple[Index, Block]] = {}
        self._lock = Lock()  # folds grow their trees side by side
        self.templates: dict[tuple[str, ...], list[Template]] = {}
        for template in bias.templates:
            self.templates.setdefault(template.signature, []).append(template)

    def __getitem__(self, signature: tuple[str, ...]) -> Coverage:
        with self._lock:
            if signature not in self._made:
                index = Index(self.templates[signature])
                by_length = [
                    [t for t in self.templates[signature] if bool(t.predicate.parts) == two] for two in (False, True)
                ]
                blocks = [simple_block(templates, index) for templates in by_length if templates]
                for rule in self.bias.lookaheads:
                    if rule.first.signature == signature:
                        blocks += self._looking_ahead(rule, index)
                self._made[signature] = Coverage(index, blocks)
            return self._made[signature]

    def _looking_ahead(self, rule: Lookahead, index: Index) -> Iterator[Block]:
        ends = [rule.first.predicate.columns[place] for place in rule.places]
        facts = Table({ROW: index.rows_of(rule.first), **dict(enumerate(ends))})
        facts = facts.take(np.min(list(facts.columns.values()), axis=0) >= 0).distinct()
        links, second = None, None
        if rule.seconds:
            if id(rule.seconds) not in self._seconds:
                theirs = Index(rule.seconds)
                self._seconds[id(rule.seconds)] = theirs, simple_block(rule.seconds, theirs)
            theirs, second = self._seconds[id(rule.seconds)]
            targets = theirs.rows([facts[place] for place in range(len(ends))])
            ones = np.ones(np.count_nonzero(targets >= 0), np.float32)
            links = csr_array((ones, (facts[ROW][targets >= 0], targets[targets >= 0])), (len(index), len(theirs)))
            if not rule.aggregates:
                yield chained_block(rule, links, second)
        counts = np.bincount(facts[ROW], minlength=len(index))
        if rule.aggregates and counts.max(initial=0) > 1:
            columns = list(count_columns(rule, counts.astype(float), None)) if len(rule.places) == 1 else []
            if links is not None and second:
                columns += aggregate_columns(rule, links, theirs, second)
            yield block_of(np.empty((len(index), 0), np.uint64), [], columns, 2, [rule.first.mode] * len(columns))


def _costs(block: Block) -> np.ndarray:
    """Latent modes are counted apart, so that their number does not make the original ones dearer."""
    sizes = np.r_[np.ones(64 * block.bits.shape[1]), [len(column.thresholds) for column in block.columns]]
    distinct, groups = np.unique(block.groups, return_inverse=True)
    latent = np.isin(distinct, list(block.latent_modes))
    return np.asarray(np.log2(np.bincount(groups, sizes) * np.where(latent, len(distinct), np.sum(~latent)))[groups])
