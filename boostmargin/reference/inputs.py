"""Turns features, labels and weights, as users have them, into the arrays that the algorithm reads."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from boostmargin.arrays import Bools, Floats, Ints
from boostmargin.checks import check_label_shape, check_weights

MAX_SPARSE_CELLS = 50_000_000  # The search holds about 21 bytes a cell, zeros included.


@dataclass(frozen=True)
class Columns:
    """What the training table looked like, so that later tables are read the same way."""

    count: int
    names: list[Any] | None
    levels: dict[int, list[Any]]  # Of each category column, by position.

    @classmethod
    def of(cls, X: Any) -> tuple[Self, Floats]:
        """Describe `X`, and read it."""
        dtypes = X.dtypes if hasattr(X, "iloc") and X.ndim == 2 else ()
        levels = {j: list(dtype.categories) for j, dtype in enumerate(dtypes) if dtype.name == "category"}
        matrix = _matrix(X, levels)
        return cls(matrix.shape[1], _names(X), levels), matrix

    def read(self, X: Any) -> Floats:
        """`X` as floats, with NaN for a missing value or a level that training did not have."""
        names = _names(X)
        if names is not None and self.names is not None and names != self.names:
            absent = [name for name in self.names if name not in names]
            new = [name for name in names if name not in self.names]
            fault = f"it lacks {absent} and adds {new}" if absent or new else "their order differs"
            raise ValueError(
                f"X must have the columns it had in fit, but {fault}. Pass X[model.feature_names_in_]."
            )
        if self.levels and not hasattr(X, "iloc"):
            raise TypeError(
                f"X had category columns in fit, so it must be a pandas DataFrame; got {type(X).__name__}."
            )
        matrix = _matrix(X, self.levels)
        if matrix.shape[1] != self.count:
            raise ValueError(
                f"X has {matrix.shape[1]} features, but AdaBoost is expecting {self.count} features as input."
            )
        return matrix


@dataclass(frozen=True)
class TrainingRows:
    """The rows of positive weight, as the algorithm sees them."""

    X: Floats
    y: Ints  # Positions in `classes`.
    classes: NDArray[Any]
    sample_weight: Floats
    kept: Bools  # Which of the caller's rows these are.

    @classmethod
    def of(cls, X: Floats, y: Any, sample_weight: Any) -> Self:
        labels, weights = read_labels(y, len(X)), read_weights(sample_weight, len(X))
        kept = weights > 0
        classes, positions = _encode_labels(labels[kept])
        return cls(X if kept.all() else np.asfortranarray(X[kept]), positions, classes, weights[kept], kept)


def read_labels(y: Any, n_rows: int) -> NDArray[Any]:
    check_label_shape(y, n_rows)
    labels = np.asarray(y).ravel()
    # numpy spells the NaN in a list of strings as "nan", so look at the original objects.
    objects = np.asarray(y, dtype=object).ravel() if labels.dtype.kind in "OU" else ()
    if any(map(_is_missing, objects)) or (labels.dtype.kind == "f" and not np.isfinite(labels).all()):
        raise ValueError("y contains missing or infinite labels (NaN, None, inf). Drop those rows.")
    return labels


def _encode_labels(labels: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The sorted classes, and each row's position among them."""
    try:
        classes, positions = np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise TypeError(f"y mixes types of label ({error}). Use only strings or only numbers.") from None
    if len(classes) < 2:
        raise ValueError(
            f"y must have at least two classes among the rows of positive weight; got one class, {classes}."
        )
    if labels.dtype.kind == "f" and len(classes) > max(2, len(labels) // 2) and (classes % 1).any():
        raise ValueError(
            f"y looks continuous ({len(classes)} values in {len(labels)} rows), and AdaBoost is a "
            "classifier. Pass class labels."
        )
    return classes, positions


def read_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = _floats(sample_weight, "sample_weight")
    check_weights(weights, n_rows)
    return weights


def _is_missing(label: Any) -> bool:
    # NaN differs from itself, and pandas' NA answers with neither True nor False.
    same = label == label
    return label is None or not (isinstance(same, bool | np.bool_) and same)


def _names(X: Any) -> list[Any] | None:
    return list(X.columns) if hasattr(X, "columns") else None


def _matrix(X: Any, levels: dict[int, list[Any]]) -> Floats:
    if hasattr(X, "toarray"):
        if np.prod(X.shape, dtype=float) > MAX_SPARSE_CELLS:
            raise ValueError(
                f"AdaBoost makes sparse X dense, up to {MAX_SPARSE_CELLS:,} cells; got shape {X.shape}. "
                "Use fewer rows or features, or XGBoost or LightGBM, which keep it sparse."
            )
        X = X.toarray()
    elif hasattr(X, "iloc") and X.ndim == 2 and X.size:
        X = np.array([_column(X.iloc[:, j], levels.get(j)) for j in range(X.shape[1])]).T
    matrix = _floats(X, "X")
    if matrix.ndim != 2 or not matrix.size:
        raise ValueError(
            f"X must be a table with at least one row and one feature; got shape {matrix.shape}. "
            "Reshape your data with X.reshape(-1, 1) for one feature, or X.reshape(1, -1) for one row."
        )
    infinite = np.isinf(matrix).any(axis=0)
    if infinite.any():
        raise ValueError(f"X has an infinite value in column {infinite.argmax()}. Use NaN if it is missing.")
    return matrix


def _column(column: Any, levels: list[Any] | None) -> Floats:
    if levels is not None:
        import pandas as pd

        found = pd.Index(levels).get_indexer(column)
        codes: Floats = np.where(found < 0, np.nan, found)
        return codes
    what = f"column {column.name!r} of X"
    if column.dtype.kind in "mMc":
        raise TypeError(f"{what} must hold real numbers; got {column.dtype}. Convert it to numbers.")
    return _floats(
        column.to_numpy(dtype=float if column.dtype.kind != "O" else object, na_value=np.nan), what
    )


def _floats(values: Any, what: str) -> Floats:
    """Column-major, since a stump reads one feature of every row."""
    try:
        if np.iscomplexobj(values):
            raise ValueError("Complex data not supported")
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(float), np.nan)
        return np.asarray(values, dtype=np.float64, order="F")
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{what} must hold real numbers ({error}). Features that are text need a DataFrame column of "
            'dtype "category", in fit too.'
        ) from None
