"""Leave-one-out results for each training row. They are kept apart from the History, which may be shared."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from boostmargin.arrays import Bools, Floats, Ints
from boostmargin.engine.fit import Fit
from boostmargin.errors import needs_extra
from boostmargin.reports.files import FilePath, write_csv

if TYPE_CHECKING:
    import pandas as pd

_LEAST_PROBABILITY = 1e-30


@dataclass(frozen=True, eq=False, repr=False)
class Rows:
    """What the model would say about each training row had it not seen that row. These are estimates."""

    round: int
    probabilities: Floats
    """Shape (rows, classes), in the order of `classes`."""
    codes: Ints
    """Each row's label, as a position in `classes`."""
    classes: NDArray[Any]
    index: Any
    """Each row's position in the training data, or its entry in the DataFrame's index."""
    kept: Bools
    """Which of the user's rows these are. AdaBoost drops rows of weight 0."""

    @classmethod
    def of(cls, fit: Fit, probabilities: Floats, round: int) -> "Rows":
        kept = np.ones(len(fit.labels), bool) if fit.kept is None else fit.kept
        chances = np.array(probabilities, float, order="C")
        chances /= chances.sum(axis=1, keepdims=True)
        return cls(round, chances, fit.labels.copy(), np.arange(fit.classes), np.flatnonzero(kept), kept)

    def named(self, X: Any = None, y: Any = None) -> "Rows":
        """The same results, with the index of the DataFrame `X` and with labels spelt as in `y`."""
        for name, given in (("X", X), ("y", y)):
            if given is not None and np.shape(given)[:1] != self.kept.shape:
                raise ValueError(
                    f"{name} must have the {len(self.kept)} training rows; got shape {np.shape(given)}."
                )
        index = next((given.index[self.kept] for given in (X, y) if hasattr(given, "iloc")), self.index)
        if y is None:
            return replace(self, index=index)
        labels = np.ravel(y)[self.kept]
        present, firsts = np.unique(self.codes, return_index=True)
        classes = self.classes.astype(labels.dtype)
        classes[present] = labels[firsts]
        if not np.array_equal(classes[self.codes], labels):
            raise ValueError("y must be the training labels in their training order; these differ from them.")
        return replace(self, index=index, classes=classes)

    @property
    def labels(self) -> NDArray[Any]:
        """The label that each row was trained with."""
        labels: NDArray[Any] = self.classes[self.codes]
        return labels

    @property
    def predictions(self) -> NDArray[Any]:
        """Each row's likeliest class."""
        return np.asarray(self.classes[self.probabilities.argmax(axis=1)])

    @property
    def margins(self) -> Floats:
        """The log odds of each row's label against its likeliest rival: below 0, the model disagrees."""
        logs = np.log(np.maximum(self.probabilities, _LEAST_PROBABILITY))
        is_own = self.codes[:, None] == np.arange(len(self.classes))
        return np.asarray(logs[is_own] - np.where(is_own, -np.inf, logs).max(axis=1))

    def to_pandas(self) -> "pd.DataFrame":
        """Every row in training order: `label`, `prediction`, `margin`, and `p(class)` for each class."""
        with needs_extra("pandas"):
            import pandas as pd

        return pd.DataFrame(self._columns(), self.index)

    def to_review(self, count: int | None = None) -> "pd.DataFrame":
        """The `count` rows (or all) whose labels the other rows support least, the most doubtful first."""
        return self.to_pandas().iloc[self._by_doubt(count)]

    def to_csv(self, path: FilePath, count: int | None = None) -> None:
        """Write `to_review(count)`. Text that a spreadsheet would run as a formula stays text."""
        names = getattr(self.index, "names", [None])
        levels = [self.index.get_level_values(i) for i in range(len(names))] if names[1:] else [self.index]
        columns, order = self._columns(), self._by_doubt(count)
        cells = (column[order].tolist() for column in (*levels, *columns.values()))
        header = ["row" if name is None else name for name in names]
        write_csv(path, [*header, *columns], zip(*cells, strict=True))

    def __len__(self) -> int:
        return len(self.codes)

    def __repr__(self) -> str:
        doubted = np.count_nonzero(self.margins < 0)
        return f"<Rows at round {self.round}: {doubted:,} of {len(self):,} labels disagree with the estimate>"

    def _columns(self) -> dict[str, NDArray[Any]]:
        by_class = {f"p({name})": self.probabilities[:, k] for k, name in enumerate(self.classes)}
        return {"label": self.labels, "prediction": self.predictions, "margin": self.margins} | by_class

    def _by_doubt(self, count: int | None) -> Ints:
        if count is not None and not (isinstance(count, int | np.integer) and count >= 0):
            raise ValueError(f"count must be a whole number of rows, or None for all; got {count!r}.")
        return self.margins.argsort(kind="stable")[:count]
