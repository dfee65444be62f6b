"""The engine's margin arithmetic against its definitions."""

import numpy as np
import pytest
from hosts import LGB, make_rows, margins_of

from boostmargin.engine.margins import Margins, RawMargins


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
