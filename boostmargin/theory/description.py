"""How many nats it takes to write down the structure of a set of trees. docs/proofs.md defines the code."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from boostmargin.theory.counting import MISSING_RULES

# Thresholds are named by their rank among this many times n rows: the training rows and imagined others.
# A larger number makes names longer, and a smaller one loosens the step from those rows to the population.
SUPERSAMPLE = 16
LITERAL_FORMS = 10
_RANKED, _CATEGORIES = LITERAL_FORMS, LITERAL_FORMS + 1
_LIGHTGBM_ZERO = 1.0000000180025095e-35  # Its threshold between zero and the values on either side.


class Split(NamedTuple):
    """A test on one feature: a threshold, or the set of categories that go one way.

    `missing` is 1 if NaN goes left and 0 if not, plus 2 if zero is treated as NaN.
    """

    feature: int
    test: float | frozenset[int]
    missing: int = 0


SplitFields = tuple[int, float | frozenset[int], int]
"""Plain tuples serve as well as `Split`, and thousands of them do not set off the garbage collector."""
Nodes = tuple[SplitFields | None, ...]


def count_nats(count: float) -> float:
    """The length of a code for 0, 1, 2, ...: the probabilities 1 / ((k + 1)(k + 2)) sum to 1."""
    return math.log((count + 1) * (count + 2))


def slow_prior(count: int) -> float:
    """Probabilities for 0, 1, 2, ... that sum to 1, and fall hardly faster than 1 / count."""
    return 1 / math.log(count + math.e) - 1 / math.log(count + 1 + math.e)


def rank_nats(n: float, spare: int = 0) -> float:
    """The length of a rank from 0 to the size of the supersample, plus `spare`."""
    return math.log(SUPERSAMPLE * n + 1 + spare)


def vocabulary_nats(sizes: Collection[int], n: float) -> float:
    """The length of the levels, in the order of their codes, of columns whose codes were learned."""
    return sum(count_nats(size) + size * rank_nats(n) for size in sizes)


@lru_cache(maxsize=2**14)
def literal(threshold: float) -> tuple[int, float] | None:
    """The form and length of a threshold that is cheaper to spell out, as those of counts and codes are."""
    if 1e-9 < threshold % 0.5 < 0.5:
        return None
    if abs(threshold) == _LIGHTGBM_ZERO:
        return 8 + (threshold < 0), 0.0
    # LightGBM moves each midpoint up to the next float.
    for nudged, value in enumerate((threshold, math.nextafter(threshold, -math.inf))):
        if abs(value) < 256 and 2 * value == int(2 * value):
            size, half = divmod(int(abs(2 * value)), 2)
            return 4 * nudged + 2 * (value < 0) + half, -math.log(slow_prior(size))
    return None


def sequence_nats(counts: Collection[int], symbols: int) -> float:
    """The length of a sequence with these symbol `counts`, under a code that learns their frequencies.

    It is the best of three Dirichlet mixtures, for few, some or all of the `symbols` being in use.
    """
    total = sum(counts)
    return math.log(3) + min(
        math.lgamma(symbols * prior + total)
        - math.lgamma(symbols * prior)
        - sum(math.lgamma(prior + count) - math.lgamma(prior) for count in counts)
        for prior in (1 / symbols, 0.5, 16.0)
    )


class Description:
    """The running length of a code for distinct trees: shapes, a dictionary of splits, each node's entry."""

    def __init__(self, n_features: int, outputs: int) -> None:
        self._n_features = n_features
        self._trees = [0] * outputs
        self._levels: defaultdict[int, list[int]] = defaultdict(lambda: [0, 0])  # Splits and leaves by depth.
        self._uses: dict[SplitFields, int] = {}
        self._nodes = 0
        self._repeats = 0.0  # Σ ln(uses!)
        self._features: defaultdict[int, int] = defaultdict(int)
        self._forms: defaultdict[tuple[int, int], int] = defaultdict(int)
        self._ranked = 0
        self._literal_nats = 0.0
        self._vocabulary: defaultdict[int, set[int]] = defaultdict(set)
        self._subsets: Counter[int] = Counter()

    def add(self, nodes: Nodes, output: int) -> None:
        """Add a tree that differs from all the earlier ones of its output."""
        self._trees[output] += 1
        open_depths = [0]
        for node in nodes:
            if not open_depths:
                raise ValueError(f"nodes must list one binary tree in preorder; got {nodes!r}")
            depth = open_depths.pop()
            self._levels[depth][node is None] += 1
            if node is not None:
                open_depths += (depth + 1, depth + 1)
                uses = self._uses[node] = self._uses.get(node, 0) + 1
                if uses == 1:
                    self._define(node)
                else:
                    self._repeats += math.log(uses)
        self._nodes += len(nodes) // 2

    def _define(self, split: SplitFields) -> None:
        feature, test, missing = split
        if not (0 <= feature < self._n_features and 0 <= missing < MISSING_RULES):
            raise ValueError(
                f"a split needs a feature below {self._n_features} and missing below 4; got {split}"
            )
        if isinstance(test, frozenset):
            form = _CATEGORIES
            self._vocabulary[feature] |= test
            self._subsets[feature] += 1
        elif spelled := literal(float(test)):
            form = spelled[0]
            self._literal_nats += spelled[1]
        else:
            form = _RANKED
            self._ranked += 1
        self._features[feature] += 1
        self._forms[form, missing] += 1

    @property
    def treats_zero_as_missing(self) -> bool:
        return any(missing > 1 for _, missing in self._forms)

    def nats(self, n: float) -> float:
        """The length of the code when there are `n` training rows."""
        # Neither the order of the trees nor that of the dictionary matters, and both are refunded.
        shapes = sum(count_nats(trees) - math.lgamma(trees + 1) for trees in self._trees)
        shapes += sum(sequence_nats(level, 2) for level in self._levels.values())
        nodes, entries = self._nodes, len(self._uses)
        if not nodes:
            return shapes
        dictionary = (
            math.log(nodes)
            + sequence_nats(self._features.values(), self._n_features)
            + sequence_nats(self._forms.values(), (LITERAL_FORMS + 2) * MISSING_RULES)
            + self._ranked * rank_nats(n, spare=entries)
            + self._literal_nats
            - math.lgamma(entries + 1)
        )
        for feature, categories in self._vocabulary.items():
            per_category = rank_nats(n) + self._subsets[feature] * math.log(2)
            dictionary += count_nats(len(categories)) + len(categories) * per_category
        how_often = math.lgamma(nodes) - math.lgamma(entries) - math.lgamma(nodes - entries + 1)
        in_what_order = math.lgamma(nodes + 1) - self._repeats
        return shapes + dictionary + how_often + in_what_order
