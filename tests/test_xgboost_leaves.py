"""The quick way to each row's leaf, against XGBoost's own `pred_leaf`."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy import sparse

import boostmargin
from boostmargin.adapters.xgboost.leaves import LEAST_ROWS, read_leaves
from boostmargin.xgboost import MarginMonitor

MULTI = {"objective": "multi:softprob", "num_class": 3}
SETTINGS = {
    "binary": {},
    "intercept": {"base_score": 0.2, "scale_pos_weight": 3, "monotone_constraints": "(1,0,0,0)"},
    "multiclass": MULTI,
    "labels only": MULTI | {"objective": "multi:softmax", "base_score": 0.3},
    "forest": MULTI | {"num_parallel_tree": 2, "subsample": 0.5},
    "deep": {"max_depth": 14, "min_child_weight": 0},
    "pruned": {"tree_method": "exact", "gamma": 4},
    "no split": {"gamma": 1e9},
    "dropout": {"booster": "dart", "rate_drop": 0.5},
    "vector leaves": MULTI | {"multi_strategy": "multi_output_tree"},
}


def rows(classes=2):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(LEAST_ROWS, 4))
    y = np.digitize(X.sum(axis=1) + rng.normal(size=len(X)), np.linspace(-1, 1, classes - 1))
    return np.where(rng.random(X.shape) < 0.1, np.nan, X), y


def check(booster, matrix):
    before = booster.save_raw()
    for start, stop in ((0, 1), (1, 5)):
        expected = booster[start:stop].predict(matrix, pred_leaf=True).reshape(LEAST_ROWS, -1)
        np.testing.assert_array_equal(read_leaves(booster[start:stop], matrix), expected)
    assert booster.save_raw() == before


@pytest.mark.parametrize("name", SETTINGS)
def test_leaves_are_those_of_pred_leaf(name):
    params = {"objective": "binary:logistic", "nthread": 1} | SETTINGS[name]
    X, y = rows(params.get("num_class", 2))
    booster = xgb.train(params, xgb.DMatrix(X, y), 5)
    for model in (booster, pickle.loads(pickle.dumps(booster)), xgb.Booster(model_file=booster.save_raw())):
        check(model, xgb.DMatrix(X))
    check(booster, xgb.DMatrix(sparse.csr_array(np.nan_to_num(X))))


def test_categories_in_another_order_and_columns_named_like_the_models_keys():
    X, y = rows()
    names = ["tree_info", "trees", "size_leaf_vector", "left_children"]
    frame = pd.DataFrame(X, columns=names)
    frame["weight_drop"] = pd.Categorical(
        np.array(["trees", "version", *"abcdef"])[y * 3 + np.arange(len(y)) % 5]
    )
    booster = xgb.train({"nthread": 1}, xgb.DMatrix(frame, y, enable_categorical=True), 5)
    frame["weight_drop"] = frame.weight_drop.cat.reorder_categories(frame.weight_drop.cat.categories[::-1])
    check(booster, xgb.DMatrix(frame, enable_categorical=True))


@pytest.mark.parametrize("classes", [2, 3])
def test_a_large_replay_is_the_live_history(classes):
    X, y = rows(classes)
    monitor = MarginMonitor(report=None)
    model = xgb.XGBClassifier(n_estimators=40, max_depth=3, n_jobs=1, callbacks=[monitor]).fit(X, y)
    replayed = boostmargin.analyze(model, X, y)
    for name in ("train_error", "gamma_bound_1", "loo_loss"):
        np.testing.assert_allclose(replayed[name], monitor.history[name], rtol=1e-3)
