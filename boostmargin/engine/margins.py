"""Margins from scores, and their distribution over the rows of all workers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from boostmargin.arrays import Bools, Floats, Ints
from boostmargin.engine.ranking import Bins, Ranking
from boostmargin.engine.workers import Workers

SKETCH_LEVELS = np.array([0, 0.001, 0.005, 0.01, *np.arange(1, 40) / 40, 0.99, 1])
"""The quantiles that stand for a margin distribution in a History; finer in the tail that causes errors."""
_PROBES = 48  # Ranks tried at once in each step of a search.


class RawMargins:
    """Turns scores of shape (outputs, rows) into the lead of each row's own class. A tie is an error."""

    def __init__(self, labels: Ints, outputs: int) -> None:
        if outputs == 1:
            self._signs = np.where(labels == 1, np.float32(1), np.float32(-1))
            self._sides = labels == 1, labels != 1
        else:
            self._own = labels.astype(np.intp) * len(labels) + np.arange(len(labels))

    def __call__(self, scores: Floats, out: Floats | None = None) -> Floats:
        if len(scores) == 1:
            signed: Floats = np.multiply(scores[0], self._signs, out=out)
            return signed
        rivals = np.array(scores, order="C")
        own = rivals.take(self._own)
        rivals.ravel()[self._own] = -np.inf
        lead: Floats = np.subtract(own, rivals.max(axis=0), out=out)
        return lead

    def errors(self, scores: Floats) -> int:
        """How many margins are not positive. That is cheaper than the margins."""
        if len(scores) == 1:
            positive, negative = self._sides
            right = np.count_nonzero((scores[0] > 0) & positive | (scores[0] < 0) & negative)
            return len(positive) - int(right)
        leaders = (scores >= scores.take(self._own)).view(np.uint8)
        return int(np.count_nonzero(leaders.sum(axis=0, dtype=np.min_scalar_type(len(scores))) != 1))


