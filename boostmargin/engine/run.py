"""One fit, replay or cross-validation: owns all state, and drives rounds through to a stop and reports."""

import warnings
from collections.abc import Callable, Mapping, Sequence

from boostmargin import plugins
from boostmargin.adapters.base import Adapter
from boostmargin.arrays import Floats
from boostmargin.engine.criterion import Criterion
from boostmargin.engine.folds import Folds, check_options
from boostmargin.engine.history import Outcome
from boostmargin.engine.options import Options
from boostmargin.engine.recorder import Recorder
from boostmargin.engine.rows import Rows
from boostmargin.errors import BoostmarginWarning, UnsupportedError

LIVE_CELLS = 2**26
"""Rounds × rows × features × outputs between live reports. A clock would not cut batches repeatably."""


class Run:
    """Call `step` after each round. Several adapters are the folds of a cross-validation.

    Rounds are measured in batches. A batch is flushed when it is full, at the earliest round at which the
    stopper could stop (so batching never trains an extra round), when a live report is due, at the end,
    and when the callback's History is read.
    """

    def __init__(self, adapters: Sequence[Adapter], options: Options, *, replay: bool = False) -> None:
        self._options, self.workers, self._replay = options, adapters[0].workers, replay
        followed = plugins.find_bound(options.stop_on or adapters[0].default_criterion, "stop_on")
        tracked, reporters = options.tracked(), options.reporters()
        self._final_bounds = [plugins.find_bound(name, "track") for r in reporters for name in r.final_tracks]
        self._reporters = reporters if self.workers.rank == 0 else []
        if len(adapters) > 1:
            check_options(options)
        with self.workers.together():
            bounds = [followed, *tracked] if options.stops else tracked
            self.recorders: list[Recorder] = [Recorder(adapter, bounds, options) for adapter in adapters]

        fit = self._lead.fit
        self.earlier_rounds = self.latest_round = fit.earlier_rounds
        histories = [recorder.history for recorder in self.recorders]
        self._folds = Folds(histories, self.earlier_rounds) if histories[1:] else None
        self.history = self._folds.mean if self._folds else histories[0]
        self.history.stops = options.stops
        self.rows: Rows | None = None
        candidates = [followed] if options.stops else [followed, *tracked]
        self._criterion = Criterion(candidates, self.history, fit, options)
        self._idle_rounds = self._steps = 0
        self.steps_to: dict[int, int] = {}
        """How many rounds the host had run when the model reached each size, idle ones included."""
        self._batch_rounds = (
            1 if options.log or options.every > 1 else min(r.capacity for r in self.recorders)
        )
        if any(reporter.live for reporter in reporters):
            cells = fit.rows * fit.feature_count * fit.outputs
            self._batch_rounds = min(self._batch_rounds, max(1, LIVE_CELLS // cells))

    @property
    def is_open(self) -> bool:
        return bool(self.recorders)

    @property
    def adapters(self) -> list[Adapter]:
        return [recorder.adapter for recorder in self.recorders]

    @property
    def stopping(self) -> bool:
        """Whether this is a stopper's fit, and it still has its criterion."""
        return self._criterion.stopping

    def step(self, *, last: bool = False) -> bool:
        """Take in the newest round; return whether a stopper should end training now."""
        if self.is_open:
            self._sparing_the_fit(self._step, last)
        return self.history.outcome is Outcome.STOPPED

    def flush(self) -> None:
        """Bring the History up to the latest round read."""
        self._sparing_the_fit(self._flush)

    def close(self) -> None:
        """Finish the History, give the final reports, and let go of the training data."""
        if not self.is_open:
            return
        self._sparing_the_fit(self._finish)
        self.abandon()
        if len(self.history):
            self._report("close")

    def abandon(self) -> None:
        """Let go of the training data, keeping the History as far as it got."""
        self.recorders = []

    @property
    def _lead(self) -> Recorder:
        return self.recorders[0]

    def _step(self, last: bool) -> None:
        # This runs with cold caches after every boosting round, so it does as little as it can.
        history, criterion = self.history, self._criterion
        rounds = [recorder.adapter.read() for recorder in self.recorders]
        # A round that finds no split adds nothing, but waiting for growth still uses up patience.
        self._idle_rounds += 1
        due = False
        try:
            for recorder, round in zip(self.recorders, rounds):  # noqa: B905
                if round:
                    recorder.observe(round)
                    self.latest_round, self._idle_rounds = round.number, 0
                    due |= len(recorder.pending) >= self._batch_rounds
            if self._folds:
                self.latest_round = self._folds.advance(rounds)
        except BaseException:
            self.abandon()  # It cannot be resumed if Ctrl-C cuts it short.
            raise
        self._steps += 1
        self.steps_to.setdefault(self.latest_round, self._steps)
        stalled = self._idle_rounds >= criterion.patience.rounds
        # A host's log takes its columns from the first round.
        due |= self._options.log and not len(history)
        if last or stalled or due or criterion.wants_a_look(self.latest_round):
            self._flush()
            if self.stopping and (stalled or history.last_round >= criterion.patience.deadline):
                history.outcome = Outcome.STOPPED
            elif last:
                history.outcome = Outcome.LIMIT

    def _flush(self) -> None:
        try:
            for recorder in self.recorders:
                recorder.record_latest()
            batches = [recorder.flush() for recorder in self.recorders if recorder.pending]
            if not batches:
                return
            self._follow(self._folds.extend(self._options.every) if self._folds else batches[0])
        except BaseException:
            self.abandon()
            raise
        self._report("update")

    def _follow(self, measured: Mapping[str, Floats]) -> None:
        """Find the best round so far, and keep what will be wanted of it."""
        options, best = self._options, self._criterion.follow(measured)
        if best is not None and options.per_row:
            self._lead.keep_rows(best)
        if best is not None and options.stops and self._lead.fit.rewrites_trees:
            for adapter in self.adapters:
                adapter.remember_best()
        kept = best if options.stops else len(measured["round"]) - 1
        if self._final_bounds and kept is not None:
            self._lead.keep_margins(kept, self.history.kept_round)

    def _finish(self) -> None:
        history, lead = self.history, self._lead
        left = lead.adapter.rounds_left()
        if left is None:
            self._flush()
        if history.outcome is Outcome.RUNNING:
            history.outcome = Outcome.ENDED
        self._criterion.check(closing=True)
        if left is not None and history.stops and left < history.best_round:
            self._criterion.choose_within(left)
        elif lead.row_probabilities is not None:
            self.rows = Rows.of(lead.fit, lead.row_probabilities, history.best_round)
        wanted = [bound for bound in self._final_bounds if bound.criterion not in history]
        if self._folds:
            self._folds.share_verdict()
        elif wanted and (left is None or history.kept_round <= left):
            lead.measure_kept(wanted, history.kept_round)

    def _sparing_the_fit(self, work: Callable[..., None], *arguments: object) -> None:
        """Once training is under way, a failure ends the watch and not the fit."""
        history = self.history
        try:
            with self.workers.together():
                work(*arguments)
        except Exception as error:
            self.abandon()
            if self._replay or (history.stops and not len(history)) or isinstance(error, UnsupportedError):
                raise
            reason = f"reading the model failed after round {history.last_round} ({error!r})."
            if history.outcome is Outcome.RUNNING:
                history.stops, history.outcome = False, Outcome.ENDED
                reason += " Training goes on, unwatched, to its round limit."
            history.absent["later numbers"] = reason
            warnings.warn(f"boostmargin: {reason}", BoostmarginWarning, 2)

    def _report(self, event: str) -> None:
        for reporter in list(self._reporters):
            try:
                getattr(reporter, event)(self.history)
            except Exception as error:
                self._reporters.remove(reporter)
                source = f"{type(reporter).__module__}.{type(reporter).__name__}"
                warnings.warn(f"Dropped the reporter {source}: {error!r}", BoostmarginWarning, 2)
