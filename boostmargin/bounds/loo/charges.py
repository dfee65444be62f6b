"""What each branch of a tree charges the rows under it for their say in the choice of its split."""

from dataclasses import dataclass

import numpy as np

from boostmargin.arrays import Bools, Floats
from boostmargin.bounds.loo.constants import RESTRAINED_AGE, Terms
from boostmargin.bounds.loo.leaves import Cells
from boostmargin.bounds.loo.nodes import Branches
from boostmargin.bounds.loo.repeats import Repeats
from boostmargin.bounds.loo.sample import Sample
from boostmargin.bounds.loo.shadow import Remains
from boostmargin.bounds.loo.steps import TINY, Steps
from boostmargin.engine.fit import Fit
from boostmargin.engine.trees import Trees

TYPICAL_NOISE, TYPICAL_LEAVES, TYPICAL_NODE_ROWS = 8, 12, 500
"""Where the terms in these quantities are zero."""
LEAST_MASS, MOST_MASS = 0.05, 3000
"""The range of a branch's hessian sum that the exponents were fitted on. They are not trusted beyond it."""
CLEAR_OF_NOISE = 1.5
"""Pure noise seldom takes a statistic past this multiple of the noise level."""
FAINT_SIGNAL = 0.1
"""Until about this share of all gains is clear of the noise, the fit may have found nothing."""
OLDEST = 2.8
"""A best-first tree's surcharge stops growing at this age, learning rates that sum to 15."""
MOST_RESTRAINT = 400
"""Nor does it grow once L2 has slowed the fit by this factor."""
GOSS_SHARE = 0.45
"""Roughly the share of the squared residuals in the rows that GOSS samples."""


@dataclass(frozen=True)
class Charges:
    """All that the charges of some trees depend on, but for the fitted exponents."""

    branches: Branches
    plain: Floats
    """The pull per unit of residual that the charge multiplies, shape (2, splits)."""
    terms: Floats
    """Shape (terms, splits), in the order of `Terms`."""

    def per_branch(self, exponents: Terms[float]) -> Floats:
        charged: Floats = self.plain * np.exp(np.array(exponents, np.float32) @ self.terms)
        return charged

    def per_leaf(self, exponents: Terms[float]) -> Floats:
        """A leaf's pull per unit of residual."""
        return self.branches.along(self.per_branch(exponents))


