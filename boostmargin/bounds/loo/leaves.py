"""Which leaf each row fell in, found from its change in score, since hosts do not say cheaply."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from boostmargin.arrays import Floats, Ints
from boostmargin.engine.trees import Trees

_TIE = 2e-6
"""Leaf values closer than this cannot be told apart in a float32 score."""
_MOST_PAIRED_LEAVES = 1024
_MOST_COMPARED, _MOST_COMPARISONS = 255, 2**22


@dataclass(frozen=True)
class Cells:
    """The parts of each round's partition that show in the scores: leaves, merged where their values tie."""

    of_leaf: Ints
    share: Floats
    """The chance that a row of the cell is in this leaf and not in another of its tree, by their hessians."""
    of_row: Ints
    """Shape (rounds, outputs, rows)."""
    count: int

    @classmethod
    def match(cls, trees: Trees, steps: Floats, *, relative: bool) -> Self:
        """From each row's change in score, of shape (rounds, outputs, rows), with one tree for each."""
        if relative:
            steps = _anchored(trees, steps)
        tree = np.repeat(np.arange(len(trees)), trees.size)
        order = np.lexsort((trees.value, tree))
        values = trees.value[order]
        opens = np.diff(values, prepend=0) > _TIE
        opens[trees.first_leaf] = True
        starts = np.flatnonzero(opens)
        cell = np.cumsum(opens) - 1
        of_leaf = np.empty_like(cell)
        of_leaf[order] = cell
        borders = ((values[starts] + values[starts - 1]) / 2).astype(steps.dtype)
        first = cell[trees.first_leaf]
        # Adding is quicker in a narrow type, and indexing in the widest.
        of_row = np.empty((len(trees), steps.shape[2]), np.min_scalar_type(len(starts)))
        ranges = zip(first.tolist(), [*first[1:].tolist(), len(starts)], strict=True)
        for found, step, (low, high) in zip(of_row, steps.reshape(of_row.shape), ranges, strict=True):
            found[:] = _place(step, borders[low + 1 : high])
        of_row += first.astype(of_row.dtype)[:, None]
        return cls(of_leaf, _shares(trees, of_leaf), of_row.astype(np.intp).reshape(steps.shape), len(starts))

    @classmethod
    def whole(cls, trees: Trees, shape: tuple[int, ...]) -> Self:
        """One cell for each round and output, where the steps of several trees are seen only as a sum."""
        rounds, outputs, rows = shape
        cell = (trees.round - trees.round[0]) % rounds * outputs + trees.output
        of_row = np.arange(rounds * outputs).repeat(rows).reshape(shape)
        share = _shares(trees, np.repeat(np.arange(len(trees)), trees.size))
        return cls(np.repeat(cell, trees.size), share, of_row, rounds * outputs)

    def row_sums(self, values: Floats) -> Floats:
        sums = np.zeros(self.count, values.dtype)
        np.add.at(sums, self.of_row.ravel(), values.ravel())  # bincount would first widen all the values.
        return sums.astype(float)

    def leaf_sums(self, values: Floats) -> Floats:
        """What a row of each cell can expect from its leaves."""
        return np.bincount(self.of_leaf, self.share * values, self.count)


def _place(values: Floats, borders: Floats) -> Ints:
    """How many of the rising `borders` lie below each value."""
    if len(borders) > _MOST_COMPARED or len(borders) * len(values) > _MOST_COMPARISONS:
        return borders.searchsorted(values)
    # Comparing with all of them runs in vector registers, some five times faster than a binary search.
    below: Ints = np.add.reduce((values > borders[:, None]).view(np.uint8), dtype=np.uint8)
    return below


def _shares(trees: Trees, group: Ints) -> Floats:
    hessian = trees.hessian + 1e-12
    return hessian / np.bincount(group, hessian)[group]


def _anchored(trees: Trees, steps: Floats) -> Floats:
    """Remove the unknown constant that a row's classes share.

    The difference between two classes' steps is free of it, and singles out one leaf of each tree.
    """
    anchored = np.empty(steps.shape, np.float32)
    leaves = np.split(trees.value, trees.first_leaf[1:])
    outputs = steps.shape[1]
    smallest = trees.size.reshape(-1, outputs).argsort(axis=1)[:, :2].tolist()
    for index, (step, (one, other)) in enumerate(zip(steps, smallest, strict=True)):
        ours, theirs = (leaves[index * outputs + output][:_MOST_PAIRED_LEAVES] for output in (one, other))
        gaps = np.subtract.outer(ours, theirs).ravel()
        order = gaps.argsort()
        gaps = gaps[order]
        pair = _place(step[one] - step[other], (gaps[1:] + gaps[:-1]) / 2)
        np.add(step, ours[order // len(theirs)][pair] - step[one], out=anchored[index])
    return anchored
