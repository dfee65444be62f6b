"""The features of a matrix that cannot be sliced: from its estimator, or by trees built for the purpose."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from xgboost import Booster, DMatrix

from boostmargin.adapters.frames import host_locals
from boostmargin.adapters.xgboost.trees import bare_sums
from boostmargin.arrays import Floats, Ints

MOST_DEPTH = 6
OUTPUTS, OUTPUT_BITS = 4, 24
"""Several features' levels are packed into each output, as far as a float32 holds them exactly."""


def estimator_reader(matrix: DMatrix) -> Callable[[Ints], Floats] | None:
    """The rows that the calling `XGBClassifier` made this matrix from, which are exact and quick to read."""
    call = host_locals("xgboost.sklearn", "train_dmatrix")
    if not call or call["train_dmatrix"].handle is not matrix.handle:
        return None
    from sklearn.utils import _safe_indexing, indexable

    missing, (X,) = matrix.missing, indexable(call["X"])

    def read(rows: Ints) -> Floats:
        part = DMatrix(_safe_indexing(X, rows), missing=missing, nthread=1, enable_categorical=True)
        return dense(part.get_data())

    return read


def dense(stored: Any) -> Floats:
    """To XGBoost an entry that is not stored is missing, not zero."""
    table = np.full(stored.shape, np.nan, np.float32)
    table[np.arange(len(table)).repeat(np.diff(stored.indptr)), stored.indices] = stored.data
    return table


def binned_reader(booster: Booster, matrix: DMatrix) -> Callable[[Ints], Floats]:
    """Read as many features as fit, those with the most bins first. Each gets a tree that finds its level."""
    starts, cuts = matrix.get_quantile_cut()
    starts = starts.astype(np.intp)
    bins = np.maximum(np.diff(starts) - 1, 1)
    lowest, _ = _first_bins(matrix)
    trees: list[dict[str, Any]] = []
    places, used = [], np.zeros(OUTPUTS, int)
    for feature in np.argsort(-bins, kind="stable").tolist():
        depth, output = min(int(bins[feature]).bit_length(), MOST_DEPTH), int(used.argmin())
        if used[output] + depth > OUTPUT_BITS:
            continue
        # Level 0 is for missing values, and level k starts at edges[k].
        chosen = starts[feature] + np.arange(2**depth - 1) * bins[feature] // (2**depth - 1)
        edges = np.concatenate([[np.nan], cuts[chosen]], dtype=np.float32)
        trees.append(_tree(len(trees), feature, edges, 2.0 ** used[output], matrix.num_col()))
        places.append((output, int(used[output]), np.maximum(edges, lowest[feature])))
        used[output] += depth
    # A fresh Booster would reseed the generator that the fit samples rows with. A slice does not.
    probe = booster[:1]
    model = _model(trees, [output for output, _, _ in places], matrix.num_col())
    probe.load_model(bytearray(json.dumps(model), "ascii"))
    packed = probe.predict(matrix, output_margin=True, validate_features=False).reshape(-1, OUTPUTS)

    def read(rows: Ints) -> Floats:
        codes = packed[rows].astype(np.int32).T
        return np.column_stack([values[(codes[k] >> shift) % len(values)] for k, shift, values in places])

    return read


def evenly_spaced(table: Floats, matrix: DMatrix) -> Floats:
    """Rows from a quantile matrix, whose first bin XGBoost gives as far below the second or all but on it."""
    lowest, second = _first_bins(matrix)
    return np.where(table < second, lowest, table)


def _first_bins(matrix: DMatrix) -> tuple[Floats, Floats]:
    """For each feature, a value one step under the start of its second bin, and that start."""
    starts, cuts = matrix.get_quantile_cut()
    second, third = (cuts[np.minimum(starts[:-1] + step, starts[1:] - 1)] for step in (1, 2))
    return second - np.where(third > second, third - second, 1), second


def _tree(index: int, feature: int, edges: Floats, unit: float, width: int) -> dict[str, Any]:
    """A complete binary search among `edges`, numbered row by row."""
    levels = len(edges)
    splits, nodes = np.arange(levels - 1), 2 * levels - 1
    steps = levels >> np.arange(1, levels.bit_length())
    middles = np.concatenate([np.arange(step, levels, 2 * step) for step in steps])
    return {
        "id": index,
        "left_children": [*(2 * splits + 1).tolist(), *[-1] * levels],
        "right_children": [*(2 * splits + 2).tolist(), *[-1] * levels],
        "parents": [2**31 - 1, *splits.repeat(2).tolist()],
        "split_conditions": [*edges[middles].tolist(), *(np.arange(levels) * unit).tolist()],
        "split_indices": [feature] * nodes,
        "split_type": [0] * nodes,
        "default_left": [1] * nodes,
        "tree_param": {"num_feature": str(width), "num_nodes": str(nodes), "size_leaf_vector": "1"},
        **{key: [0.0] * nodes for key in ("base_weights", "loss_changes", "sum_hessian")},
        **{f"categories{key}": [] for key in ("", "_nodes", "_segments", "_sizes")},
    }


def _model(trees: list[dict[str, Any]], outputs: list[int], width: int) -> dict[str, Any]:
    forest = {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
        "iteration_indptr": [0, len(trees)],
        "tree_info": outputs,
        "trees": trees,
    }
    learner = {
        "attributes": {},
        "gradient_booster": {"name": "gbtree", "model": forest},
        **bare_sums(width, OUTPUTS),
    }
    return {"learner": learner, "version": [2, 1, 0]}
