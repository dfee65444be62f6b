"""XGBoost's trees, read from its UBJSON model format, which is several times faster than its JSON."""

import re
import struct
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xgboost import Booster

from boostmargin.arrays import Floats
from boostmargin.engine.trees import Splits, Trees

_TYPES = {b"d": ">f4", b"l": ">i4", b"L": ">i8", b"U": "u1", b"i": "i1"}
# A typed array opens with its type and its 64-bit length, whose high half is zero. Its key comes just before.
_TYPED_ARRAY = re.compile(rb"\[\$([dlLUi])#L\0{4}(.{4})", re.DOTALL)
_TREES = b"\0\0\0\x05trees[#L"
_DROP_WEIGHTS = re.compile(rb"\0{7}\x0bweight_drop\[(\$d)?#L(.{8})", re.DOTALL)


class _Arrays:
    """The typed arrays of a saved model, by key. Every tree has the same ones in the same order."""

    def __init__(self, saved: bytes) -> None:
        start = saved.index(_TREES) + len(_TREES)
        trees = int.from_bytes(saved[start : start + 8])
        parts = _TYPED_ARRAY.split(saved[start : saved.rindex(b"tree_param{")])
        stride = (len(parts) - 1) // trees
        self._found: dict[bytes, tuple[np.dtype[Any], list[bytes], list[bytes]]] = {}
        for at in range(0, stride, 3):
            key = parts[at].rpartition(b"\0" * 7)[2][1:]
            stored = np.dtype(_TYPES[parts[at + 1]])
            self._found[key] = stored, parts[at + 2 :: stride], parts[at + 3 :: stride]
        self.copies = 1
        """How many times over `joined` gives each tree."""

    def lengths(self, key: bytes) -> list[int]:
        return list(map(int.from_bytes, self._found[key][1]))

    def each(self, key: bytes) -> list[NDArray[Any]]:
        stored, _, bodies = self._found[key]
        return [np.frombuffer(body, stored, n) for body, n in zip(bodies, self.lengths(key), strict=True)]

    def joined(self, key: bytes, dtype: type) -> NDArray[Any]:
        stored, _, bodies = self._found[key]
        size, counts = stored.itemsize, self.lengths(key)
        cut = [body[: size * count] * self.copies for body, count in zip(bodies, counts, strict=True)]
        return np.frombuffer(b"".join(cut), stored).astype(dtype)

    def __contains__(self, key: bytes) -> bool:
        return key in self._found


def read_trees(booster: Booster, start: int, stop: int, outputs: int) -> Trees:
    """The trees of rounds `start + 1` to `stop`."""
    saved = bytes(booster[start:stop].save_raw("ubj"))
    arrays = _Arrays(saved)
    node_counts = np.array(arrays.lengths(b"left_children"))
    weights = _drop_weights(saved)
    vector_leaves = arrays.lengths(b"base_weights")[0] > node_counts[0]
    if vector_leaves:
        # A tree with a value for each class is one tree for each class, all of the same shape.
        arrays.copies = outputs
        node_counts = node_counts.repeat(outputs)
    conditions = arrays.joined(b"split_conditions", float)
    # XGBoost 2 keeps no statistics for vector leaves.
    gain, hessian = (
        np.full(len(conditions), np.nan) if vector_leaves else arrays.joined(key, float)
        for key in (b"loss_changes", b"sum_hessian")
    )
    categorical = arrays.joined(b"split_type", bool)
    nodes = Splits(
        feature=arrays.joined(b"split_indices", np.intp),
        threshold=conditions,
        categorical=categorical,
        missing_left=arrays.joined(b"default_left", bool),
        gain=gain,
        hessian=hessian,
        left=arrays.joined(b"left_children", np.intp),
        right=arrays.joined(b"right_children", np.intp),
        levels=_levels(arrays, node_counts.tolist()) if categorical.any() else {},
    )
    per_round = len(node_counts) // (stop - start)
    index = np.arange(len(node_counts))
    output = index % outputs if vector_leaves else index % per_round // (per_round // outputs)
    trees = Trees.from_nodes(
        round=start + 1 + index // per_round,
        output=output,
        node_counts=node_counts,
        nodes=nodes,
        values=_vector_values(arrays, outputs) if vector_leaves else conditions,
    )
    return trees.scaled(weights.repeat(len(trees) // len(weights))) if len(weights) else trees


def has_dropout(booster: Booster) -> bool:
    return bool((_drop_weights(bytes(booster.save_raw("ubj"))) != 1).any())


def bare_sums(features: int, outputs: int) -> dict[str, Any]:
    """The entries of a saved learner that make each output the sum of its trees, and nothing else."""
    shape = {"num_class": "0", "num_feature": str(features), "num_target": str(outputs)}
    return {
        "learner_model_param": {"base_score": "0", **shape},
        "objective": {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}},
    }


def _vector_values(arrays: _Arrays, outputs: int) -> Floats:
    """Node values class after class. From 3.2 a leaf's right child is its row in `leaf_weights`."""
    per_tree = [weights.reshape(-1, outputs) for weights in arrays.each(b"base_weights")]
    if b"leaf_weights" in arrays:
        rows = zip(arrays.each(b"leaf_weights"), arrays.each(b"right_children"), strict=True)
        per_tree = [weights.reshape(-1, outputs).take(row, axis=0, mode="clip") for weights, row in rows]
    return np.concatenate([values.T.ravel() for values in per_tree], dtype=float)


def _levels(arrays: _Arrays, node_counts: list[int]) -> dict[int, frozenset[int]]:
    levels, first = {}, 0
    keys = (b"categories_nodes", b"categories_segments", b"categories")
    for count, nodes, starts, codes in zip(node_counts, *map(arrays.each, keys), strict=True):
        for node, (begin, end) in zip(nodes.tolist(), pairwise([*starts.tolist(), len(codes)]), strict=True):
            levels[first + node] = frozenset(codes[begin:end].tolist())
        first += count
    return levels


def _drop_weights(saved: bytes) -> Floats:
    """DART's weight for each tree; empty for other boosters."""
    found = _DROP_WEIGHTS.search(saved, saved.rindex(b"tree_param{"))
    if not found:
        return np.empty(0)
    # In an untyped array a marker byte precedes each number.
    layout = ">" + ("f" if found[1] else "xf") * int.from_bytes(found[2])
    return np.array(struct.unpack_from(layout, saved, found.end()))
