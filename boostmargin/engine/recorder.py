"""From one adapter's rounds to one History."""

from collections.abc import Sequence

import numpy as np

from boostmargin.adapters.base import Adapter
from boostmargin.arrays import Floats
from boostmargin.bounds.base import Bound
from boostmargin.engine.batch import Batch, Normaliser, Round
from boostmargin.engine.columns import Column, Kind
from boostmargin.engine.fit import Fit, Need
from boostmargin.engine.history import History
from boostmargin.engine.margins import Margins, RawMargins
from boostmargin.engine.meters import Meters
from boostmargin.engine.options import Options
from boostmargin.engine.premises import checked
from boostmargin.engine.trees import Trees

BATCH_ROUNDS = 32
BATCH_MARGINS, BATCH_CELLS = 2**21, 2**17
"""What a batch holds at most, unless one round has more. A meter's cell costs some ten times a margin."""


class Recorder:
    """Buffers rounds until `flush`, then has the bounds measure them together."""

    def __init__(self, adapter: Adapter, bounds: Sequence[Bound], options: Options) -> None:
        self.adapter, self._options = adapter, options
        self.fit = fit = checked(adapter.describe(), options)
        self.history = History(
            fit.host, fit.rows, fit.classes, fit.majority_error, options.confidence, fit.round_limit
        )
        self.history.weighted_majority_error = fit.weighted_majority_error
        self.history.columns["round"] = Column(Kind.OBSERVED, "round")
        self._error_column, label = "train_error", "training error"
        if Need.TRAINING_ROWS in fit.lacks:
            self.history.absent["train_error"] = fit.lacks[Need.TRAINING_ROWS]
            self._error_column, label = "given_error", "error on the given rows"
        self.history.columns[self._error_column] = Column(Kind.OBSERVED, label, rate=True)
        if Need.MARGINS not in fit.lacks:
            self.history.columns["normaliser"] = Column(Kind.OBSERVED, "normaliser", headline=False)
        self._holdout = None
        if options.holdout and Need.HOLDOUT not in fit.lacks:
            self._holdout = _Holdout(adapter, fit, *options.holdout)
        self._meters = Meters(bounds, fit, options, self.history)
        self._raw_margins = RawMargins(fit.labels, fit.outputs)
        self._normaliser = Normaliser(fit.intercept)

        self._needs_margins = self._meters.need(Need.MARGINS)
        self._most_unmeasured = max(1, BATCH_CELLS // max(1, self._meters.cells))
        margins = fit.rows * self._needs_margins + (self._holdout.rows if self._holdout else 0)
        most = 1 if adapter.unbatched or fit.rewrites_trees else BATCH_ROUNDS
        self.capacity = max(1, min(most, self._most_unmeasured, BATCH_MARGINS // max(1, margins)))
        """How many recorded rounds can wait for a flush."""
        # Once glibc has freed a block this large, it stops returning every batch's scratch to the system.
        np.empty(BATCH_MARGINS, np.float32)
        self._buffer = np.empty((self.capacity * self._needs_margins, len(fit.labels)), np.float32)
        self.pending: list[int] = []
        """The recorded rounds that wait for a flush."""
        self._errors: list[int] = []
        self._unrecorded: Round | None = None
        self._trees_read, self._unmeasured = 0, 0
        self._measured_early: dict[str, Floats] | None = None
        self._keeps_trees = any(reporter.final_tracks for reporter in options.reporters())
        self._trees: list[Trees] = []
        """Those of each batch so far, which `measure_kept` would otherwise have to read again."""
        self._kept: tuple[int, Floats] | None = None
        self.row_probabilities: Floats | None = None
        """At the round last passed to `keep_rows`, under `per_row=True`."""

    def observe(self, round: Round) -> None:
        if self._holdout:
            self._holdout.score(round.number)
        self._unrecorded, self._measured_early = round, None
        self._unmeasured += 1
        if round.number % self._options.every == 0:
            self.record_latest()
        # Only now, so that a sample's scores can be picked from the whole if those were worked out.
        self._meters.observe(round)
        if self._unrecorded is None:
            return
        # It may yet be recorded as the last, when the host's buffer has moved on.
        self._unrecorded = round = Round(round.number, round.scores)
        if self._unmeasured >= self._most_unmeasured:
            # Meters must not hoard the rounds that `every=` skips. The result counts only if this is last.
            self.record_latest()
            self._unrecorded, self._measured_early = round, self._measure()

    def record_latest(self) -> None:
        """Record the latest round, even if `every=` would skip it."""
        if self._unrecorded is None:
            return
        round, self._unrecorded = self._unrecorded, None
        if not self._measured_early:
            if self._needs_margins:
                margins = self._raw_margins(round.scores, self._buffer[len(self.pending)])
                self._errors.append(len(margins) - int(np.count_nonzero(margins > 0)))
            else:
                self._errors.append(self._raw_margins.errors(round.leanings))
            if self._holdout:
                self._holdout.record()
        self.pending.append(round.number)

    def flush(self) -> dict[str, Floats]:
        """Measure the pending rounds and add them to the History."""
        measured, self.pending = self._measured_early or self._measure(), []
        self.history.extend(measured)
        return measured

    def _measure(self) -> dict[str, Floats]:
        batch = Batch(np.array(self.pending), restarts=self.fit.rewrites_trees)
        batch.train_error = self.fit.workers.total(self._errors) / self.fit.rows
        self.pending, self._errors, self._unmeasured = [], [], 0
        if Need.TREES not in self.fit.lacks:
            batch.trees = self.adapter.trees(0 if batch.restarts else self._trees_read, int(batch.rounds[-1]))
            if self._keeps_trees and not batch.restarts:
                self._trees.append(batch.trees)
        self._fill(batch, self._buffer[: len(batch.rounds)], self._normaliser)
        self._trees_read = int(batch.rounds[-1])
        measured: dict[str, Floats] = {"round": batch.rounds, self._error_column: batch.train_error}  # type: ignore[dict-item]
        if Need.MARGINS not in self.fit.lacks:
            measured["normaliser"] = batch.normaliser
        if self._holdout:
            batch.held_out = Margins.of(self._holdout.take(), measured.get("normaliser", np.float64(1)))
        return measured | self._meters.measure(batch)

    def keep_margins(self, index: int, round: int) -> None:
        """Hold on to the margins of the last batch's `index`-th round, for `measure_kept`."""
        if self._needs_margins:
            self._kept = round, self._buffer[index : index + 1].copy()

    def keep_rows(self, index: int) -> None:
        self.row_probabilities = self._meters.row_probabilities(index)

    def measure_kept(self, bounds: Sequence[Bound], round: int) -> None:
        """Compute bounds that are too slow for every round, for the kept round alone."""
        if self._kept and self._kept[0] == round:
            batch = Batch(np.array([round]), restarts=True)
            if Need.TREES not in self.fit.lacks:
                batch.trees = self._trees_up_to(round)
            self._fill(batch, self._kept[1], Normaliser(self.fit.intercept))
            measured = Meters(bounds, self.fit, self._options, self.history).measure(batch)
            self.history.final = {
                name: float(value[0]) for name, value in measured.items() if value.ndim == 1
            }
        elif Need.MARGINS in self.fit.lacks:
            self.history.absent |= {bound.name: self.fit.lacks[Need.MARGINS] for bound in bounds}

    def _trees_up_to(self, round: int) -> Trees:
        parts = [trees for trees in self._trees if trees.round[-1] <= round]
        start = int(parts[-1].round[-1]) if parts else 0
        return Trees.join([*parts, self.adapter.trees(start, round)] if start < round else parts)

    def _fill(self, batch: Batch, margins: Floats, normaliser: Normaliser) -> None:
        if Need.MARGINS not in self.fit.lacks:
            normaliser.fill(batch)
            if self._needs_margins:
                batch.margins = Margins.of(margins, batch.normaliser, self.fit.rows, self.fit.workers)


class _Holdout:
    """The margins of the rows passed as `holdout=`. Every worker has all of them."""

    def __init__(self, adapter: Adapter, fit: Fit, X: object, y: object) -> None:
        labels = adapter.encode(y, fit.classes, "holdout's y")
        shape = np.shape(X)  # type: ignore[call-overload]
        if not len(labels) or shape != (len(labels), fit.feature_count):
            raise ValueError(
                f"holdout's X must have a row for each of its {len(labels)} labels (at least one) and the "
                f"{fit.feature_count} training features; got shape {shape}."
            )
        if np.array_equal(labels, fit.labels):
            fit.lack(
                "holdout= seems to be the training rows. Pass rows that the model has not seen.",
                Need.UNSEEN_HOLDOUT,
            )
        self.rows, self._scorer = len(labels), adapter.scorer(X)
        self._raw_margins = RawMargins(labels, fit.outputs)
        self._pending: list[Floats] = []

    def score(self, round: int) -> None:
        self._scores = self._scorer(round)

    def record(self) -> None:
        self._pending.append(self._raw_margins(self._scores))

    def take(self) -> list[Floats]:
        taken, self._pending = self._pending, []
        return taken
