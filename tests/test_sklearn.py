import pickle
import subprocess
import sys

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import sklearn
import xgboost as xgb
from hosts import LGB, XGB, Valley, make_rows
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.estimator_checks import check_estimator

from boostmargin import UnsupportedError
from boostmargin.adaboost import AdaBoost
from boostmargin.sklearn import AutoStopClassifier

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

X, y = make_rows()
NAMES = np.array(["no", "perhaps", "yes"])


def xgboost(**given):
    return xgb.XGBClassifier(**{"n_jobs": 1, "max_depth": 2} | given)


def lightgbm(**given):
    return lgb.LGBMClassifier(**{"n_jobs": 1, "num_leaves": 4, "learning_rate": 0.3, "verbose": -1} | given)


def gradient_boosting(**given):
    return GradientBoostingClassifier(**{"max_depth": 2, "learning_rate": 0.4, "random_state": 0} | given)


TREE_HOSTS = xgboost, lightgbm, gradient_boosting
each_host = pytest.mark.parametrize("make", [*TREE_HOSTS, AdaBoost])


def plain(estimator, rounds):
    return clone(estimator).set_params(
        **{"n_rounds" if type(estimator) is AdaBoost else "n_estimators": rounds}
    )


@each_host
@pytest.mark.parametrize("classes", [2, 3])
def test_it_is_a_plain_fit_of_the_best_round(make, classes, capsys):
    X, y = make_rows(classes)
    weights, estimator = np.linspace(0.5, 2, len(y)), plain(make(), 1)
    model = AutoStopClassifier(estimator).fit(X, NAMES[y], sample_weight=weights)
    assert 1 < model.best_round_ == model.history_.best_round < model.history_.last_round
    assert capsys.readouterr().out == ""
    assert estimator.get_params() == plain(make(), 1).get_params()
    for same in (plain(estimator, model.best_round_), clone(model.estimator_)):
        same.fit(X, y, sample_weight=weights)
        np.testing.assert_array_equal(model.predict_proba(X), same.predict_proba(X))
        np.testing.assert_array_equal(model.predict(X), NAMES[same.predict(X)])


@each_host
@pytest.mark.filterwarnings("ignore")
def test_estimator_checks(make):
    estimator = lightgbm(min_child_samples=1) if make is lightgbm else make()
    results = check_estimator(AutoStopClassifier(estimator, max_rounds=3), on_fail=None)
    failed = {each["check_name"] for each in results if each["status"] == "failed"}
    assert len(results) > 50
    # LightGBM and scikit-learn declare that their trees fail this one; older XGBoost does by rounding.
    if make in (lightgbm, gradient_boosting) or (make is xgboost and xgb.__version__ < "3.3"):
        failed = {name for name in failed if "sample_weight_equivalence" not in name}
    assert not failed


def test_the_inner_model_serves_without_boostmargin(tmp_path):
    estimators = [xgboost(callbacks=[XGB.Monitor(report=None)]), lightgbm(), gradient_boosting()]
    models = [AutoStopClassifier(each, per_row=True, log=True).fit(X, y) for each in estimators]
    served = [(model.estimator_, model.predict_proba(X)) for model in models]
    (tmp_path / "models").write_bytes(pickle.dumps((X, served)))
    serve = (
        "import pickle, sys; sys.modules['boostmargin'] = None\n"
        "X, served = pickle.load(open('models', 'rb'))\n"
        "print([bool((model.predict_proba(X) == expected).all()) for model, expected in served])"
    )
    printed = subprocess.check_output([sys.executable, "-c", serve], cwd=tmp_path, text=True)
    assert printed.strip() == "[True, True, True]"


def test_pipeline_in_a_parallel_search_then_calibrated_and_pickled(capfd):
    pipeline = make_pipeline(StandardScaler(), AutoStopClassifier(xgboost()))
    grid = {"autostopclassifier__estimator__max_depth": [1, 3]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, scoring="neg_log_loss", error_score="raise")
    best = search.fit(X, NAMES[y]).best_estimator_
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert best[-1].estimator_.max_depth == search.best_params_["autostopclassifier__estimator__max_depth"]
    assert pickle.loads(pickle.dumps(best))[-1].history_ == best[-1].history_
    calibrated = pickle.loads(pickle.dumps(CalibratedClassifierCV(best, cv=2).fit(X, NAMES[y])))
    assert calibrated.score(X, NAMES[y]) > 0.7
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("make", [xgboost, lightgbm])
@pytest.mark.parametrize(
    "labels",
    [
        y > 0,
        2 * y - 1,
        y + 1.0,
        NAMES[y].tolist(),
        y.astype(object),
        pd.Series(NAMES[y], dtype="category"),
        pd.Series(y > 0, dtype="boolean"),
        pd.Series(y + 5, dtype="Int64"),
    ],
)
def test_labels_come_back_as_they_were_spelt(make, labels):
    stopped = AutoStopClassifier(make(), stop_on=Valley(3), patience=1)
    spelling = dict(zip(y.tolist(), pd.Series(labels).tolist(), strict=True))
    expected = [spelling[code] for code in clone(stopped).fit(X, y).predict(X)]
    assert list(map(repr, stopped.fit(X, labels).predict(X).tolist())) == list(map(repr, expected))


