"""Each named bound records what its plain function gives for the host's own model."""

import math

import lightgbm
import numpy as np
import pytest
import xgboost
from hosts import Valley
from scipy import stats

import boostmargin.adaboost
import boostmargin.lightgbm
import boostmargin.xgboost
from boostmargin import Bound, Column, Kind, theory
from boostmargin.bounds.forests import ModelMeter
from boostmargin.bounds.kp import KoltchinskiiPanchenkoBound
from boostmargin.bounds.stumps import StumpRademacherBound
from boostmargin.engine import recorder
from boostmargin.theory import Forest, Split, Tree

ROWS, ROUNDS = 20_000, 6
PARTS = ["compression", "pac_bayes", "rademacher", "rademacher_stumps"]


def problem(rows, seed=0, classes=2):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=(rows, 2)), rng.integers(4, size=rows)]
    score = X[:, 0] + 0.2 * X[:, 1] + 0.5 * (X[:, 2] % 2) + 0.1 * rng.normal(size=rows)
    X[::50, 1] = np.nan
    return X, np.digitize(score, np.linspace(0, 1, classes - 1))


def watch(X, y, leaves=3, categorical="auto", params=None, **options):
    params = {"objective": "binary", "num_leaves": leaves, "learning_rate": 0.5} | (params or {})
    monitor = boostmargin.lightgbm.MarginMonitor(report=None, data=X, **options)
    data = lightgbm.Dataset(X, y, categorical_feature=categorical)
    booster = lightgbm.train(params | {"verbose": -1, "num_threads": 1}, data, ROUNDS, callbacks=[monitor])
    return booster, monitor.history


def walk(node):
    if "leaf_value" in node:
        yield None, node["leaf_value"]
        return
    test, left = node["threshold"], node["default_left"]
    if isinstance(test, str):
        test, left = frozenset(map(int, test.split("||"))), False
    elif node["missing_type"] == "None":
        left = test >= 0
    yield Split(node["split_feature"], test, left + 2 * (node["missing_type"] == "Zero")), None
    yield from walk(node["left_child"])
    yield from walk(node["right_child"])


def dumped_trees(booster):
    for index, info in enumerate(booster.dump_model()["tree_info"]):
        nodes, values = zip(*walk(info["tree_structure"]), strict=True)
        yield Tree(
            nodes, np.array([v for v in values if v is not None]), index % booster.num_model_per_iteration()
        )


def raw_margins(booster, X, y):
    return (2 * y - 1) * booster.predict(X, raw_score=True)


@pytest.mark.parametrize(
    ("categorical", "params"), [("auto", {}), ([2], {}), ("auto", {"zero_as_missing": True})]
)
def test_tree_certificates_match_the_dumped_model(categorical, params):
    X, y = problem(ROWS)
    booster, history = watch(X, y, 4, categorical, params, track=PARTS[:3])
    margins, trees = raw_margins(booster, X, y), list(dumped_trees(booster))
    forest = Forest(3, 0, trees)
    assert history["compression"][-1] == pytest.approx(theory.compression_bound(margins, forest), abs=1e-4)
    assert history["pac_bayes"][-1] == pytest.approx(theory.pac_bayes_bound(margins, forest), abs=1e-4)

    def nats(leaves, listed=0):
        patterns = (
            math.comb(2 * leaves - 2, leaves - 1) / leaves * (12 * (ROWS + 1)) ** (leaves - 1) * 2**leaves
        )
        return math.log(patterns * (16 * leaves * ROWS) ** listed * leaves * (leaves - 1) * 16 / 15)

    charge = abs(sum(tree.values.max() + tree.values.min() for tree in trees)) / 2 * math.sqrt(nats(2))
    listed = [sum(len(n.test) for n in tree.nodes if n and isinstance(n.test, frozenset)) for tree in trees]
    assert any(listed) == (categorical == [2])
    charge += sum(np.ptp(t.values) / 2 * math.sqrt(nats(4, m)) for t, m in zip(trees, listed, strict=True))
    scaled = margins / charge / math.sqrt(2 / ROWS)
    costs = [
        np.clip(1 - scaled / s, 0, 1).mean() + (2 + 1 / nats(2)) / s for s in np.geomspace(2, ROWS**0.5, 48)
    ]
    expected = min(costs) + math.sqrt(math.log(48 / 0.05) / (2 * ROWS))
    assert history["rademacher"][-1] == pytest.approx(expected, abs=1e-4)
    assert expected < 1


