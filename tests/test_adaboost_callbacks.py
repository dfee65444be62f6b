"""Watching, stopping and replaying the reference AdaBoost."""

import pickle

import numpy as np
import pandas as pd
import pytest

from boostmargin import analyze
from boostmargin.adaboost import AdaBoost, BoundEarlyStopping, MarginMonitor
from boostmargin.adapters.adaboost import AdaBoostReplay
from boostmargin.bounds.loo.sample import Sample
from boostmargin.bounds.loo.voting import Ballot
from boostmargin.engine.history import Outcome
from boostmargin.engine.margins import SKETCH_LEVELS


def problem(n_rows=300, n_classes=2, signal=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 8))
    logits = signal * X[:, :n_classes] + rng.gumbel(size=(n_rows, n_classes))
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, logits.argmax(axis=1)


def watched(X, y, n_rounds=40, sample_weight=None, **options):
    monitor = MarginMonitor(report=None, **options)
    return AdaBoost(n_rounds).fit(X, y, sample_weight, callbacks=[monitor]), monitor.history


def assert_same(history, other):
    assert list(history) == list(other)
    for column in history:
        np.testing.assert_allclose(history[column], other[column], rtol=1e-6, err_msg=column)


def lead(scores, y):
    if scores.ndim == 1:
        return np.where(y, scores, -scores)
    own = np.eye(scores.shape[1], dtype=bool)[y]
    return scores[own] - np.where(own, -np.inf, scores).max(axis=1)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_margins_are_those_of_the_staged_predictions(n_classes):
    X, y = problem(n_classes=n_classes)
    model, history = watched(X, y)
    assert pickle.dumps(model) == pickle.dumps(AdaBoost(40).fit(X, y))
    assert history.outcome is Outcome.LIMIT
    for index, scores in enumerate(model.staged_decision_function(X)):
        margins = 2 * lead(scores, y) / history["normaliser"][index]
        assert history["train_error"][index] == np.mean(margins <= 0)
        expected = np.quantile(margins, SKETCH_LEVELS, method="inverted_cdf")
        np.testing.assert_allclose(history.sketches["train"][index], expected, atol=1e-6)


def test_the_normaliser_is_the_papers():
    model, history = watched(*problem(), n_rounds=8)
    assert all(stump.left != stump.right for stump in model.stumps_)
    np.testing.assert_allclose(history["normaliser"], 2 * np.cumsum(model.alphas_))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_trees_given_to_bounds_add_up_to_the_scores(n_classes):
    X, y = problem(n_classes=n_classes)
    y[:200] = 0  # So that some votes are constant.
    X = X[:, 7:]
    model = AdaBoost(30).fit(np.sign(X), y)
    assert {stump.left == stump.right for stump in model.stumps_} == {True, False}
    adapter = AdaBoostReplay(model, np.sign(X), y, None)
    *_, last = iter(adapter.read, None)
    trees = adapter.trees(0, last.number)
    scores, splits = np.zeros_like(last.scores), trees.splits
    for output, size, leaf, node in zip(
        trees.output, trees.size, trees.first_leaf, trees.first_split, strict=True
    ):
        if size == 2:
            values = np.sign(X[:, splits.feature[node]])
            left = np.where(np.isnan(values), splits.missing_left[node], values <= splits.threshold[node])
            leaf = ~np.where(left, splits.left[node], splits.right[node])
        scores[output] += trees.value[leaf]
    np.testing.assert_allclose(scores, last.scores, atol=1e-12)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("stop_on", ["loo", "gamma"])
