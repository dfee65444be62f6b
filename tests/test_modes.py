"""Each training mode against the host's own predictions."""

from pathlib import Path

import numpy as np
import pytest
from hosts import LGB, XGB, Spy, Valley, make_rows, margins_of, walk
from modes import MODES, WEIGHTS, Mode, support_table, with_gaps

from boostmargin import UnsupportedError
from boostmargin.engine.fit import Need

ROUNDS = 6
SUPPORTED = [mode for mode in MODES if not mode.refused]


def random_mode(seed):
    random = np.random.default_rng(seed)
    choices = {
        XGB: {
            "eta": [0.01, 0.3, 1],
            "max_depth": [1, 4, 9],
            "lambda": [0, 1, 50],
            "alpha": [0, 2],
            "gamma": [0, 3],
            "subsample": [1, 0.5],
            "colsample_bylevel": [1, 0.5],
            "max_delta_step": [0, 0.3],
            "min_child_weight": [0.01, 1, 10],
            "tree_method": ["hist", "approx", "exact"],
            "monotone_constraints": ["(0)", "(0,0,0,1,-1)"],
        },
        LGB: {
            "learning_rate": [0.01, 0.3, 1],
            "num_leaves": [2, 9, 60],
            "min_data_in_leaf": [2, 20],
            "lambda_l2": [0.1, 50],
            "lambda_l1": [0, 2],
            "sigmoid": [1, 0.5],
            "bagging_fraction": [1, 0.5],
            "bagging_freq": [0, 2],
            "feature_fraction_bynode": [1, 0.5],
            "max_delta_step": [0, 0.3],
            "path_smooth": [0, 5],
            "boost_from_average": [True, False],
            "use_missing": [True, False],
            "max_bin": [4, 255],
        },
    }

    def pick(options):
        return options[random.integers(len(options))]

    host = pick([XGB, LGB])
    params = {name: pick(values) for name, values in choices[host].items()}
    return Mode(
        host,
        f"random {seed}",
        params,
        pick([2, 4]),
        pick([{}, WEIGHTS]),
        edit=with_gaps,
        earlier_rounds=pick([0, 2]),
    )


RANDOM = [random_mode(seed) for seed in range(16)]


def train(mode, rounds, *callbacks):
    """`rounds` counts those of the earlier model too."""
    X, y = mode.rows()
    earlier = None
    if mode.earlier_rounds:
        earlier = mode.host.train(X, y, mode.earlier_rounds, matrix=mode.matrix)
    callbacks = [*mode.callbacks(), *callbacks]
    return mode.host.train(X, y, rounds - mode.earlier_rounds, callbacks, mode.params, mode.matrix, earlier)


def scores(mode, model):
    return mode.host.scores(model, mode.rows()[0], mode.matrix)


@pytest.mark.parametrize("mode", SUPPORTED + RANDOM, ids=str)
def test_monitor_reads_the_hosts_margins_and_changes_nothing(mode):
    X, y = mode.rows()
    spy, margin_spy = Spy(), Spy(frozenset({Need.MARGINS}), "margin_spy")
    track = ["loo", "gamma", "rademacher", spy, margin_spy]
    monitor = mode.host.Monitor(track=track, report=None, holdout=(X, y))
    model = train(mode, ROUNDS, monitor)
    history = monitor.history

    assert mode.host.saved(model) == mode.host.saved(train(mode, ROUNDS))
    assert history.absent.keys() - {"margin_spy", "holdout", "holdout_certificate"} == mode.loses
    assert "holdout_certificate" not in history
    assert ("holdout" in history.absent) == ("offsets" in mode.matrix)
    assert history["round"].tolist() == list(range(mode.earlier_rounds + 1, mode.host.rounds(model) + 1))
    for number in history["round"].tolist():
        row = history.at(number)
        expected = margins_of(scores(mode, train(mode, number)), y)
        readable = np.abs(expected) < 20
        seen = margins_of(spy.scores[number], y)
        np.testing.assert_allclose(seen[readable], expected[readable], atol=2e-5)
        assert (np.abs(seen[~readable]) > 19).all()
        assert (expected <= -1e-5).mean() <= row["train_error"] <= (expected <= 1e-5).mean()
        assert row.get("holdout_error", row["train_error"]) == pytest.approx(row["train_error"], abs=0.004)
        if "margins" not in mode.loses and readable.all():
            np.testing.assert_allclose(
                margin_spy.margins[number] * row["normaliser"], np.sort(expected), atol=2e-5
            )

    if "margins" not in mode.loses:
        batches = spy.batches[-1:] if spy.batches[-1].restarts else spy.batches
        walked = spy.fit.intercept + sum(walk(mode.host, b.trees, X[:40], spy.fit.outputs) for b in batches)
        np.testing.assert_allclose(walked, scores(mode, model)[:40], atol=2e-5)
        assert np.abs(scores(mode, model)).max() <= history["normaliser"][-1] * (1 + 1e-5)