def test_multiclass_compression_matches_the_dumped_model():
    X, y = problem(ROWS, classes=3)
    booster, history = watch(X, y, params={"objective": "multiclass", "num_class": 3}, track=PARTS)
    scores = booster.predict(X, raw_score=True)
    own = y[:, None] == np.arange(3)
    margins = scores[own] - np.where(own, -np.inf, scores).max(axis=1)
    expected = theory.compression_bound(margins, Forest(3, np.zeros(3), dumped_trees(booster)))
    assert history["compression"][-1] == pytest.approx(expected, abs=1e-3)
    assert history["train_error"][-1] < expected < history.majority_error
    assert "two classes" in history.absent["pac_bayes"]


def test_two_class_softmax_is_one_score():
    X, y = problem(ROWS)
    _, softmax = watch(X, y, params={"objective": "multiclass", "num_class": 2}, track=PARTS[:2])
    _, logistic = watch(X, y, track=PARTS[:2])
    for name in PARTS[:2]:
        assert softmax[name] == pytest.approx(logistic[name], abs=0.02)


def test_the_papers_bounds_match_their_functions_up_to_safe_rounding():
    X, y = problem(200_000)
    held_out = problem(500, seed=1)
    sigmoid = KoltchinskiiPanchenkoBound(theory.SIGMOID, gaussian=True)
    track = [sigmoid, "sfbl", "kth_margin", "delta", "levy", "gamma"]
    booster, history = watch(X, y, 2, track=track, holdout=held_out, every=ROUNDS)
    forest, found = Forest(3, 0, dumped_trees(booster)), history.at(ROUNDS)
    raw, intercept = raw_margins(booster, X, y), forest.intercept[0]
    margins, weights = raw / forest.vote.weight(intercept), [intercept, *forest.vote.weights.values()]
    complexity = math.sqrt(2 * math.log(4 * 12 * (len(y) + 1)) / len(y))
    size = math.log(4 * 12 * 2.0**64)
    expected = {
        "kp_sigmoid_gaussian": theory.margin_bound(
            margins, complexity, theory.SIGMOID, gaussian=True, confidence=0.975
        ),
        "kp_sigmoid_gaussian_gap": theory.two_sided_bound(
            margins, complexity, gaussian=True, confidence=0.975
        ),
        "sfbl": theory.sfbl_bound(margins, size, confidence=0.975),
        "kth_margin": theory.kth_margin_bound(margins, size, confidence=0.975),
        "delta": theory.delta_bound(margins, weights, alpha=1),
    }
    for name, value in expected.items():
        assert value - 1e-6 <= found[name] <= 1.04 * value < 1, name
    train, test = raw / found["normaliser"], raw_margins(booster, *held_out) / found["normaliser"]
    assert found["levy"] == pytest.approx(theory.levy_distance(train, test), abs=2**-12)
    assert found["gamma_bound_0.8"] == pytest.approx(theory.gamma_bound(train, 0.8), rel=1e-4)
    assert history.columns["gamma_bound_0.667"].note == "admissible: these trees need γ ≥ 0.667"
    chance = stats.binom.cdf((test <= 0).sum(), 500, found["holdout_certificate"])
    share = 1 / math.log(ROUNDS - 1 + math.e) - 1 / math.log(ROUNDS + math.e)
    assert 0.95 * 0.05 * share < chance <= 0.05 * share


def test_certificate_is_the_best_part_at_a_quarter_of_the_risk():
    X, y = problem(2000)
    _, whole = watch(X, y, 2, track="certificate", confidence=0.8)
    _, parts = watch(X, y, 2, track=PARTS, confidence=0.95)
    assert whole["certificate"] == pytest.approx(np.min([parts[name] for name in PARTS], axis=0))
    assert (whole["certificate_rows_needed"] == 2000).all()


def test_a_vacuous_certificate_says_how_many_rows_would_do():
    X, y = problem(300)
    booster, history = watch(X, y, 8, track="certificate")
    assert history["certificate"][-1] > history.majority_error
    forest, margins = Forest(3, 0, dumped_trees(booster)), raw_margins(booster, X, y)
    for factor, bites in ((1.06, True), (0.75, False)):
        counts = np.full(300, factor * history["certificate_rows_needed"][-1] / 300)
        bounds = (theory.compression_bound, theory.pac_bayes_bound)
        best = min(bound(margins, forest, counts=counts, confidence=1 - 0.05 / 4) for bound in bounds)
        assert (best < history.majority_error) == bites


def test_results_do_not_depend_on_where_batches_are_cut(monkeypatch):
    X, y = problem(2000)
    names = ["certificate", "rademacher", "delta"]
    _, together = watch(X, y, track=names)
    monkeypatch.setattr(recorder, "BATCH_ROUNDS", 1)
    _, sparse = watch(X, y, track=names, every=2)
    for name in names:
        assert sparse[name] == pytest.approx(together[name][1::2])


