"""When to stop, as a pure function of a curve."""

import math
from dataclasses import dataclass

from boostmargin.engine.fit import Fit

PATIENCE_TIMES_RATE = 1.0
PATIENCE_SHARE = 0.25
LEAST_GAIN = 0.003
LATE_TIMES_RATE, MOST_TREES_COUNTED = 20, 4
"""Late in a fit that gain is asked of each tree of a round. Asking it sooner stops many-class fits early."""


@dataclass
class Patience:
    """Follows a curve to be minimised, and is exhausted once its minimum has stood for long enough."""

    rounds: int
    share: float = 0.0
    """Wait at least this share of the rounds up to the best one: late curves are flat."""
    min_rounds: int = 1
    """Earlier rounds count as best only until this one is reached."""
    least_gain: float = 0.0
    """A new best restarts the wait only once the curve has fallen by this share of what is at stake."""
    late_round: float = math.inf
    late_factor: int = 1
    """Multiplies `least_gain` from `late_round` on."""
    best_round: int = 0
    best_value: float = math.inf
    _first_value: float = -math.inf
    _waits_from: int = 0
    _to_beat: float = math.inf

    def see(self, round: int, value: float) -> bool:
        """Take the curve's next point; return whether it is the new best. The first of equals wins."""
        improved = value < self.best_value or self.best_round < self.min_rounds
        if improved:
            self.best_round, self.best_value = round, math.inf if math.isnan(value) else value
            if value < self._to_beat or self._waits_from < self.min_rounds:
                self._restart_wait()
        return improved

    def _restart_wait(self) -> None:
        self._waits_from, self._to_beat = self.best_round, self.best_value
        if self.least_gain and math.isfinite(self.best_value):
            self._first_value = max(self._first_value, self.best_value)
            # Where the signal is faint, a tiny fall is all there is to gain.
            at_stake = min(self.best_value, self._first_value - self.best_value)
            factor = self.late_factor if self.best_round >= self.late_round else 1
            self._to_beat -= factor * self.least_gain * at_stake

    @property
    def deadline(self) -> int:
        """The round at which to stop unless the curve improves. It never moves earlier."""
        wait = max(self.rounds, math.ceil(self.share * self._waits_from))
        return max(self._waits_from, self.min_rounds) + wait


def patience_for(fit: Fit, criterion: str, patience: int | None, min_rounds: int | None) -> Patience:
    """The user's rule, or one that follows the learning rate: small steps are slow to show a trend."""
    least = max(min_rounds or 1, fit.earlier_rounds + 1)
    if patience is not None:
        return Patience(patience, min_rounds=least)
    rate = max(fit.settings.learning_rate, 1e-4)
    wait = max(fit.settings.least_patience, round(PATIENCE_TIMES_RATE / rate))
    trees = 1 if fit.settings.loss == "exponential" else min(fit.outputs, MOST_TREES_COUNTED)
    # Only on a loss does a small share of the value mean a small gain.
    least_gain = LEAST_GAIN if criterion == "loo_loss" else 0.0
    return Patience(wait, PATIENCE_SHARE, least, least_gain, LATE_TIMES_RATE / rate, trees)
