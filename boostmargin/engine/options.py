"""The arguments that every callback and `analyze` share, checked once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from boostmargin import plugins
from boostmargin.bounds.base import Bound
from boostmargin.checks import whole
from boostmargin.reports.base import Reporter

MONITOR_TRACK = ("loo", "gamma", "rademacher")

BoundSpec = str | Bound
Track = BoundSpec | Sequence[BoundSpec] | None
Report = str | Reporter | Sequence[str | Reporter] | None


@dataclass(frozen=True)
class Options:
    """See `Monitor` and `Stopper` for the meaning of each field."""

    stops: bool = False
    stop_on: BoundSpec | None = None
    track: Track = None
    patience: int | None = None
    min_rounds: int | None = None
    report: Report = None
    every: int = 1
    confidence: float = 0.95
    per_row: bool = False
    log: bool = False
    groups: Any = field(default=None, repr=False)
    holdout: tuple[Any, Any] | None = field(default=None, repr=False)
    data: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for name in ("patience", "min_rounds", "every"):
            value = getattr(self, name)
            if value is not None or name == "every":
                whole(name, value)
        if not (isinstance(self.confidence, Real) and 0 < self.confidence < 1):
            raise ValueError(f"confidence must be between 0 and 1, such as 0.95; got {self.confidence!r}.")
        if self.holdout is not None and not (
            isinstance(self.holdout, tuple | list) and len(self.holdout) == 2
        ):
            raise ValueError(f"holdout must be a pair (X, y); got {type(self.holdout).__name__}.")
        if self.stop_on is not None:
            plugins.find_bound(self.stop_on, "stop_on")
        self.tracked()

    def reporters(self) -> list[Reporter]:
        return [plugins.find_reporter(spec) for spec in _listed(self.report)]

    def tracked(self) -> list[Bound]:
        """The bounds to compute each round, beside a stopper's criterion."""
        specs = _listed(MONITOR_TRACK if self.track is None and not self.stops else self.track)
        specs += [name for reporter in self.reporters() for name in reporter.tracks]
        specs += ["margins"] * (not self.stops) + ["loo"] * self.per_row
        specs += ["holdout"] * (self.holdout is not None)
        return [plugins.find_bound(spec, "track") for spec in specs]

    @property
    def sketches(self) -> bool:
        """Whether margin distributions are wanted."""
        return any(bound.name == "margins" for bound in self.tracked())


def _listed(specs: object) -> list[Any]:
    if specs is None:
        return []
    return list(specs) if isinstance(specs, list | tuple | set) else [specs]