@pytest.mark.parametrize("kept", [1, 4, 5])
@pytest.mark.parametrize("params", [{}, {"zero_as_missing": True}])
def test_final_certificate_joins_the_trees_of_all_batches(monkeypatch, kept, params):
    X, y = problem(2000)
    _, tracked = watch(X, y, 5, [2], params, track="certificate")
    monkeypatch.setattr(recorder, "BATCH_ROUNDS", 2)
    stop = boostmargin.lightgbm.BoundEarlyStopping(Valley(kept), report="live", data=X)
    params = params | {"objective": "binary", "num_leaves": 5, "learning_rate": 0.5, "verbose": -1}
    data = lightgbm.Dataset(X, y, categorical_feature=[2])
    lightgbm.train(params | {"num_threads": 1}, data, 20, callbacks=[stop])
    assert stop.history.final["certificate"] == pytest.approx(tracked.at(kept)["certificate"])
    assert stop.history.final["certificate"] < 1


@pytest.mark.parametrize(
    ("name", "setup", "reason"),
    [
        ("rademacher_stumps", {"leaves": 3}, "more than one split"),
        ("kp", {"categorical": [2]}, "categorical"),
        ("sfbl", {"categorical": [2]}, "categorical"),
        ("levy", {}, "holdout="),
        ("certificate", {"groups": np.arange(500) // 2}, "groups"),
    ],
)
def test_a_bound_that_does_not_apply_is_absent_with_the_reason(name, setup, reason):
    _, history = watch(*problem(500), track=name, **setup)
    assert name not in history
    assert reason in history.absent[name]


def test_adaboost_stops_on_the_certificate_and_reaches_the_zero_error_bound():
    x = np.random.default_rng(0).random((2000, 1))
    y = (4 * x[:, 0]).astype(int) % 2
    stop = boostmargin.adaboost.BoundEarlyStopping(stop_on="certificate", track="zero_error", report=None)
    model = boostmargin.adaboost.AdaBoost(30).fit(x, y, callbacks=[stop])
    kept = stop.history.at(len(model.stumps_))
    assert kept["certificate"] == stop.history["certificate"].min() < 0.1
    assert ((stop.history["zero_error"] < 1) == (stop.history["train_error"] == 0)).all()
    assert kept["zero_error"] < 0.05


def test_variants_of_a_bound_are_recorded_side_by_side():
    costs = [theory.MarginCost(lambda u, k=k: np.clip(1 - u, 0, 1) ** k, 3) for k in (2, 3)]
    variants = [KoltchinskiiPanchenkoBound(cost) for cost in (theory.RAMP, theory.SIGMOID, *costs)]
    variants += [KoltchinskiiPanchenkoBound(gaussian=True), StumpRademacherBound(), StumpRademacherBound(5)]
    _, history = watch(*problem(ROWS), 2, track=variants, every=ROUNDS)
    assert {"kp", "kp_gaussian", "kp_gaussian_gap", "rademacher_stumps_5"} <= set(history)
    assert len({bound.criterion for bound in variants} & set(history)) == len(variants)
    assert history["kp"][-1] != history["kp_gaussian"][-1]
    assert len({history.columns[bound.criterion].label for bound in variants}) == len(variants)


class Hopeless(Bound):
    """The share of rows that certificates take to have a raw margin below -1000."""

    name, kind = "hopeless", Kind.OBSERVED

    def start(self, fit, options):
        columns, levels = {self.name: Column(self.kind, self.name)}, np.array([-np.inf, -1000, 0])
        return ModelMeter(fit, columns, lambda model: (model.shares(levels)[0],))


def test_a_wrong_row_whose_probability_saturated_gets_no_credit_in_certificates():
    X, y = problem(2000)
    params = {"learning_rate": 40, "num_iterations": 1}
    booster, history = watch(X, y, 2, params=params, track=[Hopeless(), "compression"])
    margins = raw_margins(booster, X, y)
    assert -1000 < margins.min() <= margins[margins < 0].max() < -37
    assert history["hopeless"][0] == pytest.approx(np.mean(margins < 0))
    assert history["compression"][0] >= theory.compression_bound(margins, Forest(3, 0, dumped_trees(booster)))


def test_a_host_with_exact_scores_keeps_its_large_margins():
    X, y = problem(2000)
    monitor = boostmargin.xgboost.MarginMonitor(track=Hopeless(), report=None)
    model = xgboost.XGBClassifier(
        n_estimators=1, max_depth=1, learning_rate=40, n_jobs=1, callbacks=[monitor]
    )
    assert ((2 * y - 1) * model.fit(X, y).predict(X, output_margin=True)).min() < -37
    assert monitor.history["hopeless"][0] == 0
