"""Callbacks for `lightgbm.train`, `LGBMClassifier.fit` and `lightgbm.cv`."""

from dataclasses import replace
from typing import Any

from boostmargin.callback import Callback, Monitor, Stopper
from boostmargin.engine.options import Options
from boostmargin.engine.run import Run
from boostmargin.errors import needs_extra

with needs_extra("lightgbm"):
    import lightgbm
    from lightgbm.callback import CallbackEnv, EarlyStopException

    from boostmargin.adapters.lightgbm import log

__all__ = ["BoundEarlyStopping", "MarginMonitor"]

# LightGBM's own callbacks have orders 10 (log), 20 (record) and 30 (early stopping); others just below 0.
_FIRST, _AFTER_RECORDING = -1000, 25


class _LightGBMCallback(Callback):
    def configure(self, options: Options) -> None:
        super().configure(options)
        # A stop hides the round from later callbacks, so a stopper goes late unless others read its log.
        self.order = _AFTER_RECORDING if options.stops and not options.log else _FIRST + options.stops

    def __call__(self, env: CallbackEnv) -> None:
        if env.iteration == env.begin_iteration:
            boosters = env.model.boosters if isinstance(env.model, lightgbm.CVBooster) else [env.model]
            self.begin(*(replace(env, model=booster) for booster in boosters))
            self._thread.results = {}
            if self.options.log:
                log.call_again(self._after_trackers, _AFTER_RECORDING)
        last = env.iteration == env.end_iteration - 1
        self._thread.is_over = self.step(last=last) or last
        if self.options.log:
            log.write(env, self.history)
        if not (self.options.log and self.options.stops):
            self._end_round(env)

    def _after_trackers(self, env: CallbackEnv) -> None:
        if self.options.stops:
            self._end_round(env)
        log.withdraw(env)

    def _end_round(self, env: CallbackEnv) -> None:
        run = self.run
        assert run is not None
        if env.evaluation_result_list and run.stopping:
            self._thread.results[run.latest_round] = list(env.evaluation_result_list)
        if not self._thread.is_over:
            return
        adapters: list[Any] = run.adapters
        run.close()
        if run.stopping:
            best, folds = run.history.best_round, run.history.folds
            for adapter, history in zip(adapters, folds or [run.history], strict=True):
                # lightgbm.cv would leave its boosters whole.
                adapter.cut(history.best_round, training_is_over=bool(folds))
            if folds and run.earlier_rounds:
                log.cut_table(best - run.earlier_rounds)
            raise EarlyStopException(best - 1, self._thread.results.get(best, []))

    def finish_unannounced(self, run: Run) -> None:
        """Another callback stopped the fit, and LightGBM has cut the model to that callback's choice."""
        adapters: list[Any] = run.adapters
        run.close()
        if run.stopping and len(run.history):
            for adapter in adapters:
                adapter.cut(run.history.best_round, training_is_over=True)


class MarginMonitor(_LightGBMCallback, Monitor):
    """Watches LightGBM train and leaves the model as it is. See `Monitor` for the parameters."""


class BoundEarlyStopping(_LightGBMCallback, Stopper):
    """Stops LightGBM and returns the model cut to the best round. See `Stopper` for the parameters."""