@each_host
def test_frames_and_sparse_rows_give_the_model_of_an_array(make):
    expected = AutoStopClassifier(make()).fit(X, y).predict_proba(X)
    for given in (pd.DataFrame(X, columns=list("abcde")), sparse.coo_array(X)):
        model = AutoStopClassifier(make()).fit(given, y)
        np.testing.assert_allclose(model.predict_proba(given), expected, atol=1e-6)


@pytest.mark.parametrize("estimator", [xgboost(enable_categorical=True), lightgbm(), AdaBoost()], ids=type)
def test_categories_and_missing_values_reach_the_host(estimator):
    frame = pd.DataFrame(
        {"a": np.where(X[:, 1] > 1, np.nan, X[:, 1]), "b": pd.Categorical(NAMES[1 * (X[:, 0] > 0)])}
    )
    model = AutoStopClassifier(estimator, cv=2).fit(frame, y)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    assert model.score(frame, y) > 0.7


@pytest.mark.filterwarnings("error:Found .* in params")
@pytest.mark.parametrize(
    "estimator",
    [
        lightgbm(num_iterations=2),
        lightgbm(num_boost_round=2, early_stopping_round=1),
        lightgbm().set_params(n_estimators=2, max_iter=3),
        xgboost(early_stopping_rounds=1),
        gradient_boosting(n_iter_no_change=1, tol=10),
    ],
    ids=type,
)
def test_the_estimators_own_round_count_is_ignored(estimator):
    model = AutoStopClassifier(estimator, stop_on=Valley(9)).fit(X, y)
    assert model.best_round_ == model.estimator_.get_params()["n_estimators"] == 9
    assert clone(model.estimator_).fit(X, y).score(X, y) == model.score(X, y)


def test_the_inner_xgboost_model_can_be_trained_further():
    inner = AutoStopClassifier(xgboost(), stop_on=Valley(3)).fit(X, y).estimator_
    longer = xgboost(n_estimators=4).fit(X, y, xgb_model=inner)
    np.testing.assert_allclose(
        longer.predict_proba(X), xgboost(n_estimators=7).fit(X, y).predict_proba(X), 1e-5
    )


def test_a_refit_repeats_the_rounds_in_which_lightgbm_found_no_split():
    picky = lightgbm(min_split_gain=3, colsample_bytree=0.2)
    model = AutoStopClassifier(picky, stop_on=Valley(4), patience=20).fit(X, y)
    assert model.estimator_.n_estimators > model.best_round_
    np.testing.assert_array_equal(clone(model.estimator_).fit(X, y).predict_proba(X), model.predict_proba(X))


@each_host
def test_reaching_max_rounds_warns_and_still_cuts(make):
    with pytest.warns(ConvergenceWarning, match="max_rounds=6"):
        model = AutoStopClassifier(make(), max_rounds=6, stop_on=Valley(4)).fit(X, y)
    np.testing.assert_array_equal(model.predict_proba(X), plain(make(), 4).fit(X, y).predict_proba(X))


@pytest.mark.parametrize("cv", [None, 2])
def test_the_users_own_callbacks_see_the_kept_fit(cv):
    seen = []
    for estimator, given in [
        (xgboost(callbacks=[XGB.each_round(seen.append)]), {"eval_set": [(X, NAMES[y])], "verbose": False}),
        (lightgbm(), {"callbacks": [lambda env: seen.append(env.iteration + 1)]}),
        (gradient_boosting(), {"monitor": lambda index, *_: seen.append(index + 1)}),
        (AdaBoost(), {"callbacks": [lambda model, _: seen.append(len(model.stumps_))]}),
    ]:
        seen.clear()
        model = AutoStopClassifier(estimator, cv=cv).fit(X, NAMES[y], **given)
        assert seen == list(range(1, len(seen) + 1))
        assert len(seen) >= model.best_round_


def test_a_users_callback_may_stop_it_first():
    for estimator, given in [
        (xgboost(callbacks=[XGB.each_round(lambda rounds: rounds == 6)]), {}),
        (lightgbm(), {"callbacks": [LGB.each_round(lambda rounds: rounds == 6)]}),
        (gradient_boosting(), {"monitor": lambda index, *_: index == 5}),
    ]:
        model = AutoStopClassifier(estimator, stop_on=Valley(4)).fit(X, y, **given)
        assert model.best_round_ == model.history_.best_round == model.estimator_.n_estimators == 4


@pytest.mark.parametrize(("make", "argument"), [(xgboost, "xgb_model"), (lightgbm, "init_model")])
def test_continued_training_counts_the_earlier_rounds(make, argument):
    earlier = {argument: make(n_estimators=3).fit(X, y)}
    model = AutoStopClassifier(make(), stop_on=Valley(8)).fit(X, y, **earlier)
    assert (model.best_round_, model.estimator_.n_estimators) == (8, 5)
    with pytest.raises(UnsupportedError, match=argument):
        AutoStopClassifier(make(), cv=2).fit(X, y, **earlier)


