"""What the bounds that read a whole model share: the model so far, and its margins, one round at a time."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from boostmargin.arrays import Floats
from boostmargin.bounds.base import Meter
from boostmargin.engine.batch import Batch
from boostmargin.engine.columns import Column
from boostmargin.engine.fit import Fit
from boostmargin.engine.margins import Margins
from boostmargin.engine.trees import Trees
from boostmargin.errors import Unavailable
from boostmargin.theory import Forest, Tree
from boostmargin.theory.description import SplitFields
from boostmargin.theory.pac_bayes import LEVELS


@dataclass(frozen=True)
class Model:
    """The model after one round, and its raw margins on the training rows."""

    forest: Forest
    margins: Margins
    least_exact: float
    """A margin below this may really be lower still, so `shares` puts it at the lowest level."""

    @property
    def rows(self) -> int:
        return self.margins.rows

    @property
    def weight(self) -> float:
        """For two classes, the normaliser once identical trees are added up."""
        return self.forest.vote.weight(float(self.forest.intercept[0])) or 1.0

    def shares(self, levels: Floats) -> Floats:
        """The share of rows whose raw margin rounds down to each level. The first stands for all below it."""
        below = self.margins.count(np.maximum(levels[1:], self.least_exact), strict=True)[0]
        return np.asarray(np.diff(below, prepend=0, append=self.rows) / self.rows)

    def vote_shares(self) -> Floats:
        """For two classes, the share of rows whose normalised margin rounds down to each of `LEVELS`."""
        return self.shares(LEVELS * self.weight)


class ModelMeter(Meter):
    """Calls `evaluate` on the model of each recorded round. It returns one number for each of `columns`."""

    def __init__(
        self, fit: Fit, columns: Mapping[str, Column], evaluate: Callable[[Model], tuple[float, ...]]
    ) -> None:
        self.columns, self._fit, self._evaluate = columns, fit, evaluate
        self._restart()

    def measure(self, batch: Batch) -> Mapping[str, Floats]:
        if batch.restarts:
            self._restart()
        trees = _read(batch.trees, self._fit.outputs)
        grown = np.diff(batch.trees.round.searchsorted(batch.rounds, "right"), prepend=0)
        values = []
        for index, count in enumerate(grown):
            for _ in range(count):
                self._forest.add(next(trees))
            raw = batch.margins.raw_of_round(index)
            values.append(self._evaluate(Model(self._forest, raw, self._fit.least_exact_margin)))
        return dict(zip(self.columns, np.array(values).T, strict=True))

    def _restart(self) -> None:
        fit = self._fit
        intercept = np.diff(fit.intercept) if fit.outputs == 2 else fit.intercept
        self._forest = Forest(fit.feature_count, intercept, vocabularies=fit.vocabularies)


def require_two_classes(fit: Fit) -> None:
    if fit.classes > 2:
        raise Unavailable(f"it is for two classes, and there are {fit.classes}. Use 'certificate'.")


def require_numeric_features(fit: Fit) -> None:
    if fit.categories or fit.vocabularies:
        raise Unavailable("it counts thresholds, and some features are categorical. Use 'certificate'.")


def _read(trees: Trees, outputs: int) -> Iterator[Tree]:
    """Each tree in preorder. The two scores of a two-class softmax become one, their difference."""
    splits = trees.splits
    tests = splits.threshold.tolist()
    for index, levels in splits.levels.items():
        tests[index] = levels
    missing = splits.missing_left + 2 * splits.zero_missing
    nodes = list(zip(splits.feature.tolist(), tests, missing.tolist(), strict=True))
    left, right = splits.left.tolist(), splits.right.tolist()
    roots = np.where(trees.size > 1, trees.first_split, ~trees.first_leaf)
    for root, output in zip(roots.tolist(), trees.output.tolist(), strict=True):
        order: list[SplitFields | None] = []
        pending, leaves = [root], []
        while pending:
            node = pending.pop()
            while node >= 0:
                order.append(nodes[node])
                pending.append(right[node])
                node = left[node]
            order.append(None)
            leaves.append(~node)
        values = trees.value.take(leaves)
        if outputs == 2:
            values, output = values if output else -values, 0
        yield Tree(tuple(order), values, output)