class Ledger:
    """Prices the trees of one fit in order, remembering what the earlier ones found."""

    def __init__(self, fit: Fit, sample: Sample, noise_level: float) -> None:
        self._settings, self._outputs, self._noise = fit.settings, fit.outputs, noise_level
        counted = sample.stands_for > 0
        log_weights = sample.stands_for * np.log(np.where(counted, sample.weights, 1))
        parts = (counted, counted / sample.copies, sample.stands_for, log_weights)
        seen, self._rows, rows, log_weight = fit.workers.total([part.sum(dtype=float) for part in parts])
        self._typical_weight = np.exp(log_weight / rows)
        # A row with copies is seldom wholly out of the bag.
        self._bagged = fit.settings.row_fraction ** np.sqrt(self._rows / seen)
        # Choosing a subset of C levels finds about 2C/π in pure noise, far more than a threshold does.
        self._subset_noise = np.zeros(fit.feature_count)
        self._subset_noise[list(fit.categories)] = np.array(list(fit.categories.values())) * (2 / np.pi)
        self._repeats = Repeats(fit.outputs, fit.feature_count)
        self._totals = np.array([[0.0], [0.0], [TINY]])

    def price(
        self, steps: Steps, cells: Cells, spread: Floats, remains: Remains | None, company: Floats
    ) -> Charges:
        """`spread` is each leaf's Σg² / Σh. There are no `remains` for trees grown before the watch.

        `company` is, for each tree, how many rows' worth of residual is left out with a row.
        """
        settings, trees, branches, l2 = self._settings, steps.trees, steps.branches, steps.l2
        hessian, variance = branches.below(steps.leaf_hessian), branches.below(spread * steps.leaf_hessian)
        step, total = branches.below(steps.leaf_residual) / hessian, hessian[0] + hessian[1]
        other = hessian[::-1] / total
        # A split's statistic is its gain over the gain that it would have, on average, with random signs.
        gain = np.square(step[0] - step[1]) * hessian[0] * other[0]
        by_chance = (other * variance / hessian).sum(axis=0) * self._goss_variance(trees)[branches.tree]
        statistic = gain / by_chance
        subsets = trees.splits.categorical * self._subset_noise[trees.splits.feature]
        noise = np.maximum(self._noise, np.minimum(subsets, statistic))
        strength = np.log(statistic / noise + 1e-3)
        signal = strength.clip(0, 1)
        # Without a shadow, the only sign that noise is used up is a statistic below the noise level.
        fresh = np.log(freshness(branches, cells, other, remains) + 0.02) if remains else strength.clip(-3, 0)
        # The shadow's rows are independent, so it overstates what is used up where the real ones are not.
        fresh /= company[branches.tree]

        # A strong L2 penalty slows a fit as a small learning rate does.
        restraint = 1 + l2 * trees.size / steps.tree_hessian
        clear = gain - CLEAR_OF_NOISE * noise * by_chance
        age, signal_share = self._progress(steps, steps.rates / restraint, gain, clear)
        no_signal_yet = np.exp(-signal_share / FAINT_SIGNAL)
        repeats, recurring = self._repeats.count(steps)
        repeated, favour = np.log1p(5 * repeats), self._repeats.favour(trees.splits.feature)
        # A split's mass is the hessian sum of its lighter side, on a log scale.
        mass = np.log(np.minimum(hessian.min(axis=0) / self._typical_weight + LEAST_MASS, MOST_MASS))
        node_rows = self._rows * total / steps.tree_hessian[branches.tree]
        searched_subsets = np.zeros(len(total), bool)
        searched_subsets[[index for index, codes in trees.splits.levels.items() if len(codes) > 1]] = True
        named = Terms[Floats | Bools | float](
            base=1,
            noise=float(np.log(self._noise / TYPICAL_NOISE)),
            strength=strength,
            fresh=fresh,
            fresh_size=fresh * np.log(np.maximum(node_rows, 10) / TYPICAL_NODE_ROWS),
            signal=signal,
            repeated_signal=signal * repeated,
            favourite_signal=(strength - fresh).clip(0, 3) * np.log(favour),
            no_signal_yet=no_signal_yet,
            absolute_hessian=no_signal_yet * settings.absolute_hessian,
            recurring=recurring,
            repeated_heavy=repeated * np.maximum(mass, 0),
            repeated_absolute=repeated * settings.absolute_hessian,
            extreme_mass=np.square(mass),
            # The splits below a root can undo its choice. A stump has none.
            root_mass=mass * ((branches.above < 0) & (trees.size > 2)[branches.tree]),
            restrained_size=(np.log(restraint) * np.log(trees.size / TYPICAL_LEAVES))[branches.tree],
            best_first_age=np.minimum(age * (1 - no_signal_yet), OLDEST) * settings.best_first,
            bagged_strength=strength * np.log(self._bagged),
            subset=searched_subsets,
        )
        terms = np.empty((len(named), len(total)), np.float32)
        for row, term in zip(terms, named, strict=True):
            row[:] = term
        scale = steps.rates[branches.tree] * noise * (self._bagged / self._noise)
        scale *= np.minimum(restraint, MOST_RESTRAINT)[branches.tree] ** (
            RESTRAINED_AGE * named.best_first_age
        )
        return Charges(branches, scale * other / (hessian + l2), terms)

    def _goss_variance(self, trees: Trees) -> Floats:
        """By how much GOSS's reweighting multiplies the variance of each tree's sums."""
        sampled = (trees.round - 1) * self._settings.learning_rate >= 1
        return np.where(sampled, 1 + GOSS_SHARE * (self._settings.goss_weight - 1), 1)

    def _progress(self, steps: Steps, rates: Floats, gain: Floats, clear: Floats) -> tuple[Floats, Floats]:
        """For each split, the log of the learning rates before it, and the share of gains clear of noise."""
        tree, trees = steps.branches.tree, steps.trees
        gains = [np.bincount(tree, part, len(trees)) for part in (np.maximum(clear, 0), gain)]
        totals = np.concatenate([self._totals, [rates / self._outputs, *gains]], axis=1).cumsum(axis=1)
        self._totals = totals[:, -1:]
        return np.log1p(totals[0, :-1])[tree], (totals[1, 1:] / totals[2, 1:])[tree]


def freshness(branches: Branches, cells: Cells, other: Floats, remains: Remains) -> Floats:
    """Each split's statistic on the shadow's remains: about 1 if it is new, and 0 if it is used up."""
    lever = other * [[1], [-1]]
    *sums, squares = (
        branches.below(cells.share * part[cells.of_leaf]) for part in (*remains.sums, remains.squares)
    )
    found = np.square((lever * sums).sum(axis=1)).sum(axis=0)
    fresh: Floats = (found + 1e-40) / ((np.square(other) * squares).sum(axis=0) + 1e-40)
    return fresh
