"""Replays a fitted XGBoost model."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xgboost import Booster, DMatrix, train

from boostmargin.adapters.base import check_columns, not_a_classifier
from boostmargin.adapters.replay import Replay
from boostmargin.adapters.tally import Tally
from boostmargin.adapters.xgboost.describe import LOSSES, describe, require_cut_at_zero
from boostmargin.adapters.xgboost.leaves import read_leaves
from boostmargin.adapters.xgboost.scores import RawScores
from boostmargin.adapters.xgboost.trees import has_dropout, read_trees
from boostmargin.engine.batch import Round
from boostmargin.engine.fit import Fit, Need
from boostmargin.engine.trees import Trees
from boostmargin.engine.workers import Workers

_RESTORE = "Give the training parameters back with booster.set_param(params), or save it with pickle."
_SAMPLED = (
    "the trees were grown on about {:.0%} of these rows: either some are not training rows, or the model "
    "used subsample, which a model file does not keep. " + _RESTORE
)
_UNEXPLAINED = (
    "no eta, lambda and alpha give these leaves from these labels: either some labels have changed, or the "
    "model had settings that a model file does not keep. " + _RESTORE
)


class XGBoostReplay(Replay):
    dtype = np.float32

    def __init__(self, model: Any, X: Any, y: Any, sample_weight: Any) -> None:
        self._booster: Booster = model if isinstance(model, Booster) else model.get_booster()
        require_cut_at_zero(model)
        self._missing = getattr(model, "missing", np.nan)
        self._custom_objective = callable(getattr(model, "objective", None))
        self._learner = _learner(self._booster)
        self._threads = int(self._learner["generic_param"]["nthread"])
        classes = max(2, int(self._learner["learner_model_param"]["num_class"]))
        objective = self._learner["objective"]["name"]
        if objective not in LOSSES and not self._custom_objective:
            raise not_a_classifier(objective, "'binary:logistic' or 'multi:softprob'")
        super().__init__(X, y, sample_weight, rounds=self._booster.num_boosted_rounds(), classes=classes)

    def prepare(self, X: Any) -> DMatrix:
        booster = self._booster
        matrix = DMatrix(X, missing=self._missing, enable_categorical=True, nthread=self._threads)
        check_columns(matrix.num_col(), matrix.feature_names, booster.num_features(), booster.feature_names)
        if matrix.feature_types is None:
            matrix.feature_types = booster.feature_types
        return matrix

    def outline(self) -> Fit:
        self.X.set_info(label=self.labels, weight=self.weights)
        if "c" in (self.X.feature_types or ()):
            # A matrix reveals its levels only once it has been trained on.
            train({"max_depth": 1, "nthread": self._threads}, self.X, 1)
        fit = describe(self._booster, self.X, Workers(), self._custom_objective)
        if Need.TREES not in fit.lacks:
            # A file keeps the weights that dropout gave the trees, but not the rate.
            fit.rewrites_trees = has_dropout(self._booster)
            self.trees_at_once //= int(self._tree_config["gbtree_model_param"]["num_parallel_tree"])
        return fit

    def recognises_rows(self) -> bool:
        fit, given = self.fit, self._tree_config.get("tree_train_param")
        known_loss = given and fit.settings.loss and given["sampling_method"] == "uniform"
        if not known_loss or np.isnan(self.leaf_masses(0, 1)).any():
            self.mass = None
            return True
        self.plain_steps = "1" not in given["monotone_constraints"]
        recognises = self._recover_settings if self._has_default_settings() else self.explains
        if recognises(self.opening()):
            return True
        # The model may come from a version of XGBoost with the other hessian for softmax.
        fit.settings = replace(fit.settings, absolute_hessian=not fit.settings.absolute_hessian)
        return fit.settings.loss == "softmax" and recognises(self.opening())

    def _recover_settings(self, tally: Tally) -> bool:
        """Defaults are also what a model loaded from a file has, whatever it was trained with."""
        fit, sampled = self.fit, not tally.masses_fit(1)
        if not sampled and (settings := tally.solve(fit.settings)):
            fit.settings = settings
            return True
        if (sampled and not tally.looks_resampled()) or not tally.follows_labels(tally.share):
            return False
        if not fit.rewrites_trees:
            fit.lack(_SAMPLED.format(tally.share) if sampled else _UNEXPLAINED, Need.GRADIENTS)
        return True

    def trees(self, start: int, stop: int) -> Trees:
        return read_trees(self._booster, start, stop, self.fit.outputs)

    def leaves(self, X: DMatrix, start: int, stop: int) -> NDArray[Any]:
        return read_leaves(self._booster[start:stop], X).T

    def stages(self, X: DMatrix) -> Iterator[Round]:
        if self.fit.rewrites_trees:
            return iter([Round(self.rounds, RawScores(X.num_row(), self.fit.outputs)(self._booster, X))])
        return super().stages(X)

    @property
    def _tree_config(self) -> Any:
        return _tree_config(self._learner)

    def _has_default_settings(self) -> bool:
        reloaded = Booster({"nthread": self._threads}, model_file=self._booster[:1].save_raw())
        return bool(
            _tree_config(_learner(reloaded))["tree_train_param"] == self._tree_config["tree_train_param"]
        )


def _learner(booster: Booster) -> Any:
    return json.loads(booster.save_config())["learner"]


def _tree_config(learner: Any) -> Any:
    return learner["gradient_booster"].get("gbtree", learner["gradient_booster"])
