"""Copied rows are noticed and corrected for, natural repeats are not, and `groups=` leaves groups out."""

import tracemalloc

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost as xgb
from hosts import HOSTS, LGB, XGB, Spy, assert_same_numbers
from scipy.spatial.distance import cdist

import boostmargin.adaboost
from boostmargin import UnsupportedError, analyze
from boostmargin.adapters.frames import host_locals
from boostmargin.adapters.lightgbm import bins as lightgbm_bins
from boostmargin.adapters.xgboost import bins as xgboost_bins
from boostmargin.bounds.loo.groups import group_pushes
from boostmargin.bounds.loo.leaves import Cells
from boostmargin.bounds.loo.sample import Sample
from boostmargin.engine import copies
from boostmargin.engine.fit import Fit, Need

each_host = pytest.mark.parametrize("host", HOSTS, ids=lambda host: host.name)
DEEP = {XGB: {"max_depth": 6}, LGB: {"num_leaves": 31}}


def draw(rows=600, classes=2, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 10)).astype(np.float32)
    signal = X[:, 0] + X[:, 1] * X[:, 2] + 1.2 * random.normal(size=rows)
    return X, np.digitize(signal, [-0.7, 0.7] if classes == 3 else [0])


def interpolate(X, count, random):
    neighbours = cdist(X, X).argsort(axis=1)[:, 1:6]
    picked = random.integers(len(X), size=count)
    start, end = X[picked], X[random.permuted(neighbours[picked], axis=1)[:, 0]]
    return start + random.random((count, 1), np.float32) * (end - start)


