"""Rows of any width, reduced to what it takes to recognise their copies."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boostmargin.arrays import Bools, Floats, Ints
from boostmargin.engine.copies.appended import first_appended
from boostmargin.engine.copies.grid import Grid
from boostmargin.engine.copies.products import product
from boostmargin.engine.fit import Fit
from boostmargin.engine.workers import Workers

DIMENSIONS = 16
CELLS_AT_ONCE = 2**20
SURVEYED_A_CLASS = 400
"""The rows that set the scale and the `Grid`."""
_MIXER = 0x5851F42D4C957F2D


@dataclass(frozen=True)
class Sketch:
    """Some rows of all workers, so that every worker draws the same conclusion from it."""

    labels: Ints
    halves: NDArray[np.int32]
    """A hash of each half of the columns, shape (rows, 2)."""
    points: Floats
    """Standardised, and projected at random if wide, which roughly keeps distances."""
    fine: int
    """This many of the points' columns come from features of many values. They stand first."""
    made_up: Bools
    """The rows that have a value off the `Grid`, or that an oversampler appended."""
    mine: slice
    """Where this worker's rows stand."""

    @property
    def keys(self) -> Ints:
        """Equal for rows with equal features, and in an order that both halves make random."""
        return self.halves.view(np.int64)[:, 0] * _MIXER

    def take(self, rows: Ints) -> "Sketch":
        arrays = ("labels", "halves", "points", "made_up")
        return replace(self, **{name: getattr(self, name).take(rows, axis=0) for name in arrays})


def sketch_rows(fit: Fit, read: Callable[[Ints], Floats], rows: Ints, dimensions: int = DIMENSIONS) -> Sketch:
    """Read these of the worker's rows, a few at a time. The first few set the scale, so mix the order."""
    workers, labels = fit.workers, fit.labels[rows]
    step = 1 + CELLS_AT_ONCE // fit.feature_count
    tables = (_finite(read(rows[start : start + step])) for start in range(0, len(rows), step))
    table = next(tables, np.empty((0, 0), np.float32))
    width = int(workers.each(table.shape[1]).max())
    table = table.reshape(len(table), width)

    rng = np.random.default_rng(0)
    multipliers = np.zeros((width, 2), np.int64)
    multipliers[np.arange(width), 2 * np.arange(width) // width] = rng.integers(2**63, size=width) | 1
    surveyed = first_of_each(labels[: len(table)], SURVEYED_A_CLASS)
    survey, its_labels = _gathered(workers, table[surveyed]), _gathered(workers, labels[surveyed])
    _, first = np.unique(survey.view(np.int32) @ multipliers.sum(axis=1) + its_labels, return_index=True)
    grid = Grid.of(survey[first], its_labels[first], fit.class_counts)
    centre = survey.mean(axis=0, dtype=float)
    spread = np.sqrt(np.square(survey - centre).mean(axis=0))
    fine, coarse = (_axes(rng, kind & (spread > 1e-30), dimensions) for kind in (~grid.coarse, grid.coarse))
    axes = (np.hstack([fine, coarse]) / np.maximum(spread, 1e-30)[:, None]).astype(np.float32)

    halves, points = np.empty((len(rows), 2), np.int32), np.empty((len(rows), axes.shape[1]), np.float32)
    made_up, done = rows >= first_appended(fit), 0
    while len(table):
        part = slice(done, done := done + len(table))
        halves[part] = (table.view(np.int32) @ multipliers) >> 32
        made_up[part] |= grid.strays(table)
        points[part] = product(table - centre.astype(np.float32), axes)
        table = next(tables, table[:0])

    start = int(workers.each(len(rows))[: workers.rank].sum())
    labels, halves, points, made_up = (_gathered(workers, mine) for mine in (labels, halves, points, made_up))
    return Sketch(labels, halves, points, fine.shape[1], made_up, slice(start, start + len(rows)))


def first_of_each(labels: Ints, count: int) -> Ints:
    """The first `count` rows of each class."""
    return np.concatenate([np.flatnonzero(labels == c)[:count] for c in range(labels.max(initial=0) + 1)])


def _axes(rng: np.random.Generator, features: Bools, dimensions: int) -> Floats:
    count = int(np.count_nonzero(features))
    axes = np.zeros((len(features), min(count, dimensions)))
    if count <= dimensions:
        axes[features] = np.eye(count)
    elif dimensions:
        axes[features] = np.linalg.qr(rng.normal(size=(count, dimensions)))[0] * np.sqrt(count / dimensions)
    return axes


def _gathered(workers: Workers, mine: NDArray[Any]) -> NDArray[Any]:
    """All workers' rows, one worker after another."""
    if workers.count == 1:
        return mine
    counts = workers.each(len(mine))
    padded = np.zeros((counts.sum(), *mine.shape[1:]), mine.dtype)
    padded[counts[: workers.rank].sum() :][: len(mine)] = mine
    return workers.total(padded).astype(mine.dtype)


def _finite(table: Floats) -> Floats:
    """Missing becomes nearly 0: apart from it in a hash, and beside it in space, as sparse input needs."""
    clipped = np.clip(table, -1e18, 1e18).astype(np.float32, order="C", copy=False)
    clipped[np.isnan(clipped)] = 1e-35
    clipped += 0  # Turns -0 into 0.
    return clipped
