"""LightGBM's trees and settings, read from its text model format."""

import re
from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np
from lightgbm import Booster
from numpy.typing import NDArray

from boostmargin.adapters.formats import bitset_members
from boostmargin.engine.trees import Splits, Trees

_CATEGORICAL, _MISSING_LEFT = 1, 2
_NO_MISSING, _ZERO_MISSING = 0, 1


def read_parameters(booster: Booster) -> dict[str, str]:
    """Every parameter under its main name, whichever alias the user gave."""
    text = booster.model_to_string(num_iteration=1)
    return dict(re.findall(r"^\[(\w+): (.*)\]$", text[text.rindex("end of trees") :], re.MULTILINE))


def read_feature_infos(booster: Booster) -> list[str]:
    """For each feature: "[low:high]" if numeric, its levels joined by colons if not, or "none" if unused."""
    found = re.search(r"^feature_infos=(.*)$", booster.model_to_string(num_iteration=1), re.MULTILINE)
    return found[1].split() if found else []


def read_categories(booster: Booster) -> dict[int, int]:
    """The number of levels of each categorical feature."""
    infos = read_feature_infos(booster)
    return {j: info.count(":") for j, info in enumerate(infos) if info != "none" and info[0] != "["}


def read_trees(booster: Booster, start: int, stop: int) -> Trees:
    """The trees of rounds `start + 1` to `stop`. Those of round 1 include the intercept."""
    text = booster.model_to_string(num_iteration=stop - start, start_iteration=start)
    lines = defaultdict(list)
    for line in text[text.index("\nTree=0\n") : text.rindex("end of trees")].split("\n"):
        key, _, numbers = line.partition("=")
        lines[key].append(numbers)

    def joined(key: str, dtype: type) -> NDArray[Any]:
        return _numbers(" ".join(lines[key]), dtype)

    size = joined("num_leaves", np.intp)
    index = np.arange(len(size))
    first_leaf = np.cumsum(size) - size
    leaf_offset, split_offset = first_leaf.repeat(size - 1), (first_leaf - index).repeat(size - 1)
    left, right = (
        child + np.where(child < 0, -leaf_offset, split_offset)
        for child in (joined("left_child", np.intp), joined("right_child", np.intp))
    )
    threshold, decision = joined("threshold", float), joined("decision_type", np.intp)
    categorical, missing = decision & _CATEGORICAL > 0, decision >> 2
    # A split that expects no missing value reads one as zero; a categorical split sends it right.
    missing_left = np.where(missing == _NO_MISSING, threshold >= 0, decision & _MISSING_LEFT > 0)
    levels = _levels(lines["cat_boundaries"], lines["cat_threshold"]) if categorical.any() else []
    splits = Splits(
        feature=joined("split_feature", np.intp),
        threshold=threshold,
        categorical=categorical,
        missing_left=missing_left & ~categorical,
        gain=joined("split_gain", float),
        hessian=joined("internal_weight", float),
        left=left,
        right=right,
        levels=dict(zip(np.flatnonzero(categorical).tolist(), levels, strict=True)),
        zero_missing=(missing == _ZERO_MISSING) & ~categorical,
    )
    # A tree of one leaf has no hessian.
    hessian = _numbers(" ".join(line or "0" for line in lines["leaf_weight"]), float)
    outputs = booster.num_model_per_iteration()
    return Trees(
        start + 1 + index // outputs, index % outputs, size, joined("leaf_value", float), hessian, splits
    )


def _numbers(text: str, dtype: type) -> NDArray[Any]:
    # numpy reads a string of nothing but spaces as one number, and parses long doubles twice as fast.
    return np.fromstring(text.strip(), np.longdouble if dtype is float else dtype, sep=" ").astype(dtype)


def _levels(boundaries: list[str], bitsets: list[str]) -> list[frozenset[int]]:
    """The codes that each categorical split sends left, in the order of the splits."""
    levels = []
    for bounds, text in zip(boundaries, bitsets, strict=True):
        words = _numbers(text, np.uint32)
        levels += [bitset_members(words[begin:end]) for begin, end in pairwise(_numbers(bounds, np.intp))]
    return levels