def spoil(kind, X, y):
    random, rows = np.random.default_rng(1), np.arange(len(y))
    rare, common = rows[y == 1][: len(y) // 10], rows[y != 1]
    if kind == "smote":
        made_up = interpolate(X[rare], len(common) - len(rare), random)
        return np.vstack([X[common], X[rare], made_up]), np.r_[y[common], np.ones(len(common), int)]
    chosen = {
        "five times": rows.repeat(5),
        "jitter": rows.repeat(5),
        "bootstrap": random.choice(rows, len(rows)),
        "a part": np.r_[rows, rows[: len(rows) // 2]],
        "oversampled": np.r_[common, random.choice(rare, len(common))],
    }[kind]
    chosen = random.permutation(chosen)
    jitter = 0.01 * random.normal(size=X[chosen].shape).astype(np.float32)
    return X[chosen] + (kind == "jitter") * jitter, y[chosen]


def first_round(host, X, y, **options):
    spy = Spy()
    monitor = host.Monitor(report=None, track=[spy, "loo", "rademacher"], **options)
    host.train(X, y, 1, [monitor])
    return monitor.history, spy.fit


def stop(host, X, y, **options):
    stopper = host.Stopper(report=None, **options)
    return host.train(X, y, 150, [stopper], DEEP[host]), stopper.history


def error_of(host, model, X, y):
    scores = host.scores(model, X)
    return np.mean((scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1)) != y)


@each_host
@pytest.mark.parametrize("kind", ["five times", "bootstrap", "a part", "oversampled", "jitter", "smote"])
def test_copies_withdraw_certificates_from_the_first_round(host, kind):
    history, _ = first_round(host, *spoil(kind, *draw()))
    assert "rademacher" not in history
    assert ("near copies" if kind in ("jitter", "smote") else "are copies") in history.absent["rademacher"]


def natural(kind):
    random = np.random.default_rng(2)
    if kind == "continuous":
        return draw(2000, 3)
    if kind == "one separable column":
        X = random.normal(size=(2000, 1))
        return X, (X[:, 0] > 0).astype(int)
    if kind == "one common row":
        X, y = draw(1000)
        X[:300], y[:300] = 0, 0
        return X, y
    levels, width = {"few rows": (2, 4), "noise-free bits": (2, 11), "one-hot": (6, 4)}[kind]
    X = random.integers(levels, size=(2000, width))
    y = (X[:, :3].sum(axis=1) + (kind == "few rows") * random.normal(size=2000) > 1.5 * (levels - 1)) * 1
    return (np.eye(levels)[X].reshape(2000, -1) if kind == "one-hot" else X).astype(float), y


@each_host
@pytest.mark.parametrize(
    "kind", ["continuous", "few rows", "noise-free bits", "one-hot", "one separable column", "one common row"]
)
def test_natural_repeats_are_not_copies(host, kind):
    history, fit = first_round(host, *natural(kind))
    assert (fit.copies, history.absent) == (None, {})


def found_in(X, y):
    fit = Fit("any", y, y.max() + 1, np.zeros((1, 1)), np.zeros(1), X.shape[1], features=X.__getitem__)
    copies.notice_copies(fit)
    return fit.copies


def topped_up(X, added):
    """100 of the rows, here and there, are class 1, which gains `added` rows at the end."""
    random = np.random.default_rng(3)
    y = random.permutation(np.arange(len(X)) < 100).astype(int)
    return np.vstack([X, interpolate(X[y == 1], added, random)]), np.r_[y, np.ones(added, int)]


@each_host
@pytest.mark.parametrize("features", ["five continuous", "three flags and a count"])
def test_shuffled_smote_is_noticed_at_any_class_ratio(host, features):
    X = draw(1100)[0][:, :5]
    if features != "five continuous":
        X = np.column_stack([X[:, :3] > 0, (8 * X[:, 3]).round()]).astype(np.float32)
    X, y = topped_up(X, 337)
    order = np.random.default_rng(0).permutation(len(y))
    history, _ = first_round(host, X[order], y[order])
    assert "SMOTE" in history.absent["loo_error"]


def test_the_stop_follows_smotes_originals():
    X, y = topped_up(draw(1100)[0], 900)
    order = np.random.default_rng(0).permutation(len(y))
    scored = found_in(X[order], y[order]).scored[order.argsort()]
    assert np.mean(scored[:1100][y[:1100] == 1] > 0) > 0.8
    assert np.mean(scored[1100:] > 0) < 0.03
    assert scored[y == 1].sum() == pytest.approx(1000)


def test_a_block_that_levels_the_classes_is_made_up_unless_copied():
    X, y = topped_up(draw(1100)[0][:, :2], 900)
    rounded = (20 * X).round()  # As SMOTE leaves integer columns.
    assert "SMOTE" in found_in(rounded, y).doubt
    X[1100:] = X[:1100][y[:1100] == 1].repeat(9, axis=0)
    assert found_in(X, y).doubt == ""


@pytest.mark.parametrize("order", ["sorted", "two sorted halves", "a small class apart"])
def test_ordered_natural_rows_are_not_made_up(order):
    X, y = draw(600)[0], np.arange(600) // (150 if order == "two sorted halves" else 300) % 2
    if order == "a small class apart":
        y = (np.arange(600) < 30).astype(int)
        X[:30] = 8 + X[:30] / 10
    assert found_in(X, y) is None


def test_large_tables_are_counted_in_parts_and_in_little_memory(monkeypatch):
    monkeypatch.setattr(copies.exact, "ROWS_AT_ONCE", 2**13)
    monkeypatch.setattr(copies.sketch, "CELLS_AT_ONCE", 2**15)
    X, y = draw(150_000)
    rows = np.random.default_rng(0).integers(len(y), size=len(y))
    X, y = X[rows], y[rows]
    tracemalloc.start()
    counts = found_in(X, y).counts
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(counts, np.bincount(rows)[rows])
    assert peak < 64 * len(y)


def test_near_copies_are_counted_from_a_part_of_a_large_table(monkeypatch):
    monkeypatch.setattr(copies, "MOST_ROWS", 4000)
    X, y = spoil("jitter", *draw(3000))
    assert found_in(X, y).counts.mean() == pytest.approx(1 + 4 * copies.JITTERED_COPY, rel=0.1)


def test_the_estimators_give_their_own_rows():
    X, y = spoil("bootstrap", *draw())
    frame = pd.DataFrame(X, index=np.arange(len(y))[::-1]).add_prefix("x").assign(kind=pd.Categorical(y + 3))
    found = []

    class Reading(xgb.callback.TrainingCallback):
        def after_iteration(self, *_):
            matrix = host_locals("xgboost.training", "dtrain")["dtrain"]
            found.append(xgboost_bins.estimator_reader(matrix)(np.arange(5, 9)))
            assert xgboost_bins.estimator_reader(xgb.DMatrix(X)) is None

    def reading(env):
        found.append(lightgbm_bins.binned_reader(env.model)(np.arange(5, 9)))

    for given in (X, frame):
        xgb.XGBClassifier(n_estimators=1, n_jobs=1, enable_categorical=True, callbacks=[Reading()]).fit(
            given, y
        )
        lgb.LGBMClassifier(n_estimators=1, n_jobs=1, verbose=-1).fit(given, y, callbacks=[reading])
    np.testing.assert_array_equal([table[:, :10] for table in found], [X[5:9]] * 4)


def test_one_repetitive_class_among_many_is_let_pass():
    X, y = draw(1200)[0], np.arange(1200) % 15
    X[y == 0] = X[y == 0][:20].repeat(4, axis=0)
    assert first_round(XGB, X, y)[1].copies is None


@each_host
def test_copies_of_natural_repeats_count_only_the_copying(host):
    X, y = natural("few rows")
    _, fit = first_round(host, np.tile(X[:500], (3, 1)), np.tile(y[:500], 3))
    assert (fit.copies.counts == 3).all()


@each_host
def test_each_row_gets_its_own_count_whatever_its_form(host):
    X, y = draw()
    X[X < -0.8] = 0
    X[::7, 3] = np.nan
    rows = np.random.default_rng(0).choice(len(y), len(y))
    for given in (X[rows], scipy.sparse.csr_matrix(X[rows]), pd.DataFrame(X[rows])):
        np.testing.assert_array_equal(
            first_round(host, given, y[rows])[1].copies.counts, np.bincount(rows)[rows]
        )


@each_host
@pytest.mark.parametrize(("kind", "classes"), [("five times", 2), ("five times", 3), ("jitter", 2)])
def test_the_estimate_and_the_stop_are_corrected(host, kind, classes):
    model, history = stop(host, *spoil(kind, *draw(500, classes)))
    truth = error_of(host, model, *draw(3000, classes, seed=9))
    assert history.at(history.best_round)["loo_error"] == pytest.approx(truth, abs=0.08)
    assert history.best_round < 50
    assert "left out with its copies" in history.columns["loo_error"].note


def test_uncorrected_copies_would_promise_almost_no_error():
    X, y = spoil("five times", *draw(500))
    _, history = stop(XGB, X, y, groups=np.arange(len(y)))
    assert history["loo_error"].min() < 0.05


def test_oversampling_names_the_class_and_the_proportions():
    history, _ = first_round(XGB, *spoil("oversampled", *draw()))
    assert "class 1" in history.columns["loo_error"].note
    assert "oversampled class proportions" in history.columns["loo_error"].note


@each_host
def test_smote_keeps_the_stop_and_withholds_the_estimate(host, capsys):
    X, y = spoil("smote", *draw(1000))
    stopper = host.Stopper()
    host.train(X, y, 150, [stopper], DEEP[host])
    assert stopper.history.best_round < 40
    assert "loo_error" not in stopper.history
    assert stopper.history.kind("loo_loss") == "heuristic"
    assert "groups=" in stopper.history.absent["loo_error"]
    assert "SMOTE" in "".join(capsys.readouterr())
    with pytest.raises(UnsupportedError, match=r"SMOTE.*sample weights"):
        stop(host, X, y, stop_on="loo_auc")


def test_adaboost_is_corrected_too():
    X, y = spoil("five times", *draw(200))
    monitor = boostmargin.adaboost.MarginMonitor(report=None)
    model = boostmargin.adaboost.AdaBoost(n_rounds=100).fit(X, y, callbacks=[monitor])
    X_test, y_test = draw(3000, seed=9)
    assert monitor.history["loo_error"][-1] == pytest.approx(
        np.mean(model.predict(X_test) != y_test), abs=0.08
    )
    assert "copies" in monitor.history.absent["rademacher"]


@each_host
def test_a_replay_agrees_with_the_live_fit(host):
    X, y = spoil("bootstrap", *draw())
    monitor = host.Monitor(report=None)
    replayed = analyze(host.train(X, y, 8, [monitor]), X, y)
    assert replayed.absent == monitor.history.absent
    np.testing.assert_allclose(replayed["loo_loss"], monitor.history["loo_loss"], rtol=0.02)


def test_a_large_quantile_matrix_is_checked_without_changing_the_model():
    X, y = spoil("five times", *draw(4200))
    given = {"n_estimators": 3, "max_depth": 2, "subsample": 0.5, "random_state": 3, "n_jobs": 1}
    monitor = XGB.Monitor(report=None)
    watched = xgb.XGBClassifier(callbacks=[monitor], **given).fit(X, y)
    assert "about 80% of the rows are copies" in monitor.history.absent["rademacher"]
    np.testing.assert_array_equal(
        watched.predict_proba(X), xgb.XGBClassifier(**given).fit(X, y).predict_proba(X)
    )


def test_a_quantile_matrix_of_ordinal_features_holds_no_near_copies():
    X = np.random.default_rng(0).permutation(np.indices([3] * 7).reshape(7, -1).T)[:500]
    y = (X[:, :3] == 2).sum(axis=1) > 1
    spy = Spy()
    xgb.XGBClassifier(n_estimators=1, n_jobs=1, callbacks=[XGB.Monitor(report=None, track=[spy])]).fit(X, y)
    assert spy.fit.copies is None
    matrix = xgb.QuantileDMatrix(X, nthread=1)
    np.testing.assert_allclose(xgboost_bins.evenly_spaced(matrix.get_data().toarray(), matrix), X)


@each_host
def test_binned_features_come_back_close_to_the_raw_ones(host):
    X, y = draw(2000)
    X = np.column_stack([X[:, :2].clip(-2, 2), np.floor(X[:, 2].clip(0, 1))])
    X[::9, 0] = np.nan
    if host is XGB:
        matrix = xgb.QuantileDMatrix(X, y, nthread=1)
        read = xgboost_bins.binned_reader(xgb.train({"nthread": 1}, matrix, 1), matrix)
    else:
        read = lightgbm_bins.binned_reader(LGB.train(X, y, 1, keep_training_booster=True))
    rows = np.random.default_rng(0).permutation(2000)[:300]
    found = read(rows)
    np.testing.assert_allclose(found[:, :2], X[rows, :2], atol=0.3)
    assert np.corrcoef(found[:, 2], X[rows, 2])[0, 1] > 0.999


def test_lightgbm_categories_given_by_name_are_read():
    X, y = spoil("five times", *draw(300))
    frame = pd.DataFrame(X).add_prefix("x ")
    frame["x 4"] = frame["x 4"].round(1).astype(str).astype("category")
    monitor = LGB.Monitor(report=None)
    LGB.train(frame, y, 1, [monitor], matrix={"categorical": ["x 4"]})
    assert "copies" in monitor.history.absent["rademacher"]


def panel(count, seed):
    X, y = draw(count, seed=seed)
    groups = np.arange(count).repeat(np.random.default_rng(seed).integers(1, 12, count))
    own = np.random.default_rng(seed).normal(size=(len(groups), 3))
    return np.hstack([X[groups], own]), y[groups], groups


@each_host
def test_groups_give_an_honest_estimate_on_panel_data(host):
    X, y, groups = panel(400, 0)
    model, history = stop(host, X, y, groups=groups)
    truth = error_of(host, model, *panel(2000, 1)[:2])
    best = history.at(history.best_round)
    assert best["loo_error"] == pytest.approx(truth, abs=0.08)
    assert best["loo_error_high"] - best["loo_error_low"] > 0.07
    assert history.best_round < 30


def test_group_results_do_not_depend_on_batches():
    X, y, groups = panel(100, 0)
    batched, single = (XGB.Monitor(report=None, groups=groups, track="loo", log=log) for log in (False, True))
    for monitor in (batched, single):
        XGB.train(X, y, 10, [monitor])
    assert_same_numbers(batched.history, single.history)


def test_pushes_match_their_definition():
    X, y, groups = panel(30, 0)
    spy = Spy(frozenset({Need.TREES}))
    XGB.train(X, y, 2, [XGB.Monitor(report=None, track=[spy], groups=groups)], {"eta": 1})
    trees, splits = spy.batches[0].trees, spy.batches[0].trees.splits
    random = np.random.default_rng(0)
    leaves = trees.first_leaf[:, None] + random.integers(trees.size[:, None], size=(2, len(y)))
    residuals = random.normal(size=(2, 1, len(y)))
    cells = Cells(np.arange(len(trees.value)), np.ones(len(trees.value)), leaves[:, None], len(trees.value))

    def under(node):
        return [~node] if node < 0 else under(splits.left[node]) + under(splits.right[node])

    expected = np.zeros((2, len(y)))
    for tree, row in np.ndindex(expected.shape):
        node, terms, weights = trees.first_split[tree], [], []
        while node >= 0:
            node, rival = splits.left[node], splits.right[node]
            if leaves[tree, row] not in under(node):
                node, rival = rival, node
            own, other = (trees.hessian[under(side)].sum() for side in (node, rival))
            mates = residuals[tree, 0] * (groups == groups[row])
            here, there = (mates[np.isin(leaves[tree], under(side))].sum() for side in (node, rival))
            terms.append(here - there * own / other)
            weights.append(other / (own + other) / (own + 1))
        expected[tree, row] = np.average(terms, weights=weights)
    np.testing.assert_allclose(group_pushes(trees, cells, groups, residuals, 1.0)[:, 0], expected, atol=1e-5)


def test_large_inputs_are_sampled_in_whole_groups():
    groups = np.random.default_rng(0).integers(10_000, size=100_000)
    groups = np.unique(groups, return_inverse=True)[1]
    sample = Sample.draw(Fit("any", groups % 2, 2, np.zeros((1, 1)), np.zeros(1), 1, groups=groups))
    drawn = np.unique(sample.groups)
    assert len(sample.rows) < 30_000
    np.testing.assert_array_equal(np.bincount(sample.groups)[drawn], np.bincount(groups)[drawn])
    assert sample.stands_for.sum() == pytest.approx(len(groups), rel=0.1)
