"""Tells copied rows from the repeats that independent draws of discrete features give."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boostmargin.arrays import Bools, Floats, Ints
from boostmargin.engine.copies.sketch import Sketch

LEAST_SURPLUS = 0.14
"""Public data sets hold up to a tenth of unexplained repeats, which move the estimate little."""
LARGEST_COUNTED = 10
"""So that one very common row, such as an empty one, does not pass for a copied table."""
MOST_CHANCE_REPEATS = 0.1
MOST_OVERLAP = 0.1
"""How often rows of different classes may coincide, relative to rows of one class."""
LEAST_SETS, LEAST_SPARED = 12, 50
MOST_DISTINCT_IF_OVERSAMPLED = 0.55
ROWS_AT_ONCE = 2**19


class Repeats:
    """The sets of rows that are equal in features and label. Arrays have an entry per set."""

    def __init__(self, sketch: Sketch, share: float, level: bool) -> None:
        """The sketch holds this share of the data, whose classes may be `level` in size."""
        self._sketch, self._share, self._level = sketch, share, level
        _, self.first, self.of_row, self.size = np.unique(
            sketch.keys + sketch.labels, return_index=True, return_inverse=True, return_counts=True
        )
        self.label = sketch.labels[self.first]

    def distinct(self) -> Sketch:
        """One row of each set. A copy of an original row is not made up, wherever it stands."""
        originals = np.bincount(self.of_row, ~self._sketch.made_up)
        return replace(self._sketch.take(self.first), made_up=originals == 0)

    def copies(self) -> Floats:
        """How many times the rows of each set were copied: 1 where chance explains the repeats."""
        copies = np.ones(len(self.size))
        for members in self._classes_then_all():
            # Chance leaves some rows single, and never makes every count a multiple of one number.
            if np.count_nonzero(members) >= LEAST_SETS:
                copies[members] = np.maximum(copies[members], np.gcd.reduce(self.size[members]))
        left = self.size / copies
        counted, unexplained = np.minimum(left, LARGEST_COUNTED), self._unexplained()
        flagged = np.zeros(len(copies), bool)
        for members in self._classes_then_all():
            judged = members & unexplained
            allowed = LEAST_SURPLUS * counted[judged].sum()
            if (counted[judged] - 1).sum() > allowed + 2 * np.sqrt(allowed) + LEAST_SETS / 2:
                typical = left[judged].mean()
                fresh = members & ~flagged
                copies[fresh] *= np.where(unexplained, left, np.minimum(left, typical))[fresh]
                flagged |= members
        return copies

    def are_suspect(self, counts: Ints) -> bool:
        """Whether a sample has enough unexplained repeats to justify reading all rows."""
        repeated = len(self.of_row) - len(self.size)
        if repeated < 4:
            return False
        # Copies of a few discrete rows show only in the exact counts, which a small table can afford.
        if (
            self._share > 0.1
            and repeated > 0.3 * self._share * len(self.of_row)
            and np.gcd.reduce(counts) > 1
        ):
            return True
        unexplained = self._unexplained()
        surplus = np.minimum(self.size, LARGEST_COUNTED) - 1
        return any(
            np.count_nonzero(surplus[members & unexplained]) >= 4
            and surplus[members & unexplained].mean() >= LEAST_SURPLUS * self._share / 2
            for members in self._classes_then_all()
        )

    def _classes_then_all(self) -> list[Bools]:
        return [*(self.label == np.unique(self.label)[:, None]), np.ones(len(self.label), bool)]

    def _unexplained(self) -> Bools:
        """The sets for which a repeat would be a surprise."""
        sketch, size = self._sketch, self.size
        rows = len(sketch.labels)
        class_rows = np.bincount(self.label, size)
        # Among classes of one size, chance would not spare one of them.
        if self._level and class_rows.min() >= LEAST_SPARED:
            distinct = np.bincount(self.label) / class_rows
            if distinct.max() == 1 and distinct.min() <= MOST_DISTINCT_IF_OVERSAMPLED:
                return np.ones(len(size), bool)
        alike = self._rows_sharing(sketch.keys)
        # Were the two halves of a row independent, this many other rows would match it by chance.
        one, other = (self._rows_sharing(half) - alike + 1 for half in sketch.halves.T)
        lonely = one * other <= MOST_CHANCE_REPEATS * rows * self._share * np.gcd.reduce(size)
        # Rows that meet by chance do so across classes too. Copies never do.
        within, across = (np.bincount(self.label, lonely * size * k) for k in (size - 1, alike - size))
        by_chance = across * class_rows > MOST_OVERLAP * within * (rows - class_rows)
        unexplained: Bools = lonely & ~by_chance[self.label]
        return unexplained

    def _rows_sharing(self, keys: NDArray[np.integer[Any]]) -> NDArray[Any]:
        _, kind = np.unique(keys[self.first], return_inverse=True)
        return np.bincount(kind, self.size)[kind]


def count_copies(sketch: Sketch, level: bool) -> Floats:
    """For each row. Equal rows have equal keys, so a large table can be judged in parts, to save memory."""
    parts = 1 + len(sketch.labels) // ROWS_AT_ONCE
    part_of = (sketch.halves.sum(axis=1, dtype=np.int32) % parts).astype(np.int16)
    counts = np.empty(len(part_of), np.float32)
    for part in range(parts):
        rows = np.flatnonzero(part_of == part)
        if len(rows):
            repeats = Repeats(sketch.take(rows), 1 / parts, level)
            counts[rows] = repeats.copies()[repeats.of_row]
    return counts
