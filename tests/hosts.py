"""XGBoost and LightGBM behind the same few calls, and small bounds that expose or steer the engine."""

from dataclasses import dataclass, field

import lightgbm as lgb
import numpy as np
import xgboost as xgb

import boostmargin.lightgbm
import boostmargin.xgboost
from boostmargin import Bound, Column, Kind, Meter
from boostmargin.engine.fit import Need


def make_rows(classes=2, rows=300, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 5)).astype(np.float32)
    signal = X[:, 0] + X[:, 1] * X[:, 2] + 0.7 * random.normal(size=rows)
    return X, np.digitize(signal, np.quantile(signal, np.linspace(0, 1, classes + 2)[2:-1]))


class XGBoost:
    name = "XGBoost"
    Monitor, Stopper = boostmargin.xgboost.MarginMonitor, boostmargin.xgboost.BoundEarlyStopping

    def task(self, classes):
        return (
            {"objective": "binary:logistic"}
            if classes == 2
            else {"objective": "multi:softprob", "num_class": classes}
        )

    def matrix(self, X, y, offsets=None, categorical=(), **given):
        if categorical:
            types = ["c" if j in categorical else "q" for j in range(X.shape[1])]
            given |= {"feature_types": types, "enable_categorical": True}
        return xgb.DMatrix(X, y, base_margin=offsets, nthread=1, **given)

    def train(self, X, y, rounds, callbacks=(), params=None, matrix=None, earlier=None, **given):
        params = {
            "nthread": 1,
            "max_depth": 3,
            "verbosity": 0,
            **self.task(max(2, int(np.max(y)) + 1)),
            **(params or {}),
        }
        if callable(params["objective"]):
            given["obj"] = params.pop("objective")
        data = self.matrix(X, y, **(matrix or {}))
        return xgb.train(params, data, rounds, callbacks=list(callbacks), xgb_model=earlier, **given)

    def scores(self, model, X, matrix=None):
        given = {name: value for name, value in (matrix or {}).items() if name != "weight"}
        return model.predict(self.matrix(X, None, **given), output_margin=True).reshape(X.shape[0], -1)

    def goes_left(self, value, threshold, levels):
        return value < threshold if levels is None else value not in levels

    def rounds(self, model):
        return model.num_boosted_rounds()

    def saved(self, model):
        return bytes(model.save_raw())

    def reloaded(self, model):
        return xgb.Booster(model_file=model.save_raw())

    def each_round(self, act):
        """A callback of the user's own. `act(rounds so far)` returns True to stop."""

        class Own(xgb.callback.TrainingCallback):
            def after_iteration(self, model, epoch, evals_log):
                return bool(act(epoch + 1))

        return Own()


class LightGBM:
    name = "LightGBM"
    Monitor, Stopper = boostmargin.lightgbm.MarginMonitor, boostmargin.lightgbm.BoundEarlyStopping

    def task(self, classes):
        return {"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": classes}

    def matrix(self, X, y, offsets=None, categorical=(), **given):
        return lgb.Dataset(X, y, init_score=offsets, categorical_feature=list(categorical) or "auto", **given)

    def train(self, X, y, rounds, callbacks=(), params=None, matrix=None, earlier=None, **given):
        base = {"num_threads": 1, "num_leaves": 6, "verbosity": -1, "force_col_wise": True}
        params = {**base, **self.task(max(2, int(np.max(y)) + 1)), **(params or {})}
        params = {name: value for name, value in params.items() if value is not None}
        data = self.matrix(X, y, **(matrix or {}))
        return lgb.train(params, data, rounds, callbacks=list(callbacks), init_model=earlier, **given)

    def scores(self, model, X, matrix=None):
        raw = model.predict(X, raw_score=True, num_threads=1).reshape(X.shape[0], -1)
        raw = raw / model.current_iteration() if model.params.get("boosting") == "rf" else raw
        offsets = (matrix or {}).get("offsets")
        return raw if offsets is None else raw + offsets.reshape(raw.shape)

    def goes_left(self, value, threshold, levels):
        return value <= threshold if levels is None else value in levels

    def rounds(self, model):
        return model.current_iteration()

    def saved(self, model):
        return model.model_to_string()

    def reloaded(self, model):
        loaded = lgb.Booster(model_str=model.model_to_string())
        loaded.params = model.params
        return loaded

    def each_round(self, act):
        def own(env):
            if act(env.iteration + 1):
                raise lgb.callback.EarlyStopException(env.iteration, [])

        return own


XGB, LGB = HOSTS = XGBoost(), LightGBM()


def margins_of(scores, y):
    """The definition, for scores of shape (rows, outputs)."""
    if scores.shape[1] == 1:
        return np.where(y > 0, 1, -1) * scores[:, 0]
    own = np.arange(scores.shape[1]) == y[:, None]
    return scores[own] - np.where(own, -np.inf, scores).max(axis=1)


def assert_same_numbers(one, other):
    """Up to the rounding that comes of cutting batches in other places."""
    assert list(one) == list(other)
    for name in one:
        np.testing.assert_allclose(one[name], other[name], rtol=1e-4, atol=1e-6, err_msg=name)


def walk(host, trees, X, outputs):
    """The scores that the engine's reading of some trees gives, one row and one node at a time."""
    splits, scores = trees.splits, np.zeros((len(X), outputs))
    zero_missing = np.broadcast_to(splits.zero_missing, len(splits.feature))
    for tree in range(len(trees)):
        for row, x in enumerate(X):
            node = trees.first_split[tree] if trees.size[tree] > 1 else ~trees.first_leaf[tree]
            while node >= 0:
                value = x[splits.feature[node]]
                if np.isnan(value) or (value == 0 and zero_missing[node]):
                    left = splits.missing_left[node]
                else:
                    left = host.goes_left(value, splits.threshold[node], splits.levels.get(node))
                node = splits.left[node] if left else splits.right[node]
            scores[row, trees.output[tree]] += trees.value[~node]
    return scores


@dataclass(eq=False)
class Spy(Bound, Meter):
    """Keeps what the engine shows to bounds."""

    needs: frozenset = frozenset()
    name: str = "spy"
    scores: dict = field(default_factory=dict)
    batches: list = field(default_factory=list)
    margins: dict = field(default_factory=dict)
    kind = Kind.OBSERVED

    def start(self, fit, options):
        self.fit, self.columns = fit, {self.name: Column(self.kind, self.name)}
        return self

    def observe(self, round):
        rows = np.array([2, 0])
        sampled = round.scores_of(rows)
        self.scores[round.number] = round.scores_of(None).T
        np.testing.assert_array_equal(sampled, round.scores[:, rows])

    def measure(self, batch):
        self.batches.append(batch)
        if Need.MARGINS in self.needs:
            normalised = batch.margins.ordered / np.maximum(batch.normaliser[:, None], 1e-300)
            self.margins |= dict(zip(batch.rounds.tolist(), normalised, strict=True))
        return {self.name: batch.rounds * 0.0}


@dataclass(frozen=True)
class Valley(Bound):
    """A criterion whose best round is known, and which can be made to fail."""

    best: int
    fails_at: int = 10**9
    name = "valley"
    kind = Kind.OBSERVED
    needs = frozenset()

    def start(self, fit, options):
        return Distance(self)


class Distance(Meter):
    def __init__(self, valley):
        self.valley, self.columns = valley, {"valley": Column(Kind.OBSERVED, "valley")}

    def measure(self, batch):
        if batch.rounds[-1] >= self.valley.fails_at:
            raise OSError("no space left")
        return {"valley": np.abs(batch.rounds - self.valley.best)}
