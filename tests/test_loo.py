"""The leave-one-out estimate, as users meet it."""

import numpy as np
import pytest
from hosts import HOSTS, LGB, XGB, assert_same_numbers, margins_of
from scipy.special import expit, log_softmax
from sklearn.metrics import average_precision_score, roc_auc_score

from boostmargin.bounds.loo import LeaveOneOut, sample

each_host = pytest.mark.parametrize("host", HOSTS, ids=lambda host: host.name)
FLEXIBLE = {XGB: {"max_depth": 5, "learning_rate": 0.2}, LGB: {"num_leaves": 24, "learning_rate": 0.2}}


def problem(rows, classes=2, seed=0, shift=0.0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 6)).astype(np.float32)
    logits = np.column_stack([np.zeros(rows), 1.5 * X[:, 0] + X[:, 1] * X[:, 2] + shift, 2 * X[:, 3]])
    return X, (logits[:, :classes] + random.gumbel(size=(rows, classes))).argmax(axis=1)


def loss_and_error(host, model, X, y, weights=None, matrix=None):
    scores = host.scores(model, X, matrix)
    logits = scores if scores.shape[1] > 1 else np.column_stack([0 * scores, scores])
    losses = -log_softmax(logits, axis=1)[np.arange(len(y)), y]
    return np.average(losses, weights=weights), np.mean(margins_of(scores, y) <= 0)


def stopped(host, X, y, params=None, matrix=None, earlier=None, **options):
    stop = host.Stopper(report=None, **options)
    model = host.train(X, y, 300, [stop], FLEXIBLE[host] | (params or {}), matrix, earlier)
    return model, stop.history, stop.history.at(stop.history.best_round)


def watched(host, X, y, rounds, params=None, matrix=None, earlier=None, **options):
    monitor = host.Monitor(**{"track": ["loo"], "report": None} | options)
    model = host.train(X, y, rounds, [monitor], FLEXIBLE[host] | (params or {}), matrix, earlier)
    return model, monitor


@each_host
@pytest.mark.parametrize("classes", [2, 3])
def test_stops_near_the_best_round_and_knows_its_error(host, classes):
    (X, y), test = problem(1500, classes), problem(6000, classes, seed=1)
    model, history, best = stopped(host, X, y)
    loss, error = loss_and_error(host, model, *test)
    others = [
        loss_and_error(host, host.train(X, y, rounds, params=FLEXIBLE[host]), *test)[0]
        for rounds in (7, 15, 30)
    ]
    assert loss < 1.02 * min(others)
    assert best["loo_error_low"] < error < best["loo_error_high"]
    assert best["train_error"] < best["loo_error_low"]
    assert best["loo_loss"] == pytest.approx(loss, rel=0.08)
    assert history.kind("loo_error") == "estimate"


@each_host
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("seed", range(2))
def test_pure_noise_stops_at_once_with_an_error_near_chance(host, classes, seed):
    random = np.random.default_rng(seed)
    _, history, best = stopped(host, random.normal(size=(1500, 10)), random.integers(classes, size=1500))
    assert history.best_round <= 5
    assert best["loo_error"] == pytest.approx(1 - 1 / classes, abs=0.07)


@each_host
def test_duplicate_and_constant_columns_change_nothing(host):
    X, y = problem(800)
    plain, padded = (
        stopped(host, table, y)[2] for table in (X, np.column_stack([X, X[:, :2], np.ones(800)]))
    )
    assert padded["round"] == plain["round"]
    assert padded["loo_loss"] == pytest.approx(plain["loo_loss"], rel=2e-3)


@each_host
@pytest.mark.parametrize("classes", [2, 3])
def test_batching_changes_nothing(host, classes):
    X, y = problem(400, classes)
    whole, sparse = (watched(host, X, y, 40, every=every)[1].history for every in (1, 5))
    np.testing.assert_allclose(sparse["loo_loss"], whole["loo_loss"][4::5], rtol=1e-4)


@each_host
def test_weights_define_the_loss_but_not_the_plain_error(host):
    (X, y), (X_test, y_test) = problem(6000, shift=-2.5), problem(40_000, seed=1, shift=-2.5)
    model, _, best = stopped(host, X, y, {"scale_pos_weight": 6})
    weights = np.where(y_test, 6, 1)
    loss, error = loss_and_error(host, model, X_test, y_test, weights)
    wrong = margins_of(host.scores(model, X_test), y_test) <= 0
    assert best["loo_loss"] == pytest.approx(loss, rel=0.08)
    assert best["loo_error"] == pytest.approx(error, abs=0.03)
    assert best["loo_weighted_error"] == pytest.approx(np.average(wrong, weights=weights), abs=0.035)


@each_host
@pytest.mark.parametrize(("params", "slack"), [({"reg_alpha": 8}, 0.05), ({"reg_lambda": 100}, 0.07)])
def test_a_strong_penalty_does_not_hide_the_pull(host, params, slack):
    gaps = []
    for seed in range(3):
        X, y = problem(2000, seed=seed)
        model, monitor = watched(host, X, y, 100, params)
        truth = loss_and_error(host, model, *problem(40_000, seed=9))[0]
        gaps.append(monitor.history["loo_loss"][-1] / truth - 1)
    assert abs(np.mean(gaps)) < slack


