"""The engine's margin arithmetic against its definitions."""

import numpy as np
import pytest
from hosts import LGB, make_rows, margins_of

from boostmargin.engine.margins import Margins, RawMargins
from boostmargin.engine.ranking import LEAST_BINNED_ROWS
from boostmargin.theory.gamma import gamma_margins_and_bounds


@pytest.mark.parametrize("seed", range(20))
def test_counts_ranks_and_ramp_costs_match_brute_force(seed):
    random = np.random.default_rng(seed)
    raw = random.normal(size=(3, random.choice([1, 2, 50]))).round(1).astype(np.float32)
    scale, levels = np.array([1.0, 2.0, 0.5]), np.array([0.125, 0.25, 0.5, 1.0, 8.0])
    margins, values = Margins.of(raw, scale), (raw / scale[:, None])[..., None]
    ranks = random.integers(1, raw.shape[1] + 1, 4)

    np.testing.assert_array_equal(margins.count(levels), (values <= levels).sum(axis=1))
    np.testing.assert_array_equal(margins.count(levels, strict=True), (values < levels).sum(axis=1))
    np.testing.assert_allclose(
        margins.ramp_cost(levels), np.clip(1 - values / levels, 0, 1).mean(axis=1), atol=1e-6
    )
    np.testing.assert_array_equal(margins.order_statistics(ranks), np.sort(values[..., 0])[:, ranks - 1])
    shares = [0, 0.1, 0.5, 1]
    np.testing.assert_array_equal(
        margins.quantiles(shares), np.quantile(values[..., 0], shares, 1, method="inverted_cdf").T
    )


@pytest.mark.parametrize("outputs", [1, 2, 5])
def test_raw_margin_is_the_lead_of_the_own_class(outputs):
    random = np.random.default_rng(0)
    scores, labels = (
        random.integers(-2, 3, (40, outputs)).astype(float),
        random.integers(max(2, outputs), size=40),
    )
    raw, expected = RawMargins(labels, outputs), margins_of(scores, labels)
    np.testing.assert_array_equal(raw(scores.T), expected)
    assert raw.errors(scores.T) == (expected <= 0).sum()


@pytest.mark.parametrize("classes", [2, 3])
def test_normaliser_is_the_centred_weight_of_the_hosts_own_dump(classes):
    monitor = LGB.Monitor(report=None)
    model = LGB.train(*make_rows(classes), 40, [monitor])
    leaves = model.trees_to_dataframe().query("split_feature.isna()").groupby("tree_index").value
    low, high = (extreme.to_numpy().reshape(40, -1) for extreme in (leaves.min(), leaves.max()))
    expected = np.abs(((high + low) / 2).cumsum(axis=0)) + ((high - low) / 2).cumsum(axis=0)
    np.testing.assert_allclose(monitor.history["normaliser"], expected.max(axis=1))


SHAPES = {
    "smooth": lambda rng, n: rng.normal(1, 2, n),
    "ties": lambda rng, n: rng.choice(rng.normal(0.2, 1, 7).round(1), n),
    "outlier": lambda rng, n: np.append(rng.normal(1, 1, n - 1), 1e7),
    "all right": lambda rng, n: rng.uniform(20, 30, n),
    "all wrong": lambda rng, n: -rng.exponential(1, n),
    "constant": lambda rng, n: np.zeros(n),
    "tiny": lambda rng, n: rng.normal(1e-36, 1e-36, n),
    "infinite": lambda rng, n: np.append(rng.normal(1, 1, n - 1), -np.inf),
}


@pytest.mark.parametrize("rows", [LEAST_BINNED_ROWS, 140_001])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_histogram_gives_the_answers_of_a_sort(shape, rows):
    rng = np.random.default_rng(rows)
    raw, scale = np.array([SHAPES[shape](rng, rows) for _ in range(3)], np.float32), [0.5, 4, 40]
    binned, ordered = Margins.of(raw, scale), Margins.of(raw, scale)
    np.testing.assert_array_equal(ordered.ordered, np.sort(raw))
    gammas, ranks, levels = np.array([1, 0.8, 0.5, 0.1]), rng.integers(1, rows, 9), np.geomspace(0.01, 9, 48)

    found, expected = (gamma_margins_and_bounds(margins, gammas) for margins in (binned, ordered))
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(binned.quantiles(), ordered.quantiles())
    np.testing.assert_array_equal(binned.order_statistics(ranks), ordered.order_statistics(ranks))
    for penalties in (0.001 / levels, 0.1 / levels, 9 / levels):
        found, expected = (margins.least_ramp_cost(levels, penalties) for margins in (binned, ordered))
        np.testing.assert_allclose(found, expected, atol=1e-6)
    assert ("ordered" in vars(binned.ranking)) == (shape == "infinite")
    assert not ordered.ranking.bins


@pytest.mark.parametrize("seed", range(40))
def test_binned_answers_match_brute_force_on_random_rounds(seed):
    rng = np.random.default_rng(seed)
    n, makers = LEAST_BINNED_ROWS + seed, [make for name, make in SHAPES.items() if name != "infinite"]
    raw = np.array([make(rng, n) * rng.lognormal(0, 2) + rng.normal() for make in makers], np.float32)
    margins, ordered = Margins.of(raw), np.sort(raw)
    heights, levels = rng.lognormal(4, 3, 3), np.geomspace(0.01, 100, 48) * rng.lognormal()
    penalties = rng.lognormal(-3, 2) / levels

    curves = (heights[:, None] / np.arange(1, n + 1)).astype(np.float32)
    crossings = margins.crossings(lambda ranks: heights[:, None] / ranks, 3)
    np.testing.assert_array_equal(crossings, (ordered[:, None] < curves).sum(axis=2))
    for ranks in rng.integers(1, n + 1, (3, len(raw), 1)):
        np.testing.assert_array_equal(
            margins.order_statistics(ranks), np.take_along_axis(ordered, ranks - 1, 1)
        )
    costs = np.clip(1 - raw[..., None] / levels, 0, 1).mean(axis=1) + penalties
    np.testing.assert_allclose(
        margins.least_ramp_cost(levels, penalties), costs.min(axis=1).clip(0, 1), atol=1e-6
    )
