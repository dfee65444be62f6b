"""How well copied rows are noticed and corrected for, and how `groups=` compares with GroupKFold.

    python benchmarks/dependent_rows.py {notice,unseen,copies,groups,cost} [--seeds N ...] [--cache DIR]

Needs imbalanced-learn, and the data packages named in datasets.py.
"""

import argparse
import time
from collections.abc import Iterable, Iterator
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd
import xgboost as xgb
from datasets import Rows, keel, measuring_sets, random_problem
from imblearn.over_sampling import ADASYN, SMOTE, BorderlineSMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from joblib import Memory
from scipy.special import expit
from sklearn.model_selection import GroupKFold, StratifiedKFold, train_test_split

import boostmargin.engine.premises
import boostmargin.lightgbm
import boostmargin.xgboost

Record = dict[str, Any]

SETTINGS: dict[str, dict[str, Any]] = {
    "xgb-default": {"learning_rate": 0.3, "max_depth": 6},
    "xgb-tuned": {"learning_rate": 0.05, "max_depth": 4, "subsample": 0.8, "colsample_bytree": 0.8},
    "lgb-default": {"learning_rate": 0.1, "num_leaves": 31},
    "lgb-small": {"learning_rate": 0.1, "num_leaves": 4},
}
OVERSAMPLERS = {"oversample": RandomOverSampler, "adasyn": ADASYN, "borderline": BorderlineSMOTE}
OVERSAMPLERS |= dict.fromkeys(["smote", "halfway", "split", "whole", "whole-in-order"], SMOTE)
"""Halfway stops at half the largest class, split then drops a fifth, and whole keeps integer columns so."""
CLEAN_KINDS = ["clean", "undersample"]
KINDS = ["copy 2", "bootstrap", "part", "oversample 2", "oversample 10", "jitter 2", "jitter 5", "smote 2"]
KINDS += ["smote 10", "adasyn 4", "borderline 4", "halfway 8", "split 4", "whole-in-order 4", "whole 4"]
UNSEEN_SETS = """breast hayes-roth heart housevotes iris movement_libras sonar tae wine
    classification/automobile classification/cleveland classification/dermatology classification/haberman
    classification/kddcup-guess_passwd_vs_satan classification/newthyroid classification/shuttle-c0-vs-c4
    classification/spectfheart classification/winequality-red-4 regression/autoMPG6 regression/baseball
    regression/mortgage regression/treasury regression/wankara regression/wizmir""".split()  # noqa: SIM905
"""Kept apart while the tests were designed. Two thresholds were then eased after a look at other splits."""
MATERIAL_MISS = 5
CORRECTED_SETS = ["german", "magic", "phoneme", "spambase", "vehicle", "flipped-labels"]
CORRECTED_KINDS = ["copy 5", "bootstrap", "oversample 10", "jitter 5", "smote 10"]
MOST_ROUNDS = {"xgb-default": 100, "xgb-tuned": 600, "lgb-default": 200, "lgb-small": 600}
MOST_TEST_ROWS = 4000
LOSS_FLOOR = 0.01


def train(setting: str, rows: Rows, rounds: int, callback: Any = None, held: Any = None) -> np.ndarray:
    """The loss and the error by round on `held` (X, y, weights), if given."""
    classes, curves = int(rows[1].max()) + 1, {"held": {}}
    params = SETTINGS[setting] | {"nthread": 1} | ({"num_class": classes} if classes > 2 else {})
    callbacks = [callback] if callback else []
    if setting.startswith("xgb"):
        params["objective"] = "multi:softprob" if classes > 2 else "binary:logistic"
        params["eval_metric"] = ["mlogloss", "merror"] if classes > 2 else ["logloss", "error"]
        evals = [(xgb.DMatrix(*held[:2], weight=held[2]), "held")] if held else []
        given = {"evals": evals, "evals_result": curves, "verbose_eval": False}
        xgb.train(params, xgb.DMatrix(*rows), rounds, callbacks=callbacks, **given)
    else:
        params |= {"objective": "multiclass" if classes > 2 else "binary", "verbose": -1}
        params["metric"] = [f"{'multi' if classes > 2 else 'binary'}_{name}" for name in ("logloss", "error")]
        sets = [lgb.Dataset(*held[:2], weight=held[2])] if held else []
        callbacks += [lgb.record_evaluation(curves)] if held else []
        lgb.train(params, lgb.Dataset(*rows), rounds, sets, ["held"], callbacks=callbacks)
    return np.array(list(curves["held"].values()))


