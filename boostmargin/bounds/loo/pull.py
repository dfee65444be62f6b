"""How far each row has pulled its own score, round by round."""

from dataclasses import dataclass

import numpy as np

from boostmargin.arrays import Floats
from boostmargin.bounds.loo.charges import Charges, Ledger
from boostmargin.bounds.loo.constants import HEAVY_ROWS, Constants
from boostmargin.bounds.loo.groups import group_pushes, stronger
from boostmargin.bounds.loo.leaves import Cells
from boostmargin.bounds.loo.links import Link
from boostmargin.bounds.loo.sample import Sample
from boostmargin.bounds.loo.shadow import Shadow
from boostmargin.bounds.loo.steps import TINY, Steps
from boostmargin.engine.fit import Fit
from boostmargin.engine.trees import Trees

_PROGRESS = np.linspace(0, 1, 21, dtype=np.float32)
PRIOR_ROWS = 3
"""A leaf seen through a sample borrows this many rows' worth of its tree's spread."""


@dataclass(frozen=True)
class Evidence:
    """All that the pulls of some rounds depend on, but for the fitted constants."""

    cells: Cells
    charges: Charges
    pushes: Floats
    """The weighted residual of all that is left out with each row: itself, its copies or its group.

    Before each round, shape (rounds, outputs, rows).
    """

    def pulls(self, constants: Constants) -> Floats:
        """What each round adds to each row's score because that row was there, shaped as `pushes`."""
        reach = self.cells.leaf_sums(self.charges.per_leaf(constants.exponents))
        pulls: Floats = reach.astype(np.float32).take(self.cells.of_row)
        pulls *= self.pushes
        return pulls


class Witness:
    """Gathers the `Evidence` of one fit, batch after batch."""

    def __init__(self, fit: Fit, sample: Sample, link: Link, noise_level: float) -> None:
        self._fit, self._sample, self._link = fit, sample, link
        noise_level = max(noise_level, 1.0)
        self._ledger, self._shadow = Ledger(fit, sample, noise_level), Shadow(fit, sample, noise_level)
        self._counted = sample.stands_for * sample.weights
        self._say = _say(fit, sample)
        self._prior = PRIOR_ROWS * _unseen(fit, sample) / fit.rows + 1e-6

    def gather(self, trees: Trees, scores: Floats, logits: Floats) -> Evidence:
        """`scores` run from before the first of these trees' rounds to after the last; `logits` likewise."""
        residuals, curvature = self._link.residuals(logits[:-1])
        cells = Cells.match(trees, np.diff(scores, axis=0), relative=self._fit.relative_scores)
        return self._evidence(trees, cells, residuals, curvature, watched=True)

    def gather_earlier(self, trees: Trees, logits: Floats) -> Evidence:
        """For trees grown before the watch began: every row is charged as if it fell in an average leaf."""
        residuals, curvature = self._link.residuals(logits[None])
        return self._evidence(trees, Cells.whole(trees, residuals.shape), residuals, curvature, watched=False)

    def rewind(self, logits: Floats, growth: float) -> Floats:
        """The logits moved back towards the class prior until their total hessian has grown by `growth`."""
        prior = np.log(self._fit.class_counts + 0.5)
        start = (prior if len(logits) > 1 else np.diff(prior))[:, None].astype(np.float32)
        totals = []
        for progress in _PROGRESS:
            residuals, curvature = self._link.residuals((start + progress * (logits - start))[None])
            hessians = np.abs(residuals) if self._fit.settings.absolute_hessian else curvature
            totals.append((hessians @ self._counted).sum())
        reached = self._fit.workers.total(totals)
        rewound: Floats = start + _PROGRESS[np.abs(reached - growth * reached[-1]).argmin()] * (
            logits - start
        )
        return rewound

    def _evidence(
        self, trees: Trees, cells: Cells, residuals: Floats, curvature: Floats, *, watched: bool
    ) -> Evidence:
        settings, workers = self._fit.settings, self._fit.workers
        if settings.absolute_hessian:
            curvature = np.abs(residuals) * self._counted
        else:
            curvature *= self._counted * np.float32(settings.hessian_factor)
        pushes = residuals * (self._sample.weights * self._sample.copies)
        if self._sample.groups is not None:
            in_groups = group_pushes(trees, cells, self._sample.groups, pushes, settings.l2)
            pushes = stronger(cells, pushes, in_groups)
        steps = Steps(trees, settings)
        remains = self._shadow.follow(steps, cells, curvature) if watched else None
        hessian = remains.hessian if remains else workers.total(cells.row_sums(curvature))
        counted = residuals * self._counted
        variance = workers.total(cells.row_sums(counted * pushes))
        company = np.ones(len(trees))
        if watched and (self._fit.copies or self._sample.groups is not None):
            together, alone = workers.total(
                [(counted * pushes).sum(2), (counted * residuals) @ self._sample.weights]
            )
            company = np.maximum(together / (alone + TINY**2), 1).ravel()
        variance, hessian = variance[cells.of_leaf], hessian[cells.of_leaf]
        variance += np.repeat(self._prior * steps.by_tree(variance), trees.size)
        hessian += np.repeat(self._prior * steps.by_tree(hessian), trees.size)
        spread = (variance + TINY**2) / (hessian + TINY)
        if self._say is not None:
            pushes *= self._say
        return Evidence(cells, self._ledger.price(steps, cells, spread, remains, company), pushes)


def _unseen(fit: Fit, sample: Sample) -> float:
    """Rows missed for each row drawn, by their share of Σg²: few, if a rare class is drawn whole."""
    residuals = sample.weights * (1 - fit.class_counts / fit.rows)[sample.labels]
    squares = sample.stands_for * residuals**2
    missed, drawn = fit.workers.total(np.sum([squares * (sample.stands_for - 1), squares], axis=1))
    return float(missed / (drawn + TINY**2))


def _say(fit: Fit, sample: Sample) -> Floats | None:
    """A row that outweighs its class soon decides a split alone, and more weight then adds less."""
    if fit.weights is None:
        return None
    parts = (sample.stands_for, sample.stands_for * sample.weights**2)
    rows, squares = fit.workers.total([np.bincount(sample.labels, part, fit.classes) for part in parts])
    excess = sample.weights * np.sqrt(rows / (squares + TINY**2))[sample.labels]
    say: Floats = (np.maximum(excess, 1) ** -HEAVY_ROWS).astype(np.float32)
    return say
