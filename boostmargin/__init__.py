"""Watch and stop boosted classifiers from their training margins alone.

The callbacks are in `boostmargin.xgboost`, `boostmargin.lightgbm` and `boostmargin.adaboost`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from boostmargin.adapters.base import Adapter
    from boostmargin.bounds.base import Bound, Meter
    from boostmargin.engine.columns import Column, Kind
    from boostmargin.engine.history import History
    from boostmargin.errors import BoostmarginWarning, Unavailable, UnsupportedError
    from boostmargin.hookspecs import hookimpl
    from boostmargin.replay import analyze
    from boostmargin.reports.base import Reporter
    from boostmargin.theory.gamma import gamma_bound, gamma_margin

__version__ = "0.3.0"
__all__ = [
    "Adapter",
    "BoostmarginWarning",
    "Bound",
    "Column",
    "History",
    "Kind",
    "Meter",
    "Reporter",
    "Unavailable",
    "UnsupportedError",
    "analyze",
    "gamma_bound",
    "gamma_margin",
    "hookimpl",
]

# Names are imported on first use, which keeps `import boostmargin` instant and free of any host.
_HOMES = {
    "adapters.base": ("Adapter",),
    "bounds.base": ("Bound", "Meter"),
    "engine.columns": ("Column", "Kind"),
    "engine.history": ("History",),
    "errors": ("BoostmarginWarning", "Unavailable", "UnsupportedError"),
    "hookspecs": ("hookimpl",),
    "replay": ("analyze",),
    "reports.base": ("Reporter",),
    "theory.gamma": ("gamma_bound", "gamma_margin"),
}
_MODULES = ("adaboost", "lightgbm", "sklearn", "theory", "xgboost")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    hint = ""
    if name in ("BoundEarlyStopping", "MarginMonitor", "AutoStopClassifier"):
        hint = ". Import it from your library's module: boostmargin.xgboost, .lightgbm, .adaboost or .sklearn"
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}{hint}")


def __dir__() -> list[str]:
    return __all__