def callback(setting: str, name: str, **options: Any) -> Any:
    host = boostmargin.xgboost if setting.startswith("xgb") else boostmargin.lightgbm
    return getattr(host, name)(report=None, **options)


def originals(kind: str, X: np.ndarray, y: np.ndarray) -> Rows:
    """The independent rows to start from: for an oversampler, with the rarest class thinned to 1 in `k`."""
    name, _, k = kind.partition(" ")
    if name in OVERSAMPLERS:
        counts = np.bincount(y)
        surplus = np.flatnonzero(y == counts.argmin())[max(15, counts.max() // int(k)) :]
        return np.delete(X, surplus, axis=0), np.delete(y, surplus)
    return (X[:1000], y[:1000]) if name in ("copy", "jitter") else (X, y)


def spoil(kind: str, X: np.ndarray, y: np.ndarray, seed: int) -> Rows:
    name, _, k = kind.partition(" ")
    rng, rows = np.random.default_rng(seed), np.arange(len(y))
    if name in OVERSAMPLERS:
        counts, whole = np.bincount(y), (X.round() == X).all(axis=0) & name.startswith("whole")
        target = {counts.argmin(): counts.max() // 2} if name == "halfway" else "auto"
        X, y = OVERSAMPLERS[name](random_state=seed, sampling_strategy=target).fit_resample(X, y)
        X, rows = np.where(whole, np.trunc(X), X), np.arange(len(y))
        rows = rng.permutation(rows)[len(y) // 5 :] if name == "split" else rows
    elif name == "undersample":
        rows = RandomUnderSampler(random_state=seed).fit_resample(rows[:, None], y)[0][:, 0]
    elif name == "bootstrap":
        rows = rng.choice(rows, len(y))
    elif name == "part":
        rows = np.append(rows, rows[: int(0.3 * len(y))])
    elif k:
        rows = rows.repeat(int(k))
    rows = rows if name in ("clean", "whole-in-order") else rng.permutation(rows)
    jitter = 0.01 * X.std(axis=0) * rng.normal(size=X[rows].shape) if name == "jitter" else 0
    return (X[rows] + jitter).astype(np.float32), y[rows]


def split(X: np.ndarray, y: np.ndarray, seed: int) -> tuple[Rows, Rows]:
    size = min(int(0.6 * len(y)), 3000)
    X, X_test, y, y_test = train_test_split(X, y, train_size=size, stratify=y, random_state=seed)
    return (X, y), (X_test[:MOST_TEST_ROWS], y_test[:MOST_TEST_ROWS])


def weighted(X: np.ndarray, y: np.ndarray, like: np.ndarray) -> tuple[np.ndarray, ...]:
    """Held-out rows, in the class proportions of the labels `like`."""
    return X, y, (np.bincount(like) / np.bincount(y, minlength=like.max() + 1).clip(1))[y]


def stop(setting: str, rows: Rows, **options: Any) -> tuple[int, float, float]:
    """The round that the stopper keeps, and its estimate of the error there and the interval's top, in %."""
    stopper = callback(setting, "BoundEarlyStopping", **options)
    train(setting, rows, MOST_ROUNDS[setting], stopper)
    best = stopper.history.best_round
    there = stopper.history.at(best)
    return best, 100 * there.get("loo_error", np.nan), 100 * there.get("loo_error_high", np.nan)


def noticed(sets: Iterable[tuple[str, Rows]], seed: int) -> Iterator[Record]:
    """XGBoost gives the exact features and LightGBM its bins. Where copies pass, is the estimate harmed?"""
    for name, everything in sets:
        rows, test = split(*everything, seed)
        for kind in ("all rows, as published", *CLEAN_KINDS, *KINDS):
            try:
                case = everything if kind.startswith("all") else spoil(kind, *originals(kind, *rows), seed)
            except (ValueError, RuntimeError):  # Oversamplers refuse tiny classes, and level ones.
                continue
            if kind.split()[0] in OVERSAMPLERS and len(case[1]) < 1.1 * len(originals(kind, *rows)[1]):
                continue
            found = {"case": kind, "set": name}
            for host, setting in {"exact": "xgb-default", "bins": "lgb-default"}.items():
                monitor = callback(setting, "MarginMonitor", track="rademacher")
                train(setting, case, 1, monitor)
                found[host] = "copies" in monitor.history.absent.get("rademacher", "")
                found[f"{host} misled"] = False
                if kind in KINDS and not found[host]:
                    best, estimate, top = stop(setting, case)
                    error = 100 * train(setting, case, best, held=weighted(*test, case[1]))[1, -1]
                    found[f"{host} misled"] = error > max(estimate + MATERIAL_MISS, top)
            yield found


def notice(seed: int, cache: Memory) -> Iterator[Record]:
    return noticed(((name, rows) for _, name, rows in measuring_sets(seed)), seed)


def unseen(seed: int, cache: Memory) -> Iterator[Record]:
    rng = np.random.default_rng([seed, 1])
    drawn = [(f"generated {rows}", random_problem(rng, rows)) for rows in (600, 1500, 3000, 6000) * 3]
    sets = [(name, keel(name)) for name in UNSEEN_SETS] + drawn
    return noticed(((name, rows) for name, rows in sets if np.bincount(rows[1]).min() >= 10), seed)


def baseline(setting: str, rows: Rows, test: Any, folds: list[Any]) -> tuple[int, np.ndarray]:
    """The best round over `folds`, and the test loss and error by round, of which a stop is a prefix."""
    rounds = MOST_ROUNDS[setting]
    curves = [train(setting, fitted, rounds, held=held)[0] for fitted, held in folds]
    return int(np.mean(curves, axis=0).argmin()) + 1, train(setting, rows, rounds, held=test)


def compare(cache: Memory, setting: str, rows: Rows, test: Any, folds: list[Any], **options: Any) -> Record:
    """The stopper against cross-validation, and against itself when blind to the dependence."""
    chosen, (loss, error) = cache.cache(baseline)(setting, rows, test, folds)
    loss, error = (loss + LOSS_FLOOR) / (loss[chosen - 1] + LOSS_FLOOR), 100 * error
    best, estimate, _ = stop(setting, rows, **options)
    blind, promise, _ = stop(setting, rows, groups=np.arange(len(rows[1])))
    found = {"setting": setting, "round": best, "cv round": chosen, "loss": loss[best - 1]}
    found |= {"estimate": estimate, "error": error[best - 1], "miss": abs(estimate - error[best - 1])}
    return found | {"blind loss": loss[blind - 1], "blind miss": abs(promise - error[blind - 1])}


def copied_problems(seed: int) -> Iterator[tuple[Record, tuple[str, Rows, Any, list[Any]]]]:
    """For cross-validation done right: rows are copied inside each training fold."""
    sets = (found for found in measuring_sets(seed) if found[1] in CORRECTED_SETS)
    for index, (_, name, everything) in enumerate(sets):
        rows, test = split(*everything, seed)
        for turn, kind in enumerate(CORRECTED_KINDS):
            X, y = originals(kind, *rows)
            spoilt = spoil(kind, X, y, seed)
            folds = [
                (spoil(kind, X[fitted], y[fitted], seed), weighted(X[held], y[held], spoilt[1]))
                for fitted, held in StratifiedKFold(5).split(X, y)
            ]
            setting = list(SETTINGS)[(index + turn + seed) % len(SETTINGS)]
            yield {"case": kind, "set": name}, (setting, spoilt, weighted(*test, spoilt[1]), folds)


def copies(seed: int, cache: Memory) -> Iterator[Record]:
    return (run | compare(cache, *problem) for run, problem in copied_problems(seed))


def panel(kind: str, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Six features belong to the group and six to the row."""
    sizes = {"unequal": np.ceil(rng.lognormal(1.3, 1.1, count)).astype(int), "large": np.full(count, 40)}
    groups = np.arange(count).repeat(sizes.get(kind, 8))
    shared, own = rng.normal(size=(count, 6))[groups], rng.normal(size=(len(groups), 6))
    signal = shared[:, 0] + 0.7 * shared[:, 1] * shared[:, 2]
    if kind in ("shared label", "blurred features"):
        y = rng.random(count)[groups] < expit(1.5 * signal)
        shared += (kind == "blurred features") * 0.3 * rng.normal(size=shared.shape)
    else:
        effect = (kind != "no effect") * 1.5 * rng.normal(size=count)[groups]
        y = rng.random(len(groups)) < expit(signal + own[:, 0] + np.sin(2 * own[:, 1]) + effect)
    return np.hstack([shared, own]).astype(np.float32), y.astype(int), groups


def groups(seed: int, cache: Memory) -> Iterator[Record]:
    rng = np.random.default_rng(seed)
    for kind in ("shared label", "blurred features", "group effects", "unequal", "large", "no effect"):
        X, y, ids = panel(kind, rng, 100 if kind == "large" else 400)
        test = *panel(kind, rng, 500 if kind == "large" else 2500)[:2], None
        folds = [((X[a], y[a]), (X[b], y[b], None)) for a, b in GroupKFold(5).split(X, y, ids)]
        for setting in SETTINGS:
            yield {"case": kind} | compare(cache, setting, (X, y), test, folds, groups=ids)


def cost(seed: int, cache: Memory) -> Iterator[Record]:
    """The time that the check takes on clean rows, and its share of a plain fit of 200 rounds."""
    check, spent = boostmargin.engine.premises.notice_copies, []

    def timed(fit: Any) -> None:
        start = time.process_time()
        check(fit)
        spent.append(time.process_time() - start)

    boostmargin.engine.premises.notice_copies = timed
    for rows in (2_000, 20_000, 100_000, 1_000_000):
        X = np.random.default_rng(seed).normal(size=(rows, 28)).astype(np.float32)
        data = X, X[:, 0] + X[:, 1] * X[:, 2] - 0.5 > np.random.default_rng(seed + 1).logistic(size=rows)
        fits = {
            "xgb.train": lambda n, c, data=data: train("xgb-default", data, n, *c),
            "XGBClassifier": lambda n, c, data=data: xgb.XGBClassifier(
                n_estimators=n, n_jobs=1, callbacks=c
            ).fit(*data),
            "lgb.train": lambda n, c, data=data: train("lgb-default", data, n, *c),
            "LGBMClassifier": lambda n, c, data=data: lgb.LGBMClassifier(
                n_estimators=n, n_jobs=1, verbose=-1
            ).fit(*data, callbacks=c),
        }
        for host, fit in fits.items():
            start = time.process_time()
            fit(200, [])
            plain = time.process_time() - start
            for _ in range(2):  # The first time imports what it needs.
                fit(1, [callback(host.lower(), "BoundEarlyStopping")])
            yield {"case": f"{host}, {rows:,} rows", "ms": 1000 * spent[-1], "%": 100 * spent[-1] / plain}
    boostmargin.engine.premises.notice_copies = check


if __name__ == "__main__":
    parts = {part.__name__: part for part in (notice, unseen, copies, groups, cost)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int, nargs="+", default=[2, 3])
    parser.add_argument("--cache", help="a folder that keeps cross-validation's results between runs")
    parser.add_argument("--csv", help="write every run here")
    arguments = parser.parse_args()
    part, cache = parts[arguments.part], Memory(arguments.cache, verbose=0)
    runs = pd.DataFrame(run for seed in arguments.seeds for run in part(seed, cache))
    if arguments.csv:
        runs.to_csv(arguments.csv, index=False)
    by_case = runs.groupby("case", sort=False)
    table = by_case.mean(numeric_only=True)
    if "estimate" in table:
        table["withheld"] = by_case.estimate.agg(lambda estimates: estimates.isna().mean())
    print((table.assign(worst=by_case.loss.max()) if "loss" in table else table).round(3).to_string())
