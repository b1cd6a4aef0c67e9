"""The report for a pull-request comment or a job summary."""

import html
import re
from collections.abc import Iterable, Iterator

from .records import Record, Run, printable, shortened

_MAX_ROWS = 50
_MAX_MESSAGES = 10
# Each for the table and the messages: a GitHub comment holds 65,536 characters.
_MAX_CHARACTERS = 30_000
_SIGNS = {"fail": "❌", "inconclusive": "⚠️", "expected": "☑️", "pass": "✅"}

# What could start markup or a link inside a line. An underscore within a word cannot.
_MARKUP = re.compile(
    r"[\\`*|~$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[]|\[(?=\^)|:(?=//)|(?<=www)\.", re.IGNORECASE
)
# GitHub turns these into mentions, references and emoji everywhere but in code.
_LIVE_WORD = re.compile(r"([@#][\w-]+|:[\w+-]+:)")


def render(run: Run) -> str:
    records = run.failures_first
    blocks = [f"### leakaudit: {run.tally}", *(f"> {caution}" for caution in run.cautions)]
    if records:
        rows = list(_fitting(map(_row, records[:_MAX_ROWS])))
        header = ["| verdict | test | audit | finding | time |", "|---|---|---|---|--:|"]
        blocks.append("\n".join([*header, *rows]))
        if hidden := len(records) - len(rows):
            blocks.append(f"... and {hidden:,} more, which the JSON and HTML reports list.")
    failures = [record for record in records if record.status in ("fail", "inconclusive")]
    blocks.extend(_fitting(map(_message, failures[:_MAX_MESSAGES])))
    return "\n\n".join(blocks) + "\n"


def _row(record: Record) -> str:
    finding = _prose(shortened(record.headline, 200))
    if record.figure:
        finding = f"**{_prose(shortened(record.figure, 200).strip())}**<br>{finding}"
    cells = [
        f"{_SIGNS[record.status]}&nbsp;{record.verdict}",
        f"{_code(shortened(record.nodeid, 200))} {_prose(record.remarks)}".rstrip(),
        record.kind,
        finding,
        record.duration,
    ]
    return f"| {' | '.join(cells)} |"


def _message(record: Record) -> str:
    test = _code(shortened(record.nodeid, 200))
    text = _escaped(printable(shortened(record.text, 2500), keep="\n"))
    return f"<details><summary>{test}</summary>\n\n<pre>{text}</pre>\n\n</details>"


def _fitting(blocks: Iterable[str]) -> Iterator[str]:
    size = 0
    for block in blocks:
        size += len(block)
        if size > _MAX_CHARACTERS:
            return
        yield block


def _prose(text: str) -> str:
    """Plain text, with the `code` of a message kept as code."""
    pieces = []
    for position, part in enumerate(re.split(r"`([^`]+)`", printable(text))):
        words = ["", part] if position % 2 else _LIVE_WORD.split(part)
        pieces += [_code(word) if odd % 2 else _escaped(word) for odd, word in enumerate(words)]
    return "".join(pieces)


def _code(text: str) -> str:
    # A tag inside an e-mail address is the one thing that keeps it from becoming a link.
    return f"<code>{re.sub('(?<=.)@', '<wbr>@', _escaped(printable(text)))}</code>"


def _escaped(text: str) -> str:
    """Entities mean the same in a table cell and in an HTML block; backslashes do not."""
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", html.escape(text, quote=False))