@pytest.mark.parametrize(("limit", "outcome"), [(500, Outcome.STOPPED), (9, Outcome.LIMIT)])
def test_a_stopped_model_is_a_plain_run_of_the_best_round(n_classes, stop_on, limit, outcome):
    X, y = problem(n_classes=n_classes, signal=2)
    stop = BoundEarlyStopping(stop_on, patience=10, report=None)
    model = pickle.loads(pickle.dumps(AdaBoost(limit).fit(X, y, callbacks=[stop])))
    history = stop.history
    assert history.outcome is outcome
    assert history.best_round == history[history.criterion].argmin() + 1
    plain = AdaBoost(history.best_round).fit(X, y)
    assert (model.stumps_, model.alphas_, model.errors_) == (plain.stumps_, plain.alphas_, plain.errors_)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_replay_gives_the_live_history(n_classes):
    X, y = problem(n_classes=n_classes)
    X, y, weights = pd.DataFrame(X), np.array(list("abc"))[y], np.arange(len(y)) % 3
    model, history = watched(X, y, sample_weight=weights)
    assert_same(history, analyze(pickle.loads(pickle.dumps(model)), X, y, sample_weight=weights))


def test_replay_on_other_rows_gives_no_estimate():
    history = analyze(AdaBoost(20).fit(*problem()), *problem(seed=1))
    assert "loo_error" not in history
    assert "trained on" in history.absent["loo"]


def test_rows_of_zero_weight_are_absent_from_the_history():
    X, y = problem()
    kept, groups = np.arange(len(y)) % 4 > 0, np.arange(len(y)) // 3
    _, weighted = watched(X, y, sample_weight=kept, groups=groups)
    assert_same(weighted, watched(X[kept], y[kept], groups=groups[kept])[1])


def test_holdout_error_is_that_of_the_staged_predictions():
    X, y = problem(600, 3)
    words = np.array(list("abc"))[y]
    held = (np.arange(600) >= 300) & (y > 0)
    model, history = watched(X[:300], words[:300], holdout=(X[held], words[held]))
    expected = [np.mean(lead(scores, y[held]) <= 0) for scores in model.staged_decision_function(X[held])]
    np.testing.assert_allclose(history["holdout_error"], expected)
    with pytest.raises(ValueError, match="training labels"):
        watched(X, words, holdout=(X, y))


@pytest.mark.parametrize("order", [1, -1])
def test_a_monitor_beside_a_stopper_keeps_every_round(order):
    monitor, stop = MarginMonitor(report=None), BoundEarlyStopping(report=None)
    model = AdaBoost().fit(*problem(), callbacks=[monitor, stop][::order])
    assert len(model.stumps_) == stop.history.best_round < stop.history.last_round
    np.testing.assert_allclose(monitor.history["loo_loss"], stop.history["loo_loss"])


@pytest.mark.parametrize(("slope", "error"), [(1, 0), (0, 0.5)])
def test_a_fit_with_nothing_left_to_learn_counts_as_stopped(slope, error):
    y = np.arange(100) % 2
    stop = BoundEarlyStopping(report=None)
    AdaBoost().fit(slope * (y + np.arange(100) / 200)[:, None], y, callbacks=[stop])
    assert (stop.history.outcome, stop.history.best_round) == (Outcome.STOPPED, 1)
    assert stop.history["loo_error"][0] == pytest.approx(error, abs=0.02)


def test_an_interrupted_fit_keeps_its_rounds_and_the_callback_is_reusable():
    def interrupt(model, step):
        if len(model.stumps_) == 7:
            raise KeyboardInterrupt

    model, stop = AdaBoost(), BoundEarlyStopping(report=None)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*problem(), callbacks=[stop, interrupt])
    assert (len(model.stumps_), len(stop.history), stop.history.outcome) == (7, 7, Outcome.ENDED)
    model.fit(*problem(), callbacks=[stop])
    assert stop.history.outcome is Outcome.STOPPED


@pytest.mark.parametrize("n_classes", [2, 4])
def test_pure_noise_stops_at_once_near_chance(n_classes):
    stop, estimates = BoundEarlyStopping(report=None), []
    for seed in range(4):
        AdaBoost().fit(*problem(2000, n_classes, signal=0, seed=seed), callbacks=[stop])
        assert stop.history.best_round <= 15
        estimates.append(stop.history.at(stop.history.best_round)["loo_error"])
    assert np.mean(estimates) == pytest.approx(1 - 1 / n_classes, abs=0.04)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("copies", [1, 3])
