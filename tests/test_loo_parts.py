"""The parts of the leave-one-out estimate, each against brute force."""

import numpy as np
import pytest
from hosts import HOSTS, LGB, XGB, Spy, make_rows
from scipy.special import expit, softmax
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

from boostmargin.adapters import noise
from boostmargin.bounds.loo import repeats, shadow
from boostmargin.bounds.loo.charges import freshness
from boostmargin.bounds.loo.leaves import Cells
from boostmargin.bounds.loo.links import Link
from boostmargin.bounds.loo.nodes import Branches
from boostmargin.bounds.loo.ranks import Ranks
from boostmargin.bounds.loo.sample import Sample
from boostmargin.bounds.loo.steps import Steps
from boostmargin.engine.fit import Fit, Need
from boostmargin.engine.margins import SKETCH_LEVELS
from boostmargin.engine.workers import Workers


def spied(host, X, y, rounds=8, params=None):
    spy = Spy(frozenset({Need.TREES}))
    model = host.train(X, y, rounds, [host.Monitor(track=[spy], report=None, every=rounds)], params)
    return model, spy


def cells_of(spy):
    start = np.broadcast_to(spy.fit.initial_scores, (spy.fit.outputs, spy.fit.rows))
    scores = np.array([start, *(scores.T for scores in spy.scores.values())])
    return Cells.match(spy.batches[0].trees, np.diff(scores, axis=0), relative=spy.fit.relative_scores)


@pytest.mark.parametrize("host", HOSTS, ids=lambda host: host.name)
@pytest.mark.parametrize("classes", [2, 4])
def test_rows_are_matched_to_the_leaves_that_the_host_puts_them_in(host, classes):
    X, y = make_rows(classes)
    model, spy = spied(host, X, y)
    trees, cells = spy.batches[0].trees, cells_of(spy)

    leaves = model.predict(X if host is LGB else host.matrix(X, None), pred_leaf=True).T
    for first, found, true in zip(trees.first_leaf, cells.of_row.reshape(leaves.shape), leaves, strict=True):
        np.testing.assert_array_equal(found, cells.of_leaf[first + np.unique(true, return_inverse=True)[1]])


@pytest.mark.parametrize("classes", [2, 3])
def test_the_shadow_boosts_random_signs_through_the_same_leaves(classes):
    spy = spied(XGB, *make_rows(classes), params={"learning_rate": 0.3, "reg_lambda": 2})[1]
    fit, cells, sample = spy.fit, cells_of(spy), Sample.draw(spy.fit)
    hessians = np.random.default_rng(0).random(cells.of_row.shape, np.float32)
    steps = Steps(spy.batches[0].trees, fit.settings)
    remains = shadow.Shadow(fit, sample, noise_level=9).follow(steps, cells, hessians)

    left = shadow.signs(fit, sample).reshape(fit.outputs, fit.rows, -1)
    for cell in np.unique(cells.of_row):
        round, output, rows = np.nonzero(cells.of_row == cell)
        hessian = hessians[round, output, rows]
        weighted = hessian[:, None] * left[output, rows]
        np.testing.assert_allclose(remains.sums[:, cell], weighted.sum(axis=0), atol=1e-3)
        assert remains.squares[cell] == pytest.approx(np.square(weighted).sum(), rel=1e-3)
        assert remains.hessian[cell] == pytest.approx(hessian.sum(), rel=1e-4)
        left[output, rows] -= (
            (1 - np.exp(-9 * 0.3 * shadow.SHADOW_SPEED)) * weighted.sum(axis=0) / (hessian.sum() + 2)
        )


def test_the_shadows_signs_are_fair_and_unrelated():
    fit = Fit("any", np.arange(5000) % 3, 3, np.zeros((3, 1)), np.zeros(3), 1)
    signs = shadow.signs(fit, Sample.draw(fit)).reshape(3, 5000, -1).transpose(0, 2, 1).reshape(-1, 5000)
    columns = np.vstack([np.ones(5000), (-1) ** np.arange(5000), signs, np.roll(signs, 1, axis=1)])
    np.testing.assert_allclose(columns @ columns.T / 5000, np.eye(len(columns)), atol=0.055)


@pytest.mark.parametrize(("features", "levels", "low", "high"), [(300, 1000, 0.7, 1.2), (2, 2, 0, 0.01)])
def test_new_splits_are_fresh_and_recurring_ones_are_used_up(features, levels, low, high):
    random = np.random.default_rng(0)
    X, y = random.integers(levels, size=(2000, features)).astype(float), random.integers(2, size=2000)
    spy = spied(XGB, X, y, 30, {"max_depth": 2, "learning_rate": 0.2})[1]
    cells, steps = cells_of(spy), Steps(spy.batches[0].trees, spy.fit.settings)
    follow = shadow.Shadow(spy.fit, Sample.draw(spy.fit), noise_level=10).follow
    remains = follow(steps, cells, np.full(cells.of_row.shape, 0.25, np.float32))
    hessian = steps.branches.below(steps.leaf_hessian)
    fresh = freshness(steps.branches, cells, hessian[::-1] / hessian.sum(axis=0), remains)
    assert low <= fresh[steps.branches.tree >= 15].mean() < high


