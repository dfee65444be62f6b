"""Fit the constants of AdaBoost's leave-one-out estimate, and compare stopping rules.

    python benchmarks/adaboost_stopping.py fit       # on sets that `compare` never sees
    python benchmarks/adaboost_stopping.py compare [--seeds N ...] [--fitting-sets] [--cache DIR]

A stopped model is a prefix of the full one, so one long fit gives the test figures of every rule.
"""

import argparse
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from datasets import FITTING, Rows, keel, measuring_sets, random_problem
from joblib import Memory
from scipy.optimize import least_squares
from sklearn.model_selection import StratifiedKFold, train_test_split

from boostmargin.adaboost import AdaBoost, BoundEarlyStopping, MarginMonitor
from boostmargin.adapters.adaboost import PATIENCE, AdaBoostReplay
from boostmargin.bounds.loo.links import Link
from boostmargin.bounds.loo.sample import Sample
from boostmargin.bounds.loo.voting import Ballot, Exponents, expected_errors, interval, with_guesses
from boostmargin.engine.stopping import Patience

ROUNDS = 500
MOST_TRAINING_ROWS, MOST_TEST_ROWS = 2000, 3000
LOSS_FLOOR = 0.01  # Keeps near-zero losses on separable sets from dominating a ratio.
FITTED_ROUNDS = np.unique(np.geomspace(1, ROUNDS, 30).round().astype(int))


def fitting_sets(seed: int) -> Iterator[tuple[str, str, Rows]]:
    rng = np.random.default_rng(seed + 1)
    generated = [("generated", random_problem(rng, rows)) for rows in [400, 900, 2000, 3300] * 10]
    for name, (X, y) in [(name, keel(name)) for name in FITTING] + generated:
        if np.bincount(y).min() >= 10:
            yield "binary" if y.max() == 1 else "multiclass", name, (X, y)


def split(X: np.ndarray, y: np.ndarray, seed: int) -> tuple[Rows, Rows]:
    size = min(MOST_TRAINING_ROWS, int(0.6 * len(y)))
    X, X_test, y, y_test = train_test_split(X, y, train_size=size, stratify=y, random_state=seed)
    return (X, y), (X_test[:MOST_TEST_ROWS], y_test[:MOST_TEST_ROWS])


