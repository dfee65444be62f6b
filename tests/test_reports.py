"""What the final report and the summary say."""

import html
import io
import re

import pytest
from records import HOSTILE, add, certify, record, with_everything
from rich.console import Console

from boostmargin import History, Kind
from boostmargin.engine.history import Outcome
from boostmargin.reports.console import SummaryReporter
from boostmargin.reports.text import percent


def said(history):
    return " ".join(str(history).split())


def summary(history, capsys):
    SummaryReporter().close(history)
    return capsys.readouterr().out.splitlines()


@pytest.mark.parametrize(
    ("fields", "report", "line"),
    [
        ({}, "Stopped at round 10, after 6 without improvement. Kept round 4", "kept round 4, stopped at 10"),
        ({"best": 10}, "gained next to nothing", "stopped at 10"),
        ({"outcome": Outcome.LIMIT}, "raise the limit. Kept round 4", "hit limit 10: raise it"),
        ({"outcome": Outcome.ENDED}, "Something else ended training at round 10", "ended from outside at 10"),
        (
            {"outcome": Outcome.LIMIT, "stops": False},
            "cut none.*round 4 was best",
            "best round 4, watched all",
        ),
        ({"outcome": Outcome.LIMIT, "stops": False, "best": 10}, "more may help", "best round 10"),
        ({"outcome": Outcome.LIMIT, "criterion": None, "best": 10}, "stopping was lost", "watched all 10"),
        ({"folds": [record()] * 5}, "mean of 5 folds.*Chose round 4, where the mean", "best round 4"),
    ],
)
def test_each_ending_has_its_own_message(fields, report, line, capsys):
    history = record(**fields)
    assert re.search(report, said(history))
    (only,) = summary(history, capsys)
    assert line in only
    assert only.endswith("error 12.5% (estimate)")
    assert ("raise" in only) == ("raise" in said(history)) == ("raise" in line)


@pytest.mark.parametrize("outcome", [Outcome.STOPPED, Outcome.LIMIT, Outcome.ENDED])
def test_the_summary_of_a_long_fit_takes_80_columns_at_most(outcome, capsys):
    assert len(*summary(record(2400, 1900, outcome=outcome), capsys)) <= 80


def test_numbers_are_those_of_the_model_that_the_user_gets():
    assert "At round 4 training error 6.2%" in said(record())
    assert "At round 10 training error 2.5%" in said(record(stops=False))


def test_a_replay_on_other_rows_reports_their_error():
    history = add(record(), "given_error", 0.05, Kind.OBSERVED, "error on the given rows", rate=True)
    history.remove("train_error")
    assert "error on the given rows 5.0% observed" in said(history)


def test_only_columns_that_say_so_are_percentages():
    assert "margin bound 0.250 observed" in said(add(record(), "m", 0.25, Kind.OBSERVED, "margin bound"))
    assert "misses 25.0% observed" in said(add(record(), "misses", 0.25, Kind.OBSERVED, rate=True))


def test_more_rounds_are_not_suggested_once_the_curve_is_flat():
    history = record(100, 100, outcome=Outcome.LIMIT, stops=False)
    assert "more may help" in said(add(history, "loo_loss", 0.3 + 0.4 * 0.98 ** history["round"]))
    assert "but it had levelled off" in said(add(history, "loo_loss", 0.3 + 0.4 * 0.9 ** history["round"]))
    assert "Only round 1 was recorded" in said(record(1, 1, outcome=Outcome.LIMIT, stops=False))


def test_unfinished_histories_print():
    assert "still training, or interrupted" in said(record(outcome=Outcome.RUNNING))
    assert "None has been recorded" in said(History("XGBoost", 2, 2, 0.5, 0.95))
    assert "Kept round 0" in said(record(best=0))


def test_the_estimate_stands_beside_guessing(capsys):
    assert "About 12.5% on new rows (90% interval: 10.0% to 15.0%)" in said(record())
    assert "majority class gives 40.0%. " in said(record())
    assert "not clearly better" in said(add(record(), "loo_error_high", 0.41))
    useless = add(record(), "loo_error", 0.4, rate=True)
    assert "the model is no better" in said(useless)
    assert "no better than always guessing" in summary(useless, capsys)[1]


