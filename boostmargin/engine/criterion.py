"""Following one column of a History to its best round."""

import warnings
from collections.abc import Mapping, Sequence

from boostmargin.arrays import Floats
from boostmargin.bounds.base import Bound
from boostmargin.engine.columns import Kind
from boostmargin.engine.fit import Fit
from boostmargin.engine.history import History, Outcome
from boostmargin.engine.options import Options
from boostmargin.engine.stopping import patience_for
from boostmargin.errors import BoostmarginWarning, UnsupportedError

OPENING_ROUNDS = 5
"""A criterion that is lost or flat within this many rounds is an error. Later, the fit goes on."""


class Criterion:
    """Keeps `criterion` and `best_round` of a History. It follows the first of `bounds` that is there."""

    def __init__(self, bounds: Sequence[Bound], history: History, fit: Fit, options: Options) -> None:
        self._bound, self._history, self._every = bounds[0], history, options.every
        self._opening = fit.earlier_rounds + OPENING_ROUNDS
        self.patience = patience_for(fit, self._bound.criterion, options.patience, options.min_rounds)
        history.criterion = next((b.criterion for b in bounds if b.criterion in history.columns), None)
        self.check()

    @property
    def stopping(self) -> bool:
        return self._history.stops and self._history.criterion is not None

    def wants_a_look(self, number: int) -> bool:
        """Whether the fit could stop, or be refused, at round `number`."""
        could_stop = number >= self.patience.deadline and self.stopping and number % self._every == 0
        return could_stop or (number == self._opening and self._may_be_vacuous)

    def follow(self, measured: Mapping[str, Floats]) -> int | None:
        """Take in a batch; return where in it the best round now is, unless that was earlier."""
        self.check()
        history, rounds = self._history, measured["round"].astype(int).tolist()
        best: int | None = len(rounds) - 1
        if history.criterion:
            points = zip(rounds, self._as_cost(measured[history.criterion]).tolist(), strict=True)
            best = max((i for i, point in enumerate(points) if self.patience.see(*point)), default=None)
        if best is not None:
            history.best_round = rounds[best]
        return best

    def choose_within(self, left: int) -> None:
        """Another callback has cut the model below the best round: take the best of the rounds it left."""
        history = self._history
        rounds = history["round"]
        allowed = (rounds >= self.patience.min_rounds) & (rounds <= left)
        history.best_round = left
        if history.criterion and allowed.any():
            history.best_round = int(
                rounds[allowed][self._as_cost(history[history.criterion][allowed]).argmin()]
            )

    def check(self, *, closing: bool = False) -> None:
        history, name = self._history, self._bound.name
        holdout = "holdout=(X, y) with stop_on='holdout'"
        others = {"loo": f"{holdout}, or AutoStopClassifier(cv=5)", "holdout": "stop_on='loo' otherwise"}
        remedy = "Use " + others.get(name, f"stop_on='loo', or {holdout}") + "."
        if history.criterion not in history.columns:
            was_stopping, history.criterion = self.stopping, None
            problem = f"Cannot stop on {name!r}: {history.absent.get(name, 'it has no such column.')}"
            if history.stops and (not history.best_round or history.last_round <= self._opening):
                raise UnsupportedError(f"{problem} {remedy}")
            if was_stopping:
                warnings.warn(f"{problem} Training goes on to its round limit.", BoostmarginWarning, 2)
        elif self._is_vacuous(closing):
            raise UnsupportedError(
                f"Cannot stop on {name!r}: with {history.rows:,} rows and trees of this size it is "
                f"vacuous (no better than guessing), so it cannot tell rounds apart. {remedy}"
            )

    def _is_vacuous(self, closing: bool) -> bool:
        """Stuck at 100% in the opening rounds, or a certificate that says nothing and only gets worse."""
        history = self._history
        if not self._may_be_vacuous or not len(history) or history.best_round > self._opening:
            return False
        least = min(history.values[self._bound.criterion])
        if closing and history.outcome is Outcome.STOPPED and self._bound.kind is Kind.CERTIFIED:
            return least >= history.majority_error
        return least == 1 and (history.last_round >= self._opening or (closing and len(history) > 1))

    @property
    def _may_be_vacuous(self) -> bool:
        return self.stopping and self._history.kind(self._bound.criterion) in (Kind.CERTIFIED, Kind.HEURISTIC)

    def _as_cost(self, values: Floats) -> Floats:
        assert self._history.criterion is not None
        return -values if self._history.columns[self._history.criterion].maximise else values
