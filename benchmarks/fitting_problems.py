"""The random fits that the leave-one-out constants are fitted on. No published figure comes from them."""

from dataclasses import replace
from typing import Any

import numpy as np
from boosters import Booster, LightGBM, Table, XGBoost, usual_settings
from datasets import FITTING, Rows, keel, random_problem
from sklearn.datasets import make_classification

MORE_SETS = """breast heart sonar housevotes classification/haberman classification/spectfheart
    classification/yeast3 classification/dermatology regression/treasury""".split()  # noqa: SIM905
CLEAN_SETS = """penbased texture vowel
    classification/car classification/kr-vs-k classification/nursery""".split()  # noqa: SIM905
TEST_ROWS = 4000
Rng = np.random.Generator
Problem = tuple[Table, int, Booster]
"""Data, the number of its rows to train on, and the model."""


def pick(rng: Rng, *choices: Any) -> Any:
    return choices[rng.integers(len(choices))]


def random_booster(rng: Rng) -> Booster:
    seed = int(rng.integers(10**6))
    if rng.random() < 0.6:
        return pick(rng, *usual_settings(seed).values())
    rate = pick(rng, 0.05, 0.1, 0.1, 0.2, 0.3, 0.3, 0.5, 1.0)
    extras = {
        "subsample": pick(rng, 1, 1, 1, 1, 0.5, 0.8),
        "colsample_bytree": pick(rng, 1, 1, 1, 1, 1, 0.3, 0.5, 0.8),
        "reg_alpha": pick(rng, 0, 0, 0, 0, 0, 0, 1, 5),
    } | pick(rng, {}, {}, {}, {"reg_lambda": pick(rng, 1, 10, 50)})
    if rng.random() < 0.5:
        shape = {"max_depth": pick(rng, 1, 2, 3, 4, 6, 8, 12), "min_child_weight": pick(rng, 1, 1, 1, 0.1, 5)}
        return XGBoost({"learning_rate": rate, **shape, **extras}, seed)
    shape = {"num_leaves": pick(rng, 2, 4, 8, 16, 31, 63, 255), "min_child_samples": pick(rng, 20, 20, 5, 50)}
    return LightGBM({"learning_rate": min(rate, 0.3), "subsample_freq": 1, **shape, **extras}, seed)


def mislabelled(rng: Rng, rows: Rows, share: float) -> Table:
    X, y = rows
    return Table(X, np.where(rng.random(len(y)) < share, rng.permutation(y), y))


def on_real_set(rng: Rng, X: np.ndarray, y: np.ndarray) -> Problem:
    most = pick(rng, 1000, 2000, 3000) if y.max() < 6 else 1500
    return Table(X, y), int(min(0.6 * len(y), most)), random_booster(rng)


def real(rng: Rng) -> Problem:
    return on_real_set(rng, *keel(pick(rng, *FITTING, *MORE_SETS)))


def intricate(rng: Rng) -> Problem:
    """Clean problems that go on improving for long: half the classes against the rest."""
    X, classes = keel(pick(rng, *CLEAN_SETS))
    return on_real_set(rng, X, (rng.permutation(classes.max() + 1) % 2)[classes])


def usual_size(rng: Rng) -> int:
    return int(rng.choice([250, 600, 1500, 3000], p=[0.1, 0.2, 0.3, 0.4]))


def rules(rng: Rng) -> Problem:
    """A decision list on discrete features, where the same splits recur and there is little noise."""
    rows, width, levels = usual_size(rng), rng.integers(8, 40), pick(rng, 2, 2, 3, 5)
    shares = rng.dirichlet(np.full(levels, pick(rng, 0.7, 5)), width)
    X = (rng.random((rows + TEST_ROWS, width, 1)) > shares.cumsum(axis=1)[:, :-1]).sum(axis=2)
    y, classes = np.zeros(len(X), int), pick(rng, 2, 2, 2, 4)
    for rule in range(rng.integers(4, 25)):
        tested = rng.choice(min(width, 15), rng.integers(2, 5), replace=False)
        y[(X[:, tested] == X[rule, tested]).all(axis=1)] = (rule + 1) % classes
    return mislabelled(rng, (X.astype(np.float32), y), pick(rng, 0, 0, 0.01, 0.1)), rows, random_booster(rng)


def clouds(rng: Rng) -> Problem:
    """Well separated clusters in many dimensions, whose test loss turns up late and slowly."""
    rows, useful = usual_size(rng), int(rng.integers(5, 25))
    X, y = make_classification(
        rows + TEST_ROWS, useful + 6, n_informative=useful, n_classes=pick(rng, 2, 2, 2, 3, 6),
        n_clusters_per_class=rng.integers(1, 4), class_sep=rng.uniform(1, 2), flip_y=pick(rng, 0, 0, 0.01),
        random_state=rng.integers(10**6),
    )  # fmt: skip
    return Table(X, y), rows, random_booster(rng)


