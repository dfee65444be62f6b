"""What bounds are given: one round's scores as they come, then a batch of rounds at a time."""

from dataclasses import dataclass, field

import numpy as np

from boostmargin.arrays import Floats, Ints
from boostmargin.engine.margins import Margins
from boostmargin.engine.trees import Trees


@dataclass
class Round:
    """The training rows' raw scores after one round. A subclass may work them out only when asked."""

    number: int
    """The rounds that the model now has, earlier ones included."""
    scores: Floats
    """Shape (outputs, rows). The adapter may reuse the array, so copy what you keep."""

    def scores_of(self, rows: Ints | None) -> Floats:
        """A copy of some rows' scores, or of all. For a sample it can be far cheaper than `scores`."""
        return self.scores.copy() if rows is None else self.scores.take(rows, axis=1)

    @property
    def leanings(self) -> Floats:
        """Any numbers, shaped as `scores`, whose margins have the same signs: enough to count errors."""
        return self.scores


@dataclass
class Batch:
    """Consecutive rounds, measured together to spread numpy's call overhead.

    Results must not depend on where batches are cut. A field is set whenever the
    bound declares the `Need` named beside it. Arrays have one entry per recorded round.
    """

    rounds: Ints
    """The recorded rounds: under `every=`, fewer than were observed, but always the last one."""
    train_error: Floats = field(init=False)
    """Over all workers. Not set when one round is measured again for the final report."""
    trees: Trees = field(init=False)
    """TREES. All those grown since the last batch, so the first batch has the earlier rounds' too."""
    restarts: bool = False
    """`trees` is the whole model, and replaces the trees of earlier batches."""
    normaliser: Floats = field(init=False)
    """MARGINS. The W that margins are divided by."""
    intercept: Floats = field(init=False)
    """MARGINS. The intercept once every tree is centred, shape (rounds, outputs)."""
    margins: Margins = field(init=False)
    """MARGINS."""
    held_out: Margins = field(init=False)
    """HOLDOUT. Divided by the normaliser if there is one."""


class RunningSum:
    """A quantity that adds up over trees, for each output, carried from batch to batch."""

    def __init__(self, outputs: int) -> None:
        self._sum = np.zeros(outputs)

    def add(self, batch: Batch, per_tree: Floats) -> Floats:
        """Add one value for each of `batch.trees`; return the sums at its rounds, shape (rounds, outputs)."""
        steps = np.zeros((len(per_tree) + 1, len(self._sum)))
        steps[0] = 0 if batch.restarts else self._sum
        steps[np.arange(1, len(steps)), batch.trees.output] = per_tree
        sums = steps.cumsum(axis=0)
        self._sum = sums[-1]
        return sums[batch.trees.round.searchsorted(batch.rounds, "right")]


class Normaliser:
    """W = |intercept + Σ centres| + Σ spreads, the largest over outputs: F/W lies in the hull of ±1 trees."""

    def __init__(self, intercept: Floats) -> None:
        self._intercept = intercept
        self._centres = RunningSum(len(intercept))
        self._spreads = RunningSum(len(intercept))

    def fill(self, batch: Batch) -> None:
        batch.intercept = self._intercept + self._centres.add(batch, batch.trees.centre)
        weights = np.abs(batch.intercept) + self._spreads.add(batch, batch.trees.spread)
        batch.normaliser = weights.max(axis=1)