@dataclass(frozen=True)
class Margins:
    """The raw margins of some rounds, divided by `scale`. Every method answers for the rows of all workers.

    Arguments have shape (k,), or (rounds, k) to differ by round. Results have shape (rounds, k).
    """

    ranking: Ranking
    scale: Floats
    rows: int
    workers: Workers

    @classmethod
    def of(
        cls, raw: ArrayLike, scale: ArrayLike = 1.0, rows: int | None = None, workers: Workers | None = None
    ) -> Self:
        """From this worker's margins, shape (rows,) or (rounds, rows). `rows` counts those of all workers."""
        mine = np.atleast_2d(raw)
        rows = rows or mine.shape[1]
        ranking = Ranking(mine, expected=_ranks(SKETCH_LEVELS, rows))
        return cls(ranking, np.broadcast_to(scale, len(mine)), rows, workers or Workers())

    def __len__(self) -> int:
        return len(self.scale)

    @property
    def ordered(self) -> Floats:
        """This worker's raw margins, shape (rounds, rows), each round in rising order."""
        return self.ranking.ordered

    def rescaled(self, scale: Floats) -> Self:
        """The same raw margins under another normaliser."""
        return replace(self, scale=scale)

    def raw_of_round(self, index: int) -> Self:
        """One round's margins, divided by nothing."""
        return replace(self, ranking=self.ranking.of_round(index), scale=np.ones(1))

    def count(self, levels: ArrayLike, *, strict: bool = False) -> Ints:
        """The number of margins at most each level, or below it if `strict`."""
        return self.workers.total(self._cuts(self._divisor * np.asarray(levels), strict))

    def order_statistics(self, ranks: ArrayLike) -> Floats:
        """The k-th smallest margin, for each rank k from 1."""
        wanted = np.broadcast_to(ranks, (len(self), np.shape(ranks)[-1]))
        if self._bins:
            found = self._bins.at(wanted)
        elif self.workers.count == 1:
            found = np.take_along_axis(self.ordered, wanted - 1, axis=1)
        else:
            found = self._search_workers(wanted)
        values: Floats = found / self._divisor
        return values

    def quantiles(self, levels: ArrayLike = SKETCH_LEVELS) -> Floats:
        """The smallest margin with at least each share of the rows at or below it."""
        return self.order_statistics(_ranks(levels, self.rows))

    def crossings(self, limits: Callable[[Ints], Floats], curves: int) -> Ints:
        """For each of some falling curves, the last rank whose margin is below the curve, or 0.

        `limits` gives the curves' values at ranks of shape (rounds, curves, k).
        """
        bins = self._bins

        def raw_limits(ranks: Ints) -> Floats:
            return self._keys(self._divisor[..., None] * limits(ranks))

        def is_below(ranks: Ints) -> Bools:
            if bins:
                return bins.surely_below(raw_limits(ranks)) >= ranks
            return self.workers.total(self._cuts(raw_limits(ranks), strict=True)) >= ranks

        low = _last_true(is_below, np.zeros((len(self), curves), np.intp), self.rows)
        if not bins:
            return low
        # Margins rise and the curve falls, so they can share only one bin: that of the next rank.
        high = bins.last_beside(np.minimum(low + 1, self.rows))[..., None]

        def is_below_in_bin(ranks: Ints) -> Bools:
            return (ranks <= high) & (bins.at(np.minimum(ranks, high)) < raw_limits(ranks))

        return _last_true(is_below_in_bin, low, int((high[..., 0] - low).max()))

    def least_ramp_cost(self, levels: Floats, penalties: Floats) -> Floats:
        """For each round, the least of 1 and of `ramp_cost(levels) + penalties`."""
        if self._bins:
            return self._bins.least_ramp_cost(self._divisor * levels, penalties)
        least: Floats = (self.ramp_cost(levels) + penalties).min(axis=1, initial=1)
        return least

    def ramp_cost(self, levels: ArrayLike) -> Floats:
        """The mean of clip(1 - margin / level, 0, 1), for positive levels in rising order."""
        raw_levels = self._divisor * np.asarray(levels)
        cuts = self._cuts(np.column_stack([np.zeros(len(self)), raw_levels]), strict=False)
        sums = np.zeros(raw_levels.shape)
        filled = cuts[:, 1:] > cuts[:, :-1]
        for margins, cut, between, occupied in zip(self.ordered, cuts, sums, filled, strict=True):
            between[occupied] = np.add.reduceat(margins[: cut[-1]], cut[:-1][occupied])
        cost: Floats = self.workers.total(cuts[:, 1:] - sums.cumsum(axis=1) / raw_levels)
        return cost / self.rows

    @cached_property
    def _divisor(self) -> Floats:
        # A model of weight 0 has margins of 0 under any scale.
        return np.where(self.scale > 0, self.scale, 1.0)[:, None]

    @property
    def _bins(self) -> Bins | None:
        """Workers ask one another for many counts, which a sort answers more cheaply."""
        return self.ranking.bins if self.workers.count == 1 else None

    def _keys(self, raw_levels: Floats) -> Floats:
        """Searching in the margins' own type spares converting them all."""
        with np.errstate(over="ignore"):
            return raw_levels.astype(self.ranking.raw.dtype)

    def _cuts(self, raw_levels: Floats, strict: bool) -> Ints:
        pairs = zip(self.ordered, self._keys(raw_levels), strict=True)
        return np.array([margins.searchsorted(at, "left" if strict else "right") for margins, at in pairs])

    def _search_workers(self, ranks: Ints) -> Floats:
        """Exact order statistics from counts alone: fix the answer's float32 bits, four at a time."""
        found = np.zeros(ranks.shape, np.uint32)
        for shift in range(28, -1, -4):
            candidates = found[..., None] + (np.arange(1, 16, dtype=np.uint32) << shift)
            below = self.workers.total(self._cuts(_float_at(candidates), strict=True))
            found += (below < ranks[..., None]).sum(axis=-1, dtype=np.uint32) << shift
        return _float_at(found)


def _ranks(levels: ArrayLike, rows: int) -> Ints:
    ranks: Ints = np.maximum(np.ceil(np.round(np.asarray(levels) * rows, 6)), 1).astype(np.intp)
    return ranks


def _last_true(holds: Callable[[Ints], Bools], low: Ints, reach: int) -> Ints:
    """The last rank from `low` to `low + reach` at which something holds that never holds again after."""
    width = reach + 1
    while width > 1:
        width = -(-width // _PROBES)
        low = low + width * holds(low[..., None] + width * np.arange(1, _PROBES)).sum(axis=-1)
    return low


def _float_at(position: Ints) -> Floats:
    """The float32 at each position in the order of all float32 bit patterns, NaNs aside."""
    sign = np.uint32(1 << 31)
    position = np.clip(position, 0x007FFFFF, 0xFF800000)
    return np.where(position >= sign, position ^ sign, ~position).view(np.float32)
