"""What every report is made from: the audits of one run, and the words for them."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from ..core.text import counted

# Most urgent first. An "expected" audit did not pass, yet its test passed or is an xfail.
STATUSES = {"fail": "failed", "inconclusive": "inconclusive", "expected": "", "pass": "passed"}


@dataclass(frozen=True, kw_only=True)
class Record:
    """One audit, with the test that ran it."""

    nodeid: str
    result: dict[str, Any]
    text: str
    seconds: float
    fixture: str | None = None
    examples: int | None = None
    test_outcome: str | None = None

    @property
    def kind(self) -> str:
        return str(self.result["kind"])

    @property
    def verdict(self) -> str:
        return str(self.result["verdict"])

    @property
    def headline(self) -> str:
        return str(self.result["headline"])

    @property
    def details(self) -> list[str]:
        """The lines of the message between its headline and its verdict."""
        body = self.text.partition(self.headline)[2].removesuffix("verdict: fail")
        return [line.removeprefix("  ") for line in body.split("\n") if line.strip()]

    @property
    def status(self) -> str:
        tolerated = self.verdict != "pass" and self.test_outcome in ("passed", "xfailed")
        return "expected" if tolerated else self.verdict

    @property
    def figure(self) -> str:
        """`A−B +0.257 [0.221, 0.293]`, or nothing."""
        figure = self.result["figure"]
        if figure is None or figure["value"] is None:
            return ""
        value = number(figure["value"])
        if figure["name"].endswith("A−B") and figure["value"] > 0:
            value = f"+{value}"
        return f"{figure['name']} {value} {interval(figure['interval'])}".rstrip()

    @property
    def duration(self) -> str:
        return f"{self.seconds:.2f}s"

    @property
    def remarks(self) -> str:
        """What a reader needs beside the test's name to make sense of the line."""
        remarks = []
        if self.fixture is not None:
            remarks.append(f"fixture {self.fixture}")
        if self.examples is not None:
            remarks.append(counted(self.examples, "Hypothesis example"))
        if self.status == "expected":
            remarks.append("xfail" if self.test_outcome == "xfailed" else "test passed")
        return f"({', '.join(remarks)})" if remarks else ""


@dataclass(frozen=True, kw_only=True)
class Run:
    records: list[Record]
    failed_tests: int = 0
    stopped_early: bool = False

    @property
    def failures_first(self) -> list[Record]:
        return sorted(self.records, key=lambda record: list(STATUSES).index(record.status))

    @property
    def counts(self) -> dict[str, str]:
        """`2 failed` and the like, for each status that occurs."""
        counts = Counter(record.status for record in self.records)
        return {
            status: f"{count:,} {word}" if word else counted(count, "expected failure")
            for status, word in STATUSES.items()
            if (count := counts[status])
        }

    @property
    def tally(self) -> str:
        if not self.records:
            return "no audits ran"
        return f"{counted(len(self.records), 'audit')}: {', '.join(self.counts.values())}"

    @property
    def cautions(self) -> list[str]:
        """Why a report that is read apart from pytest's log may not be the whole story."""
        cautions = []
        if self.stopped_early:
            cautions.append("The run stopped early, so audits may be missing.")
        if self.failed_tests:
            cautions.append(f"{counted(self.failed_tests, 'test')} failed in this run.")
        return cautions


def number(value: float | None) -> str:
    """Three decimals, or as many as keep a small figure from reading as zero."""
    if value is None:
        return "n/a"
    if isinstance(value, int) or abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.1e}" if 0 < abs(value) < 0.0005 else f"{value:z.3f}"


def interval(ends: list[float | None] | None) -> str:
    return "" if ends is None else f"[{number(ends[0])}, {number(ends[1])}]"


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters and lone surrogates, which no terminal or file should get."""
    if text.replace("\n", "" if "\n" in keep else "\n").isprintable():
        return text
    return "".join(
        char if char.isprintable() or char in keep else ascii(char)[1:-1] for char in text
    )


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."
