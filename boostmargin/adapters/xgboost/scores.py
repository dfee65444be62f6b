"""XGBoost's raw scores, through its C API: `Booster.predict` costs five times a read of its cache."""

import ctypes
import json

import numpy as np
from xgboost import Booster, DMatrix, core

from boostmargin.arrays import Floats

_PREDICT = getattr(getattr(core, "_LIB", None), "XGBoosterPredictFromDMatrix", None)
_MARGINS = json.dumps(
    {"type": 1, "training": False, "iteration_begin": 0, "iteration_end": 0, "strict_shape": True}
).encode()


class RawScores:
    """Reads scores of shape (outputs, rows). XGBoost caches the whole model's, so a round costs one tree."""

    def __init__(self, rows: int, outputs: int) -> None:
        self._shape, self._size = (outputs, rows), rows * outputs
        self._found_shape, self._found = ctypes.POINTER(ctypes.c_uint64)(), ctypes.c_void_p()
        self._results = [ctypes.byref(out) for out in (self._found_shape, ctypes.c_uint64(), self._found)]
        self._buffer_at = (ctypes.c_float * self._size).from_address

    def __call__(self, booster: Booster, matrix: DMatrix) -> Floats:
        if not self._size:
            return np.empty(self._shape, np.float32)
        failed = not _PREDICT or _PREDICT(booster.handle, matrix.handle, _MARGINS, *self._results)
        if failed or self._found_shape[0] * self._found_shape[1] != self._size:
            # The public route raises XGBoost's own error, if there is one.
            return (
                booster.predict(matrix, output_margin=True, validate_features=False)
                .reshape(-1, self._shape[0])
                .T
            )
        # The next prediction overwrites this buffer.
        return np.ndarray(self._shape, np.float32, self._buffer_at(self._found.value or 0), order="F").copy()
