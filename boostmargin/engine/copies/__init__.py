"""Notices copied and nearly copied rows, once, before any number is computed.

A sample of 10·√n rows holds about fifty pairs of copies if every row has one, whatever n is.
All rows are read only if that sample looks suspect.
"""

import numpy as np

from boostmargin.arrays import Floats, Ints
from boostmargin.engine.copies import between, near
from boostmargin.engine.copies.appended import MOST_ROWS
from boostmargin.engine.copies.exact import Repeats, count_copies
from boostmargin.engine.copies.sketch import Sketch, sketch_rows
from boostmargin.engine.fit import Copies, Fit, Need

SAMPLE_TIMES_ROOT = 10
LEAST_CELLS = {False: 2**14, True: 2**17}
"""A sample is at least this large. It is larger where classes are as level as an oversampler leaves them."""
LEAST_SAMPLE, SAMPLE_CELLS, SAMPLE_CELLS_A_ROW = 150, 2**21, 40
"""Rows are read densely, so a very wide table gets a smaller sample."""
LEAST_SHARE = 0.1
"""Among classes smaller than this, one or two that repeat themselves are usual and matter little."""
UNEVEN = 1.25
"""A class counts as oversampled when it is copied this many times more than another."""
JITTERED_COPY, MADE_UP_COPY = 0.75, 0.5
"""Splits part a row from some of its near copies, so each pulls its score by this share of an exact one."""
REMEDY = "Use sample weights in their place, name each row's source in groups=, or pass holdout=(X, y)."


def notice_copies(fit: Fit) -> None:
    """Set `fit.copies` and withdraw the certificates if rows were copied."""
    # Preparing a reader may be a collective call, so all workers take the same one.
    unreadable, unbinned = fit.workers.total([fit.features is None, fit.binned_features is None])
    if unreadable and unbinned:
        return
    read = fit.binned_features() if unreadable and fit.binned_features else fit.features
    assert read is not None
    level = bool(np.ptp(fit.class_counts) <= 1)
    affordable = max(SAMPLE_CELLS, SAMPLE_CELLS_A_ROW * fit.rows) / fit.feature_count
    size = min(SAMPLE_TIMES_ROOT * np.sqrt(fit.rows), max(affordable, LEAST_SAMPLE))
    share = min(1.0, max(size, LEAST_CELLS[level] / fit.feature_count) / fit.rows)
    rows = _draw(fit, share)
    sketch = sketch_rows(fit, read, rows)
    repeats = Repeats(sketch, share, level)
    distinct = repeats.distinct()
    by_class: Floats = np.ones(fit.classes, np.float32)
    scored, rough = None, False
    if near.are_suspect(distinct, share, level) or between.are_suspect(distinct, fit.class_counts):
        if share < (deeper := min(1, MOST_ROWS / fit.rows)):
            rows, share = _draw(fit, deeper), deeper
            sketch = sketch_rows(fit, read, rows)
        by_class, scored, rough = _near_copies(fit, rows, sketch, share, level)
    if by_class.max() == 1 and not repeats.are_suspect(fit.class_counts):
        return
    if share < 1:
        rows = _draw(fit, 1)
        sketch = sketch_rows(fit, read, rows, dimensions=0)
    copies = count_copies(sketch, level)
    if np.mean((copies > 1) | (by_class > 1)[sketch.labels]) <= LEAST_SHARE * (fit.classes * LEAST_SHARE > 1):
        return
    finding, note = _describe(sketch.labels, copies, by_class)
    fit.lack(f"{finding}, and certificates hold for independent rows.", Need.INDEPENDENT_ROWS)
    counts = (1 + (JITTERED_COPY if scored is None else MADE_UP_COPY) * (by_class - 1))[fit.labels]
    counts[rows] *= copies[sketch.mine]
    doubt = f"{finding}, which no average can be trusted on. {REMEDY}" if rough else ""
    fit.copies = Copies(counts, scored, f"{finding}: {note}", doubt)


def _draw(fit: Fit, share: float) -> Ints:
    """A share of this worker's rows in random order, without those of no weight."""
    count = len(fit.labels) if fit.weights is None else int(np.count_nonzero(fit.weights))
    rows = np.random.default_rng(0).choice(count, int(np.ceil(share * count)), replace=False)
    return rows if fit.weights is None else np.flatnonzero(fit.weights)[rows]


def _near_copies(
    fit: Fit, rows: Ints, sketch: Sketch, share: float, level: bool
) -> tuple[Floats, Floats | None, bool]:
    """Each class's count of near copies, `Copies.scored`, and whether those are rough.

    `sketch` is of `rows`, which are a `share` of the data: all of it, unless it is very large.
    """
    repeats = Repeats(sketch, share, level)
    distinct = repeats.distinct()
    by_class, loose = near.find_near_copies(distinct, fit.classes, share, level)
    originals = between.find_originals(distinct, fit.class_counts)
    if not originals:
        return by_class, None, loose
    stands_for = np.ones(len(distinct.labels), np.float32)
    for label, (found, original_share) in originals.items():
        by_class[label] = 1 / original_share
        stands_for[distinct.labels == label] = 0
        stands_for[found] = fit.class_counts[label] / repeats.size[found].sum()
    scored = np.isin(fit.labels, list(originals), invert=True).astype(np.float32)
    scored[rows] = stands_for[repeats.of_row[sketch.mine]]
    return by_class, scored, True


def _describe(labels: Ints, copies: Floats, nearly: Floats) -> tuple[str, str]:
    """What was noticed, and what that means for the estimate."""
    rows = np.bincount(labels)
    originals = np.bincount(labels, 1 / copies) / nearly[: len(rows)]
    present = np.flatnonzero(rows)
    times = rows[present] / originals[present]
    kind = "copies of others" if nearly.max() == 1 else "near copies of others, as from jitter or SMOTE"
    finding = f"about {1 - originals.sum() / rows.sum():.0%} of the rows are {kind}"
    note = "each is left out with its copies"
    oversampled = present[times > UNEVEN * times.min()].tolist()
    if oversampled:
        finding += f" (most in class {', '.join(map(str, oversampled))})"
        note += ", and the estimate is for new rows in the oversampled class proportions"
    return finding, note
