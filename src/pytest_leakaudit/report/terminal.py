"""The summary at the end of a run: one line an audit."""

from collections.abc import Iterator

from .records import Run, printable, shortened

_MAX_LINES = 25
_FIGURE_WIDTH = 48
_COLOURS = {"fail": "red", "inconclusive": "yellow", "expected": "", "pass": "green"}


def summary(run: Run, *, every_audit: bool) -> Iterator[tuple[str, str]]:
    """Yield each line with the name of its colour, if it has one."""
    shown = run.failures_first[: None if every_audit else _MAX_LINES]
    rows = [
        (
            record.verdict,
            record.kind,
            printable(record.figure or shortened(record.headline, _FIGURE_WIDTH)),
            record.duration,
        )
        for record in shown
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for record, row in zip(shown, rows, strict=True):
        cells = [f"{cell:{side}{n}}" for cell, side, n in zip(row, "<<<>", widths, strict=True)]
        test = printable(f"{record.nodeid} {record.remarks}".rstrip())
        yield "  ".join([*cells, test]), _COLOURS[record.status]
    if hidden := len(run.records) - len(shown):
        yield f"... and {hidden:,} more (-v lists them all)", ""
    yield run.tally, ""
