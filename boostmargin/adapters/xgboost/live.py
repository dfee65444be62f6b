"""Reads an XGBoost model as it trains."""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from xgboost import Booster, DMatrix

from boostmargin.adapters.base import Adapter, check_columns
from boostmargin.adapters.frames import host_locals
from boostmargin.adapters.xgboost.cluster import current_workers
from boostmargin.adapters.xgboost.describe import describe, raw_features, require_cut_at_zero
from boostmargin.adapters.xgboost.scores import RawScores
from boostmargin.adapters.xgboost.trees import read_trees
from boostmargin.arrays import Floats
from boostmargin.engine.batch import Round
from boostmargin.engine.fit import Fit, Need
from boostmargin.engine.options import Options
from boostmargin.engine.trees import Trees
from boostmargin.errors import UnsupportedError


def as_matrix(X: Any, y: Any = None, *, like: DMatrix | None) -> DMatrix:
    """`like` is the training matrix, which knows the value that stands for missing."""
    missing = getattr(like, "missing", np.nan)
    return X if isinstance(X, DMatrix) else DMatrix(X, y, missing=missing, enable_categorical=True)


class XGBoostAdapter(Adapter):
    def __init__(self, training: Any, options: Options) -> None:
        """`training` is a Booster, or one fold of `xgboost.cv`."""
        self.workers = current_workers()
        self.booster: Booster = getattr(training, "bst", training)
        is_fold = self.booster is not training
        # XGBoost has no public way to the arguments of the `train` or `cv` that is calling us.
        call = host_locals("xgboost.training", "dtrain")
        require_cut_at_zero(host_locals("xgboost.sklearn", "self").get("self"))
        self._custom_objective, self._rounds = callable(call.get("obj")), call.get("num_boost_round")
        data = None if is_fold else options.data
        parts = data if isinstance(data, tuple) else (data,)
        self._given = None if data is None else as_matrix(*parts, like=call.get("dtrain"))
        matrix = training.dtrain if is_fold else call.get("dtrain") or self._given
        if matrix is None:
            raise UnsupportedError(
                "This version of XGBoost does not reveal its training matrix to callbacks. "
                "Pass it to the callback as data=dtrain, or data=(X, y)."
            )
        self._matrix = weakref.ref(matrix)
        self._seen: int = self.booster.num_boosted_rounds() - 1
        self._best: Booster | None = None

    def describe(self) -> Fit:
        matrix = self._training_matrix()
        self._fit = fit = describe(self.booster, matrix, self.workers, self._custom_objective)
        self._raw_scores = RawScores(len(fit.labels), fit.outputs)
        fit.earlier_rounds = self._seen
        fit.round_limit = self._rounds and self._seen + self._rounds
        self._offsets = (
            fit.initial_scores if matrix.get_base_margin().size and not fit.rewrites_trees else None
        )
        if self._seen and not fit.rewrites_trees:
            fit.initial_scores = self._raw_scores(self.booster[: self._seen], matrix)
        self._scores = fit.initial_scores
        if self._given is not None and self._given is not matrix:
            if (self._given.num_row(), self._given.num_col()) != (matrix.num_row(), matrix.num_col()):
                raise ValueError(
                    f"data must be the {matrix.num_row()} training rows with {matrix.num_col()} features; "
                    f"got {self._given.num_row()} by {self._given.num_col()}."
                )
            if type(self._given) is DMatrix:
                fit.features = partial(raw_features, self._given)
                fit.lacks.pop(Need.RAW_FEATURES, None)
        return fit

    @property
    def has_grown(self) -> bool:
        return self.booster.num_boosted_rounds() > self._seen

    def read(self) -> Round | None:
        if not self.has_grown:
            return None
        self._seen += 1
        matrix = self._training_matrix()
        if self._offsets is None:
            return Round(self._seen, self._raw_scores(self.booster, matrix))
        # XGBoost 3.5 caches nothing for a matrix with offsets, so add the newest trees ourselves.
        newest = self._raw_scores(self.booster[self._seen - 1 : self._seen], matrix)
        self._scores = self._scores + (newest - self._offsets)
        return Round(self._seen, self._scores)

    def trees(self, start: int, stop: int) -> Trees:
        booster = self._best if self._best and self._best.num_boosted_rounds() == stop else self.booster
        return read_trees(booster, start, stop, self._fit.outputs)

    def scorer(self, X: Any) -> Callable[[int], Floats]:
        matrix = as_matrix(X, like=self._training_matrix())
        check_columns(
            matrix.num_col(), matrix.feature_names, self._fit.feature_count, self.booster.feature_names
        )
        raw_scores = RawScores(matrix.num_row(), self._fit.outputs)
        return lambda _: raw_scores(self.booster, matrix)

    def remember_best(self) -> None:
        self._best = self.booster.copy()

    def cut(self, rounds: int) -> Booster:
        return self._best or self.booster[:rounds]

    def on_end(self, notify: Callable[[], None]) -> None:
        # After an exception XGBoost calls no hook, but the matrix is released with the traceback.
        self._end = weakref.ref(self._training_matrix(), lambda _: notify())

    def _training_matrix(self) -> DMatrix:
        matrix = self._matrix()
        assert matrix is not None, "the host holds the matrix while it trains"
        return matrix
