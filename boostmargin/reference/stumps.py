"""Decision stumps, and the exact search for the one of least weighted error."""

import math
from dataclasses import dataclass

import numpy as np

from boostmargin.arrays import Bools, Floats, Ints

# Errors this close count as equal, so that the order of summation never picks the stump.
TIE = 1e-12
_MAX_SCAN_CELLS = 2**20  # Sums held at once while blocks are scanned.


@dataclass(frozen=True, slots=True)
class Stump:
    """Votes for class `left` where `X[:, feature] <= threshold`, and for class `right` elsewhere.

    Classes are positions in `classes_`. A constant vote has `left == right`.
    """

    feature: int
    threshold: float
    missing_left: bool
    left: int
    right: int

    def goes_right(self, X: Floats) -> Bools:
        values = X[:, self.feature]
        return values > self.threshold if self.missing_left else ~(values <= self.threshold)

    def predict(self, X: Floats) -> Ints:
        return self.left + (self.right - self.left) * self.goes_right(X)

    def vote(self, votes: Floats, goes_right: Bools, alpha: float) -> None:
        """Add `alpha` to each row's chosen class in `votes`, of shape (n_rows, n_classes)."""
        votes[:, self.left] += alpha * ~goes_right
        votes[:, self.right] += alpha * goes_right


class StumpSearch:
    """Finds the best stump for any weights on fixed rows, which it sorts once.

    A stump is a cut in an ordering of the rows. Each feature gives one ordering with its missing values
    last and, if it has any, another with them first. An ordering is divided into blocks. The class totals
    of a block bound every cut inside it, so only the few blocks that could win are scanned row by row,
    and the cost hardly grows with the number of classes.

    Ties go to the constant vote, then the first feature, missing values on the right, the lowest
    threshold and the lowest classes.
    """

    def __init__(self, X: Floats, y: Ints, n_classes: int) -> None:
        self._X, self._y, self._n_classes = X, y, n_classes
        n_missing = np.isnan(X).sum(axis=0)
        # Each entry is a feature, and how many missing rows are moved to the front of its ordering.
        self._orderings = [(j, moved) for j, count in enumerate(n_missing) for moved in sorted({0, count})]

        n_rows = len(y)
        block_size = max(4, math.isqrt(n_rows) // 3)
        self._n_blocks = -(-n_rows // block_size)
        # The padding that fills the last block follows every cut, so it is never counted.
        rows = np.zeros((len(self._orderings), self._n_blocks * block_size), dtype=np.int32)
        is_cut = np.zeros(rows.shape, dtype=bool)
        self._cell = np.empty((len(rows), n_rows), dtype=np.intp)  # Each row's class and block.
        block = np.arange(n_rows) // block_size
        for i, (feature, moved) in enumerate(self._orderings):
            order = np.roll(np.argsort(X[:, feature]), moved)
            values = X[order, feature]
            missing = np.isnan(values)
            rows[i, :n_rows] = order
            is_cut[i, : n_rows - 1] = (values[:-1] < values[1:]) | (~missing[:-1] & missing[1:])
            self._cell[i, order] = y[order] * self._n_blocks + block
        self._rows, self._is_cut = rows.reshape(-1, block_size), is_cut.reshape(-1, block_size)
        self._has_cut = self._is_cut.any(axis=1)

    def best(self, weights: Floats) -> Stump:
        """The stump of least error under `weights`, which sum to 1."""
        totals = np.bincount(self._y, weights, self._n_classes)
        before, after = self._sums_around_blocks(weights)
        ceiling = np.where(self._has_cut, _accuracy(after, totals[:, None] - before), -np.inf)

        def scan(blocks: Ints) -> Floats:
            left = self._sums_left_of_cuts(blocks, before, weights)
            return np.where(self._is_cut[blocks], _accuracy(left, totals[:, None, None] - left), -np.inf)

        reached = max(totals.max(), scan(ceiling.argmax(keepdims=True)).max())
        blocks = np.flatnonzero(ceiling >= reached - 2 * TIE)
        n_parts = 1 + len(blocks) * self._rows.shape[1] * self._n_classes // _MAX_SCAN_CELLS
        accuracy = np.concatenate([scan(part) for part in np.array_split(blocks, n_parts)])
        if accuracy.max(initial=0) <= totals.max() + TIE:
            majority = _first_best(totals)
            return Stump(0, math.inf, True, majority, majority)

        winner, offset = divmod(_first_best(accuracy), len(accuracy[0]))
        left = self._sums_left_of_cuts(blocks[[winner]], before, weights)[:, 0, offset]
        return self._stump_at(int(blocks[winner]), offset, left, totals - left)

    def _sums_around_blocks(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each class's weight up to the start, and up to the end, of each block: (classes, blocks)."""
        sums = np.empty((self._n_classes, len(self._cell), self._n_blocks))
        for i, cell in enumerate(self._cell):
            sums[:, i] = np.bincount(cell, weights, sums[:, i].size).reshape(self._n_classes, -1)
        after = sums.cumsum(axis=2).reshape(self._n_classes, -1)
        return after - sums.reshape(after.shape), after

    def _sums_left_of_cuts(self, blocks: Ints, before: Floats, weights: Floats) -> Floats:
        """Each class's weight up to and including each row of `blocks`: (classes, blocks, block size)."""
        rows = self._rows[blocks]
        in_class = self._y[rows] == np.arange(self._n_classes)[:, None, None]
        sums: Floats = before[:, blocks, None] + (in_class * weights[rows]).cumsum(axis=2)
        return sums

    def _stump_at(self, block: int, offset: int, left: Floats, right: Floats) -> Stump:
        feature, moved = self._orderings[block // self._n_blocks]
        position = block * self._rows.shape[1] + offset
        low, high = self._X[self._rows.ravel()[position : position + 2], feature].tolist()
        midpoint = low / 2 + high / 2  # Halved first, as the sum may overflow.
        # Neighbouring floats have nothing between them, and the cut before the missing rows has no `high`.
        threshold = math.inf if math.isnan(high) else midpoint if low <= midpoint < high else low
        # With no missing value to learn from, one met later joins the heavier side.
        learned = np.isnan(self._X[:, feature]).any()
        missing_left = moved > 0 if learned else left.sum() >= right.sum() - TIE
        return Stump(feature, threshold, bool(missing_left), _first_best(left), _first_best(right))


def _accuracy(left: Floats, right: Floats) -> Floats:
    """The largest `left[a] + right[b]` over two different classes, in one pass over the first axis."""
    best, top_left, top_right = np.zeros(left.shape[1:]), left[0], right[0]
    for on_left, on_right in zip(left[1:], right[1:], strict=True):
        best = np.maximum(best, np.maximum(top_left + on_right, on_left + top_right))
        top_left, top_right = np.maximum(top_left, on_left), np.maximum(top_right, on_right)
    return best


def _first_best(values: Floats) -> int:
    return int(np.argmax(values >= values.max() - TIE))
