"""What the reports say about a fit, in plain sentences."""

import math
from bisect import bisect_right

from boostmargin.engine.columns import Kind
from boostmargin.engine.history import EARLIER_ROUNDS, History, Outcome
from boostmargin.reports.text import headlines, is_guarantee, is_vacuous, number, percent

_ERROR_ESTIMATES = ("loo_error", "holdout_error")
_RARE = 0.2
_RECENT, _NOTICEABLE = 0.2, 0.01


def title(history: History) -> str:
    rows = f"{history.rows:,} rows"
    if history.folds:
        rows = f"mean of {len(history.folds)} folds of about {rows}"
    return f"boostmargin: {history.host}, {rows}, {history.classes} classes"


def kept_numbers(history: History) -> dict[str, float]:
    # Another callback may cut the model to before the first recorded round.
    return history.at(history.kept_round) if history.kept_round in history.values.get("round", ()) else {}


def ending(history: History) -> str:
    """Where training ended and why, and which round was best."""
    last, best = history.last_round, history.best_round
    if not last:
        return "None has been recorded."
    if EARLIER_ROUNDS in history.absent:
        return f"Only the final model, of {last} rounds, could be replayed, so no round can be called best."
    if history.outcome is Outcome.RUNNING:
        return f"At round {last}: still training, or interrupted. {_best_round(history)}"
    if history.outcome is Outcome.ENDED:
        opening = f"Something else ended training at round {last}: another callback, an error or Ctrl-C."
    elif not history.stops:
        opening = f"Watched all {last} rounds and cut none."
    elif history.criterion is None:
        opening = f"Ran to the round limit, {last}: the criterion for stopping was lost (see Absent)."
    elif history.outcome is Outcome.LIMIT:
        opening = f"Hit the round limit, {last}, before it could stop: raise the limit."
    elif best == last:
        opening = f"Stopped at round {last}: the last rounds gained next to nothing."
    else:
        opening = f"Stopped at round {last}, after {last - best} without improvement."
    return f"{opening} {_best_round(history)}"


def _best_round(history: History) -> str:
    if history.criterion is None:
        return ""
    best, column = history.best_round, history.columns[history.criterion]
    curve = f"the {'mean ' * bool(history.folds)}{column.label}"
    if history.outcome is Outcome.RUNNING:
        return f"So far {curve} is best at round {best}."
    if history.stops:
        return f"{'Chose' if history.folds else 'Kept'} round {best}, where {curve} was best."
    values = history.values[history.criterion]
    if len(values) == 1:
        return f"Only round {best} was recorded, so there is none to compare it with."
    if len(set(values)) == 1:
        return f"No round is best: {curve} never changed."
    if best == history.last_round:
        outlook = "so more may help" if _still_improving(history, values) else "but it had levelled off"
        return f"At the last round {curve} was at its best, {outlook}."
    caution = ", which is no advice to stop there" * (column.kind is not Kind.ESTIMATE)
    return f"By {curve}, round {best} was best{caution}."


def _still_improving(history: History, values: list[float]) -> bool:
    """Whether the recent rounds gained a noticeable share of the last value, or of the whole gain."""
    earlier = max(0, bisect_right(history.values["round"], (1 - _RECENT) * history.last_round) - 1)
    scale = min(abs(values[-1]), abs(values[0] - values[-1]))
    return abs(values[earlier] - values[-1]) > _NOTICEABLE * scale


def expectation(history: History) -> str:
    """The error to expect, beside that of guessing."""
    numbers, guess = kept_numbers(history), percent(history.majority_error)
    name = _error_estimate(numbers)
    baseline = f"Always guessing the majority class gives {guess}"
    if name is None:
        remedy = "holdout=(X, y)" if any(b.startswith("loo") for b in history.absent) else "track=['loo']"
        return f"Not estimated; {remedy} would give an estimate. {baseline}."
    low, high = numbers.get(f"{name}_low"), numbers.get(f"{name}_high")
    interval = "" if low is None or high is None else f" (90% interval: {percent(low)} to {percent(high)})"
    no_better = numbers[name] >= history.majority_error
    in_doubt = no_better or (high is not None and high >= history.majority_error)
    if weighted := _weighted_errors(history, numbers):
        no_better = in_doubt = weighted[0] >= weighted[1]
        baseline += (
            f". By your weights the error is {percent(weighted[0])}, and guessing's {percent(weighted[1])}"
        )
    if in_doubt:
        baseline += f": the model is {'no' if no_better else 'not clearly'} better"
    if in_doubt and history.majority_error < _RARE and "loo_auc" not in numbers:
        baseline += ". It may still rank a rare class well: see track=['loo_auc']"
    flattered = name == "holdout_error" and history.stops and str(history.criterion).startswith("holdout")
    caveat = ", and a little low, as the same rows chose the round" * flattered
    return (
        f"About {percent(numbers[name])} on new rows{interval}. "
        f"This is an estimate, not a guarantee{caveat}. {baseline}."
    )