def islands(rng: Rng) -> Problem:
    """Each class is many small clusters, so that even deep, late splits go on finding something real."""
    rows, width, count = usual_size(rng), rng.integers(6, 40), rng.integers(10, 150)
    island, depth = rng.integers(count, size=rows + TEST_ROWS), rng.integers(4, 12)
    places = rng.normal(size=(count, depth))[island] + rng.normal(
        0, rng.uniform(0.2, 0.6), (len(island), depth)
    )
    X = places @ rng.normal(size=(depth, width)) + rng.normal(0, 0.5, (len(island), width))
    return Table(X.round(pick(rng, 0, 3)), island % pick(rng, 2, 2, 2, 3, 7)), rows, random_booster(rng)


def noisy(rng: Rng) -> Problem:
    rows = usual_size(rng)
    table = mislabelled(rng, random_problem(rng, rows + TEST_ROWS), pick(rng, 0, 0, 0, 0, 0.2, 0.5, 0.8, 1))
    if rng.random() < 0.15:
        table = replace(table, weights=rng.lognormal(0, pick(rng, 0.5, 1), len(table.y)))
    return table, rows, random_booster(rng)


def restrained(rng: Rng) -> Problem:
    """Strong penalties, heavy bagging or very many features, on problems with some signal."""
    rows = pick(rng, 1500, 3000, 5000)
    while True:
        X, y = random_problem(rng, rows + TEST_ROWS)
        if y.max() < 3 and np.bincount(y).min() > len(y) / 20:
            break
    X, settings = X[:, :20], {"learning_rate": pick(rng, 0.1, 0.2)}
    if rng.random() < 0.15:
        X, rows = np.hstack([X, rng.standard_normal((len(y), 600), np.float32)]), 1500
        settings["max_bin"] = 31
    else:
        bagging = {"subsample": pick(rng, 0.4, 0.6), "colsample_bytree": pick(rng, 0.5, 1)}
        settings |= pick(rng, bagging, {"reg_lambda": pick(rng, 30, 300)}, {"reg_alpha": pick(rng, 3, 15)})
    booster = pick(rng, XGBoost(settings), LightGBM(settings | {"subsample_freq": 1}))
    return mislabelled(rng, (X, y), pick(rng, 0, 0.1, 0.3)), rows, booster


def imbalanced(rng: Rng) -> Problem:
    """One class is thinned out, and mostly weighted up again."""
    rows, rare = pick(rng, 1500, 3000, 3000, 8000), pick(rng, 0.03, 0.1, 0.25)
    X, y = random_problem(rng, 2 * (rows + TEST_ROWS))
    y = (y == np.bincount(y).argsort()[-2]).astype(int)
    kept = rng.random(len(y)) < np.where(y, rare / (1 - rare) / y.mean() * (1 - y.mean()), 1)
    table = Table(X[:, :30], y, np.where(y, pick(rng, 1, 0.5 / rare, 1 / rare), 1.0))
    return table.take(np.flatnonzero(kept)), rows, random_booster(rng)


def scarce(rng: Rng) -> Problem:
    """A hundred or so positives, not weighted up, so that one of them can make a leaf."""
    rows = pick(rng, 4000, 8000, 20_000)
    X, y = random_problem(rng, 3 * rows)
    y = y == np.bincount(y).argsort()[-2]
    y = y & (rng.random(len(y)) < pick(rng, 80, 150, 300) / rows / y.mean())
    return Table(X[:, :20], y.astype(int)), rows, pick(rng, *usual_settings(rows).values())


def large(rng: Rng) -> Problem:
    """Many noisy rows under big trees, where the curve is flattest and the estimate uses a sample."""
    rows = int(rng.choice([3000, 5000, 10_000, 25_000, 100_000], p=[0.2, 0.3, 0.25, 0.17, 0.08]))
    while True:
        X, y = random_problem(rng, rows + 4 * TEST_ROWS)
        if y.max() < 2 + (rows < 10_000) and np.bincount(y).min() > len(y) / 50:
            break
    table = mislabelled(rng, (X[:, :12], y), pick(rng, 0, 0.15))
    settings = {"learning_rate": pick(rng, 0.1, 0.2, 0.3) if rows < 25_000 else 0.3}
    settings |= {"reg_lambda": 100} if rng.random() < 0.15 else {}
    if rng.random() < 0.4:
        # A useful feature becomes a category, and a useless one joins it.
        levels = int(np.exp(rng.uniform(np.log(10), np.log(2000))))
        ranks = [table.X[:, 0].argsort().argsort(), rng.permutation(len(y))]
        codes = rng.permutation(levels)[np.transpose(ranks) * levels // len(y)]
        table = replace(table, X=np.column_stack([codes, table.X[:, 1:]]), categorical=(0, 1))
    if rng.random() < 0.5:
        shape = pick(rng, {}, {}, {"num_leaves": 255}, {"num_leaves": 8}, {"data_sample_strategy": "goss"})
        return table, rows, LightGBM(settings | shape)
    shape = pick(rng, {}, {}, {"max_depth": 10}, {"max_depth": 3})
    return table, rows, XGBoost(settings | shape | pick(rng, {}, {"max_cat_to_onehot": 4}))


KINDS = [
    *[real] * 4,
    *[noisy] * 3,
    scarce,
    *[intricate, clouds, islands, large, restrained] * 2,
    rules,
    imbalanced,
]
