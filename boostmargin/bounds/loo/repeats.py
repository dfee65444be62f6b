"""How often the cut and the feature of each split have been used before."""

import numpy as np

from boostmargin.arrays import Floats, Ints
from boostmargin.bounds.loo.steps import Steps

TYPICAL_FEATURES = 20
_SLOT_BITS = 18
_MIXER = np.uint32(2654435761)


class Repeats:
    """A hashed table, so that memory does not grow with the rounds."""

    def __init__(self, outputs: int, features: int) -> None:
        self._outputs, self._table = outputs, np.zeros(2**_SLOT_BITS, np.float32)
        # A few imagined new cuts steady the share at the start.
        self._repeated, self._seen = 0, 4
        self._uses = np.zeros(features, np.intp)

    def count(self, steps: Steps) -> tuple[Floats, Floats]:
        """For each split, the summed learning rates of its cut so far, and the share of splits that recur."""
        trees, splits, tree = steps.trees, steps.trees.splits, steps.branches.tree
        cut = np.where(splits.categorical, 0, splits.threshold).clip(-1e38, 1e38).astype(np.float32)
        place = (splits.feature * self._outputs + trees.output[tree]).astype(np.uint32)
        slots = ((cut.view(np.uint32) ^ place * _MIXER) * _MIXER >> 32 - _SLOT_BITS).astype(np.intp)
        repeats, rate = np.empty(len(slots)), steps.rates[tree].astype(np.float32)
        firsts = trees.first_split[:: self._outputs].tolist()
        for part in map(slice, firsts, [*firsts[1:], len(slots)]):
            repeats[part] = self._table[slots[part]]
            np.add.at(self._table, slots[part], rate[part])
        share = (self._repeated + np.cumsum(repeats > 0)) / (self._seen + 1 + np.arange(len(slots)))
        self._repeated += int(np.count_nonzero(repeats))
        self._seen += len(slots)
        return repeats, share

    def favour(self, features: Ints) -> Floats:
        """The share of the splits before each one that used its feature, against a typical feature's."""
        order, uses = features.argsort(kind="stable"), np.bincount(features, minlength=len(self._uses))
        place, earlier = np.arange(len(features)), np.empty(len(features))
        earlier[order] = place + (self._uses - (uses.cumsum() - uses))[features[order]]
        favour: Floats = (earlier + 1) / ((self._uses.sum() + place) / TYPICAL_FEATURES + 1)
        self._uses += uses
        return favour
