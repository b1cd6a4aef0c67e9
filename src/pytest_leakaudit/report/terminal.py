"""The summary at the end of a run: a line for each audit, and under it what qualifies it."""

from collections.abc import Iterator

from ..core.text import aligned
from .records import Record, Run
from .wording import printable, shortened

_MAX_AUDITS = 25  # about a screen
_MAX_EVALUATIONS = 3
_FIGURE_WIDTH = 48
_COLOURS = {"fail": "red", "inconclusive": "yellow", "expected": "", "pass": "green"}


def summary(run: Run, *, every_audit: bool) -> Iterator[tuple[str, str]]:
    """Yield each line with the name of its colour, if it has one."""
    records = run.failures_first
    shown = records[: None if every_audit else _MAX_AUDITS]
    rows = [
        [r.verdict, r.kind, printable(r.figure or shortened(r.headline, _FIGURE_WIDTH)), r.duration]
        for r in shown
    ]
    for record, cells in zip(shown, aligned(rows, "<<<>"), strict=True):
        test = printable(f"{record.nodeid} {record.remarks}".rstrip())
        yield f"{cells}  {test}", _COLOURS[record.status]
        yield from ((f"    {printable(line)}", colour) for line, colour in _under(record))
    if hidden := records[len(shown) :]:
        noted = sum(record.verdict == "pass" and bool(record.notes) for record in hidden)
        among = f", of which {noted:,} passed with notes" if noted else ""
        yield f"... and {len(hidden):,} more{among} (-v lists them all)", "yellow" if noted else ""
    yield run.tally, ""


def _under(record: Record) -> Iterator[tuple[str, str]]:
    evaluations = record.evaluation_lines
    for line in [*record.leak_lines, *evaluations[:_MAX_EVALUATIONS]]:
        yield line, ""
    if more := evaluations[_MAX_EVALUATIONS:]:
        yield f"and {len(more):,} more", ""
    # A failure's notes are in its message, which pytest has shown.
    if record.verdict == "pass":
        yield from ((f"note: {note}", "yellow") for note in record.notes)
