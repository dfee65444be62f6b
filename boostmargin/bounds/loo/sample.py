"""The rows that the estimate is computed on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from boostmargin.arrays import Floats, Ints
from boostmargin.bounds.loo.groups import draw_groups
from boostmargin.engine.fit import Fit

LEAST_ROWS, MOST_ROWS = 6_000, 30_000
SAMPLED_SHARE = 0.07
"""Between those limits, so that the estimate costs a fixed small part of a boosting round."""


@dataclass(frozen=True)
class Sample:
    """A fixed sample of this worker's rows, in which rare classes and heavy rows are kept more often."""

    rows: Ints
    labels: Ints
    weights: Floats
    """Each row's weight in the host's loss."""
    stands_for: Floats
    """How many rows of the data each one represents: 0 if it has no weight, or is only carried along."""
    copies: Floats | float = 1.0
    """How many times each row is present in the data. It is left out with all its copies."""
    groups: Ints | None = None

    @classmethod
    def draw(cls, fit: Fit, *, carry_all: bool = False) -> Self:
        """`carry_all` keeps the undrawn rows as well, without letting them change any estimate."""
        weights = np.ones(len(fit.labels), np.float32) if fit.weights is None else fit.weights
        chance = _chances(fit, weights)
        if fit.copies and fit.copies.scored is not None:
            chance = np.minimum(chance * np.maximum(fit.copies.scored, 1), 1)
        # Systematic sampling along the classes gives each class its exact quota.
        drawn = chance >= 1
        if fit.groups is not None:
            chance, drawn = draw_groups(fit.groups, chance)
        elif not drawn.all():
            order = np.random.default_rng(0).permutation(len(chance))
            order = order[np.argsort(fit.labels[order], kind="stable")]
            drawn[order] |= np.diff(np.floor(np.cumsum(chance[order]) + 0.5), prepend=0) > 0
        rows = np.arange(len(drawn)) if carry_all else np.flatnonzero(drawn)
        stands_for = np.divide(1, chance[rows], out=np.zeros(len(rows), np.float32), where=drawn[rows])
        copies = fit.copies.counts[rows] if fit.copies else 1.0
        groups = None if fit.groups is None else fit.groups[rows]
        own = weights[rows].astype(np.float32)
        return cls(rows, fit.labels[rows], own, stands_for, copies, groups)


def _chances(fit: Fit, weights: Floats) -> Floats:
    """Each row's chance of being drawn: by its weight, with about the same quota for every class."""
    size = np.clip(SAMPLED_SHARE * fit.rows, LEAST_ROWS, MOST_ROWS)
    if size >= fit.rows:
        return (weights > 0).astype(float)
    class_weight = fit.workers.total(np.bincount(fit.labels, weights, fit.classes))
    # Small classes are taken whole, and the others share what is left.
    counts = np.sort(fit.class_counts)
    quota = np.max((size - (np.cumsum(counts) - counts)) / np.arange(fit.classes, 0, -1))
    per_weight = np.divide(quota, class_weight, out=np.zeros(fit.classes), where=class_weight > 0)
    chance: Floats = per_weight[fit.labels] * weights
    return np.minimum(chance, 1, out=chance)
