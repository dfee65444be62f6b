"""From leave-one-out scores to the History's columns."""

import numpy as np

from boostmargin.arrays import Floats
from boostmargin.bounds.loo.constants import FITTED
from boostmargin.bounds.loo.links import Link
from boostmargin.bounds.loo.ranks import Ranks
from boostmargin.bounds.loo.sample import Sample
from boostmargin.engine.batch import Batch
from boostmargin.engine.columns import Column, Kind
from boostmargin.engine.fit import Fit
from boostmargin.engine.options import Options

Z_90 = 1.645


class Metrics:
    """Averages over a sample, answering for the rows of all workers."""

    def __init__(
        self, fit: Fit, options: Options, sample: Sample, link: Link, *, ranks: bool, note: str = ""
    ) -> None:
        self._workers, self._link, self._sigmoid = fit.workers, link, fit.settings.sigmoid
        self._ranks = Ranks(fit.workers, sample.labels, link)
        self._sketches = options.sketches and not (fit.copies and fit.copies.doubt)
        shares = np.column_stack([sample.stands_for, sample.stands_for * sample.weights]).astype(float)
        if fit.copies and fit.copies.scored is not None:
            shares *= fit.copies.scored[sample.rows, None]
        self._shares = shares / fit.workers.total(shares.sum(axis=0))
        """Of each row in the plain mean, and in the weighted one."""
        priors = fit.workers.total(np.bincount(sample.labels, self._shares[:, 0], fit.classes).astype(float))
        self._contrasts, self._majority_error = link.contrasts(self._shares[:, 0], priors), 1 - priors.max()
        if sample.groups is None:
            # A sample holds only some of a row's copies.
            together = 1 + (sample.copies - 1) / np.maximum(sample.stands_for, 1)
            variance = (np.square(self._shares[:, 0]) * together).sum()
        else:
            variance = np.square(np.bincount(sample.groups, self._shares[:, 0])).sum()
        self.effective_rows = 1 / float(fit.workers.total(variance))
        note = "; ".join(filter(None, [fit.copies.note if fit.copies else "", note]))
        self.columns = {
            "loo_loss": Column(Kind.ESTIMATE, "leave-one-out loss"),
            "loo_error": Column(Kind.ESTIMATE, "leave-one-out error", note=note, rate=True),
            "loo_error_low": Column(Kind.ESTIMATE, "90% interval, from", headline=False, rate=True),
            "loo_error_high": Column(Kind.ESTIMATE, "90% interval, to", headline=False, rate=True),
        }
        if fit.weights is not None:
            self.columns["loo_weighted_error"] = Column(
                Kind.ESTIMATE, "weighted leave-one-out error", rate=True
            )
        if ranks:
            self.columns["loo_auc"] = Column(Kind.ESTIMATE, "leave-one-out AUC", maximise=True)
            self.columns["loo_average_precision"] = Column(
                Kind.ESTIMATE, "leave-one-out average precision", maximise=True
            )
        self.absent = {"loo_error": fit.copies.doubt} if fit.copies and fit.copies.doubt else {}
        if self.absent:
            self.columns = {"loo_loss": Column(Kind.HEURISTIC, "rough leave-one-out loss", note=note)}

    def measure(self, batch: Batch, left_out: Floats, trained: Floats | None = None) -> dict[str, Floats]:
        """Every column, from leave-one-out and training logits of shape (rounds, outputs, rows)."""
        losses, margins = self._link.losses_and_margins(left_out)
        shares = self._shares.astype(np.float32)
        # The host breaks a tie somehow, and is then right about half the time.
        twice_wrong = np.add(margins < 0, margins <= 0, dtype=np.uint8).astype(np.float32)
        loss, error = self._workers.total(np.stack([losses @ shares, twice_wrong @ shares / 2]).astype(float))
        if trained is not None:
            error[:, 0] = self._with_lost_splits(error[:, 0], batch.train_error, left_out, trained)
        error = np.minimum(error, 1)  # The shares add up to 1 only to within rounding.
        found = {"loo_loss": loss[:, 1], "loo_error": error[:, 0], "loo_weighted_error": error[:, 1]}
        found["loo_error_low"], found["loo_error_high"] = interval(
            error[:, 0], batch.train_error, self.effective_rows
        )
        if "loo_auc" in self.columns:
            ranked = np.array(
                [self._ranks.auc_and_precision(logits, self._shares[:, 1]) for logits in left_out]
            )
            found["loo_auc"], found["loo_average_precision"] = ranked.T
        found = {name: found[name] for name in self.columns}
        if self._sketches and hasattr(batch, "normaliser"):
            scale = self._sigmoid * np.where(batch.normaliser > 0, batch.normaliser, 1)
            found["loo"] = self._ranks.quantiles(margins, self._shares[:, 0]) / scale[:, None]
        return found

    def _with_lost_splits(
        self, error: Floats, train_error: Floats, left_out: Floats, trained: Floats
    ) -> Floats:
        """Raise the error where the model is mostly noise.

        A pull is the mean of a rare jump, the loss of a whole split, so in a young model it flips too few
        rows. If a share of the scores' covariance with the labels is pull, so is that share of their edge.
        """
        sums = [
            logits.reshape(len(logits), len(self._contrasts)) @ self._contrasts
            for logits in (left_out, trained)
        ]
        real, apparent = self._workers.total(np.array(sums, float))
        pulled = (1 - real / np.maximum(apparent, 1e-12)).clip(0, 1)
        proportional = train_error + pulled * (self._majority_error - train_error)
        raised: Floats = error + pulled**2 * np.maximum(proportional - error, 0)
        return raised


def interval(error: Floats, train_error: Floats, rows: float) -> tuple[Floats, Floats]:
    """A 90% interval for the test error, from sampling noise and the method's own, on an arcsine scale."""
    angle, trained = np.arcsin(np.sqrt(np.clip([error, train_error], 0, 1)))
    reach = Z_90 * np.sqrt(
        FITTED.sampling_variance / (4 * rows) + FITTED.method_variance * (angle - trained) ** 2
    )
    return np.sin(np.maximum(angle - reach, 0)) ** 2, np.sin(np.minimum(angle + reach, np.pi / 2)) ** 2
