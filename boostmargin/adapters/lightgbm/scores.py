"""Raw scores from the predictions that LightGBM keeps for its training rows."""

from functools import cached_property

import numpy as np

from boostmargin.arrays import Floats, Ints
from boostmargin.engine.batch import Round

_LEAST_PROBABILITY = 1e-300
_LEAST_ODDS, _JUST_OVER_ONE = np.float32(1e-37), np.nextafter(1, 2)
"""Past a score of 36 LightGBM's probability is 1, so larger margins are read as 36: on the safe side."""
_LARGEST_SCORE = 36


class PredictedRound(Round):
    """Inverts a built-in objective's link only for the rows that are asked for."""

    def __init__(self, number: int, outputs: Floats, objective: str, sigmoid: float) -> None:
        self.number, self._outputs, self._objective, self._sigmoid = number, outputs, objective, sigmoid

    @cached_property
    def scores(self) -> Floats:  # type: ignore[override]
        return self._invert_link(self._outputs)

    def scores_of(self, rows: Ints | None) -> Floats:
        if rows is None or "scores" in vars(self):
            return super().scores_of(rows)
        return self._invert_link(self._outputs.take(rows, axis=1))

    @property
    def leanings(self) -> Floats:
        if "scores" in vars(self) or self._objective == "cross_entropy_lambda":
            return self.scores
        if len(self._outputs) > 1:
            return self._outputs
        leanings: Floats = np.subtract(self._outputs, 0.5, out=np.empty(self._outputs.shape, np.float32))
        return leanings

    def _invert_link(self, outputs: Floats) -> Floats:
        if self._objective == "multiclass":
            floored = outputs.clip(_LEAST_PROBABILITY, 1)
            return np.log(floored, out=floored)
        if self._objective == "cross_entropy_lambda":
            odds = np.expm1(np.minimum(outputs, _LARGEST_SCORE)).astype(np.float32)
        else:
            # Near 1 only the complement has digits to spare in float32, so subtract first.
            odds = outputs.astype(np.float32)
            odds /= np.subtract(_JUST_OVER_ONE, outputs, out=np.empty_like(odds))
        odds += _LEAST_ODDS
        scores: Floats = np.log(odds, out=odds)
        return scores if self._sigmoid == 1 else scores / self._sigmoid