def test_the_estimate_follows_the_test_error_of_an_overfitted_model(n_classes, copies):
    X, y = problem(4400, n_classes)
    rows = np.repeat(np.arange(400), copies)
    model, history = watched(X[rows], y[rows], 200, track="loo", groups=rows)
    test_error = 1 - model.score(X[400:], y[400:])
    assert history["train_error"][-1] < test_error - 0.1
    assert history["loo_error"][-1] == pytest.approx(test_error, abs=0.06)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("copies", [1, 2])
def test_with_no_choice_of_stump_the_estimate_matches_refitting(n_classes, copies):
    y = np.arange(120) % n_classes
    X = ((y == 1) ^ (np.random.default_rng(0).random(120) < 0.35))[:, None] & (y < 2)[:, None]
    weights = np.where(y == 2, 0.7, 1)  # So that classes 0 and 1 win their sides with any row left out.
    losses = []
    for row in range(120):
        others = AdaBoost(1).fit(X, y, copies * weights * (np.arange(120) != row))
        losses.append(-np.log(others.predict_proba(X[[row]])[0, y[row]]))
    rows = np.repeat(np.arange(120), copies)
    model, history = watched(X[rows], y[rows], 1, weights[rows], track="loo", groups=rows)
    training = np.average(-np.log(model.predict_proba(X)[np.arange(120), y]), weights=weights)
    optimism = np.average(losses, weights=weights) - training
    assert history["loo_loss"][0] - training == pytest.approx(optimism, rel=0.2)


def test_sparse_recording_and_per_row_output_leave_the_estimate_as_it_is():
    X, y = problem(n_classes=3)
    monitor = MarginMonitor(every=7, per_row=True, report=None)
    AdaBoost(40).fit(X, y, callbacks=[monitor])
    rounds, dense = monitor.history["round"], watched(X, y)[1]
    assert list(rounds) == [7, 14, 21, 28, 35, 40]
    for column in ("loo_loss", "loo_error"):
        np.testing.assert_allclose(monitor.history[column], dense[column][rounds - 1], rtol=1e-5)
    own = monitor.rows.probabilities[np.arange(len(y)), y]
    assert -np.log(own).mean() == pytest.approx(monitor.history["loo_loss"].min(), rel=1e-5)


def test_separable_rows_never_earn_an_estimate_of_zero():
    X = np.random.default_rng(0).normal(size=(2060, 2))
    y = X.sum(axis=1) > 0
    model, history = watched(X[:60], y[:60], 600, track="loo")
    test_error = 1 - model.score(X[60:], y[60:])
    assert history["train_error"][-1] == 0
    assert test_error / 2 < history["loo_error"][-1] < 3 * test_error


@pytest.mark.parametrize(("rows", "least"), [(2, 0.5), (4, 0.3), (20, 0.1), (200, 0.01)])
def test_a_lone_row_set_apart_is_not_taken_for_a_perfect_model(rows, least):
    history = watched(np.arange(rows)[:, None], np.arange(rows) == 0, track="loo")[1]
    assert history["train_error"][-1] == 0
    assert history["loo_error_low"][-1] < least <= history["loo_error"][-1] < history["loo_error_high"][-1]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_votes_alone_give_back_the_boosting_weights(n_classes):
    X, y = problem(300, n_classes)
    weights, seen = np.random.default_rng(0).uniform(0.5, 2, 300), []
    model = AdaBoost(30).fit(X, y, weights, callbacks=[lambda _, step: seen.append(step.weights)])
    adapter = AdaBoostReplay(model, X, y, weights)
    fit = adapter.describe()
    logits = np.array([round.scores.astype(np.float32) for round in iter(adapter.read, None)])
    votes = Ballot(fit, Sample.draw(fit)).count(adapter.trees(0, 30), logits)
    np.testing.assert_allclose(votes.says * (1 - 1 / n_classes), seen, rtol=1e-4)