def guarantee(history: History) -> str:
    """What is certified, or why nothing is."""
    numbers = kept_numbers(history)
    certified = {n: c for n, c in headlines(history).items() if is_guarantee(c) and n in numbers}
    if not certified:
        remedy = "See Absent." if history.absent else "To try, pass track=['certificate']."
        return f"Nothing was certified. {remedy}"
    # The least of several bounds would not keep their confidence, so each is stated by itself.
    promises = [
        f"{number(column, numbers[name])} ({column.label})"
        for name, column in certified.items()
        if not is_vacuous(history, column, numbers[name])
    ]
    if not promises:
        name = "certificate" if "certificate" in certified else min(certified, key=numbers.__getitem__)
        return f"Nothing. {_why_vacuous(history, numbers, name)}"
    promise = (
        f"With {100 * history.confidence:.10g}% confidence{' each' * (len(promises) > 1)}, "
        f"the {'mean ' * bool(history.folds)}error is at most {' and at most '.join(promises)}, "
        "if rows are independent and new ones come from the same source."
    )
    if "certificate" in certified and is_vacuous(history, certified["certificate"], numbers["certificate"]):
        return f"{promise} {_why_vacuous(history, numbers, 'certificate')}"
    return promise


def _why_vacuous(history: History, numbers: dict[str, float], name: str) -> str:
    column = history.columns[name]
    verdict = f"The {column.label}, {number(column, numbers[name])}, is vacuous (no better than guessing)"
    if numbers.get("train_error", 0) >= history.majority_error:
        return f"{verdict}: the model does not beat guessing even on its training rows."
    if name.startswith("holdout") and numbers.get("holdout_error", 0) >= history.majority_error:
        return f"{verdict}: the model does not beat guessing on the held-out rows."
    if name.startswith("holdout"):
        return f"{verdict}: the held-out rows are too few to show a gain."
    needed = numbers.get("certificate_rows_needed")
    if needed is None:
        remedy = "track=['certificate'] tries tighter bounds, and says how many rows they need."
    elif math.isfinite(needed):
        remedy = f"It would take roughly {float(f'{needed:.2g}'):,.0f} rows, or fewer and smaller trees."
    else:
        return f"{verdict}: too many margins are small, and more rows alone would not help."
    return f"{verdict}: {history.rows:,} rows are too few for a model of this size. {remedy}"


def absences(history: History) -> list[str]:
    """The missing bounds, with each reason given once."""
    names: dict[str, list[str]] = {}
    for name, reason in history.absent.items():
        names.setdefault(reason, []).append(name)
    return [f"{', '.join(sharing)}: {reason}" for reason, sharing in names.items()]


def summary(history: History) -> list[str]:
    """One line on the round, the reason and the error; then one for each thing that must not go unseen."""
    numbers = kept_numbers(history)
    estimate = _error_estimate(numbers)
    line = _brief_ending(history)
    if (name := estimate or history.criterion) and name in numbers:
        column = history.columns[name]
        kind = "vacuous" if is_vacuous(history, column, numbers[name]) else column.kind
        line += f"; {'error' if estimate else column.label} {number(column, numbers[name])} ({kind})"
    remarks = list(
        dict.fromkeys(c.note for c in history.columns.values() if c.kind is Kind.ESTIMATE and c.note)
    )
    remarks += [f"no {absence}" for absence in absences(history)]
    if weighted := _weighted_errors(history, numbers):
        verdict = "no better than" if weighted[0] >= weighted[1] else "against"
        remarks += [
            f"weighted error {percent(weighted[0])}, {verdict} {percent(weighted[1])} for always guessing"
        ]
    elif estimate and numbers[estimate] >= history.majority_error:
        remarks += [f"no better than always guessing the majority class ({percent(history.majority_error)})"]
    return [f"boostmargin: {text}" for text in (line, *remarks)]


def _brief_ending(history: History) -> str:
    last = history.last_round
    if EARLIER_ROUNDS in history.absent:
        return f"replayed only the final model, of {last} rounds"
    which = "best" if history.folds or not history.stops else "kept"
    best = f"{which} round {history.best_round}, " if history.criterion else ""
    if history.outcome is Outcome.STOPPED:
        return f"{best}stopped at {last}: no gain"
    if history.outcome is not Outcome.LIMIT:
        return f"{best}ended from outside at {last}"
    return (
        f"{best}hit limit {last}: raise it" if history.stops and best else f"{best}watched all {last} rounds"
    )


def _weighted_errors(history: History, numbers: dict[str, float]) -> tuple[float, float] | None:
    """The model's and guessing's. Weights trade plain error away on purpose, so these are the fair pair."""
    if "loo_weighted_error" in numbers and history.weighted_majority_error is not None:
        return numbers["loo_weighted_error"], history.weighted_majority_error
    return None


def _error_estimate(numbers: dict[str, float]) -> str | None:
    return next((name for name in _ERROR_ESTIMATES if name in numbers), None)
