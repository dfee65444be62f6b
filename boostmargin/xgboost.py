"""Callbacks for `xgboost.train`, `XGBClassifier`, `xgboost.cv`, `xgboost.dask` and `xgboost.spark`."""

from collections import OrderedDict
from typing import Any

from boostmargin.adapters.frames import host_variable
from boostmargin.callback import LOG_NAME, Callback, Monitor, Stopper
from boostmargin.engine.history import HISTORY_ATTRIBUTE, Outcome
from boostmargin.errors import needs_extra

with needs_extra("xgboost"):
    from xgboost.callback import TrainingCallback
    from xgboost.collective import is_distributed

__all__ = ["BoundEarlyStopping", "MarginMonitor"]


class _XGBoostCallback(Callback, TrainingCallback):
    def before_training(self, model: Any) -> Any:
        self.reset()
        if self.options.log:
            # Trackers must run after the log is written, wherever they stand in the list (or set).
            loop = host_variable("xgboost.callback", "self", "log=True")
            loop.callbacks = sorted(loop.callbacks, key=_turn)
        return model

    def before_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        return self.run is not None and self.run.history.outcome is Outcome.STOPPED

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        run = self.run or self.begin(*getattr(model, "cvfolds", [model]))
        self._thread.evals_log = evals_log
        last = run.earlier_rounds + epoch + 1 == run.history.round_limit
        stop = self.step(last=last)
        if self.options.log:
            self._write_log(evals_log, epoch)
        if not ((stop or last) and run.stopping and hasattr(model, "cvfolds")):
            # A stop hides the round from later callbacks, so one that logs waits for `before_iteration`.
            return stop and not self.options.log
        # xgboost.cv cuts its table to this attribute, and only when a callback stops it.
        self._mark_best(model)
        return True

    def after_training(self, model: Any) -> Any:
        run = self.run
        if run is None or not run.is_open:
            return model
        adapters: list[Any] = run.adapters
        adapter = adapters[0]
        # A callback that stops training hides that round from the callbacks after it.
        if adapter.has_grown:
            self.step(last=adapter.booster.num_boosted_rounds() == run.history.round_limit)
        run.close()
        if run.stopping:
            if hasattr(model, "cvfolds"):
                for fold, adapter in zip(model.cvfolds, adapters, strict=True):
                    fold.bst = adapter.cut(run.history.best_round)
            else:
                model = adapter.cut(run.history.best_round)
            self._mark_best(model)
        # On a cluster this object is a copy, so the History can travel home only with the model.
        if is_distributed():
            model.set_attr(**{HISTORY_ATTRIBUTE: run.history.to_json()})
        return model

    def __hash__(self) -> int:
        # Before 3.1.2 callbacks run in set order, which must be the same on every worker.
        return int(self.options.stops)

    def __call__(self, *_: object) -> None:
        raise TypeError(
            "This callback is for XGBoost. Others are in boostmargin.lightgbm and boostmargin.adaboost."
        )

    def _mark_best(self, model: Any) -> None:
        history = self.history
        assert history.criterion is not None
        score = history.at(history.best_round)[history.criterion]
        # Tuners read this as the validation metric, which XGBoost takes to be the last one logged.
        if theirs := [log for name, log in self._thread.evals_log.items() if name != LOG_NAME]:
            logged = [*theirs[-1].values()][-1][history.best_round - self._thread.run.earlier_rounds - 1]
            score = logged[0] if isinstance(logged, tuple) else logged
        model.set_attr(best_iteration=str(history.best_round - 1), best_score=str(score))

    def _write_log(self, evals_log: OrderedDict[str, Any], epoch: int) -> None:
        history = self.history
        log = evals_log.setdefault(LOG_NAME, OrderedDict())
        # XGBoost's own early stopping follows the last entry, which must stay the user's.
        evals_log.move_to_end(LOG_NAME, last=False)
        table = host_variable("xgboost.callback", "self", "log=True").aggregated_cv if history.folds else []
        for name, (mean, deviation) in history.latest().items():
            if len(log.setdefault(name, [])) <= epoch:  # Or else another of our callbacks has written it.
                log[name].append((mean, deviation) if history.folds else mean)
                table.append((f"{LOG_NAME}-{name}", mean, deviation))
        # With no validation set it follows our last column, so that had better be the criterion.
        if history.criterion:
            log.move_to_end(history.criterion)


def _turn(callback: object) -> int:
    """Monitors that log, then stoppers that log, then the rest in their own order."""
    return int(callback.options.stops) if isinstance(callback, Callback) and callback.options.log else 2


class MarginMonitor(_XGBoostCallback, Monitor):
    """Watches XGBoost train and leaves the model as it is. See `Monitor` for the parameters."""


class BoundEarlyStopping(_XGBoostCallback, Stopper):
    """Stops XGBoost and returns the model cut to the best round. See `Stopper` for the parameters."""
