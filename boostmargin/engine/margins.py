"""Margins from scores, and their distribution over the rows of all workers."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from boostmargin.arrays import Floats, Ints
from boostmargin.engine.workers import Workers

SKETCH_LEVELS = np.array([0, 0.001, 0.005, 0.01, *np.arange(1, 40) / 40, 0.99, 1])
"""The quantiles that stand for a margin distribution in a History; finer in the tail that causes errors."""


class RawMargins:
    """Turns scores of shape (outputs, rows) into the lead of each row's own class. A tie is an error."""

    def __init__(self, labels: Ints, outputs: int) -> None:
        if outputs == 1:
            self._signs = np.where(labels == 1, np.float32(1), np.float32(-1))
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
        """How many margins are not positive. With several outputs that is cheaper than the margins."""
        if len(scores) == 1:
            return len(self._signs) - int(np.count_nonzero(self(scores) > 0))
        leaders = (scores >= scores.take(self._own)).view(np.uint8)
        return int(np.count_nonzero(leaders.sum(axis=0, dtype=np.min_scalar_type(len(scores))) != 1))


@dataclass(frozen=True)
class Margins:
    """The margins `ordered / scale` of some rounds. Every method answers for the rows of all workers.

    Arguments have shape (k,), or (rounds, k) to differ by round. Results have shape (rounds, k).
    """

    ordered: Floats
    """This worker's raw margins, shape (rounds, rows), each round in rising order."""
    scale: Floats
    rows: int
    workers: Workers = field(default_factory=Workers)

    @classmethod
    def of(cls, raw: ArrayLike, scale: ArrayLike = 1.0) -> Self:
        """From unsorted margins that one machine has in full: shape (rows,) or (rounds, rows)."""
        ordered = np.sort(np.atleast_2d(raw))
        return cls(ordered, np.broadcast_to(scale, len(ordered)), ordered.shape[1])

    def __len__(self) -> int:
        return len(self.ordered)

    def rescaled(self, scale: Floats) -> Self:
        """The same raw margins under another normaliser."""
        return replace(self, scale=scale)

    def count(self, levels: ArrayLike, *, strict: bool = False) -> Ints:
        """The number of margins at most each level, or below it if `strict`."""
        return self.workers.total(self._cuts(self._divisor * np.asarray(levels), strict))

    def order_statistics(self, ranks: ArrayLike) -> Floats:
        """The k-th smallest margin, for each rank k from 1."""
        wanted = np.broadcast_to(ranks, (len(self), np.shape(ranks)[-1]))
        if self.workers.count == 1:
            found: Floats = np.take_along_axis(self.ordered, wanted - 1, axis=1) / self._divisor
            return found
        return self._search_workers(wanted) / self._divisor

    def quantiles(self, levels: ArrayLike = SKETCH_LEVELS) -> Floats:
        """The smallest margin with at least each share of the rows at or below it."""
        ranks = np.ceil(np.round(np.asarray(levels) * self.rows, 6))
        return self.order_statistics(np.maximum(ranks, 1).astype(np.intp))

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

    @property
    def _divisor(self) -> Floats:
        # A model of weight 0 has margins of 0 under any scale.
        return np.where(self.scale > 0, self.scale, 1.0)[:, None]

    def _cuts(self, raw_levels: Floats, strict: bool) -> Ints:
        # Searching in the margins' own type spares converting them all.
        with np.errstate(over="ignore"):
            keys = raw_levels.astype(self.ordered.dtype)
        pairs = zip(self.ordered, keys, strict=True)
        return np.array([margins.searchsorted(at, "left" if strict else "right") for margins, at in pairs])

    def _search_workers(self, ranks: Ints) -> Floats:
        """Exact order statistics from counts alone: fix the answer's float32 bits, four at a time."""
        found = np.zeros(ranks.shape, np.uint32)
        for shift in range(28, -1, -4):
            candidates = found[..., None] + (np.arange(1, 16, dtype=np.uint32) << shift)
            levels = _float_at(candidates).reshape(len(self), -1)
            below = self.workers.total(self._cuts(levels, strict=True)).reshape(candidates.shape)
            found += (below < ranks[..., None]).sum(axis=-1, dtype=np.uint32) << shift
        return _float_at(found)


def _float_at(position: Ints) -> Floats:
    """The float32 at each position in the order of all float32 bit patterns, NaNs aside."""
    sign = np.uint32(1 << 31)
    position = np.clip(position, 0x007FFFFF, 0xFF800000)
    return np.where(position >= sign, position ^ sign, ~position).view(np.float32)
