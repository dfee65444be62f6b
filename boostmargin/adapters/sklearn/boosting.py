"""Reads scikit-learn's `GradientBoostingClassifier`, and holds what its histogram cousin shares."""

from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import train_test_split

from boostmargin.adapters.base import unknown_loss
from boostmargin.adapters.formats import dense_rows
from boostmargin.adapters.replay import Replay
from boostmargin.adapters.sklearn.trees import Member, as_features, read_trees
from boostmargin.adapters.tally import FilledTree, Mass, derivatives
from boostmargin.arrays import Bools, Floats
from boostmargin.engine.fit import Fit, Need, Settings
from boostmargin.engine.trees import Trees


class BoostingReplay(Replay):
    """scikit-learn keeps no hessians, so they are added up from the rows as each round passes."""

    plain_steps = True
    kept: Bools | None = None

    def __init__(self, model: Any, X: Any, y: Any, sample_weight: Any, rounds: int) -> None:
        self.model = model
        self._hessians: dict[int, Floats] = {}
        super().__init__(X, y, sample_weight, rounds=rounds, classes=model.classes_)

    def see(self, trees: list[FilledTree], scores: Floats) -> None:
        super().see(trees, scores)
        hessian = derivatives(self.fit, scores)[1] * self.fit.settings.row_fraction
        self._hessians[trees[0].round] = np.concatenate([tree.sums(hessian[tree.output]) for tree in trees])

    def with_hessians(self, trees: Trees) -> Trees:
        if trees.round[-1] not in self._hessians:
            return trees
        hessians: list[Any] = [self._hessians[int(number)] for number in np.unique(trees.round)]
        return replace(trees, hessian=np.concatenate(hessians))

    def drop_validation_rows(self, seed: int) -> None:
        """Draw again the rows that the model's own early stopping set aside."""
        rows = np.arange(len(self.labels))
        fraction = self.model.validation_fraction
        trained = train_test_split(rows, test_size=fraction, stratify=self.labels, random_state=seed)[0]
        self.kept = kept = np.isin(rows, trained)
        self.X, self.labels = self.X[kept], self.labels[kept]
        self.weights = None if self.weights is None else self.weights[kept]

    def fit_from(self, intercept: Floats, **settings: Any) -> Fit:
        loss = "logistic" if self.classes == 2 else "softmax"
        return Fit(
            host=type(self.model).__name__,
            labels=self.labels,
            classes=self.classes,
            initial_scores=intercept[:, None],
            intercept=intercept,
            feature_count=self.X.shape[1],
            settings=Settings(**{"loss": loss, "learning_rate": self.model.learning_rate} | settings),
            weights=self.weights,
            features=partial(dense_rows, self.X),
            kept=self.kept,
        )


class GradientBoostingReplay(BoostingReplay):
    mass: Mass | None = "weight"

    def __init__(self, model: Any, X: Any, y: Any, sample_weight: Any) -> None:
        super().__init__(model, X, y, sample_weight, len(model.estimators_))
        self._estimators = model.estimators_

    def prepare(self, X: Any) -> Any:
        return as_features(self.model, X)

    def describe(self) -> Fit:
        model = self.model
        splits = model.n_iter_no_change is not None
        if splits and isinstance(model.random_state, Integral):
            self.drop_validation_rows(int(model.random_state))
        fit = super().describe()
        if splits and self.kept is None and Need.TRAINING_ROWS in fit.lacks:
            fit.lacks[Need.TRAINING_ROWS] = (
                "n_iter_no_change set rows aside, and only a whole number as random_state tells which."
            )
        return fit

    def outline(self) -> Fit:
        model, starts = self.model, self.starting_scores(self.X)
        constant = starts.shape[1] == 1
        fit = self.fit_from(
            starts[:, 0] * constant,
            hessian_factor=1 if self.classes == 2 else self.classes / (self.classes - 1),
            row_fraction=model.subsample,
        )
        fit.initial_scores, fit.float32_features = starts, True
        if not constant:
            fit.lack(
                "the model starts from another estimator (init), which is not a sum of trees.", Need.MARGINS
            )
        if model.loss != "log_loss":
            fit.settings = replace(fit.settings, loss=None)
            fit.lack(unknown_loss(f"the {model.loss} loss"), Need.GRADIENTS)
        return fit

    def starting_scores(self, X: Any) -> Floats:
        init = self.model.init_
        constant = init == "zero" or (isinstance(init, DummyClassifier) and init.strategy == "prior")
        return np.asarray(self.model._raw_predict_init(X[:1] if constant else X)).T

    def trees(self, start: int, stop: int) -> Trees:
        return self.with_hessians(read_trees(self._members(start, stop)))

    def leaves(self, X: Any, start: int, stop: int) -> NDArray[Any]:
        return np.array([member.tree.apply(X) for member in self._members(start, stop)])

    def leaf_masses(self, start: int, stop: int) -> Floats:
        trees = (member.tree for member in self._members(start, stop))
        return np.concatenate([tree.weighted_n_node_samples[tree.children_left < 0] for tree in trees])

    def _members(self, start: int, stop: int) -> list[Member]:
        return [
            Member(
                start + index + 1, output, grown.tree_, self.model.learning_rate * grown.tree_.value.ravel()
            )
            for (index, output), grown in np.ndenumerate(self._estimators[start:stop])
        ]