@each_host
def test_a_holdout_that_lacks_a_class_keeps_its_labels(make):
    X, y = make_rows(3)
    held = X[y < 2], y[y < 2] + 1
    model = AutoStopClassifier(make(), stop_on=Valley(3), patience=1).fit(X, y + 1, holdout=held)
    assert model.history_.at(3)["holdout_error"] == pytest.approx(1 - model.score(*held), abs=0.02)


def test_groups_reach_the_stopper_and_the_splitter():
    groups = np.arange(len(y)) // 3
    with pytest.raises(ValueError, match="groups must have a value for each of the 300"):
        AutoStopClassifier(xgboost()).fit(X, y, groups=groups[:10])
    copies = X[groups], y[groups]
    blind = AutoStopClassifier(xgboost(), cv=KFold(3, shuffle=True, random_state=0), max_rounds=60)
    with pytest.warns(ConvergenceWarning):
        blind.fit(*copies)
    with sklearn.config_context(enable_metadata_routing=True):
        for cv in (3, GroupKFold(3)):
            model = clone(blind).set_params(cv=cv).set_fit_request(groups=True)
            assert make_pipeline(model).fit(*copies, groups=groups)[-1].best_round_ < 30


@pytest.mark.parametrize(
    ("estimator", "classes", "class_weight"),
    [
        (xgboost(scale_pos_weight=3), 2, {0: 1, 1: 3}),
        (xgboost(), 3, None),
        (lightgbm(class_weight={0: 1, 1: 3}), 2, {0: 1, 1: 3}),
        (lightgbm(metric="None"), 3, None),
        (gradient_boosting(), 2, None),
        (AdaBoost(), 3, None),
    ],
)
def test_cv_matches_fitting_each_fold_by_hand(estimator, classes, class_weight):
    X, y = make_rows(classes)
    weights, splitter = np.linspace(0.5, 2, len(y)), TimeSeriesSplit(2)
    model = AutoStopClassifier(estimator, cv=splitter, per_row=True).fit(X, y, sample_weight=weights)
    comparison, best = model.comparison_, model.best_round_
    losses, sizes = [], []
    for train, test in splitter.split(X):
        fold = plain(estimator, best).fit(X[train], y[train], sample_weight=weights[train])
        scored = weights[test] * compute_sample_weight(class_weight, y[test])
        losses.append(log_loss(y[test], fold.predict_proba(X[test]), sample_weight=scored))
        sizes.append(weights[test].sum())
    by_hand = np.average(losses, weights=sizes)
    assert [comparison.loss[best - 1], comparison.loss.min()] == pytest.approx([by_hand, by_hand], 1e-4)
    assert comparison.cv_round == model.rows_.round == best <= len(comparison.loss) - 20
    assert (
        comparison.bound_round == AutoStopClassifier(estimator).fit(X, y, sample_weight=weights).best_round_
    )
    whole = plain(estimator, best).fit(X, y, sample_weight=weights)
    np.testing.assert_array_equal(model.predict_proba(X), whole.predict_proba(X))


def test_cv_trains_on_until_its_minimum_stands_and_shows_both_answers(capsys):
    model = AutoStopClassifier(
        lightgbm(learning_rate=0.02), cv=2, stop_on=Valley(2), patience=30, report="summary"
    )
    assert model.fit(X, y).best_round_ > 50
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["2-fold", "CV", "(used)", str(model.best_round_)] in [row[:4] for row in rows]
    assert rows[0][:2] == ["chosen", "by"]
    assert ["valley", "2"] in [row[:2] for row in rows]
    assert model.comparison_.excess_loss > 0.1


@pytest.mark.parametrize("make", [xgboost, lightgbm])
def test_cv_takes_folds_that_lack_a_class(make):
    X, y = make_rows(3)
    y[:75], y[75:150] = 1, np.maximum(y[75:150], 1)
    assert AutoStopClassifier(make(), cv=TimeSeriesSplit(3)).fit(X, y).comparison_.folds == 2
    with pytest.raises(ValueError, match="no fold with two classes"):
        AutoStopClassifier(make(), cv=[(np.arange(75), np.arange(75, 300))]).fit(X, y)


def test_cv_stops_a_model_that_has_no_estimate():
    dart = lightgbm(boosting_type="dart")
    with pytest.raises(UnsupportedError, match="cv="):
        AutoStopClassifier(dart).fit(X, y)
    model = AutoStopClassifier(dart, cv=2).fit(X, y)
    assert model.estimator_.booster_.current_iteration() == model.comparison_.cv_round
    assert "no second answer" in repr(model.comparison_)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (AutoStopClassifier(RandomForestClassifier()), "must be an instance of.*got RandomForestClassifier"),
        (AutoStopClassifier(xgb.XGBRFClassifier()), "got XGBRFClassifier"),
        (AutoStopClassifier(xgb.XGBClassifier), "got the class XGBClassifier"),
        (AutoStopClassifier(xgboost(), max_rounds=0), "max_rounds must be.*got 0"),
        (AutoStopClassifier(xgboost(), patience=0.5), "patience must be.*got 0.5"),
    ],
)
def test_bad_arguments_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
