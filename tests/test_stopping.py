"""The stopping rule, and the arguments that callbacks share."""

import numpy as np
import pandas as pd
import pytest
from hosts import HOSTS, LGB, XGB, Spy, Valley, make_rows
from lightgbm import LGBMClassifier

from boostmargin import UnsupportedError
from boostmargin.bounds.gamma import GammaBound
from boostmargin.engine.stopping import Patience, patience_for

X, y = make_rows()
each_host = pytest.mark.parametrize("host", HOSTS, ids=lambda host: host.name)


@pytest.mark.parametrize(
    ("curve", "rule", "best", "stops_at"),
    [
        ([3, 2, 1, 2, 3, 4], Patience(2), 3, 5),
        ([3, 2, 3, 1, 3, 3], Patience(2), 4, 6),
        ([1, 1, 1, 1], Patience(2), 1, 3),
        ([4, 3, 2, 1], Patience(1), 4, None),
        ([1, 2, 5, 4, 6, 7], Patience(2, min_rounds=3), 4, 6),
        ([1, 2], Patience(1, min_rounds=5), 2, None),
        ([4, 3, 2, 1, 2, 2, 2], Patience(1, share=0.5), 4, 6),
        ([9, 2, 1.99, 1.98, 1.97, 1.96], Patience(2, least_gain=0.1), 4, 4),
        ([9, 2, 1.85, 1.7, 1.6, 1.65, 1.7], Patience(2, least_gain=0.1), 5, 6),
        ([9, 2, 1.7, 1.5, 1.3, 1.1], Patience(2, least_gain=0.1, late_round=3, late_factor=4), 5, 5),
        ([9, 2, 1.7, 1.5, 1.3, 1.1], Patience(2, least_gain=0.1, late_round=6, late_factor=4), 6, None),
        ([2.01, 2, 1.99, 1.98, 1.97, 1.96], Patience(2, least_gain=0.1), 6, None),
    ],
)
def test_this_curve_stops_here(curve, rule, best, stops_at):
    stopped = None
    for number, value in enumerate(curve, 1):
        rule.see(number, value)
        if number >= rule.deadline:
            stopped = number
            break
    assert (rule.best_round, stopped) == (best, stops_at)


@each_host
@pytest.mark.parametrize(("classes", "trees"), [(2, 1), (3, 3), (5, 4)])
def test_the_default_wait_is_the_documented_one(host, classes, trees):
    seen = []

    class Watching(Valley):
        def start(self, fit, options):
            seen.append(patience_for(fit, "loo_loss", None, None))
            return super().start(fit, options)

    monitor = host.Monitor(track=[Watching(3)], report=None)
    host.train(*make_rows(classes), 2, [monitor], {"learning_rate": 0.125})
    assert seen == [Patience(8, share=0.25, least_gain=0.003, late_round=160, late_factor=trees)]


@each_host
@pytest.mark.parametrize(
    ("stop_on", "column"),
    [(None, "loo_loss"), ("gamma", "gamma_bound_1"), (GammaBound(2 / 3), "gamma_bound_0.667")],
)
def test_stops_at_the_minimum_and_trains_no_round_too_many(host, stop_on, column):
    stop = host.Stopper(stop_on, patience=7, report=None)
    model = host.train(X, y, 2000, [stop])
    history = stop.history
    assert host.rounds(model) == history.best_round == history[column].argmin() + 1 == history.last_round - 7
    assert history.outcome == "stopped"


@each_host
def test_the_limit_is_not_called_a_stop(host):
    stop = host.Stopper(Valley(100), report=None)
    host.train(X, y, 9, [stop])
    assert (stop.history.outcome, stop.history.best_round) == ("limit", 9)


@each_host
def test_default_patience_follows_the_learning_rate(host):
    waits = []
    for rate in (0.1, 0.02):
        stop = host.Stopper(Valley(2), report=None)
        host.train(X, y, 500, [stop], {"learning_rate": rate})
        waits.append(stop.history.last_round - 2)
    assert waits[1] > 3 * waits[0]


@each_host
def test_min_rounds_is_kept(host):
    assert host.rounds(host.train(X, y, 50, [host.Stopper(Valley(2), min_rounds=11, report=None)])) == 11


