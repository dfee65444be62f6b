"""Finds the rows that an oversampler has put at the end of the table, if nobody has shuffled it since."""

import numpy as np

from boostmargin.engine.fit import Fit

LEAST_BLOCK, LEAST_BLOCK_SHARE = 20, 0.1
LEAST_CHANGES = 10
"""Of class, among the rows before. A table sorted by class, or a few such tables, has fewer."""
MOST_ROWS = 2**20
"""Telling appended copies from made-up rows takes all rows, so this is also the most that a sketch holds."""


def first_appended(fit: Fit) -> int:
    """Where the blocks begin that each top up one class to the size of the largest: at the end if none do."""
    labels, counts = fit.labels, fit.class_counts
    if np.ptp(counts) or len(labels) < fit.rows or fit.rows > MOST_ROWS:
        return len(labels)
    end, left = len(labels), counts.copy()
    starts = np.flatnonzero(labels[1:] != labels[:-1]) + 1
    for start in starts[LEAST_CHANGES:][: -len(counts) : -1].tolist():
        label = labels[start]
        if left[label] != counts.max() or end - start < max(LEAST_BLOCK, LEAST_BLOCK_SHARE * left[label]):
            break
        left[label] -= end - start
        end = start
    return end if left.all() else len(labels)
