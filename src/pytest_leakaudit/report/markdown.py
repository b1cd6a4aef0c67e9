"""The report for a pull-request comment or a job summary."""

import html
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from .records import FailedTest, Record, Run
from .wording import place, printable, shortened, unescaped

T = TypeVar("T")

_AUDITS_HEADER = "| verdict | test | audit | finding | time |\n|---|---|---|---|--:|"
_MAX_ROWS = 50
_MAX_MESSAGES = 10
_MAX_LINES_IN_ROW = 6
# For each of the two tables and for the messages: a GitHub comment holds 65,536 characters.
_MAX_CHARACTERS = 21_000
_SIGNS = {"fail": "❌", "inconclusive": "⚠️", "expected": "☑️", "pass": "✅"}

# What could start markup or a link inside a line. An underscore within a word cannot.
_MARKUP = re.compile(
    r"[\\`*|~$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[]|\[(?=\^)|:(?=//)|(?<=www)\.", re.IGNORECASE
)
# GitHub turns these into mentions, references and emoji everywhere but in code.
_LIVE_WORD = re.compile(r"([@#][\w-]+|:[\w+-]+:)")


def render(run: Run) -> str:
    records = run.failures_first
    failures = [record for record in records if record.is_failure]
    messages = list(_fitting(map(_message, failures[:_MAX_MESSAGES])))
    blocks = [
        f"### leakaudit: {run.tally}",
        *(f"> {caution}" for caution in run.cautions),
        *_table("| failed test | how | error |\n|---|---|---|", _test_row, run.other_failures),
        *_table(_AUDITS_HEADER, _audit_row, records),
        *messages,
        *_more(len(failures) - len(messages), "more in full"),
    ]
    return "\n\n".join(blocks) + "\n"


def _table(header: str, cells: Callable[[T], list[str]], items: Sequence[T]) -> list[str]:
    rows = list(_fitting(f"| {' | '.join(cells(item))} |" for item in items[:_MAX_ROWS]))
    return ["\n".join([header, *rows]), *_more(len(items) - len(rows), "more")] if items else []


def _more(count: int, words: str) -> list[str]:
    return [f"... and {count:,} {words}, which the JSON and HTML reports list."] if count else []


def _test_row(test: FailedTest) -> list[str]:
    where = f"<br>{_name(place(test.location))}" if test.location else ""
    name = f"{_SIGNS['fail']}&nbsp;{_name(test.nodeid)}"
    return [name, test.headline, _prose(test.reason) + where]


def _audit_row(record: Record) -> list[str]:
    lines = [record.headline, *record.leak_lines, *record.evaluation_lines]
    if hidden := lines[_MAX_LINES_IN_ROW:]:
        lines[_MAX_LINES_IN_ROW:] = [f"and {len(hidden):,} more"]
    if record.verdict == "pass":  # a failure's are in its message
        lines += [f"note: {note}" for note in record.notes]
    finding = [_prose(shortened(line, 300)) for line in lines]
    if record.figure:
        finding.insert(0, f"**{_prose(shortened(record.figure, 200).strip())}**")
    status = f"{_SIGNS[record.status]}&nbsp;{record.status}"
    return [status, _test_of(record), record.kind, "<br>".join(finding), record.duration]


def _message(record: Record) -> str:
    text = _escaped(printable(unescaped(shortened(record.text, 2500)), keep="\n"))
    return f"<details><summary>{_test_of(record)}</summary>\n\n<pre>{text}</pre>\n\n</details>"


def _test_of(record: Record) -> str:
    return f"{_name(record.nodeid)} {_prose(record.remarks)}".rstrip()


def _name(text: str) -> str:
    return _code(shortened(unescaped(text), 200))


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
    for position, part in enumerate(re.split(r"`([^`]+)`", printable(unescaped(text)))):
        words = ["", part] if position % 2 else _LIVE_WORD.split(part)
        pieces += [_code(word) if odd % 2 else _escaped(word) for odd, word in enumerate(words)]
    return "".join(pieces)


def _code(text: str) -> str:
    # A tag inside an e-mail address is the one thing that keeps it from becoming a link.
    return f"<code>{re.sub('(?<=.)@', '<wbr>@', _escaped(printable(text)))}</code>"


def _escaped(text: str) -> str:
    """Entities mean the same in a table cell and in an HTML block; backslashes do not."""
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", html.escape(text, quote=False))
