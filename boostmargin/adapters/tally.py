"""What given rows add up to in a model's leaves, beside what the host recorded as it grew them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from boostmargin.arrays import Floats, Ints
from boostmargin.engine.fit import Fit, Settings
from boostmargin.engine.trees import Trees

Mass = Literal["hessian", "weight", "count"]

_ROUNDING = 2e-4
_DEVIATIONS = 6
"""A sampled mass this far from its mean is evidence; nearer, it is given the benefit of the doubt."""
_LEAST_SQUARED_JUMP = 0.08
"""Fresh samples give 2 on average, and less than this over seven jumps about once in 2,000 fits."""


class FilledTree(NamedTuple):
    """One tree, and where rows fall in it. Leaves go by the host's numbers."""

    round: int
    output: int
    numbers: Ints
    """Of its leaves, in the order of `Trees`."""
    value: Floats
    """By number."""
    leaf: Ints
    """By row."""

    @classmethod
    def each(cls, trees: Trees, leaves: NDArray[Any], dtype: type) -> Iterator[Self]:
        # A tree with vector leaves is several of `trees`, one after the other.
        copies = len(trees) // len(leaves)
        if not leaves.flags.c_contiguous:
            # Hosts give a row's leaves together. Reading across them is far quicker once they fit the cache.
            leaves = leaves.astype(
                np.min_scalar_type((trees.size if trees.node is None else trees.node).max())
            )
        for index, (first, size) in enumerate(zip(trees.first_leaf, trees.size, strict=True)):
            numbers = np.arange(size) if trees.node is None else trees.node[first : first + size]
            value: Floats = np.zeros(numbers[-1] + 1, dtype)
            value[numbers] = trees.value[first : first + size]
            leaf = leaves[index // copies].astype(np.intp, copy=False)
            yield cls(int(trees.round[index]), int(trees.output[index]), numbers, value, leaf)

    def sums(self, per_row: Floats) -> Floats:
        """For each leaf, in the order of `Trees`."""
        return np.bincount(self.leaf, per_row, len(self.value))[self.numbers]


def derivatives(fit: Fit, scores: Floats) -> tuple[Floats, Floats]:
    """Each row's negative gradient and hessian, weighted, shaped as `scores`. Zeros for other losses."""
    from scipy.special import expit, softmax

    settings = fit.settings
    if settings.loss in (None, "exponential"):
        return np.zeros(scores.shape), np.zeros(scores.shape)
    chances = softmax(scores, axis=0) if settings.loss == "softmax" else expit(settings.sigmoid * scores)
    targets = fit.labels == np.arange(fit.classes)[-fit.outputs :, None]
    weights = settings.sigmoid * (1 if fit.weights is None else fit.weights)
    curvature = settings.hessian_factor * settings.sigmoid * chances * (1 - chances)
    residuals = targets - chances
    return weights * residuals, weights * (np.abs(residuals) if settings.absolute_hessian else curvature)


@dataclass(frozen=True)
class Tally:
    """Arrays have an entry for each leaf of some rounds."""

    rows: int
    recorded: Floats
    """The host's mass, over the rows that it sampled. The other sums are over all the given rows."""
    tree: Ints
    round: Floats
    output: Floats
    value: Floats
    mass: Floats
    squared_mass: Floats
    gradient: Floats
    hessian: Floats

    @classmethod
    def of(
        cls, rounds: Iterable[tuple[list[FilledTree], Floats]], fit: Fit, mass: Mass, recorded: Floats
    ) -> Self:
        """From each round's trees and the scores before it."""
        weights = fit.weights if mass == "weight" and fit.weights is not None else np.ones(len(fit.labels))
        tables = []
        for trees, scores in rounds:
            gradient, hessian = derivatives(fit, scores)
            for tree in trees:
                masses = hessian[tree.output] if mass == "hessian" else weights
                sums = map(tree.sums, (masses, masses**2, gradient[tree.output], hessian[tree.output]))
                tables.append(np.broadcast_arrays(tree.round, tree.output, tree.value[tree.numbers], *sums))
        tree_of_leaf = np.arange(len(tables)).repeat([len(table[0]) for table in tables])
        # LightGBM records no mass for a tree of one leaf.
        known = (np.bincount(tree_of_leaf, recorded) > 0)[tree_of_leaf]
        tree_of_leaf = np.unique(tree_of_leaf[known], return_inverse=True)[1]
        return cls(len(weights), recorded[known], tree_of_leaf, *np.concatenate(tables, axis=1)[:, known])

    @property
    def share(self) -> float:
        """Of the given rows' mass, that the trees were grown on."""
        return float(self.recorded.sum()) / max(float(self.mass.sum()), 1e-300)

    def holds_sample(self) -> bool:
        """Whether every leaf has at least the mass that it was grown on."""
        return bool((self._by_tree((self.recorded - self.mass).clip(0)) <= self._rounding).all())

    def masses_fit(self, fraction: float, samples: int = 1) -> bool:
        """Whether the trees could have been grown on so many random samples of this fraction of the rows."""
        gaps = self.recorded - fraction * self.mass
        if fraction == 1 or not len(gaps):
            return bool((self._by_tree(np.abs(gaps)) <= self._rounding).all())
        variances = fraction * (1 - fraction) * self.squared_mass
        bias = np.mean(self._by_tree(gaps) / (np.sqrt(self._by_tree(variances)) + self._rounding))
        scatter = np.mean(gaps**2 / (variances + variances.mean() / 100 + self._rounding.min() ** 2))
        leaves = samples * len(gaps) / len(self._rounding)
        # Trees fit their sample, which widens the gaps somewhat. Other rows widen them far more.
        return bool(
            self.holds_sample()
            and abs(bias) <= _DEVIATIONS / np.sqrt(samples)
            and (samples == 1 or scatter <= 1.5 + _DEVIATIONS * np.sqrt(2 / leaves))
        )

    def looks_resampled(self) -> bool:
        """Whether the trees' share of the mass jumps about, as under fresh samples. A subset's drifts."""
        share, first = self.share, self._by_tree(self.output) == 0
        if not 0 < share < 1 or not self.masses_fit(share, int(first.sum())):
            return False
        deviations = np.sqrt(share * (1 - share) * self._by_tree(self.squared_mass))
        jumps = np.diff((self._by_tree(self.recorded - share * self.mass) / deviations)[first])
        return len(jumps) < 7 or bool(np.mean(jumps**2) > _LEAST_SQUARED_JUMP)

    def follows_labels(self, fraction: float) -> bool:
        """Whether the leaves mostly point the way that these labels pull."""
        pulls = self.gradient[self.value != 0] * np.sign(self.value[self.value != 0])
        # A tree that fits only the noise of its sample agrees with all the rows by the root of the fraction.
        chance = np.sqrt(max(0, 1 - fraction) * (pulls @ pulls)) + 1e-6 * self.rows
        return bool(pulls.sum() + chance >= 0.4 * np.sqrt(fraction) * np.abs(pulls).sum())

    def starts_with_newton_step(self, l2: float) -> bool:
        """Whether the first round's leaves are G / (H + λ) for these labels, at any learning rate."""
        first = self.round == 1
        moved, gradient = (self.value * (self.hessian + l2))[first], self.gradient[first]
        size, scale = np.abs(gradient).sum(), np.abs(moved).sum()
        gaps = np.abs(moved * size - gradient * scale)
        return bool(gaps.sum() <= scale * (_ROUNDING * size + 1e-6 * self.rows))

    def solve(self, settings: Settings) -> Settings | None:
        """Settings that make each leaf rate · (G ∓ α) / (H + λ): these, or else the only ones, if any."""
        used = self.value != 0
        value = self.value[used]
        terms, moved = (
            np.column_stack([self.gradient[used], -value, -np.sign(value)]),
            value * self.hessian[used],
        )
        rate = settings.learning_rate
        solved, _, rank, _ = np.linalg.lstsq(terms, moved)

        def explains(*factors: float) -> bool:
            return bool(np.linalg.norm(terms @ factors - moved) <= _ROUNDING * np.linalg.norm(moved))

        if explains(rate, settings.l2, rate * settings.l1):
            return settings
        if rank < 3 or len(value) < 6 or solved[0] <= 0 or not explains(*solved):
            return None
        l2, l1 = (max(0.0, round(float(penalty), 3)) for penalty in (solved[1], solved[2] / solved[0]))
        return replace(settings, learning_rate=float(f"{solved[0]:.4g}"), l2=l2, l1=l1)

    @property
    def _rounding(self) -> Floats:
        """For each tree. In float32 a row's p(1 - p) is known to about 1e-7, however small it is."""
        return _ROUNDING * self._by_tree(self.mass) + 1e-6 * self.rows

    def _by_tree(self, per_leaf: Floats) -> Floats:
        return np.bincount(self.tree, per_leaf)
