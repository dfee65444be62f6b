"""A two-class sum of trees as a weighted vote of trees with ±1 leaves, and its divergence from a prior."""

import math
from collections import defaultdict

import numpy as np

from boostmargin.arrays import Floats
from boostmargin.theory.counting import MISSING_RULES, log_shape_count
from boostmargin.theory.description import (
    LITERAL_FORMS,
    Nodes,
    SplitFields,
    count_nats,
    literal,
    rank_nats,
)


class Vote:
    """Running totals over distinct trees. A tree's weight is half the range of its leaves."""

    def __init__(self, n_features: int) -> None:
        self._n_features = n_features
        self.weights: dict[Nodes, float] = {}
        self._terms: dict[Nodes, Floats] = {}
        self._totals = np.zeros(4)  # Weight; centre; weight times nats; weight times ranks to be named.
        # Two thresholds may share a rank, so only trees that differ in shape or features are surely distinct.
        self._groups: defaultdict[tuple[int, ...], float] = defaultdict(float)
        self._concentration = 0.0  # Σ w ln w over the groups.

    def set(self, nodes: Nodes, values: Floats) -> None:
        """Give the tree `nodes` these leaf values, in place of any that it had."""
        from scipy.special import entr

        low, high = float(values.min()), float(values.max())
        weight = (high - low) / 2
        plus = (values - low) / (high - low or 1)
        signs = len(values) * math.log(2) - float((entr(plus) + entr(1 - plus)).sum())
        splits = [node for node in nodes if node is not None]
        named, ranks = _names(splits, self._n_features)
        nats = _shape_nats(len(splits)) + signs + named
        terms = np.array([weight, low + weight, weight * nats, weight * ranks])
        change = terms - self._terms.get(nodes, 0)
        self._totals += change
        self._terms[nodes], self.weights[nodes] = terms, weight

        group = tuple([-1 if node is None else node[0] for node in nodes])
        before = self._groups[group]
        after = self._groups[group] = before + float(change[0])
        self._concentration += _x_log_x(after) - _x_log_x(before)

    def constant(self, intercept: float) -> float:
        """The weight of the voter that has no split."""
        return abs(intercept + float(self._totals[1]))

    def weight(self, intercept: float) -> float:
        """The total weight, by which raw margins are divided."""
        return self.constant(intercept) + max(float(self._totals[0]), 0)

    def divergence(self, intercept: float, n: float) -> float:
        """An upper bound on the divergence from the prior, with `n` training rows."""
        constant, weight = self.constant(intercept), self.weight(intercept)
        if weight == 0:
            return 0.0
        nats = self._totals[2] + self._totals[3] * rank_nats(n) + constant * (_shape_nats(0) + math.log(2))
        return max(float(nats + self._concentration + _x_log_x(constant)) / weight - math.log(weight), 0)


def _x_log_x(x: float) -> float:
    return x * math.log(x) if x > 0 else 0.0


def _shape_nats(splits: int) -> float:
    return count_nats(splits) + log_shape_count(splits)


def _names(splits: list[SplitFields], n_features: int) -> tuple[float, int]:
    """The length of splits, as nats plus a number of ranks. Their kinds have the chances 1/8, 1/8 and 3/4."""
    nats, listed, ranked = len(splits) * math.log(n_features * MISSING_RULES), 0, 0
    for _, test, _ in splits:
        if isinstance(test, frozenset):
            nats += math.log(8) + count_nats(len(test))
            listed += len(test)
        elif spelled := literal(float(test)):
            nats += math.log(8 * LITERAL_FORMS) + spelled[1]
        else:
            ranked += 1
    return nats + ranked * math.log(4 / 3), listed + ranked