@each_host
def test_every_records_a_subset_of_the_same_numbers_and_the_last_round(host):
    some, each = host.Monitor(every=4, report=None), host.Monitor(report=None)
    host.train(X, y, 10, [some, each])
    assert some.history["round"].tolist() == [4, 8, 10]
    for name in each.history:
        np.testing.assert_allclose(some.history[name], each.history[name][[3, 7, 9]], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("rounds", [9, 10, 13])
def test_every_changes_no_number_when_skipped_rounds_overflow_a_batch(rounds):
    some, each = (XGB.Monitor(every=every, per_row=True, report=None) for every in (8, 1))
    XGB.train(*make_rows(rows=45_000), rounds, [some, each])
    assert some.history["round"].tolist() == [8, rounds]
    for name in each.history:
        np.testing.assert_allclose(some.history[name], each.history[name][[7, -1]], rtol=1e-4, atol=1e-6)


@each_host
def test_holdout_is_not_certified_when_rows_were_copied_before_the_split(host):
    drawn = np.random.default_rng(0).integers(len(y), size=1200)
    monitor = host.Monitor(holdout=(X[drawn[900:]], y[drawn[900:]]), report=None)
    host.train(X[drawn[:900]], y[drawn[:900]], 5, [monitor])
    assert "holdout_certificate" not in monitor.history
    assert "copies" in monitor.history.absent["holdout_certificate"]


def test_lightgbm_holdout_columns_must_be_in_order():
    frame = pd.DataFrame(X, columns=list("abcde"))
    with pytest.raises(ValueError, match="training columns in order"):
        LGB.train(frame, y, 1, [LGB.Monitor(holdout=(frame.iloc[:9, ::-1], y[:9]))])


@each_host
def test_a_certificate_that_only_starts_below_100_percent_is_refused_too(host):
    with pytest.raises(UnsupportedError, match="vacuous"):
        host.train(X, y, 500, [host.Stopper("certificate")])


def test_xgboost_best_score_stays_the_validation_metric():
    log, evals = {}, [(XGB.matrix(*make_rows(seed=1)), "held")]
    model = XGB.train(X, y, 50, [XGB.Stopper(Valley(4))], evals=evals, evals_result=log, verbose_eval=False)
    assert model.best_score == log["held"]["logloss"][3]


def test_holdout_with_some_of_the_classes_is_read_by_the_training_labels():
    X, y = make_rows(3)
    monitor = LGB.Monitor(holdout=(X[y < 2], y[y < 2] + 1), report=None)
    model = LGBMClassifier(n_estimators=9, n_jobs=1, verbose=-1).fit(X, y + 1, callbacks=[monitor])
    assert monitor.history["holdout_error"][-1] == np.mean(model.predict(X[y < 2]) != y[y < 2] + 1)


@each_host
@pytest.mark.parametrize("every", [1, 50])
def test_a_vacuous_criterion_is_refused_early(host, every):
    spy = Spy()
    with pytest.raises(UnsupportedError, match=r"vacuous.*stop_on='loo'"):
        host.train(X, y, 500, [host.Stopper("rademacher", every=every, track=[spy])], {"learning_rate": 0.01})
    assert len(spy.scores) <= 5


def test_lightgbm_stops_when_it_can_no_longer_split():
    calls = []
    stop = LGB.Stopper(Valley(500), patience=3, report=None)
    model = LGB.train(X, y, 200, [stop, LGB.each_round(calls.append)], {"min_gain_to_split": 12})
    assert len(calls) == LGB.rounds(model) + 3


@each_host
@pytest.mark.parametrize(
    "spell", [lambda y: y, lambda y: 2 * y - 1, lambda y: pd.Series(np.where(y, "yes", "no"))]
)
def test_holdout_error_is_the_hosts_whatever_the_labels_are_called(host, spell):
    X_held, y_held = make_rows(seed=3)
    stop = host.Stopper("holdout", holdout=(X_held, spell(y_held)), report=None)
    model = host.train(X, y, 200, [stop])
    error = np.mean((host.scores(model, X_held)[:, 0] > 0) != y_held)
    assert (
        stop.history.at(stop.history.best_round)["holdout_error"]
        == error
        == min(stop.history["holdout_error"])
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"stop_on": "lou"}, "stop_on must be one of 'loo'.*got 'lou'"),
        ({"track": ["gamma", 3]}, "track must be one of.*got 3"),
        ({"report": "loud"}, "report must be one of 'live'"),
        ({"patience": 0}, "patience must be a whole number"),
        ({"min_rounds": 2.5}, "min_rounds must be a whole number"),
        ({"every": None}, "every must be a whole number"),
        ({"confidence": 95}, "confidence must be between 0 and 1"),
        ({"holdout": X}, "holdout must be a pair"),
    ],
)
def test_a_bad_argument_is_refused_at_once(arguments, message):
    with pytest.raises(ValueError, match=message):
        XGB.Stopper(**arguments)


@each_host
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"groups": [1, 2, 3]}, "groups must have a value for each of the 300"),
        ({"groups": np.where(y, 1, np.nan)}, "groups has missing values"),
        ({"groups": np.zeros(300)}, "groups must have at least two"),
        ({"holdout": (X[:, :2], y)}, "holdout's X must have"),
        ({"holdout": (X, np.arange(300))}, "holdout's y must have"),
        ({"data": (X[:9], y[:9])}, "data must be"),
        ({"stop_on": "holdout"}, r"Pass holdout=\(X, y\)"),
    ],
)
def test_an_argument_that_does_not_fit_the_rows_is_refused_in_the_first_round(host, arguments, message):
    with pytest.raises(ValueError, match=message):
        host.train(X, y, 1, [host.Stopper(**arguments)])


def test_the_wrong_hosts_callback_is_named():
    with pytest.raises(TypeError, match=r"boostmargin\.lightgbm"):
        LGB.train(X, y, 2, [XGB.Stopper()])
