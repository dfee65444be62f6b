"""The noise level: how large a split's statistic gets on these features when the labels are random.

It is the mean, over random centred signs, of the best stump's S²·m / (k(m - k)), where S is the sum of the
signs of the k rows left of the cut, out of m. It is about 10 for 20 independent continuous features, and
lower for few, discrete or correlated ones.
"""

from collections.abc import Callable

import numpy as np

from boostmargin.arrays import Floats, Ints
from boostmargin.engine.fit import Fit
from boostmargin.errors import Unavailable

ROWS = 500
DRAWS = 30
LEAST_ROWS_A_SIDE = 5
_COLUMNS_AT_ONCE = 16


def level_of(fit: Fit) -> float:
    """The adapter's own figure, or else that of its features."""
    if fit.noise_level:
        return fit.noise_level()
    if fit.features:
        return noise_from_features(fit.features, len(fit.labels))
    raise Unavailable("this host gives neither the features nor their noise level.")


def sample_rows(count: int) -> Ints:
    return np.sort(np.random.default_rng(0).choice(count, min(count, ROWS), replace=False))


def random_signs(rows: int) -> Floats:
    """Centred, of shape (rows, draws), from a stream that no user's data is likely to share."""
    signs = np.random.default_rng([0, 0x9015E]).choice(np.array([-1, 1], np.float32), (rows, DRAWS))
    centred: Floats = signs - signs.mean(axis=0)
    return centred


def noise_from_features(features: Callable[[Ints], Floats], count: int) -> float:
    """From a sample of the `count` rows that `features` can give. Missing counts as above all values."""
    table = features(sample_rows(count))
    rows = len(table)
    signs, best = random_signs(rows), np.zeros(DRAWS, np.float32)
    left = np.arange(1, rows)
    scale = (np.minimum(left, rows - left) >= LEAST_ROWS_A_SIDE) * rows / (left * (rows - left))
    for start in range(0, table.shape[1], _COLUMNS_AT_ONCE):
        columns = table[:, start : start + _COLUMNS_AT_ONCE].T
        order = columns.argsort()
        values = np.take_along_axis(columns, order, axis=1)
        scales = scale * ((values[:, 1:] != values[:, :-1]) & ~np.isnan(values[:, :-1]))
        usable = scales.any(axis=1)
        # numpy accumulates one number at a time, so two draws go together as a complex number.
        sums = signs.view(np.complex64).take(order[usable, :-1], axis=0).cumsum(axis=1).view(np.float32)
        sums *= sums
        sums *= scales[usable, :, None].astype(np.float32)
        best = np.maximum(best, sums.max(axis=0, initial=0).max(axis=0, initial=0))
    return float(best.mean())


def noise_from_bins(bins: Ints) -> float:
    """From each feature's number of bins alone, as if the features were independent, which errs high."""
    bins = bins[bins > 1]
    rng = np.random.default_rng(0)
    # Past some hundreds of features, the best of k times as many gains 2 ln k.
    kept = rng.permutation(bins)[:256]
    table = np.floor(rng.random((ROWS, len(kept))) * kept)
    return noise_from_features(table.__getitem__, ROWS) + 2 * float(np.log(max(len(bins) / 256, 1)))
