"""Each row's leaf in each tree, by XGBoost's ordinary prediction, which is quicker than `pred_leaf`.

In a copy of the model, every tree gets an output of its own and every leaf predicts its own number.
"""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xgboost import Booster, DMatrix

from boostmargin.adapters.xgboost.trees import bare_sums

LEAST_ROWS = 5000
"""With fewer, making the copy takes longer than it saves."""
_CHILDREN, _VALUES = (
    re.compile(key + rb"\[\$[ld]#L(.{8})", re.DOTALL) for key in (b"left_children", b"split_conditions")
)


def read_leaves(trees: Booster, matrix: DMatrix) -> NDArray[Any]:
    """As `pred_leaf`, shape (rows, trees). `trees` is a slice of a model, and may be overwritten."""
    if matrix.num_row() >= LEAST_ROWS and (numbering := _numbering(trees)):
        trees.load_model(numbering)
        found = trees.predict(matrix, output_margin=True, validate_features=False)
    else:
        found = trees.predict(matrix, pred_leaf=True, validate_features=False)
    return found.reshape(matrix.num_row(), -1)


def _numbering(trees: Booster) -> bytearray | None:
    """None for trees whose predictions are not simply their leaves: DART's, and those with vector leaves."""
    saved = trees.save_raw("ubj")
    tail = saved.rindex(_text("size_leaf_vector"))
    scalar_leaves = saved.startswith(_text("size_leaf_vector") + _ubjson("1"), tail)
    if not scalar_leaves or _text("weight_drop") in saved[tail:]:
        return None
    arrays = list(zip(_CHILDREN.finditer(saved), _VALUES.finditer(saved), strict=True))
    for children, values in arrays:
        nodes = int.from_bytes(children[1])
        leaves = np.flatnonzero(np.frombuffer(saved, ">i4", nodes, children.end()) < 0)
        np.frombuffer(saved, ">f4", nodes, values.end())[leaves] = leaves
    # Keys are saved in alphabetical order.
    outputs_at = saved.rindex(_text("tree_info"))
    return bytearray().join(
        [
            saved[:outputs_at],
            _text("tree_info") + _ubjson(list(range(len(arrays)))),
            saved[saved.index(_text("trees"), outputs_at) : saved.index(_text("learner_model_param"), tail)],
            _ubjson(bare_sums(trees.num_features(), len(arrays)))[1:],
            saved[saved.rindex(_text("version")) :],
        ]
    )


def _ubjson(value: dict[str, Any] | list[int] | str | int) -> bytes:
    if isinstance(value, dict):
        return b"{" + b"".join(_text(key) + _ubjson(part) for key, part in value.items()) + b"}"
    if isinstance(value, list):
        return b"[#" + b"".join(map(_ubjson, [len(value), *value]))
    return b"S" + _text(value) if isinstance(value, str) else b"L" + value.to_bytes(8)


def _text(text: str) -> bytes:
    return _ubjson(len(text)) + text.encode()
