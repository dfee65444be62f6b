"""Each tree as a Newton step: what it moved, against what curvature, at what learning rate."""

import numpy as np

from boostmargin.arrays import Floats
from boostmargin.bounds.loo.nodes import Branches
from boostmargin.engine.fit import Settings
from boostmargin.engine.trees import Trees

TINY = 1e-12


class Steps:
    """In logits, whatever the host's sigmoid."""

    def __init__(self, trees: Trees, settings: Settings) -> None:
        self.trees, self.branches = trees, Branches(trees)
        self.l2 = settings.l2 / settings.sigmoid**2
        self.leaf_hessian = trees.hessian / settings.sigmoid**2 + TINY
        self.tree_hessian = self.by_tree(self.leaf_hessian)
        moved = trees.value * settings.sigmoid * (self.leaf_hessian + self.l2)
        self.rates = self._rates(moved, settings.learning_rate)
        # The L1 penalty has taken its size off every leaf's sum.
        penalty = np.sign(moved) * (settings.l1 / settings.sigmoid)
        self.leaf_residual = moved / self.rates.repeat(trees.size) + penalty

    def by_tree(self, per_leaf: Floats) -> Floats:
        return np.add.reduceat(per_leaf, self.trees.first_leaf)

    def _rates(self, moved: Floats, declared: float) -> Floats:
        """From each tree's leaves against its gains, so that schedules need no telling."""
        of_leaves = self.by_tree(moved**2 / (self.leaf_hessian + self.l2))
        shrunk_gain = of_leaves - self.by_tree(moved) ** 2 / (self.tree_hessian + self.l2)
        gain = np.bincount(self.branches.tree, self.trees.splits.gain, len(self.trees))
        squares = np.full(len(self.trees), declared**2 + TINY)
        np.divide(shrunk_gain, gain, out=squares, where=(gain > 0) & (shrunk_gain > 0.01 * of_leaves))
        rates: Floats = np.sqrt(squares)
        return rates
