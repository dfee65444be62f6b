"""The trees of some consecutive rounds, in flat arrays that need no per-tree Python."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from boostmargin.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Splits:
    """Internal nodes, tree after tree and each tree's root first: one fewer than the tree has leaves."""

    feature: Ints
    threshold: Floats
    """Meaningless for a categorical split."""
    categorical: Bools
    missing_left: Bools
    gain: Floats
    """The rise in the sum of G²/(H + λ) over the leaves, with no factor 1/2."""
    hessian: Floats
    left: Ints
    """An index into these arrays, or `~i` for leaf `i`."""
    right: Ints
    levels: Mapping[int, frozenset[int]] = field(default_factory=dict)
    """For each categorical split, by index, the codes that the host sets apart from all others."""
    zero_missing: Bools | bool = False
    """Zero goes where missing values go."""


@dataclass(frozen=True)
class Trees:
    """Trees ordered by round. `value` and `hessian` have an entry per leaf, the rest one per tree."""

    round: Ints
    """The round that grew the tree, counted from 1."""
    output: Ints
    """The score that the tree adds to: a class, or 0 for a binary model."""
    size: Ints
    """The number of leaves."""
    value: Floats
    """What a leaf adds to the raw score, learning rate included."""
    hessian: Floats
    """Summed over the rows that the host sampled; NaN where the host does not keep it."""
    splits: Splits
    node: Ints | None = None
    """The host's number for each leaf within its tree, unless that is simply its place among the leaves."""

    @classmethod
    def from_nodes(
        cls, *, round: Ints, output: Ints, node_counts: Ints, nodes: Splits, values: Floats
    ) -> Self:
        """Build from one array of all nodes, as XGBoost and scikit-learn store trees.

        In `nodes`, children are numbered within their tree, the root is 0, and a leaf's left child is -1.
        Nodes that pruning has cut off from the root are left out.
        """
        roots = np.cumsum(node_counts) - node_counts
        first = np.repeat(roots, node_counts)
        left, right = nodes.left + first, nodes.right + first
        # A pruned node's children were made leaves before it was, so having a parent means being reached.
        split = np.flatnonzero(nodes.left >= 0)
        reached = np.zeros(len(first), bool)
        reached[roots] = reached[left[split]] = reached[right[split]] = True
        is_leaf = reached & (nodes.left < 0)
        leaf = np.flatnonzero(is_leaf)
        renamed = np.empty(len(first), np.intp)
        renamed[split], renamed[leaf] = np.arange(len(split)), ~np.arange(len(leaf))
        splits = Splits(
            feature=nodes.feature[split],
            threshold=nodes.threshold[split],
            categorical=nodes.categorical[split],
            missing_left=nodes.missing_left[split],
            gain=nodes.gain[split],
            hessian=nodes.hessian[split],
            left=renamed[left[split]],
            right=renamed[right[split]],
            levels={
                int(renamed[node]): codes for node, codes in nodes.levels.items() if nodes.left[node] >= 0
            },
        )
        size = np.add.reduceat(is_leaf, roots, dtype=np.intp)
        return cls(round, output, size, values[leaf], nodes.hessian[leaf], splits, leaf - first[leaf])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The trees of consecutive batches, without the host's numbers for their leaves."""
        levels: dict[int, frozenset[int]] = {}
        columns, leaves, splits = [], 0, 0
        for part in parts:
            each = part.splits
            left, right = (
                np.where(side < 0, side - leaves, side + splits) for side in (each.left, each.right)
            )
            zero_missing = np.broadcast_to(each.zero_missing, len(left))
            columns.append(vars(each) | {"left": left, "right": right, "zero_missing": zero_missing})
            levels |= {splits + index: codes for index, codes in each.levels.items()}
            leaves, splits = leaves + len(part.value), splits + len(left)
        arrays = {name: np.concatenate([c[name] for c in columns]) for name in columns[0] if name != "levels"}
        names = "round", "output", "size", "value", "hessian"
        whole = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return cls(**whole, splits=Splits(**arrays, levels=levels))

    def __len__(self) -> int:
        return len(self.size)

    @cached_property
    def first_leaf(self) -> Ints:
        first: Ints = np.cumsum(self.size) - self.size
        return first

    @cached_property
    def first_split(self) -> Ints:
        return self.first_leaf - np.arange(len(self))

    @cached_property
    def spread(self) -> Floats:
        """Half the range of each tree's leaves: its weight in the convex hull of ±1 trees."""
        highest: Floats = np.maximum.reduceat(self.value, self.first_leaf)
        return (highest - self._lowest) / 2

    @cached_property
    def centre(self) -> Floats:
        """The middle of each tree's range, which moves into the intercept."""
        return self._lowest + self.spread

    @cached_property
    def _lowest(self) -> Floats:
        return np.minimum.reduceat(self.value, self.first_leaf)

    def scaled(self, factors: Floats | float) -> Self:
        """These trees with their leaves multiplied by a factor, or by one factor a tree."""
        return replace(self, value=self.value * np.repeat(np.broadcast_to(factors, len(self)), self.size))