@each_host
def test_sampling_the_common_class_does_not_overcharge_the_rare_one(host, monkeypatch):
    X, y = problem(30_000, shift=-6)
    sampled = watched(host, X, y, 40, {"learning_rate": 0.1})[1].history
    monkeypatch.setattr(sample, "LEAST_ROWS", len(y))
    whole = watched(host, X, y, 40, {"learning_rate": 0.1})[1].history
    assert sampled["loo_loss"][-1] == pytest.approx(whole["loo_loss"][-1], rel=0.04)


def test_the_scale_of_the_weights_is_immaterial():
    X, y = problem(500)
    weights = np.random.default_rng(0).uniform(0.5, 2, 500)
    one, other = (watched(LGB, X, y, 15, matrix={"weight": scale * weights})[1].history for scale in (1, 64))
    assert_same_numbers(one, other)


def test_the_sigmoid_is_immaterial():
    X, y = problem(500)
    one, other = (watched(LGB, X, y, 15, {"sigmoid": sigmoid})[1].history for sigmoid in (1, 2))
    np.testing.assert_allclose(one["loo_loss"], other["loo_loss"], rtol=1e-3)


def test_a_schedule_is_read_from_the_trees():
    import xgboost

    X, y = problem(500)
    expected = watched(XGB, X, y, 15, {"learning_rate": 0.05})[1].history
    monitor = XGB.Monitor(track=["loo"], report=None)

    class Schedule(xgboost.callback.TrainingCallback):
        def before_iteration(self, model, epoch, evals_log):
            model.set_param("learning_rate", 0.05)

        def after_iteration(self, model, epoch, evals_log):
            model.set_param("learning_rate", 0.9)

    XGB.train(X, y, 15, [Schedule(), monitor], FLEXIBLE[XGB])
    np.testing.assert_allclose(monitor.history["loo_loss"], expected["loo_loss"], rtol=1e-3)


@each_host
def test_a_useless_category_with_many_levels_is_not_mistaken_for_signal(host):
    (X, y), (X_test, y_test) = problem(4000), problem(6000, seed=1)
    for table in (X, X_test):
        table[:, 5] = np.random.default_rng(len(table)).integers(300, size=len(table))
    matrix = {"categorical": [5]}
    model, _, best = stopped(host, X, y, {"max_cat_to_onehot": 4}, matrix=matrix)
    assert best["loo_error"] == pytest.approx(
        loss_and_error(host, model, X_test, y_test, None, matrix)[1], abs=0.04
    )


@each_host
def test_earlier_rounds_are_charged_only_if_they_saw_these_rows(host):
    X, y = problem(1000)
    whole = watched(host, X, y, 21)[1].history
    same = watched(host, X, y, 1, earlier=host.train(X, y, 20, params=FLEXIBLE[host]))[1].history
    assert same["loo_loss"][0] == pytest.approx(whole["loo_loss"][-1], rel=0.1)

    earlier = host.train(*problem(2500, seed=1), 20, params=FLEXIBLE[host])
    fresh = watched(host, X, y, 1, earlier=earlier)[1].history
    assert fresh["loo_loss"][0] == pytest.approx(loss_and_error(host, earlier, X, y)[0], rel=0.015)


@each_host
def test_a_sample_stands_for_all_rows(host, monkeypatch):
    X, y = problem(6000, shift=-3.5)
    whole = watched(host, X, y, 25)[1].history
    monkeypatch.setattr(sample, "LEAST_ROWS", 2000)
    sampled = watched(host, X, y, 25)[1].history
    assert not np.array_equal(sampled["loo_loss"], whole["loo_loss"])
    np.testing.assert_allclose(sampled["loo_loss"], whole["loo_loss"], rtol=0.04)
    # Asking for every row's score must not move the estimate.
    assert_same_numbers(watched(host, X, y, 25, per_row=True)[1].history, sampled)


@each_host
def test_auc_and_average_precision_are_near_the_test_values(host):
    (X, y), (X_test, y_test) = problem(3000, shift=-2), problem(9000, seed=1, shift=-2)
    model, history, best = stopped(host, X, y, stop_on="loo_auc")
    chances = expit(host.scores(model, X_test)[:, 0])
    assert best["loo_auc"] == history["loo_auc"].max()
    assert best["loo_auc"] == pytest.approx(roc_auc_score(y_test, chances), abs=0.025)
    assert best["loo_average_precision"] == pytest.approx(average_precision_score(y_test, chances), abs=0.06)


@pytest.mark.parametrize(("name", "pick"), [("loo_error", np.min), ("loo_average_precision", np.max)])
def test_the_stop_follows_the_estimate_asked_for(name, pick):
    _, history, best = stopped(XGB, *problem(600, 3), stop_on=name)
    assert history.criterion == name
    assert best[name] == pick(history[name])


def test_an_unknown_estimate_is_refused():
    with pytest.raises(ValueError, match=r"follow must be one of 'loss'.*got 'f1'"):
        LeaveOneOut("f1")


@each_host
def test_continuing_an_overfitted_model_does_not_flatter_it(host):
    X, y = problem(600)
    _, continued = watched(host, X, y, 1, earlier=host.train(X, y, 100, params=FLEXIBLE[host]))
    _, whole = watched(host, X, y, 101)
    assert continued.history["loo_error"][-1] == pytest.approx(whole.history["loo_error"][-1], abs=0.04)


@each_host
def test_a_model_that_only_ties_is_estimated_at_chance(host):
    _, _, best = stopped(host, np.zeros((100, 2)), np.arange(100) % 2)
    assert best["loo_error"] == pytest.approx(0.5)