def test_without_an_estimate_the_criterion_is_shown_with_its_kind(capsys):
    history = add(
        record(criterion="gamma"), "gamma", 0.2, Kind.HEURISTIC, "γ=1 bound", note="admissible", rate=True
    )
    history.remove("loo_error")
    assert "Not estimated; track=['loo']" in said(history)
    assert "γ=1 bound 20.0% heuristic, admissible A heuristic is" in said(history)
    assert summary(history, capsys)[0].endswith("γ=1 bound 20.0% (heuristic)")


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        (certify(record(), 0.2401), "With 95% confidence, the error is at most 24.1% (certificate)"),
        (
            certify(record(), 0.4, 12345),
            "1,000 rows are too few for a model of this size. It would take roughly 12,000",
        ),
        (certify(record(), 1, float("inf")), "more rows alone would not help"),
        (add(certify(record(), 1), "train_error", 0.4), "even on its training rows"),
        (add(record(), "rademacher", 1, Kind.CERTIFIED), "track=['certificate'] tries tighter bounds"),
        (add(certify(record(), 0.3), "holdout", 0.2, Kind.CERTIFIED), "confidence each"),
        (record(), "Nothing was certified"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_guaranteed(history, expected):
    assert expected in said(history)
    values = [
        history.at(4)[name] for name, column in history.columns.items() if column.kind is Kind.CERTIFIED
    ]
    assert ("at most" in said(history)) == any(value < 0.4 for value in values)
    assert ("vacuous" in said(history)) == any(value >= 0.4 for value in values)


def test_what_was_changed_or_withheld_is_said_once(capsys):
    history = add(record(), "loo_error", 0.125, note="copies were left out together")
    history.absent = dict.fromkeys(["rademacher", "certificate"], "rows are copied.")
    for text in (said(history), " ".join(summary(history, capsys))):
        assert text.count("rademacher, certificate: rows are copied.") == 1
        assert text.count("copies were left out together") == 1


@pytest.mark.parametrize(
    ("share", "nearest", "upward"),
    [
        (0, "0%", "0%"),
        (0.07, "7.0%", "7.0%"),
        (0.00012, "0.01%", "0.02%"),
        (0.9999, "100%", "100%"),
        (1, "100%", "100%"),
    ],
)
def test_rounding_never_hides_an_error_or_tightens_a_bound(share, nearest, upward):
    assert (percent(share), percent(share, upward=True)) == (nearest, upward)


def test_markup_and_control_characters_stay_text(tmp_path, capsys):
    history = add(record(), "plugin", 1, label=HOSTILE, note="\x1b[2J")
    history.absent["other"] = HOSTILE
    console = Console(file=io.StringIO(), width=80)
    console.print(history)
    SummaryReporter(console).close(history)
    for text in (str(history), console.file.getvalue(), "\n".join(summary(history, capsys))):
        assert HOSTILE in text
        assert "\x1b" not in text
    history.save_html(tmp_path / "report.html")
    for page in ((tmp_path / "report.html").read_text("utf-8"), history._repr_html_()):
        assert html.escape(HOSTILE) in page
        assert "<script" not in page


def test_print_works_in_an_ascii_terminal(monkeypatch):
    monkeypatch.setattr("sys.stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
    print(add(with_everything(), "levy", 0, label="Lévy Δ 日"), flush=True)
    for spelling in (b"gamma=1 bound", b"gamma >= 0.9", rb"Levy Delta \u65e5"):
        assert spelling in terminal.buffer.getvalue()


def test_a_class_weighted_model_is_compared_with_weighted_guessing():
    history = add(record(weighted_majority_error=0.5), "loo_weighted_error", 0.25, rate=True)
    history.majority_error = 0.05
    text = " ".join(str(history).split())
    assert "By your weights the error is 25.0%, and guessing's 50.0%." in text
    assert "the model is no better" not in text