def curves(model: AdaBoost, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Log loss and error by round, shape (2, ROUNDS). A fit that ended early keeps its last values."""
    rows = np.arange(len(y))
    points = [
        (-np.log(p[rows, y]).mean(), np.mean(p.argmax(axis=1) != y)) for p in model.staged_predict_proba(X)
    ]
    return np.pad(np.transpose(points), [(0, 0), (0, ROUNDS - len(points))], "edge")


def stopped_at(curve: np.ndarray, patience: int) -> int:
    rule = Patience(patience)
    for number, value in enumerate(curve, 1):
        rule.see(number, value)
        if number >= rule.deadline:
            break
    return rule.best_round


class Replay:
    """One fit's votes, kept so that its pull can be worked out again under other constants."""

    def __init__(self, train: Rows, test: Rows) -> None:
        model = AdaBoost(ROUNDS).fit(*train)
        adapter = AdaBoostReplay(model, *train, None)
        self.fit = fit = adapter.describe()
        logits = np.array([round.scores.astype(np.float32) for round in iter(adapter.read, None)])
        self.votes = Ballot(fit, Sample.draw(fit)).count(adapter.trees(0, len(logits)), logits)
        self.odds = np.expm1(Link(fit.labels, fit.outputs, softmax=True).losses_and_margins(logits)[0])
        self.test_loss, self.test_error = curves(model, *test)

    def losses(self, kappa: np.ndarray, rounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At each of `rounds`, the estimated loss and the rows' pulls."""
        pulls = (kappa * (np.arange(len(kappa)) < rounds[:, None])).astype(np.float32) @ self.votes.says
        return np.log1p(self.odds[rounds - 1] * np.exp(np.minimum(pulls, 40))).mean(axis=1), pulls

    def loss_misses(self, exponents: Exponents) -> np.ndarray:
        """Against the test loss: in shape above all, and up to a little past its minimum."""
        rounds = FITTED_ROUNDS[: FITTED_ROUNDS.searchsorted(len(self.odds), "right")]
        estimates, _ = self.losses(self.votes.kappa(exponents), rounds)
        miss = np.log((estimates + 0.05) / (self.test_loss[rounds - 1] + 0.05))
        # Most of an early miss is the luck of the split, which no constant should explain.
        miss -= 0.7 * miss[:8].mean()
        return miss * np.where(rounds <= max(20, 4 * self.test_loss.argmin()), 1, 0.3)

    def errors(self, exponents: Exponents, stretches: np.ndarray) -> Iterator[list[float]]:
        """At the stop and at the end: the rows, the training and test errors, and each stretch's estimate."""
        kappa, rows, classes = self.votes.kappa(exponents), self.fit.rows, self.fit.classes
        losses, pulls = self.losses(kappa, np.arange(1, len(kappa) + 1))
        for at in (stopped_at(losses, PATIENCE) - 1, len(kappa) - 1):
            margins, variance = self.votes.margins[at], (kappa * self.votes.variance)[: at + 1].sum()
            plain = np.array(
                [expected_errors(margins, pulls[at], variance, classes, k).mean() for k in stretches]
            )
            yield [rows, np.mean(margins <= 0), self.test_error[at], *with_guesses(plain, rows, classes)]


def fit_constants(seeds: list[int]) -> None:
    replays = [Replay(*split(*rows, seed)) for seed in seeds for _, _, rows in fitting_sets(seed)]
    found = least_squares(
        lambda values: np.concatenate([replay.loss_misses(values) for replay in replays]),
        [1, 1, -0.1, 0.5, -0.5, -0.1], diff_step=0.003, loss="soft_l1", f_scale=0.05, xtol=0.005,
    ).x  # fmt: skip
    exponents, stretches = Exponents(*found.round(2).tolist()), np.arange(1, 2.5, 0.1)
    rows, train, test, *estimates = np.transpose(
        [row for r in replays for row in r.errors(exponents, stretches)]
    )
    best = np.abs(estimates - test).mean(axis=1).argmin()

    def interval_score(variances: tuple[float, float]) -> float:
        """The width plus 20 times any miss, which an honest 90% interval minimises."""
        low, high = interval(estimates[best], train, rows, variances)
        return np.mean(high - low + 20 * (np.maximum(low - test, 0) + np.maximum(test - high, 0)))

    variances = min(product(np.arange(1, 6, 0.1), np.arange(0, 0.2, 0.005)), key=interval_score)
    print(f"EXPONENTS = {exponents}\nERROR_STRETCH = {stretches[best]:.1f}")
    print("SAMPLING_VARIANCE, METHOD_VARIANCE = {:.1f}, {:.3f}".format(*variances))


def cross_validate(X: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    folds = StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y)
    return np.mean([curves(AdaBoost(ROUNDS).fit(X[a], y[a]), X[b], y[b]) for a, b in folds], axis=0)


def choices(X: np.ndarray, y: np.ndarray, cv: np.ndarray) -> tuple[AdaBoost, dict[str, tuple[int, ...]]]:
    """The full model, and for each rule its round and its estimate of the test error, with an interval."""
    monitor, stop = MarginMonitor(track=["loo", "gamma"], report=None), BoundEarlyStopping(report=None)
    model = AdaBoost(ROUNDS).fit(X, y, callbacks=[monitor])
    AdaBoost(ROUNDS).fit(X, y, callbacks=[stop])
    history, nothing = monitor.history, np.full((3, ROUNDS), np.nan)
    estimate = np.array([history.values.get(f"loo_error{end}", nothing[0]) for end in ("", "_low", "_high")])
    folds = np.vstack([cv[1], nothing[1:]])
    rules = {
        "CV on loss": (cv[0].argmin() + 1, folds),
        "CV on error": (cv[1].argmin() + 1, folds),
        "default": (stop.history.best_round, estimate),
        **{f"loo, patience {k}": (stopped_at(history["loo_loss"], k), estimate) for k in (5, 10, 100)},
        "loo_error": (stopped_at(estimate[0], 100), estimate),
        **{
            f"γ = {g}": (stopped_at(history[f"gamma_bound_{g}"], 100), nothing) for g in ("1", "0.8", "0.667")
        },
        "never stop": (len(history), estimate),
    }
    return model, {rule: (number, *errors[:, number - 1]) for rule, (number, errors) in rules.items()}


def compare(seeds: list[int], on_fitting_sets: bool, cache: Memory) -> None:
    records = []
    sets = fitting_sets if on_fitting_sets else measuring_sets
    problems = ((seed, *found) for seed in seeds for found in sets(seed))
    for seed, group, name, rows in problems:
        train, test = split(*rows, seed)
        model, chosen = choices(*train, cache.cache(cross_validate)(*train, seed))
        loss, error = curves(model, *test)
        base = chosen["CV on loss"][0] - 1
        for rule, (number, estimate, low, high) in chosen.items():
            ratio = (loss[number - 1] + LOSS_FLOOR) / (loss[base] + LOSS_FLOOR)
            errors = 100 * np.array([error[number - 1], error[base], estimate])
            covered = np.nan if np.isnan(low) else float(low <= error[number - 1] <= high)
            records.append((group, name, rule, number, ratio, *errors, covered, 100 * (high - low)))
    runs = pd.DataFrame(
        records,
        columns=[
            "group",
            "set",
            "rule",
            "round",
            "loss",
            "error",
            "cv_error",
            "estimate",
            "covered",
            "width",
        ],
    )
    print(runs[runs.rule == "default"].drop(columns="rule").round(3).to_string(index=False), end="\n\n")
    runs = runs.assign(excess=runs.error - runs.cv_error, miss=abs(runs.estimate - runs.error))
    table = runs.groupby(["group", "rule"], sort=False).agg(
        loss=("loss", lambda ratios: np.exp(np.log(ratios).mean())),
        worst=("loss", "max"),
        excess_error=("excess", "mean"),
        miss=("miss", "mean"),
        covered=("covered", "mean"),
        width=("width", "mean"),
        median_round=("round", "median"),
    )
    print(table.sort_index(level=0, sort_remaining=False).round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=["fit", "compare"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[4, 5])
    parser.add_argument("--fitting-sets", action="store_true", help="compare on the sets that `fit` uses")
    parser.add_argument("--cache", help="a folder that keeps cross-validation's results between runs")
    arguments = parser.parse_args()
    if arguments.task == "fit":
        fit_constants(seeds=[0, 3])
    else:
        compare(arguments.seeds, arguments.fitting_sets, Memory(arguments.cache, verbose=0))
