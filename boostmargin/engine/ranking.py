"""Raw margins, put in order only as far as the questions about them require."""

from functools import cached_property

import numpy as np

from boostmargin.arrays import Floats, Ints

LEAST_BINNED_ROWS = 2**14
"""With fewer, one sort costs less than the many small calls that bins take."""
BINS = 4096
_ROWS_AT_ONCE = 2**17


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
    def bins(self) -> list["Bins"]:
        """One for each round, or none where sorting is the better way."""
        if self.raw.shape[1] < LEAST_BINNED_ROWS or "ordered" in vars(self):
            return []
        lowest, highest = self.raw.min(axis=1), self.raw.max(axis=1)
        if not np.abs([lowest, highest]).max() < 1e30:
            return []
        return [Bins(*each, self._expected) for each in zip(self.raw, lowest, highest, strict=True)]


class Bins:
    """A histogram of one round's margins. Exact answers come from sorting the few bins that decide them."""

    def __init__(self, margins: Floats, lowest: float, highest: float, expected: Ints) -> None:
        self._margins, self._lowest, self._highest = margins, lowest, highest
        self._width = max(float(highest - lowest), 1e-30) / (BINS - 1)
        self._parts = [slice(at, at + _ROWS_AT_ONCE) for at in range(0, len(margins), _ROWS_AT_ONCE)]
        self._keys = [self._bin_of(margins[part]) for part in self._parts]
        self._counts: Ints = np.add.reduce([np.bincount(keys, minlength=BINS) for keys in self._keys])
        self._up_to = self._counts.cumsum()
        self._wanted = np.zeros(BINS, bool)
        self._wanted[self._up_to.searchsorted(expected)] = True
        self._sorted: Floats | None = None

    def surely_below(self, levels: Floats) -> Ints:
        """How many margins lie in bins before each level's."""
        bins = self._bin_of(np.minimum(np.maximum(levels, self._lowest), self._highest))
        below: Ints = self._up_to.take(bins) - self._counts.take(bins)
        return below

    def last_beside(self, ranks: Ints) -> Ints:
        """The highest rank in the bin of each rank."""
        return self._up_to[self._up_to.searchsorted(ranks)]

    def at(self, ranks: Ints) -> Floats:
        """The k-th smallest margin, for each rank k from 1."""
        bins = self._up_to.searchsorted(ranks)
        if self._sorted is None or not self._wanted[bins].all():
            self._wanted[bins] = True
            pairs = zip(self._parts, self._keys, strict=True)
            found = [self._margins[part].compress(self._wanted.take(keys)) for part, keys in pairs]
            self._sorted = np.sort(np.concatenate(found))
            self._skipped = np.where(self._wanted, 0, self._counts).cumsum()
        values: Floats = self._sorted[ranks - 1 - self._skipped[bins]]
        return values

    def least_ramp_cost(self, levels: Floats, penalties: Floats) -> float:
        """As `Margins.least_ramp_cost`. The histogram rules out most levels, and the rows settle the rest."""
        rows, edges = len(self._margins), self._lowest + self._width * np.arange(BINS)
        cuts = edges.searchsorted(levels).clip(1) - 1
        inside = (self._counts * np.maximum(edges, 0)).cumsum()[cuts]
        inside = np.where(edges[0] < levels, inside + levels * (rows - self._up_to[cuts]), levels * rows)
        rough, slack = 1 - inside / (rows * levels) + penalties, 2 * self._width / levels
        least = 1.0
        for index in np.flatnonzero(rough - slack < min(1, (rough + slack).min())):
            level = float(levels[index])
            total = sum(float(self._margins[part].clip(0, min(level, 1e30)).sum()) for part in self._parts)
            least = min(least, 1 - total / (rows * level) + penalties[index])
        return least

    def _bin_of(self, values: Floats) -> Ints:
        """Rounding cannot reverse two values, which is all that exactness needs."""
        places = values - self._lowest
        places *= 1 / self._width
        return places.astype(np.uint16)
