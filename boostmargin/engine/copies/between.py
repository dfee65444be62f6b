"""Finds rows that were made up on the straight line between two others of their class, as by SMOTE.

Such rows are easier to classify than real ones, so no average over them describes new rows. The estimate is
taken on the class's original rows instead, each standing for its share of the made-up ones.
"""

from functools import cache

import numpy as np

from boostmargin.arrays import Floats, Ints
from boostmargin.engine.copies.grid import may_be_untouched
from boostmargin.engine.copies.sketch import Sketch

NEAR, FAR = 5, 32
"""A row lies between one of its near neighbours and one that may be farther, if between any two."""
LEAST_ROWS = 30
ROUNDING_BEND, WIDEST_BEND = 1e-8, 0.05
"""One minus the cosine. The second, of 18 degrees, allows for binned features."""
CHANCE_SHARE = 0.05
NUDGE = 0.15
SCREENS, TRIAL = ((24, 0.0), (100, 0.08)), (300, 0.2)
"""The rows tried in each class, and the share that must look made up, beyond an allowance for luck."""
MOST_ROWS, MOST_DISTANCES = 4000, 2**28
_SIMPLE_RATIOS = np.array([1 / 3, 1 / 2, 2 / 3, 1, 3 / 2, 2, 3, 4, 5])
_DISTANCES_AT_ONCE = 2**20


def are_suspect(sample: Sketch, counts: Ints) -> bool:
    return all(_suspects(sample, counts, *screen) for screen in SCREENS)


def find_originals(distinct: Sketch, counts: Ints) -> dict[int, tuple[Ints, float]]:
    """For each class with made-up rows: original rows, maybe not all, and their share of it."""
    found: dict[int, tuple[Ints, float]] = {}
    for label, straight in _suspects(distinct, counts, *TRIAL).items():
        members = np.flatnonzero(distinct.labels == label)
        bends = _bends(distinct, label, min(MOST_ROWS, MOST_DISTANCES // len(members)))
        members = members[: len(bends)]
        original = (bends >= straight) & ~distinct.made_up[members]
        if original.any():
            found[label] = members[original], float(original.mean())
    return found


def _suspects(distinct: Sketch, counts: Ints, rows: int, least: float) -> dict[int, float]:
    """The classes in which a share `least` looks made up, and for each the bend under which a row does."""
    tried = np.flatnonzero(np.bincount(distinct.labels) >= LEAST_ROWS).tolist()
    untouched, found = may_be_untouched(counts).tolist(), {}
    bends = cache(lambda label: _bends(distinct, label, rows))
    for label in tried:
        if untouched == [label]:
            continue
        known = distinct.made_up[distinct.labels == label][:rows]
        needed = least * len(known) + 0.6 * np.sqrt(len(known))
        if np.count_nonzero(known | (bends(label) < WIDEST_BEND)) < needed:
            continue
        # How straight chance gets shows in an untouched class, and in this one's rows once nudged aside.
        theirs = max((_low(bends(c)) for c in untouched if c in tried and c != label), default=0)
        straight = max(ROUNDING_BEND, min(WIDEST_BEND, theirs, _low(_bends(distinct, label, rows, NUDGE))))
        if np.count_nonzero(known | (bends(label) < straight)) >= needed:
            found[label] = straight
    return found


def _low(bends: Floats) -> float:
    return float(np.sort(bends)[int(CHANCE_SHARE * len(bends))])


def _bends(distinct: Sketch, label: int, count: int, nudge: float = 0) -> Floats:
    """For the class's first `count` rows, one plus the cosine of the widest angle between two neighbours.

    Coarse features are left out, since points of a lattice line up by themselves.
    """
    points = distinct.points[distinct.labels == label, : distinct.fine]
    count, lengths = min(count, len(points)), np.einsum("ij,ij->i", points, points)
    if distinct.fine < 2:
        return np.ones(count)
    far, step = min(FAR, len(points)), max(1, _DISTANCES_AT_ONCE // max(len(points), NEAR * FAR))
    bends = []
    for start in range(0, count, step):
        queries = points[start : min(start + step, count)]
        squares = -2 * queries @ points.T
        squares += lengths
        nearest, each = squares.argpartition(far - 1)[:, :far], np.arange(len(queries))[:, None]
        nearest = nearest[each, squares[each, nearest].argsort()]
        # Double precision, since on two features chance comes within a thousandth of a degree.
        rays = (points.take(nearest, axis=0) - queries[:, None]).astype(float)
        # Rows that tie in most features line up along the others.
        slanted = (rays != 0) @ np.ones(distinct.fine) > distinct.fine / 2
        if nudge:
            rays -= nudge * (rays[:, far // 2, None] - rays[:, -1, None])
        arms = np.sqrt(np.einsum("ijk,ijk->ij", rays, rays) + 1e-30)
        rays *= (slanted / arms)[..., None]
        cosines = (rays[:, :NEAR] @ rays.transpose(0, 2, 1)).reshape(len(rays), -1)
        widest = cosines.argmin(axis=1)[:, None]
        # On a lattice, one arm is a small multiple of the other.
        ratio = arms[each, widest % far] / arms[each, widest // far]
        even = np.abs(np.log(ratio / _SIMPLE_RATIOS)).min(axis=1) < 1e-3
        bends.append(np.where(even, 1, 1 + cosines[each, widest][:, 0]))
    return np.concatenate(bends).clip(min=0)
