"""What watching costs, as a ratio to the plain fit in the same run.

    python benchmarks/overhead.py fits [--rows N ...] [--classes K ...] [--memory]
    python benchmarks/overhead.py late | replay | adaboost | import

Fits have 28 features, depth 6 or 31 leaves, and two threads, and include building the host's matrix.
Each ratio is of the best of several interleaved repeats. Memory is the peak that Python and numpy allocate
during the fit, the host's own Python side included. It has a run of its own, because tracing is slow.
"""

import argparse
import io
import subprocess
import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd
import xgboost as xgb
from rich.console import Console
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier
from sklearn.exceptions import ConvergenceWarning

import boostmargin
from boostmargin.reports.console import LiveReporter

FEATURES = 28
THREADS = 2
Work = Callable[[], Any]


def make_rows(rows: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(rows)
    X = random.standard_normal((rows, FEATURES), np.float32)
    signal = (
        X[:, :8].sum(axis=1) / 2 + X[:, 8] * X[:, 9] + np.sin(3 * X[:, 10]) + random.logistic(size=rows) / 2
    )
    return X, np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes))


def fit_xgboost(X: np.ndarray, y: np.ndarray, rounds: int, callbacks: list[Any]) -> Any:
    return estimator("xgboost", rounds).set_params(callbacks=callbacks).fit(X, y)


def fit_lightgbm(X: np.ndarray, y: np.ndarray, rounds: int, callbacks: list[Any]) -> Any:
    return estimator("lightgbm", rounds).fit(X, y, callbacks=callbacks)


def fit_adaboost(X: np.ndarray, y: np.ndarray, rounds: int, callbacks: list[Any]) -> Any:
    return estimator("adaboost", rounds).fit(X, y, callbacks=callbacks)


def estimator(host: str, rounds: int) -> Any:
    if host == "xgboost":
        return xgb.XGBClassifier(n_estimators=rounds, max_depth=6, learning_rate=0.1, n_jobs=THREADS)
    if host == "lightgbm":
        return lgb.LGBMClassifier(n_estimators=rounds, num_leaves=31, n_jobs=THREADS, verbose=-1)
    return boostmargin.adaboost.AdaBoost(n_rounds=rounds)


FITS = {"xgboost": fit_xgboost, "lightgbm": fit_lightgbm, "adaboost": fit_adaboost}


def live_monitor(host: str) -> Any:
    """The default monitor, drawing as it would on a terminal."""
    terminal = Console(file=io.StringIO(), force_terminal=True, width=80)
    return getattr(boostmargin, host).MarginMonitor(report=LiveReporter(terminal))


def interfaces(host: str, X: np.ndarray, y: np.ndarray, rounds: int) -> dict[str, Work]:
    """All train the same rounds: the stoppers are told to wait."""
    fit = partial(FITS[host], X, y, rounds)
    waiting = {"patience": rounds, "report": None}
    wrapper = boostmargin.sklearn.AutoStopClassifier(estimator(host, rounds), max_rounds=rounds, **waiting)
    return {
        "plain": lambda: fit([]),
        "stopper": lambda: fit([getattr(boostmargin, host).BoundEarlyStopping(**waiting)]),
        "monitor": lambda: fit([live_monitor(host)]),
        "AutoStop": lambda: wrapper.fit(X, y),
    }


def seconds(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best_times(works: dict[str, Work], repeats: int) -> pd.Series:
    return pd.DataFrame([{name: seconds(work) for name, work in works.items()} for _ in range(repeats)]).min()


def peak_bytes(work: Work) -> int:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def fits(given: argparse.Namespace) -> Iterator[dict[str, Any]]:
    for host in given.hosts:
        for work in interfaces(host, *make_rows(500, 2), 3).values():
            work()  # Imports are not the fit's cost.
        for classes in given.classes:
            for rows in given.rows:
                works = interfaces(host, *make_rows(rows, classes), given.rounds)
                case = {"host": host, "classes": classes, "rows": rows}
                if given.memory:
                    names = ("plain", "stopper", "monitor")
                    yield case | {f"{name} B/row": peak_bytes(works[name]) / rows for name in names}
                else:
                    times = best_times(works, given.repeats)
                    yield case | {"plain s": times.plain} | (times.drop("plain") / times.plain).to_dict()


def late(given: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """The callback's own time in the rounds around 3,000, against those from 30."""
    X, y = make_rows(5000, 2)
    for host in given.hosts:
        module = getattr(boostmargin, host)
        for name, make in {
            "stopper": partial(module.BoundEarlyStopping, patience=10**6, report=None),
            "monitor": partial(module.MarginMonitor, report=None),
        }.items():
            spent = np.min(
                [time_each_round(make(), partial(FITS[host], X, y, 3200)) for _ in range(given.repeats)], 0
            )
            yield {
                "host": host,
                "callback": name,
                "late / early": spent[2880:3136].sum() / spent[32:288].sum(),
            }


def time_each_round(callback: Any, fit: Callable[[list[Any]], Any]) -> list[float]:
    spent, step = [], callback.step

    def timed_step(**given: Any) -> bool:
        spent.append(seconds(partial(step, **given)))
        return False

    callback.step = timed_step
    fit([callback])
    return spent


def replay(given: argparse.Namespace) -> Iterator[dict[str, Any]]:
    X, y = make_rows(100_000, 2)
    for host, leaves in {
        "xgboost": lambda model: model.get_booster().predict(xgb.DMatrix(X, nthread=THREADS), pred_leaf=True),
        "lightgbm": lambda model: model.predict(X, pred_leaf=True),
    }.items():
        model = FITS[host](X, y, 500, [])
        works = {"leaves": partial(leaves, model), "analyze": partial(boostmargin.analyze, model, X, y)}
        times = best_times(works, given.repeats)
        yield {"host": host, "pred_leaf s": times.leaves, "analyze": times.analyze / times.leaves}


def adaboost(given: argparse.Namespace) -> Iterator[dict[str, Any]]:
    for rows in (10_000, 100_000):
        for classes in (2, 10):
            X, y = make_classification(rows, FEATURES, n_informative=10, n_classes=classes, random_state=0)
            theirs = partial(AdaBoostClassifier(n_estimators=20).fit, X, y)
            times = best_times({"theirs": theirs, "ours": partial(fit_adaboost, X, y, 20, [])}, given.repeats)
            yield {"rows": rows, "classes": classes, "speed-up": times.theirs / times.ours}


def imports(given: argparse.Namespace) -> Iterator[dict[str, Any]]:
    code = "import numpy; from time import time; start = time(); import boostmargin; print(time() - start)"
    times = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(given.repeats)]
    yield {"import ms": 1000 * min(times)}


if __name__ == "__main__":
    suites = {"fits": fits, "late": late, "replay": replay, "adaboost": adaboost, "import": imports}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("--hosts", nargs="+", choices=FITS, default=list(FITS))
    parser.add_argument("--rows", nargs="+", type=int, default=[2_000, 6_000, 20_000, 100_000, 10**6])
    parser.add_argument("--classes", nargs="+", type=int, default=[2, 5])
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--memory", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)  # Every fit is meant to reach its limit.
    print(pd.DataFrame(suites[arguments.suite](arguments)).round(2).to_string(index=False))
