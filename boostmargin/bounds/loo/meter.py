"""The leave-one-out estimate of one gradient-boosted fit."""

from collections.abc import Mapping

import numpy as np

from boostmargin.adapters.noise import level_of
from boostmargin.arrays import Floats
from boostmargin.bounds.base import Meter
from boostmargin.bounds.loo.constants import FITTED
from boostmargin.bounds.loo.earlier import cut_after, earlier_pull, grew_on_same_rows
from boostmargin.bounds.loo.links import Link
from boostmargin.bounds.loo.metrics import Metrics
from boostmargin.bounds.loo.pull import Witness
from boostmargin.bounds.loo.sample import Sample
from boostmargin.engine.batch import Batch, Round
from boostmargin.engine.fit import Fit
from boostmargin.engine.options import Options
from boostmargin.errors import Unavailable

_EARLIER_NOTE = (
    "the estimate is rougher for a continued fit; analyze() on the finished model gives the usual one"
)


class BoostingMeter(Meter):
    def __init__(self, fit: Fit, options: Options, *, ranks: bool) -> None:
        self._fit = fit
        sample = Sample.draw(fit, carry_all=options.per_row)
        self._rows = None if len(sample.rows) == len(fit.labels) else sample.rows
        self._link = Link(sample.labels, fit.outputs, softmax=fit.settings.loss == "softmax")
        self._witness = Witness(fit, sample, self._link, level_of(fit))
        note = _EARLIER_NOTE if fit.earlier_rounds else ""
        self._metrics = Metrics(fit, options, sample, self._link, ranks=ranks, note=note)
        self.absent = self._metrics.absent
        self.columns, self.cells = self._metrics.columns, len(sample.rows) * fit.outputs
        start = np.broadcast_to(fit.initial_scores, (fit.outputs, len(fit.labels)))
        self._scores = [Round(fit.earlier_rounds, start).scores_of(self._rows)]
        """The sample's scores at the last measured round, and at each round since."""
        self._measured = fit.earlier_rounds
        self._pull: Floats = np.zeros((fit.outputs, len(sample.rows)), np.float32)

    def observe(self, round: Round) -> None:
        self._scores.append(round.scores_of(self._rows))

    def measure(self, batch: Batch) -> Mapping[str, Floats]:
        if np.isnan(batch.trees.hessian).any():
            raise Unavailable("these trees do not record their hessians.")
        scores = np.array(self._scores, self._scores[-1].dtype)
        del self._scores[:-1]
        logits = np.multiply(scores, self._fit.settings.sigmoid, dtype=np.float32, casting="same_kind")
        trees = batch.trees
        if trees.round[0] <= self._measured:
            earlier, trees = cut_after(trees, self._measured)
            if grew_on_same_rows(earlier, trees):
                self._pull = earlier_pull(self._witness, earlier, logits[0])
        pulls = self._witness.gather(trees, scores, logits).pulls(FITTED)
        for pull in pulls:  # Far quicker than cumsum along the first axis.
            pull += self._pull
            self._pull = pull
        recorded = slice(None) if len(batch.rounds) == len(pulls) else batch.rounds - self._measured - 1
        trained = logits[1:][recorded]
        self._left_out = trained - pulls[recorded]
        self._measured = int(batch.rounds[-1])
        return self._metrics.measure(batch, self._left_out, trained)

    def row_probabilities(self, index: int) -> Floats:
        return self._link.probabilities(self._left_out[index]).T