@pytest.mark.parametrize("mode", SUPPORTED, ids=str)
def test_errors_are_counted_alike_when_no_bound_reads_the_scores(mode):
    stop, monitor = (
        mode.host.Stopper(Valley(ROUNDS), report=None),
        mode.host.Monitor(track=Spy(), report=None),
    )
    train(mode, ROUNDS, stop)
    train(mode, ROUNDS, monitor)
    np.testing.assert_array_equal(stop.history["train_error"], monitor.history["train_error"])


@pytest.mark.parametrize("limit", [5, 30], ids=["limit first", "patience first"])
@pytest.mark.parametrize("mode", SUPPORTED, ids=str)
def test_stopped_model_is_a_plain_run_of_the_best_round(mode, limit):
    stop = mode.host.Stopper(Valley(4), patience=3, report=None)
    model, plain = train(mode, limit, stop), train(mode, 4)
    assert stop.history.best_round == mode.host.rounds(model) == mode.host.rounds(plain)
    np.testing.assert_array_equal(scores(mode, model), scores(mode, plain))
    np.testing.assert_array_equal(scores(mode, mode.host.reloaded(model)), scores(mode, plain))


@pytest.mark.parametrize("mode", [mode for mode in MODES if mode.refused or "loo" in mode.loses], ids=str)
def test_refusal_comes_in_the_first_round(mode):
    callback = mode.host.Monitor() if mode.refused else mode.host.Stopper()
    rounds = []
    with pytest.raises(UnsupportedError, match=mode.refused or "Cannot stop on 'loo'.*holdout="):
        train(mode, mode.earlier_rounds + ROUNDS, callback, mode.host.each_round(rounds.append))
    assert len(rounds) <= 1


@pytest.mark.parametrize("mode", [m for m in SUPPORTED if "loo" not in m.loses], ids=str)
def test_settings_and_weights_reproduce_the_hosts_first_hessian(mode):
    spy = Spy()
    train(mode, mode.earlier_rounds + 1, mode.host.Monitor(track=[spy], report=None))
    fit, trees = spy.fit, spy.batches[0].trees
    start = fit.settings.sigmoid * np.broadcast_to(fit.initial_scores, (fit.outputs, fit.rows))
    p = np.exp(start) / (np.exp(start).sum(axis=0) if fit.settings.loss == "softmax" else 1 + np.exp(start))
    hessians = fit.settings.hessian_factor * fit.settings.sigmoid**2 * p * (1 - p)
    if fit.settings.absolute_hessian:
        hessians = np.abs(p - (fit.labels == np.arange(fit.outputs)[:, None]))
    expected = (hessians * (1 if fit.weights is None else fit.weights)).sum(
        axis=1
    ) * fit.settings.row_fraction
    found = np.add.reduceat(trees.hessian, trees.first_leaf)[-fit.outputs :]
    grew = trees.size[-fit.outputs :] > 1
    assert grew.all() == ("no split" not in mode.name)
    np.testing.assert_allclose(
        found[grew], expected[grew], rtol=1e-3 if fit.settings.row_fraction == 1 else 0.15
    )


def test_docs_show_this_table():
    assert support_table() in (Path(__file__).parents[1] / "docs" / "support.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("classes", [2, 3])
def test_xgboost_without_its_c_library_in_reach_gives_the_same_history(monkeypatch, classes):
    direct, public = XGB.Monitor(report=None), XGB.Monitor(report=None)
    XGB.train(*make_rows(classes), ROUNDS, [direct])
    monkeypatch.setattr("boostmargin.adapters.xgboost.scores._PREDICT", None)
    XGB.train(*make_rows(classes), ROUNDS, [public])
    assert direct.history == public.history


def test_xgboost_scores_are_read_without_its_slow_wrapper(monkeypatch):
    monkeypatch.delattr("xgboost.Booster.predict")
    monitor = XGB.Monitor(report=None)
    XGB.train(*make_rows(3), ROUNDS, [monitor])
    assert len(monitor.history) == ROUNDS
