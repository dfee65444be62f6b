"""XGBoost's raw scores, through its C API: `Booster.predict` costs five times a read of its cache."""

import ctypes
import json

import numpy as np
from xgboost import Booster, DMatrix, core

from boostmargin.arrays import Floats

_LIBRARY = getattr(core, "_LIB", None)
_MARGINS = json.dumps(
    {"type": 1, "training": False, "iteration_begin": 0, "iteration_end": 0, "strict_shape": True}
).encode()
_Shape = ctypes.POINTER(ctypes.c_uint64)


def raw_scores(booster: Booster, matrix: DMatrix, outputs: int) -> Floats:
    """Shape (outputs, rows). XGBoost caches the whole model's, so asking each round costs one tree."""
    if not matrix.num_row():
        return np.empty((outputs, 0), np.float32)
    shape, dimensions, scores = _Shape(), ctypes.c_uint64(), ctypes.c_void_p()
    results = map(ctypes.byref, (shape, dimensions, scores))
    if not _LIBRARY or _LIBRARY.XGBoosterPredictFromDMatrix(
        booster.handle, matrix.handle, _MARGINS, *results
    ):
        # If the call failed, this raises XGBoost's own error.
        return booster.predict(matrix, output_margin=True, validate_features=False).reshape(-1, outputs).T
    # The next prediction overwrites this buffer.
    buffer = (ctypes.c_float * (shape[0] * shape[1])).from_address(scores.value or 0)
    return np.frombuffer(buffer, np.float32).reshape(-1, outputs).T.copy()
