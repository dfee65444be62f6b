import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from hosts import HOSTS, LGB, XGB, Valley, assert_same_numbers, make_rows
from sklearn.model_selection import KFold

from boostmargin import UnsupportedError
from boostmargin.engine.history import Outcome

X, y = make_rows()
FOLDS = list(KFold(3).split(X))
each_host = pytest.mark.parametrize("host", HOSTS, ids=lambda host: host.name)


class KeepFolds(xgb.callback.TrainingCallback):
    def before_training(self, model):
        self.folds = model.cvfolds
        return model


def cross_validate(host, rounds, callbacks, params=None, X=X, y=y, **given):
    """The table as lists, and each fold's model."""
    params = host.task(int(y.max()) + 1) | (params or {})
    if host is XGB:
        keeper, params = KeepFolds(), {"nthread": 1, "max_depth": 3} | params
        table = xgb.cv(
            params, host.matrix(X, y), rounds, folds=FOLDS, callbacks=[*callbacks, keeper], **given
        )
        return table.to_dict("list"), [fold.bst for fold in keeper.folds]
    params = {"num_threads": 1, "num_leaves": 6, "verbosity": -1} | params
    data = lgb.Dataset(X, y, free_raw_data=False)
    table = lgb.cv(params, data, rounds, folds=FOLDS, callbacks=callbacks, return_cvbooster=True, **given)
    return table, table.pop("cvbooster").boosters


def assert_is_plain_run(host, result, rounds, params=None, **given):
    table, models = cross_validate(host, rounds, [], params, **given)
    assert result[0] == table
    for model, plain in zip(result[1], models, strict=True):
        assert host.rounds(model) == host.rounds(plain)
        np.testing.assert_array_equal(host.scores(model, X), host.scores(plain, X))


@each_host
@pytest.mark.parametrize("classes", [2, 3])
def test_each_fold_has_its_own_history_and_the_monitor_changes_nothing(host, classes):
    y, monitor = make_rows(classes)[1], host.Monitor(report=None)
    result = cross_validate(host, 6, [monitor], y=y)
    assert_is_plain_run(host, result, 6, y=y)
    history = monitor.history
    for fold, model, (train, _) in zip(history.folds, result[1], FOLDS, strict=True):
        scores = host.scores(model, X[train])
        predicted = scores[:, 0] > 0 if classes == 2 else scores.argmax(axis=1)
        assert (fold.rows, fold["train_error"][-1]) == (200, np.mean(predicted != y[train]))
    for name in history:
        np.testing.assert_allclose(history[name], np.mean([fold[name] for fold in history.folds], axis=0))
    assert history.confidence == pytest.approx(0.85)


def test_a_fold_is_measured_as_a_fit_on_its_rows():
    monitor, alone, train = XGB.Monitor(report=None), XGB.Monitor(report=None), FOLDS[1][0]
    cross_validate(XGB, 6, [monitor])
    XGB.train(X[train], y[train], 6, [alone])
    assert_same_numbers(monitor.history.folds[1], alone.history)


@each_host
@pytest.mark.parametrize("every", [1, 3])
def test_the_stop_follows_the_mean_curve(host, every):
    stopper = host.Stopper(every=every, report=None)
    result = cross_validate(host, 300, [stopper], {"learning_rate": 0.3})
    history = stopper.history
    mean = np.mean([fold["loo_loss"] for fold in history.folds], axis=0)
    assert history.best_round == history["round"][mean.argmin()] <= history.last_round < 300
    assert {(fold.best_round, fold.outcome) for fold in history.folds} == {
        (history.best_round, Outcome.STOPPED)
    }
    assert_is_plain_run(host, result, history.best_round, {"learning_rate": 0.3})


@each_host
@pytest.mark.parametrize("best", [4, 6])
def test_table_and_models_are_cut_when_the_limit_comes_first(host, best):
    stopper = host.Stopper(Valley(best), patience=50, report=None)
    assert_is_plain_run(host, cross_validate(host, 6, [stopper]), best)
    assert stopper.history.outcome is Outcome.LIMIT


@each_host
def test_dart_folds_are_rolled_back(host):
    dart = {"booster": "dart", "rate_drop": 0.5} if host is XGB else {"boosting": "dart", "drop_rate": 0.5}
    stopper = host.Stopper(Valley(4), patience=4, report=None)
    assert_is_plain_run(host, cross_validate(host, 20, [stopper], dart), 4, dart)


def test_lightgbm_continues_a_model():
    earlier = {"init_model": LGB.train(X, y, 3)}
    stopper = LGB.Stopper(Valley(7), patience=2, report=None)
    assert_is_plain_run(LGB, cross_validate(LGB, 20, [stopper], **earlier), 4, **earlier)
    assert stopper.history.best_round == 7


@pytest.mark.parametrize("every", [1, 2])
def test_lightgbm_folds_that_skip_rounds_stay_in_step(every):
    picky = {"min_gain_to_split": 4, "feature_fraction": 0.2}
    stopper = LGB.Stopper(Valley(10**6), track="loo", patience=30, every=every, report=None)
    result = cross_validate(LGB, 25, [stopper], picky)
    history, sizes = stopper.history, [LGB.rounds(model) for model in result[1]]
    assert len(set(sizes)) > 1
    assert sizes == [fold.best_round for fold in history.folds]
    expected = np.mean([fold.at(fold.best_round)["loo_loss"] for fold in history.folds])
    assert history.at(history.best_round)["loo_loss"] == pytest.approx(expected)
    assert_is_plain_run(LGB, result, history.best_round, picky)


@each_host
def test_logged_columns_join_the_table(host):
    stopper = host.Stopper(Valley(4), patience=2, track="loo", log=True, report=None)
    table, _ = cross_validate(host, 20, [stopper])
    mean, spread = (
        ("boostmargin-loo_loss-mean", "boostmargin-loo_loss-std")
        if host is XGB
        else ("boostmargin loo_loss-mean", "boostmargin loo_loss-stdv")
    )
    by_fold = [fold["loo_loss"][:4] for fold in stopper.history.folds]
    np.testing.assert_allclose(
        [table[mean], table[spread]], [np.mean(by_fold, axis=0), np.std(by_fold, axis=0)]
    )


@each_host
def test_the_hosts_own_early_stopping_keeps_its_table(host):
    def table(*callbacks):
        if host is XGB:
            return cross_validate(host, 200, callbacks, early_stopping_rounds=3)[0]
        return cross_validate(
            host, 200, [*callbacks, lgb.record_evaluation({})], {"early_stopping_round": 3}
        )[0]

    expected, logged = table(), table(host.Monitor(track=Valley(1), log=True, report=None))
    assert expected.items() < logged.items()
    assert len({len(column) for column in logged.values()}) == 1


@each_host
@pytest.mark.parametrize(
    "given", [{"per_row": True}, {"groups": np.arange(300) // 2}], ids=lambda given: str(*given)
)
def test_arguments_about_single_rows_are_refused(host, given):
    with pytest.raises(UnsupportedError, match=f"{str(*given)}.*AutoStopClassifier"):
        cross_validate(host, 5, [host.Stopper(**given)])
