"""Finds rows that lie far closer together than independent draws would.

Around a row, the number of independent rows within a distance r grows as r^D. The farther neighbours give
D and the density, and so a radius within which a neighbour is unlikely. Jittered and SMOTE rows have one.
"""

import numpy as np

from boostmargin.arrays import Bools, Floats, Ints
from boostmargin.engine.copies.products import product
from boostmargin.engine.copies.sketch import Sketch, first_of_each

NEIGHBOURS = 256
REFERENCE_RANKS = (32, 96)
"""The neighbours that set the scale. The second is for rows with so many copies that they fill the first."""
CHANCE_NEIGHBOURS = 0.1
WIDEST_RADIUS = 0.45
"""As a share of the distance to the reference neighbour."""
LEAST_CLOSE_SHARE, LEAST_LEAD = 0.65, 0.38
"""Of a class's rows. Where classes are level in size, a lead over another class will do."""
LEAST_AGREEMENT = 0.95
TIGHT = 0.12
"""Jittered copies lie within this share of that distance. Interpolated ones spread well past it."""
QUERIES_A_CLASS = 200
SCREEN_QUERIES, SCREEN_LENIENCE = 32, 0.75


def are_suspect(sample: Sketch, share: float, level: bool) -> bool:
    """Whether these distinct rows, a `share` of the data, have enough close pairs to justify reading all."""
    rank = REFERENCE_RANKS[0]
    if len(sample.labels) < 2 * rank + 2 or not (sample.fine or level):
        return False
    queries = first_of_each(sample.labels[: len(sample.labels) // 2], round(SCREEN_QUERIES / share))
    distances, labels = _nearest(sample, queries), sample.labels[queries]
    least = SCREEN_LENIENCE * share * (LEAST_LEAD if level else LEAST_CLOSE_SHARE)
    for members in (*(labels == np.unique(labels)[:, None]), np.ones(len(labels), bool)):
        if np.count_nonzero(members) >= 8:
            hits = _close(distances[members], rank, share)[:, 0]
            if np.count_nonzero(hits) >= max(5, least * len(hits)):
                return True
    return False


def find_near_copies(distinct: Sketch, classes: int, share: float, level: bool) -> tuple[Floats, bool]:
    """For each class, how many near copies a typical row has, itself included, and whether that is rough.

    It is if they spread from row to row or keep to some classes, as SMOTE's do. The sketch holds a `share` of
    the data, whose classes may be `level` in size.
    """
    copies, loose = np.ones(classes, np.float32), False
    tried = {}
    for label in range(classes):
        # In the order of their hashes, which is random, and the same however the rows are sharded.
        members = np.flatnonzero(distinct.labels == label)
        queries = members[: round(QUERIES_A_CLASS / share)]
        # A small class that stands apart would look close against neighbours from other classes.
        ranks = [r for r in REFERENCE_RANKS if 1.25 * r < len(members) and 2 * r + 1 < len(distinct.labels)]
        if ranks and (distinct.fine or level):
            distances = _nearest(distinct, queries)
            by_rank = ((_close(distances, rank, share), rank) for rank in ranks)
            tried[label] = queries, distances, *max(by_rank, key=lambda c: c[0][:, 0].sum())
    shares = {label: close[:, 0].mean() / share for label, (_, _, close, _) in tried.items()}
    for label, (queries, distances, close, rank) in tried.items():
        if shares[label] < min(LEAST_CLOSE_SHARE, LEAST_LEAD + min(shares.values()) if level else 1):
            continue
        found = close[:, 0]
        rival = _nearest(distinct, queries[found], among=np.flatnonzero(distinct.labels != label))[:, 0]
        if np.mean(rival > distances[found, 0]) < LEAST_AGREEMENT:
            continue
        # Natural clusters give a few rows far more.
        sizes = close.sum(axis=1)
        relative = distances / distances[:, rank, None]
        copies[label] = 1 + np.minimum(sizes, 1 + np.median(sizes)).mean() / share
        loose |= bool(np.median(relative[close]) > TIGHT)
    return copies, loose or bool(copies[distinct.labels].min() == 1 < copies.max())


def _close(distances: Floats, rank: int, share: float = 1.0) -> Bools:
    """Which neighbours are nearer than independent rows are likely to be, when only a `share` is at hand."""
    growth = np.sort(distances[:, 2 * rank - 1] / distances[:, rank // 2 - 1])[len(distances) // 2]
    inverse_dimension = np.log2(growth) / 2
    radius = min((CHANCE_NEIGHBOURS * share / rank) ** inverse_dimension, WIDEST_RADIUS)
    return distances < radius * distances[:, rank - 1, None]


def _nearest(sketch: Sketch, queries: Ints, among: Ints | None = None) -> Floats:
    """Each query's distances to about its `NEIGHBOURS` nearest other rows, ascending.

    They are the least distances to each of that many random parts of the rows, which needs no search.
    """
    points = sketch.points if among is None else sketch.points[among]
    asking = np.column_stack([-2 * sketch.points[queries], np.ones(len(queries), np.float32)]).T
    lengths = np.square(sketch.points[queries]).sum(axis=1)
    least = np.full((NEIGHBOURS, len(queries)), np.inf, np.float32)
    for start in range(0, len(points), NEIGHBOURS):
        part = points[start : start + NEIGHBOURS]
        squares = product(np.column_stack([part, np.square(part).sum(axis=1)]), asking)
        if among is None:
            own = np.flatnonzero((start <= queries) & (queries < start + NEIGHBOURS))
            squares[queries[own] - start, own] = np.inf
        np.minimum(least[: len(part)], squares, out=least[: len(part)])
    # The floor is what float32 can resolve.
    floor = 1e-6 * (1 + lengths)
    distances: Floats = np.sort(np.sqrt(np.maximum(least + lengths, floor)).T.copy())
    return distances
