"""Finds rows that were made up on the straight line between two others of their class, as by SMOTE.

Such rows are easier to classify than real ones, so no average over them describes new rows. The estimate is
taken on the class's original rows instead, each standing for its share of the made-up ones.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from boostmargin.arrays import Floats, Ints
from boostmargin.engine.copies.grid import may_be_untouched
from boostmargin.engine.copies.products import product
from boostmargin.engine.copies.sketch import Sketch


class Search(NamedTuple):
    """A row is sought between one of its `near` nearest neighbours and one of its `far` nearest."""

    near: int
    far: int
    chance: float
    """It is straight if this share of an untouched class, at most, is straighter."""
    widest_bend: float


STRICT = Search(near=5, far=32, chance=0.05, widest_bend=0.15)
"""To tell whether a class has made-up rows. The bend, of 32 degrees, allows for binned features."""
THOROUGH = Search(near=12, far=128, chance=0.4, widest_bend=0.3)
"""To tell which they are. Few originals are lost even so, since they lie on the outside of the others."""
SCREENS, TRIAL = ((40, 0.02), (100, 0.08)), (300, 0.19)
"""The rows tried in each class, and the share that must look made up, beyond an allowance for luck."""
LEAST_ROWS, MOST_ROWS, MOST_DISTANCES = 30, 4000, 2**28
LEAST_SCORED = 100
ROUNDING_BEND = 1e-8
NUDGE = 0.2
_SIMPLE_RATIOS = np.array([1 / 3, 1 / 2, 2 / 3, 1, 3 / 2, 2, 3, 4, 5])
_DISTANCES_AT_ONCE = 2**20


def are_suspect(sample: Sketch, counts: Ints) -> bool:
    return all(_suspects(sample, counts, *screen) for screen in SCREENS)


def find_originals(distinct: Sketch, counts: Ints) -> dict[int, tuple[Ints, float]]:
    """For each class with made-up rows: original rows, maybe not all, and their share of it."""
    suspects = _suspects(distinct, counts, *SCREENS[-1]) and _suspects(distinct, counts, *TRIAL)
    if not suspects:
        return {}
    controls = [c for c in _tried(distinct) if c in may_be_untouched(counts) and c not in suspects]
    straight = _straight(_bends(distinct, controls[0], TRIAL[0], THOROUGH), THOROUGH) if controls else 0
    order = np.argsort(distinct.made_up, kind="stable")
    ordered = distinct.take(order)
    found: dict[int, tuple[Ints, float]] = {}
    for label in suspects:
        members = order[ordered.labels == label]
        unsure = max(1, int(np.count_nonzero(~distinct.made_up[members])))
        bends = _bends(ordered, label, min(unsure, MOST_ROWS, MOST_DISTANCES // len(members)), THOROUGH)
        originals = max(1, int(np.count_nonzero(bends >= straight)))
        # If a large class shows too few, the rows that come closest make up the number.
        kept = np.argsort(-bends)[: originals if len(bends) == unsure else max(originals, LEAST_SCORED)]
        found[label] = members[kept], originals / len(bends) * unsure / len(members)
    return found


def _suspects(distinct: Sketch, counts: Ints, rows: int, least: float) -> list[int]:
    """The classes in which a share `least` of the first `rows` looks made up."""
    tried, untouched, found = _tried(distinct), may_be_untouched(counts).tolist(), []
    bends = cache(lambda label: _bends(distinct, label, rows, STRICT))
    for label in tried:
        known = distinct.made_up[distinct.labels == label][:rows]
        needed = least * len(known) + 0.6 * np.sqrt(len(known))
        if untouched == [label] or np.count_nonzero(known | (bends(label) < STRICT.widest_bend)) < needed:
            continue
        # How straight chance gets shows in an untouched class, and in this one's rows once nudged aside.
        theirs = max((_straight(bends(c), STRICT) for c in untouched if c in tried and c != label), default=0)
        own = _straight(_bends(distinct, label, rows, STRICT, NUDGE), STRICT)
        if np.count_nonzero(known | (bends(label) < min(theirs, own))) >= needed:
            found.append(label)
    return found


def _tried(distinct: Sketch) -> list[int]:
    return [label for label, rows in enumerate(np.bincount(distinct.labels)) if rows >= LEAST_ROWS]


def _straight(control: Floats, search: Search) -> float:
    by_chance = float(np.sort(control)[int(search.chance * len(control))])
    # A bend of 1 means that ties left no pair to try, which says nothing about chance.
    return max(ROUNDING_BEND, min(by_chance, search.widest_bend) * (by_chance < 1))


def _bends(distinct: Sketch, label: int, count: int, search: Search, nudge: float = 0) -> Floats:
    """For the class's first `count` rows, one plus the cosine of the widest angle between two neighbours.

    Coarse features are left out, since points of a lattice line up by themselves.
    """
    points = distinct.points[distinct.labels == label, : distinct.fine]
    count, lengths = min(count, len(points)), np.einsum("ij,ij->i", points, points)
    if distinct.fine < 2:
        return np.ones(count)
    far, step = (
        min(search.far, len(points)),
        max(1, _DISTANCES_AT_ONCE // max(len(points), search.near * search.far)),
    )
    bends = []
    for start in range(0, count, step):
        queries = points[start : min(start + step, count)]
        squares = product(-2 * queries, points.T)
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
        cosines = (rays[:, : search.near] @ rays.transpose(0, 2, 1)).reshape(len(rays), -1)
        widest = cosines.argmin(axis=1)[:, None]
        # On a lattice, one arm is a small multiple of the other.
        ratio = arms[each, widest % far] / arms[each, widest // far]
        even = np.abs(np.log(ratio / _SIMPLE_RATIOS)).min(axis=1) < 1e-3
        bends.append(np.where(even, 1, 1 + cosines[each, widest][:, 0]))
    return np.concatenate(bends)