def test_sums_below_and_along_branches():
    trees = spied(XGB, *make_rows(3))[1].batches[0].trees
    branches, splits = Branches(trees), trees.splits

    def leaves_under(node):
        return [~node] if node < 0 else leaves_under(splits.left[node]) + leaves_under(splits.right[node])

    under = np.zeros((2, len(splits.left), len(trees.value)))
    for side, children in enumerate((splits.left, splits.right)):
        for split, child in enumerate(children):
            under[side, split, leaves_under(child)] = 1
    per_branch = np.random.default_rng(0).random(under.shape[:2])
    np.testing.assert_allclose(branches.below(trees.value), under @ trees.value)
    np.testing.assert_allclose(branches.along(per_branch), np.tensordot(per_branch, under))


@pytest.mark.parametrize("outputs", [1, 3])
def test_losses_residuals_and_ranks_match_their_definitions(outputs):
    random = np.random.default_rng(0)
    y, weights = random.integers(max(2, outputs), size=2000), random.random(2000)
    targets = np.eye(max(2, outputs))[y].T[-outputs:]
    logits = (random.normal(0, 2, (outputs, 2000)) + 2 * targets).astype(np.float32)
    chances = expit(logits.astype(float)) if outputs == 1 else softmax(logits.astype(float), axis=0)
    link = Link(y, outputs, softmax=True)

    residuals, curvature = link.residuals(logits[None])
    np.testing.assert_allclose(residuals[0], targets - chances, rtol=1e-4)
    np.testing.assert_allclose(curvature[0], chances * (1 - chances), atol=1e-6)
    losses, margins = link.losses_and_margins(logits[None])
    assert losses.mean() == pytest.approx(log_loss(y, chances.T), rel=1e-5)

    ranks = Ranks(Workers(), y, link)
    expected = [
        np.mean([score(*pair, sample_weight=weights) for pair in zip(targets, chances, strict=True)])
        for score in (roc_auc_score, average_precision_score)
    ]
    np.testing.assert_allclose(ranks.auc_and_precision(logits, weights), expected, atol=1e-3)
    exact = np.quantile(margins[0], SKETCH_LEVELS, method="inverted_cdf", weights=weights)
    np.testing.assert_allclose(
        ranks.quantiles(margins, weights / weights.sum())[0], exact, rtol=0.01, atol=0.01
    )


def test_the_sample_keeps_a_rare_class_whole_and_is_unbiased():
    random = np.random.default_rng(0)
    y = (random.random(60_000) < 0.01).astype(int)
    weights = np.where(y, 1, random.choice([0, 1, 10], 60_000)).astype(float)
    sample = Sample.draw(Fit("any", y, 2, np.zeros((1, 1)), np.zeros(1), 1, weights=weights))
    assert len(sample.rows) == pytest.approx(6000, abs=2)
    assert sample.labels.sum() == y.sum()
    assert sample.weights.all()
    assert sample.stands_for @ sample.weights == pytest.approx(weights.sum(), rel=1e-3)
    assert sample.stands_for.sum() == pytest.approx(np.count_nonzero(weights), rel=0.06)


def test_the_noise_level_is_the_best_stump_on_random_signs():
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=60), random.integers(3, size=60), np.ones(60)])
    X[:10, 0] = np.nan
    sides = [left for column in X.T for cut in column if 5 <= (left := column <= cut).sum() <= 55]
    statistics = [
        noise.random_signs(60)[left].sum(axis=0) ** 2 / (left.sum() * (~left).mean()) for left in sides
    ]
    assert noise.noise_from_features(X.__getitem__, 60) == pytest.approx(
        np.max(statistics, axis=0).mean(), rel=1e-4
    )


@pytest.mark.parametrize("levels", [2, 200])
def test_every_route_to_the_noise_level_agrees(levels):
    random = np.random.default_rng(0)
    X, y = random.integers(levels, size=(1000, 20)).astype(float), random.integers(2, size=1000)
    direct = noise.noise_from_features(X.__getitem__, 1000)
    found = []
    spy = Spy()
    spy.start = lambda fit, options: found.append(fit.noise_level()) or Spy.start(spy, fit, options)
    LGB.train(X, y, 1, [LGB.Monitor(track=[spy], report=None)])
    assert found[0] == pytest.approx(direct, rel=0.05)
    assert noise.noise_from_bins(np.full(20, levels)) == pytest.approx(direct, rel=0.2)


def test_favour_is_the_share_of_earlier_splits_on_the_feature_however_they_are_batched():
    features = np.random.default_rng(0).choice(5, 60, p=[0.6, 0.2, 0.1, 0.1, 0])
    counter = repeats.Repeats(1, 5)
    found = np.concatenate([counter.favour(part) for part in np.split(features, [7, 7, 30])])
    uses = np.array([np.sum(features[:at] == feature) for at, feature in enumerate(features)])
    typical = repeats.TYPICAL_FEATURES
    np.testing.assert_allclose(found, typical * (uses + 1) / (np.arange(60) + typical))
