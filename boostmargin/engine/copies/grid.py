"""Finds features that take a few values in one class, and many values between those in another.

Interpolating between rows does that to flags, codes and counts. A tree then tells the made-up rows by their
fractions, which no real row has.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from boostmargin.arrays import Bools, Floats, Ints

FEW_VALUES = 12
COMMON_VALUE = 3
"""A gap counts if the values on both sides of it have this many rows."""
LEAST_STRAYS = 6
"""Distinct values in the gaps, and as a multiple of the values that the untouched class has only once."""
LEAST_ROWS, MOST_FEATURES = 40, 16
"""A smaller class shows too little of its values, and a few features are enough to tell rows by."""
NEARLY_LARGEST = 0.8


def may_be_untouched(counts: Ints) -> Ints:
    """Oversamplers leave the largest class alone, and bring the others to about its size at most."""
    return np.flatnonzero(counts >= NEARLY_LARGEST * counts.max())


@dataclass(frozen=True)
class Grid:
    coarse: Bools
    """The features that take few values in the untouched class."""
    gaps: dict[int, tuple[Floats, Bools]]
    """For features with strays: that class's values, and whether the stretch below each is a true gap."""

    @classmethod
    def of(cls, table: Floats, labels: Ints, counts: Ints) -> Self:
        """From some distinct rows of each class. `counts` are those of the whole data."""
        columns = [np.sort(table[labels == label].T) for label in range(len(counts))]
        levels = np.array([1 + np.count_nonzero(c[:, 1:] != c[:, :-1], axis=1) for c in columns])
        untouched = min(
            may_be_untouched(counts), key=lambda c: levels[c].sum() / (columns[c].shape[1] + 1e-9)
        )
        own, gaps = levels[untouched], {}
        surplus = (levels.max(axis=0) - own) * (own * COMMON_VALUE < columns[untouched].shape[1])
        for feature in np.argsort(-surplus, kind="stable")[:MOST_FEATURES].tolist():
            if surplus[feature] < LEAST_STRAYS or counts[untouched] < LEAST_ROWS:
                break
            values, times = np.unique(columns[untouched][feature], return_counts=True)
            common = times >= COMMON_VALUE
            gap = values, np.append(False, common[1:] & common[:-1])
            strays = np.unique(table[_in_gap(table[:, feature], *gap), feature])
            if len(strays) >= LEAST_STRAYS * max(1, int((times == 1).sum())):
                gaps[feature] = gap
        return cls(own <= FEW_VALUES, gaps)

    def strays(self, table: Floats) -> Bools:
        found = np.zeros(len(table), bool)
        for feature, gap in self.gaps.items():
            found |= _in_gap(table[:, feature], *gap)
        return found


def _in_gap(column: Floats, values: Floats, gap_below: Bools) -> Bools:
    above = values[:-1].searchsorted(column)
    inside: Bools = gap_below[above] & (column < values[above])
    return inside
