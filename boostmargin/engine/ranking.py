"""Raw margins, put in order only as far as the questions about them require."""

from functools import cached_property
from itertools import product

import numpy as np

from boostmargin.arrays import Floats, Ints

LEAST_BINNED_ROWS = 2**12
"""With fewer, a sort costs less."""
_ROWS_A_BIN, _MOST_BINS = 16, 4096
_ROWS_AT_ONCE = 2**17
_LARGEST = 1e30


class Ranking:
    """One worker's raw margins of some rounds, shape (rounds, rows), in any order."""

    def __init__(self, raw: Floats, expected: Ints) -> None:
        """`expected` are ranks that will probably be asked for."""
        self.raw, self._expected = raw, expected

    @cached_property
    def ordered(self) -> Floats:
        return np.sort(self.raw)

    def of_round(self, index: int) -> "Ranking":
        one = Ranking(self.raw[index : index + 1], self._expected)
        one.ordered = self.ordered[index : index + 1]
        return one

    @cached_property
    def bins(self) -> "Bins | None":
        """None where sorting is the better way."""
        if self.raw.shape[1] < LEAST_BINNED_ROWS or "ordered" in vars(self):
            return None
        ends = np.array([self.raw.min(axis=1), self.raw.max(axis=1)])
        return Bins(self.raw, ends, self._expected) if np.abs(ends).max() < _LARGEST else None


class Bins:
    """A histogram of each round's margins. Exact answers come from sorting the few bins that decide them.

    Arguments and results have shape (rounds, ...). Bins and ranks are numbered on from round to round.
    """

    def __init__(self, margins: Floats, ends: Floats, expected: Ints) -> None:
        """`ends` are each round's least and greatest margins."""
        (rounds, rows), self._margins = margins.shape, margins
        self._size = min(rows // _ROWS_A_BIN, _MOST_BINS)
        self._lowest, self._highest = ends[..., None]
        self._per_unit = (self._size - 1) / np.maximum(self._highest - self._lowest, 1 / _LARGEST)
        earlier_rounds, self._rows = np.arange(rounds)[:, None], rows
        self._ranks_before, self._bins_before = earlier_rounds * rows, earlier_rounds * self._size
        self._parts = [slice(start, start + _ROWS_AT_ONCE) for start in range(0, rows, _ROWS_AT_ONCE)]
        self._keys = np.empty(margins.shape, np.uint16)
        self._counts = np.zeros((rounds, self._size), np.intp)
        for round, part in product(range(rounds), self._parts):
            self._keys[round, part] = self._places(margins[round, part], round)
            self._counts[round] += np.bincount(self._keys[round, part], minlength=self._size)
        self._up_to = self._counts.cumsum()
        self._expected = self._up_to.searchsorted(expected + self._ranks_before)
        self._is_sorted = np.zeros(self._counts.shape, bool)
        self._sorted_by_round = [margins[0, :0]] * rounds

    def surely_below(self, levels: Floats) -> Ints:
        """How many margins lie in bins before each level's."""
        bins = self._bin_of(levels.reshape(len(levels), -1))
        below: Ints = self._up_to[bins] - self._counts.take(bins) - self._ranks_before
        return below.reshape(levels.shape)

    def last_beside(self, ranks: Ints) -> Ints:
        """The highest rank in the bin of each rank, for shape (rounds, k)."""
        last: Ints = self._up_to[self._up_to.searchsorted(ranks + self._ranks_before)] - self._ranks_before
        return last

    def at(self, ranks: Ints) -> Floats:
        """The k-th smallest margin, for each rank k from 1."""
        numbered = ranks.reshape(len(ranks), -1) + self._ranks_before
        bins = self._up_to.searchsorted(numbered)
        if len(lacking := np.flatnonzero(~self._is_sorted.take(bins).all(axis=1))):
            # Each pass over the rows costs the same, so the first one also takes the expected bins.
            self._is_sorted.put(np.hstack([bins, self._expected]), True)
            for round in lacking.tolist():
                margins, keys, wanted = self._margins[round], self._keys[round], self._is_sorted[round]
                found = [margins[part].compress(wanted.take(keys[part])) for part in self._parts]
                self._sorted_by_round[round] = np.sort(np.concatenate(found))
            self._sorted = np.concatenate(self._sorted_by_round)
            self._skipped = (self._counts * ~self._is_sorted).cumsum()
        values: Floats = self._sorted[numbered - 1 - self._skipped[bins]]
        return values.reshape(ranks.shape)

    def least_ramp_cost(self, levels: Floats, penalties: Floats) -> Floats:
        """As `Margins.least_ramp_cost`. The histogram rules out most levels, and the rows settle the rest."""
        # With each margin moved down to its bin's edge, no cost is off by more than `slack`.
        edges = (self._lowest + np.arange(self._size) / self._per_unit).clip(0, np.inf)
        bins = self._bin_of(levels)
        up_to = self._up_to[bins] - self._ranks_before
        capped = np.minimum((self._counts * edges).cumsum(axis=1).take(bins) / levels, up_to)
        rough, slack = (up_to - capped) / self._rows + penalties, 2 / (self._per_unit * levels)
        least = np.ones(len(levels))
        ceiling = (rough + slack).min(axis=1, keepdims=True, initial=1)
        for round, index in np.argwhere(rough - slack <= ceiling).tolist():
            level = float(levels[round, index])
            parts = (self._margins[round, part].clip(0, min(level, _LARGEST)) for part in self._parts)
            cost = 1 - sum(float(part.sum()) for part in parts) / (self._rows * level)
            least[round] = min(least[round], cost + penalties[index])
        return least

    def _bin_of(self, levels: Floats) -> Ints:
        inside = levels.clip(self._lowest, self._highest).astype(self._margins.dtype)
        bins: Ints = self._places(inside, slice(None)).astype(np.intp) + self._bins_before
        return bins

    def _places(self, values: Floats, round: int | slice) -> Floats:
        """Rounding cannot reverse two values, which is all that exactness needs."""
        places: Floats = values - self._lowest[round]
        places *= self._per_unit[round]
        return places
