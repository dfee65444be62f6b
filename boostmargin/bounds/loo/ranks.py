"""Measures that need the rows in order. They are read from fine histograms, which add across workers."""

import math

import numpy as np

from boostmargin.arrays import Floats, Ints
from boostmargin.bounds.loo.links import Link
from boostmargin.engine.margins import SKETCH_LEVELS
from boostmargin.engine.workers import Workers

RANK_BINS, SKETCH_BINS = 4096, 1024
REACH = 4.5
"""Bins are even in arcsinh(logit) up to this size, a logit of 45."""
_LARGEST_LOGIT = math.sinh(REACH * (1 - 1 / RANK_BINS))


class Ranks:
    def __init__(self, workers: Workers, labels: Ints, link: Link) -> None:
        self._workers, self._labels, self._link = workers, labels, link

    def auc_and_precision(self, logits: Floats, shares: Floats) -> Floats:
        """From one round's logits. With several classes, the means over each class against the rest."""
        outputs = len(logits)
        if outputs > 1:
            chances = self._link.probabilities(logits)
            logits = np.log(chances) - np.log(np.maximum(1 - chances, 1e-7))
        positive = self._labels == (np.arange(outputs)[:, None] if outputs > 1 else 1)
        bins = _bins(-logits, RANK_BINS) + RANK_BINS * (np.arange(outputs)[:, None] + positive * outputs)
        own = np.bincount(bins.ravel(), np.tile(shares, outputs), 2 * outputs * RANK_BINS)
        mass = self._workers.total(own.astype(float)).reshape(2, outputs, RANK_BINS)
        misses, hits = mass[:, mass.any(axis=2).all(axis=0)]
        all_misses, all_hits = misses.cumsum(axis=1), hits.cumsum(axis=1)
        auc = (misses * (all_hits - hits / 2)).sum(axis=1) / (all_misses[:, -1] * all_hits[:, -1])
        precision = all_hits / np.maximum(all_hits + all_misses, 1e-300)
        return np.array([auc.mean(), ((hits * precision).sum(axis=1) / all_hits[:, -1]).mean()])

    def quantiles(self, margins: Floats, shares: Floats) -> Floats:
        """Each round's margins at `SKETCH_LEVELS`, to the middle of a bin."""
        shares = np.ascontiguousarray(shares)
        mass = [np.bincount(bins, shares, SKETCH_BINS) for bins in _bins(margins, SKETCH_BINS)]
        below = self._workers.total(np.array(mass, float)).cumsum(axis=1)
        levels = SKETCH_LEVELS.clip(1e-9, 1 - 1e-9)
        found = np.array([cumulative.searchsorted(levels) for cumulative in below])
        middles: Floats = np.sinh(((found + 0.5) * (2 / SKETCH_BINS) - 1) * REACH)
        return middles


def _bins(logits: Floats, count: int) -> Ints:
    # numpy's own arcsinh is not vectorised on most processors.
    inside = logits.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)
    place = np.square(inside)
    place += 1
    np.sqrt(place, out=place)
    place += inside
    np.log(place, out=place)
    place *= count / 2 / REACH
    place += count / 2
    return place.astype(np.int16)
