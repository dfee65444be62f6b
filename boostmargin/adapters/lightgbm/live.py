"""Reads a LightGBM model as it trains."""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from lightgbm import Booster
from lightgbm.callback import CallbackEnv

from boostmargin.adapters.base import OFFSETS, Adapter
from boostmargin.adapters.frames import host_locals
from boostmargin.adapters.lightgbm.bins import binned_reader
from boostmargin.adapters.lightgbm.describe import check_frame, describe, increments, raw_features
from boostmargin.adapters.lightgbm.probe import probe_noise_level
from boostmargin.adapters.lightgbm.scores import PredictedRound
from boostmargin.adapters.lightgbm.trees import read_parameters
from boostmargin.arrays import Floats
from boostmargin.engine.batch import Round
from boostmargin.engine.fit import Fit, Need
from boostmargin.engine.options import Options
from boostmargin.engine.trees import Trees
from boostmargin.errors import UnsupportedError


class _WatchableList(list[Any]):
    """A plain list takes no weak reference."""


def _may_be_cut_by_others(options: Options) -> bool:
    """Whether another callback could stop the fit, upon which LightGBM drops trees without warning."""
    callbacks = host_locals("lightgbm.engine", "callbacks_after_iter").get("callbacks_after_iter")

    def is_harmless(callback: object) -> bool:
        theirs = getattr(callback, "options", None)
        if isinstance(theirs, Options):
            return theirs is options or not theirs.stops
        return type(callback).__name__ in ("_LogEvaluationCallback", "_RecordEvaluationCallback")

    return not (callbacks and all(map(is_harmless, callbacks)))


class LightGBMAdapter(Adapter):
    def __init__(self, env: CallbackEnv, options: Options) -> None:
        assert isinstance(env.model, Booster)
        self.booster = env.model
        self.unbatched = _may_be_cut_by_others(options)
        wrapper = host_locals("lightgbm.sklearn", "self").get("self")
        self.class_names = getattr(wrapper, "_classes", None)
        self._given = read_parameters(self.booster)
        self._rounds = env.end_iteration - env.begin_iteration
        self._data = options.data[0] if isinstance(options.data, tuple) else options.data
        self._seen = self.booster.current_iteration() - 1
        self._best: Booster | None = None

    def describe(self) -> Fit:
        given, train_set = self._given, self.booster.train_set
        if int(given["num_machines"]) > 1:
            raise UnsupportedError(
                "Distributed LightGBM gives callbacks no way to add numbers across workers, so each would "
                "see only its shard and stop at another round. Train on one machine, or use xgboost.dask."
            )
        if given["boosting"] == "dart" and given["objective"] == "custom":
            raise UnsupportedError(
                "Reading the training scores corrupts a DART model with a custom objective. "
                "Use a built-in objective, or train without this callback."
            )
        offsets: Any = train_set.get_field("init_score")
        labels, weights = (np.asarray(train_set.get_label()), train_set.get_field("weight"))
        self._fit = fit = describe(self.booster, given, labels, weights, from_average=offsets is None)
        if offsets is not None:
            fit.initial_scores = offsets.reshape(len(labels), -1).T
            # LightGBM passes on an earlier model's scores as offsets too.
            if self._seen and train_set._predictor:
                fit.earlier_rounds = self._seen
            else:
                fit.lack(OFFSETS, Need.MARGINS, Need.HOLDOUT)
        self._seen = fit.earlier_rounds
        fit.round_limit = self._seen + self._rounds
        fit.relative_scores = given["objective"] == "multiclass"
        fit.binned_features = partial(binned_reader, self.booster)
        fit.noise_level = partial(probe_noise_level, train_set, given, fit.categories)
        X = train_set.data if self._data is None or hasattr(self._data, "construct") else self._data
        if getattr(X, "shape", None) == (len(labels), fit.feature_count):
            fit.features = partial(raw_features, X)
        elif X is self._data and X is not None and not train_set.used_indices:
            raise ValueError(
                f"data must be an array or frame of the {len(labels)} training rows with {fit.feature_count} "
                f"features; got {type(X).__name__} of shape {getattr(X, 'shape', None)}."
            )
        return fit

    def read(self) -> Round | None:
        number = self.booster.current_iteration()
        if number <= self._seen:
            return None
        self._seen = number
        outputs, objective = self._outputs().reshape(len(self._fit.labels), -1).T, self._given["objective"]
        if objective == "custom":
            return Round(number, outputs.copy())
        return PredictedRound(number, outputs, objective, self._fit.settings.sigmoid)

    def _outputs(self) -> Floats:
        """LightGBM's own buffer of training predictions: probabilities, for a built-in objective."""
        # The public route also computes every configured metric, which costs as much again.
        if read_buffer := getattr(self.booster, "_Booster__inner_predict", None):
            return np.asarray(read_buffer(data_idx=0))
        found: list[Any] = []
        self.booster.eval_train(lambda outputs, _: found.append(outputs) or [])  # type: ignore[func-returns-value]
        return np.asarray(found[0])

    def trees(self, start: int, stop: int) -> Trees:
        booster = self._best if self._best and self._best.current_iteration() == stop else self.booster
        return increments(booster, self._given, self._fit, start, stop)

    def scorer(self, X: Any) -> Callable[[int], Floats]:
        check_frame(self.booster, X)
        scores: Floats = np.zeros((self._fit.outputs, 1))
        scored = 0

        def score(number: int) -> Floats:
            nonlocal scores, scored
            if self._fit.rewrites_trees:
                scores, scored = 0 * scores, 0
            newest = self.booster.predict(
                X, scored, number - scored, raw_score=True, num_threads=self._given["num_threads"]
            )
            scores, scored = scores + np.reshape(newest, (-1, self._fit.outputs)).T, number  # type: ignore[arg-type]
            combined: Floats = scores / number if self._given["boosting"] == "rf" else scores
            return combined

        return score

    def remember_best(self) -> None:
        if self._given["boosting"] == "dart":
            self._best = Booster(model_str=self.booster.model_to_string(num_iteration=-1))

    def cut(self, rounds: int, *, training_is_over: bool) -> None:
        """While it trains, LightGBM cuts the model itself, which is enough unless trees were rescaled."""
        if self._best or training_is_over:
            self.booster.model_from_string((self._best or self.booster).model_to_string(num_iteration=rounds))
            self.booster.best_iteration = rounds

    def on_end(self, notify: Callable[[], None]) -> None:
        # LightGBM has no end hook, but its last act is to release this list.
        if not isinstance(self.booster.valid_sets, _WatchableList):
            self.booster.valid_sets = _WatchableList(self.booster.valid_sets)
        self._end = weakref.ref(self.booster.valid_sets, lambda _: notify())

    def rounds_left(self) -> int | None:
        left = self.booster.current_iteration()
        return left if left < self._seen else None
