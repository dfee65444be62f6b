"""Random signs boosted through the fit's own trees, to show how much noise each split has left to fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boostmargin.arrays import Floats
from boostmargin.bounds.loo.constants import SHADOW_SPEED
from boostmargin.bounds.loo.leaves import Cells
from boostmargin.bounds.loo.sample import Sample
from boostmargin.bounds.loo.steps import Steps
from boostmargin.engine.fit import Fit

DRAWS = 7


@dataclass(frozen=True)
class Remains:
    """What was left of the signs in each cell when its tree was grown, weighted by the rows' hessians."""

    sums: Floats
    """Shape (draws, cells)."""
    squares: Floats
    """What `sums` would square to, over all draws, if the rows' remains were independent."""
    hessian: Floats


class Shadow:
    def __init__(self, fit: Fit, sample: Sample, noise_level: float) -> None:
        self._workers, self._speed = fit.workers, SHADOW_SPEED * noise_level
        self._bagged = fit.settings.row_fraction
        # A last column of ones, never fitted, sums the hessians in the same pass.
        self._left = np.ones((fit.outputs * len(sample.rows), DRAWS + 1), np.float32)
        self._left[:, :DRAWS] = signs(fit, sample)

    def follow(self, steps: Steps, cells: Cells, hessians: Floats) -> Remains:
        """Fit the signs with each tree in turn. `hessians` has shape (rounds, outputs, rows)."""
        from scipy.sparse import csc_array

        left, trees, (rounds, outputs, _) = self._left, steps.trees, hessians.shape
        sums, squares, moves, shares = np.zeros((4, cells.count, DRAWS + 1), np.float32)
        shares[cells.of_leaf, :DRAWS] = -np.expm1(-self._speed * steps.rates).repeat(trees.size)[:, None]
        penalty = np.float32(steps.l2 / self._bagged + 1e-30)
        starts = np.minimum.reduceat(cells.of_leaf, trees.first_leaf[::outputs]).tolist()
        members, hessians = cells.of_row.reshape(rounds, len(left)), hessians.reshape(rounds, len(left))
        # Building a sparse matrix costs more than using it, so one is refilled every round.
        gather: Any = csc_array((hessians[0], members[0], np.arange(len(left) + 1)), (cells.count, len(left)))
        parts = map(slice, starts, [*starts[1:], cells.count])
        for own, member, hessian, squared in zip(parts, members, hessians, hessians**2, strict=True):
            gather.indices, gather.data = member, squared
            squares[own] = (gather @ np.square(left))[own]
            gather.data = hessian
            sums[own] = found = self._workers.total((gather @ left)[own])
            moves[own] = shares[own] * found / (found[:, DRAWS:] + penalty)
            left -= moves.take(member, axis=0)
        *drawn, hessian = sums.T.astype(float)
        return Remains(np.array(drawn), self._workers.total(squares[:, :DRAWS] @ np.ones(DRAWS)), hessian)


def signs(fit: Fit, sample: Sample) -> Floats:
    """Hashed from each row's place among all workers' rows, so that no sample or shard changes them."""
    before = fit.workers.each(len(fit.labels))[: fit.workers.rank].sum()
    bits = np.add.outer(np.arange(fit.outputs) << 40, sample.rows + before).astype(np.uint64).ravel()
    for _ in range(2):
        bits = (bits + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        bits ^= bits >> np.uint64(32)
    drawn: Floats = (bits[:, None] >> np.arange(DRAWS, dtype=np.uint64) & np.uint64(1)) * 2.0 - 1
    return drawn
