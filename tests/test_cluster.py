"""The callbacks on a real two-worker Dask cluster, and on Spark's local mode where it is installed."""

import os
import sys
from dataclasses import dataclass

import cloudpickle
import hosts
import numpy as np
import pytest
import xgboost as xgb
from hosts import XGB, Valley, make_rows

from boostmargin import History, Reporter, analyze

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
xgboost_dask = pytest.importorskip("xgboost.dask")

pytestmark = pytest.mark.xdist_group("cluster")
ROWS = 1200
EXACT = ["train_error", "normaliser", "gamma_margin_1", "gamma_bound_0.667", "rademacher", "margin_median"]


@pytest.fixture(scope="module")
def client():
    # Workers cannot import the test modules.
    for module in (hosts, sys.modules[__name__]):
        cloudpickle.register_pickle_by_value(module)
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


def train(client, X, y, first_shard, callbacks, rounds=12):
    import dask.array as da

    workers = list(client.scheduler_info()["workers"])

    def spread(array, first_shard):
        shards = np.split(array, [first_shard])
        placed = [
            client.scatter(shard, workers=[at], hash=False) for shard, at in zip(shards, workers, strict=True)
        ]
        parts = [
            da.from_delayed(dask.delayed(p), s.shape, s.dtype) for p, s in zip(placed, shards, strict=True)
        ]
        return da.concatenate(parts)

    params = {**XGB.task(y.max() + 1), "max_depth": 2, "nthread": 1}
    # Dask leaves out a worker with no data at all, so both get rows to evaluate.
    matrix, held = (xgboost_dask.DaskDMatrix(client, spread(X, at), spread(y, at)) for at in (first_shard, 5))
    given = {"evals": [(held, "held")], "verbose_eval": False, "callbacks": callbacks}
    return xgboost_dask.train(client, params, matrix, rounds, **given)["booster"]


@dataclass
class Signature(Reporter):
    folder: object

    def close(self, history):
        (self.folder / f"rank {xgb.collective.get_rank()} of {xgb.collective.get_world_size()}").touch()


@pytest.mark.parametrize(
    ("classes", "first_shard"), [(2, 600), (3, 100), (2, 0)], ids=["even", "uneven", "empty"]
)
def test_bounds_are_those_of_one_process_on_the_same_model(client, classes, first_shard, tmp_path):
    X, y = make_rows(classes, ROWS)
    # Sorted, so that a shard may hold a single class and no shard resembles the whole.
    X, y = X[y.argsort()], np.sort(y)
    model = train(client, X, y, first_shard, [XGB.Monitor(report=Signature(tmp_path))])
    history, alone = History.from_model(model), analyze(model, X, y)

    assert [path.name for path in tmp_path.iterdir()] == ["rank 0 of 2"]
    assert (history.rows, history.absent) == (ROWS, {})
    for name in EXACT:
        np.testing.assert_allclose(history[name], alone[name], rtol=1e-5, atol=1e-6, err_msg=name)
    np.testing.assert_allclose(history.sketches["train"], alone.sketches["train"], atol=1e-6)
    # Dask deals out ranks at random, and the estimate's random signs follow the order of the shards.
    np.testing.assert_allclose(history["loo_loss"], alone["loo_loss"], rtol=0.02)


def test_all_workers_stop_at_the_same_round(client):
    model = train(client, *make_rows(2, ROWS), 300, [XGB.Monitor(), XGB.Stopper()], rounds=500)
    history = History.from_model(model)
    assert history.stops
    assert history.outcome == "stopped"
    assert model.num_boosted_rounds() == history.best_round == history["loo_loss"].argmin() + 1


class FailsOnOneWorker(Valley):
    def start(self, fit, options):
        return Valley(self.best, self.fails_at if fit.workers.rank else 10**9).start(fit, options)


def test_a_bound_that_fails_on_one_worker_is_dropped_on_all(client):
    monitor = XGB.Monitor(track=[FailsOnOneWorker(1, fails_at=3), "gamma"], report=None)
    history = History.from_model(train(client, *make_rows(2, ROWS), 600, [monitor]))
    assert "no space left" in history.absent["valley"]
    assert len(history["gamma_bound_1"]) == 12


def test_a_criterion_that_fails_on_one_worker_ends_the_fit_on_all(client):
    with pytest.raises(ValueError, match=r"Cannot stop on 'valley'.*no space left"):
        train(client, *make_rows(2, ROWS), 600, [XGB.Stopper(FailsOnOneWorker(1, fails_at=1))])


def test_spark_local_mode():
    pytest.importorskip("pyspark")
    from pyspark.ml.linalg import Vectors
    from pyspark.sql import SparkSession
    from xgboost.spark import SparkXGBClassifier

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    X, y = make_rows(2, ROWS)
    with SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false").getOrCreate() as spark:
        rows = spark.createDataFrame(
            [(Vectors.dense(x), int(label)) for x, label in zip(X, y, strict=True)], ["features", "label"]
        )
        model = (
            SparkXGBClassifier(num_workers=2, n_estimators=300, callbacks=[XGB.Stopper()])
            .fit(rows)
            .get_booster()
        )
    history = History.from_model(model)
    assert (history.rows, history.outcome, history.best_round) == (
        ROWS,
        "stopped",
        model.num_boosted_rounds(),
    )


@pytest.mark.parametrize("first_shard", [ROWS // 2, 0], ids=["apart", "empty"])
def test_copies_are_noticed_across_shards(client, first_shard):
    X, y = make_rows(2, ROWS // 2)
    model = train(
        client, np.tile(X, (2, 1)), np.tile(y, 2), first_shard, [XGB.Monitor(report=None)], rounds=3
    )
    assert "about 50% of the rows are copies" in History.from_model(model).absent["rademacher"]
