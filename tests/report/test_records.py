import pytest

from pytest_leakaudit.report.records import Run, number, printable
from pytest_leakaudit.report.terminal import summary

from .samples import HOSTILE, record


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (0.25678, "0.257"),
        (-0.0, "0.000"),
        (0.00004, "4.0e-05"),
        (12, "12"),
        (-123456.7, "-123,457"),
        (None, "n/a"),
    ],
)
def test_number(value, shown):
    assert number(value) == shown


@pytest.mark.parametrize(
    ("figure", "shown"),
    [
        ({"name": "A−B", "value": 0.25, "interval": [0.2, None]}, "A−B +0.250 [0.200, n/a]"),
        ({"name": "ECE", "value": 0.25, "interval": None}, "ECE 0.250"),
        ({"name": "ECE", "value": None, "interval": None}, ""),
    ],
)
def test_figure(figure, shown):
    assert record(result={"figure": figure}).figure == shown


def test_printable_keeps_letters_and_spells_out_the_rest():
    assert printable("größe 年齢\x1b[2J\n\ud800\u202e") == r"größe 年齢\x1b[2J\n\ud800\u202e"
    assert printable("a\nb\r", keep="\n") == "a\nb\\r"


def test_a_name_cannot_break_or_repaint_a_line_of_the_summary():
    run = Run(records=[record(nodeid=f"t[{HOSTILE}\n]", headline="column \x1b[2J\r")])
    (line, _), _ = summary(run, every_audit=False)
    assert line.isprintable()
    assert HOSTILE in line
