"""The size-weighted Rademacher certificate: each tree is charged for its own number of leaves."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from boostmargin.arrays import Floats
from boostmargin.bounds.base import Bound, Meter
from boostmargin.engine.batch import Batch, RunningSum
from boostmargin.engine.columns import Column, Kind
from boostmargin.engine.fit import Fit, Need
from boostmargin.theory.counting import log_split_count, log_tree_count
from boostmargin.theory.description import vocabulary_nats

if TYPE_CHECKING:
    from boostmargin.engine.options import Options

LEVEL_COUNT = 48


@dataclass(frozen=True)
class RademacherBound(Bound):
    name = "rademacher"
    kind = Kind.CERTIFIED
    needs = frozenset({Need.MARGINS, Need.INDEPENDENT_ROWS})

    def start(self, fit: Fit, options: "Options") -> Meter:
        return RademacherMeter(fit, options.confidence)


class RademacherMeter(Meter):
    def __init__(self, fit: Fit, confidence: float) -> None:
        self.columns = {"rademacher": Column(Kind.CERTIFIED, "Rademacher bound")}
        self._rows = n = fit.rows
        self._log_splits = log_split_count(n, fit.feature_count)
        self._charges = RunningSum(fit.outputs)
        self._levels = np.geomspace(2, max(2, math.sqrt(n)), LEVEL_COUNT)
        contraction = 2 if fit.outputs == 1 else 4 * fit.outputs
        complexity = 1 + 1 / (2 * self._nats(2))
        deviation = math.sqrt(math.log(LEVEL_COUNT / (1 - confidence)) / (2 * n))
        deviation += math.sqrt(2.5 * vocabulary_nats(fit.vocabularies, n) / n)
        self._penalties = contraction * complexity / self._levels + deviation

    def measure(self, batch: Batch) -> Mapping[str, Floats]:
        trees = batch.trees
        listed = [0] * len(trees)
        for split, categories in trees.splits.levels.items():
            listed[trees.first_split.searchsorted(split, "right") - 1] += len(categories)
        # Constants, the intercept among them, are charged as stumps.
        radii = np.array(list(map(self._radius, np.maximum(trees.size, 2).tolist(), listed)))
        charges = self._charges.add(batch, trees.spread * radii) + np.abs(batch.intercept) * self._radius(2)
        margins = batch.margins.rescaled(charges.max(axis=1))
        return {"rademacher": margins.least_ramp_cost(self._levels, self._penalties)}

    def _nats(self, leaves: int, listed: int = 0) -> float:
        """ln(patterns / prior) for trees with this many leaves, whose splits list this many categories."""
        patterns = log_tree_count(leaves, self._log_splits) + listed * math.log(leaves * self._rows)
        return patterns + math.log(leaves * (leaves - 1) * 16 / 15) + listed * math.log(16)

    def _radius(self, leaves: int, listed: int = 0) -> float:
        return math.sqrt(2 * self._nats(leaves, listed) / self._rows)
