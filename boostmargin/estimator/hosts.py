"""How each library's classifier takes a round count, callbacks and held-out rows."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing
from sklearn.utils.class_weight import compute_sample_weight

from boostmargin.arrays import Floats, Ints
from boostmargin.callback import Callback
from boostmargin.engine.labels import codes_in
from boostmargin.errors import UnsupportedError


@dataclass(frozen=True)
class Data:
    """Rows as the user gave them, with `y` as a flat array."""

    X: Any
    y: Any
    weights: Floats | None

    def take(self, rows: Ints) -> "Data":
        weights = None if self.weights is None else self.weights[rows]
        return Data(_safe_indexing(self.X, rows), self.y[rows], weights)


class Host(ABC):
    """Trains plain copies of the user's estimator, which is never changed."""

    module: ClassVar[str]
    """Where this host's `BoundEarlyStopping` is."""
    round_count: ClassVar[str] = "n_estimators"
    own_stopping: ClassVar[tuple[str, ...]] = ()
    """Other parameters that would decide the round count."""
    predicts_codes: ClassVar[bool] = False
    """It knows classes only as 0, 1, 2 and so on."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fresh(self, rounds: int, **changes: Any) -> Any:
        kept = {k: v for k, v in self.estimator.get_params(deep=False).items() if k not in self.own_stopping}
        return clone(type(self.estimator)(**kept | {self.round_count: rounds} | changes))

    def fit(self, rounds: int, data: Data, ours: list[Any], given: Mapping[str, Any]) -> Any:
        """Train for up to `rounds` rounds, with our callbacks ahead of any in the `given` fit parameters."""
        callbacks = [*ours, *(given.get("callbacks") or ())]
        arguments = {**given, "sample_weight": data.weights, "callbacks": callbacks}
        return self.fresh(rounds).fit(data.X, data.y, **arguments)

    @abstractmethod
    def rounds(self, model: Any) -> int:
        """How many rounds a fitted model has."""

    def without_watchers(self, given: Mapping[str, Any]) -> tuple["Host", dict[str, Any]]:
        """This host and the fit parameters, less whatever only watches: for fits that are thrown away."""
        watching = ("eval_", "callbacks", "monitor", "verbose", "sample_weight_eval_set")
        return self, {name: value for name, value in given.items() if not name.startswith(watching)}

    def held_out(self, rounds: int, train: Data, test: Data, given: Mapping[str, Any]) -> Floats:
        """Log loss and error on `test` after each round, shape (2, rounds), weighted as the training loss."""
        model = self.fit(rounds, train, [], given)
        own = np.arange(len(test.y)), model.classes_.searchsorted(test.y)
        by_round = (
            (-np.log(np.maximum(chances[own], 1e-15)), chances.argmax(axis=1) != own[1])
            for chances in model.staged_predict_proba(test.X)
        )
        return np.array([np.average(pair, axis=1, weights=test.weights) for pair in by_round]).T


class AdaBoostHost(Host):
    module, round_count = "boostmargin.adaboost", "n_rounds"

    def rounds(self, model: Any) -> int:
        return len(model.stumps_)


class GradientBoostingHost(Host):
    module, own_stopping = "boostmargin.sklearn", ("n_iter_no_change",)

    def fit(self, rounds: int, data: Data, ours: list[Any], given: Mapping[str, Any]) -> Any:
        monitors = [*ours, *filter(None, [given.get("monitor")])]

        def each_monitor(*arguments: Any) -> bool:
            stops = [monitor(*arguments) for monitor in monitors]
            return any(stops)

        arguments = {**given, "sample_weight": data.weights, "monitor": each_monitor}
        return self.fresh(rounds).fit(data.X, data.y, **arguments)

    def rounds(self, model: Any) -> int:
        return len(model.estimators_)


class XGBoostHost(Host):
    module, own_stopping, predicts_codes = "boostmargin.xgboost", ("early_stopping_rounds",), True

    def fit(self, rounds: int, data: Data, ours: list[Any], given: Mapping[str, Any]) -> Any:
        classes, codes = np.unique(data.y, return_inverse=True)
        # XGBoost prints whatever is in its log, and log=True is not a request for that.
        arguments = {"verbose": bool(given.get("eval_set")), **given, "sample_weight": data.weights}
        if given.get("eval_set"):
            arguments["eval_set"] = [(X, codes_in(classes, y, "eval_set's y")) for X, y in given["eval_set"]]
        # The user's own objects, as in a plain fit: a copy of a tracker or a pruner reports to nobody.
        theirs = self.estimator.callbacks or []
        model = self.fresh(rounds, callbacks=None).set_params(callbacks=[*ours, *theirs])
        model.fit(data.X, codes, **arguments)
        if ours:  # The model is cut already, and would ignore any trees that are later added past this mark.
            model.get_booster().set_attr(best_iteration=None, best_score=None)
        model.callbacks = [each for each in theirs if not isinstance(each, Callback)] or None
        return model

    def rounds(self, model: Any) -> int:
        return int(model.get_booster().num_boosted_rounds())

    def without_watchers(self, given: Mapping[str, Any]) -> tuple[Host, dict[str, Any]]:
        from xgboost.callback import LearningRateScheduler

        plain = copy.copy(self.estimator)
        plain.callbacks = [each for each in plain.callbacks or () if isinstance(each, LearningRateScheduler)]
        return XGBoostHost(plain), super().without_watchers(given)[1]

    def held_out(self, rounds: int, train: Data, test: Data, given: Mapping[str, Any]) -> Floats:
        classes, scored = np.unique(train.y), copy.copy(self.estimator)
        scored.eval_metric = ["logloss", "error"] if len(classes) == 2 else ["mlogloss", "merror"]
        if scored.objective == "binary:logitraw":
            raise UnsupportedError(
                "cv= needs probabilities, and 'binary:logitraw' gives none. Use 'binary:logistic'."
            )
        weights = _scale_positives(test, classes, scored.scale_pos_weight)
        watch = {"eval_set": [(test.X, test.y)], "sample_weight_eval_set": [weights], "verbose": False}
        log = XGBoostHost(scored).fit(rounds, train, [], {**given, **watch}).evals_result()["validation_0"]
        return np.array([log[metric] for metric in scored.eval_metric])


class LightGBMHost(Host):
    module = "boostmargin.lightgbm"
    own_stopping = (
        *("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round", "num_rounds"),
        *("nrounds", "num_boost_round", "max_iter"),
        *("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change"),
    )

    def rounds(self, model: Any) -> int:
        return int(model.booster_.current_iteration())

    def without_watchers(self, given: Mapping[str, Any]) -> tuple[Host, dict[str, Any]]:
        schedules = [each for each in given.get("callbacks") or () if getattr(each, "before_iteration", 0)]
        return self, super().without_watchers(given)[1] | {"callbacks": schedules}

    def held_out(self, rounds: int, train: Data, test: Data, given: Mapping[str, Any]) -> Floats:
        settings = self.estimator.get_params()
        if callable(settings["objective"]):
            raise UnsupportedError(
                "cv= compares log losses, and with a custom objective LightGBM gives no probabilities. "
                "Use a built-in objective, or lightgbm.cv with your own metric."
            )
        classes, firsts, counts = np.unique(train.y, return_index=True, return_counts=True)
        by_class = compute_sample_weight(settings["class_weight"], train.y)[firsts]
        factor = counts[0] / counts[1] if settings.get("is_unbalance") else settings.get("scale_pos_weight")
        weights = _scale_positives(test, classes, factor) * by_class[classes.searchsorted(test.y)]
        kind = "binary" if len(classes) == 2 else "multi"
        metrics = [f"{kind}_logloss", f"{kind}_error"]
        watch: dict[str, Any] = {"eval_set": [(test.X, test.y)]}
        if "eval_X" in inspect.signature(self.estimator.fit).parameters:  # 4.7 deprecates eval_set.
            watch = {"eval_X": (test.X,), "eval_y": (classes.searchsorted(test.y),)}
        watch |= {"eval_metric": list(metrics), "eval_sample_weight": [weights]}
        log = self.fit(rounds, train, [], {**given, **watch}).evals_result_["valid_0"]
        return np.array([log[metric] for metric in metrics])


HOSTS: dict[tuple[str, str], type[Host]] = {
    ("xgboost", "XGBClassifier"): XGBoostHost,
    ("lightgbm", "LGBMClassifier"): LightGBMHost,
    ("sklearn", "GradientBoostingClassifier"): GradientBoostingHost,
    ("boostmargin", "AdaBoost"): AdaBoostHost,
}


def host_of(estimator: object) -> Host:
    """Matched by name, so that no other host has to be installed."""
    ancestry = [(each.__module__.partition(".")[0], each.__name__) for each in type(estimator).__mro__]
    found = [HOSTS[ancestor] for ancestor in ancestry if ancestor in HOSTS]
    if not found or ("xgboost", "XGBRFClassifier") in ancestry:
        got = f"the class {estimator.__name__}" if isinstance(estimator, type) else type(estimator).__name__
        raise UnsupportedError(
            "estimator must be an instance of XGBClassifier, LGBMClassifier, GradientBoostingClassifier or "
            f"boostmargin.adaboost.AdaBoost; got {got}. In a Pipeline, wrap the last step alone."
        )
    return found[0](estimator)


def _scale_positives(data: Data, classes: Any, factor: float | None) -> Floats:
    """The rows' weights, with a two-class host's extra weight on the second class."""
    scales = np.where((data.y == classes[-1]) & (len(classes) == 2), factor or 1.0, 1.0)
    weights: Floats = scales if data.weights is None else scales * data.weights
    return weights
