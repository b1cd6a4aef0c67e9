"""What every report is made from: the audits and the failed tests of one run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..core.text import counted
from .wording import Data, figure, place, shortened

# Most urgent first.
STATUSES = {"fail": "failed", "inconclusive": "inconclusive", "expected": "", "pass": "passed"}
_CAUSES = {
    "audit": "failed on its audit",
    "fixture_audit": "failed on a shared fixture's audit",
    "crash_in_audit": "crashed inside an audit",
    "after_audit": "failed after its audit passed",
    "collection": "could not be collected",
    "other": "failed",
}
_LONGEST_ERROR = 300  # enough for a sentence; a longer line is usually printed data


@dataclass(kw_only=True, eq=False)
class Record:
    """One audit as its `to_dict()` and message have it, with the test that ran it."""

    nodeid: str
    result: Data
    text: str
    details: Sequence[str]
    seconds: float
    order: list[Any] = field(default_factory=list)  # sorts as the source does
    tests: Sequence[str] = ()  # all that share its fixture, or the one that ran it
    called_at: Data | None = None
    asserted: bool = True  # run by `assert_*`, not by `audit_*`
    fixture: str | None = None
    examples: int | None = None
    test_outcome: str | None = None
    number: int = 1
    out_of: int = 1

    def __post_init__(self) -> None:
        self.kind: str = self.result["kind"]
        self.verdict: str = self.result["verdict"]
        self.headline: str = self.result["headline"]
        self.notes: list[str] = self.result["notes"]

    @property
    def tolerated(self) -> bool:
        """The audit did not pass, yet its test passed or is an xfail."""
        return self.verdict != "pass" and self.test_outcome in ("passed", "xfailed")

    @property
    def status(self) -> str:
        # A test that goes on after `audit_*` could not decide has not shown that it expected that.
        unheeded = self.verdict == "inconclusive" and self.test_outcome == "passed"
        return "expected" if self.tolerated and (self.asserted or not unheeded) else self.verdict

    @property
    def is_failure(self) -> bool:
        return self.status in ("fail", "inconclusive")

    @property
    def figure(self) -> str:
        data = self.result["figure"]
        return figure(data["name"], data["value"], data["interval"]) if data else ""

    @property
    def leaks(self) -> list[Data]:
        """A script's findings, or in their shape each line where a function's leak enters."""
        if findings := [f for f in self.result.get("findings", ()) if "location" in f]:
            return findings
        locations = self.result.get("locations") or [self.result.get("location")]
        return [{"location": location} for location in locations if location]

    @property
    def leak_lines(self) -> list[str]:
        """`label leak at train.py:17, A−B +0.169 [0.121, 0.217]` for each."""
        lines = []
        for leak in self.leaks:
            where = f" at {place(leak['location'])}" if leak["location"] else ""
            size = figure(", A−B", leak.get("delta"), leak.get("interval"))
            lines.append(f"{leak.get('kind', '')} leak{where}{size}".lstrip())
        return lines

    @property
    def evaluation_lines(self) -> list[str]:
        """`test evaluation at train.py:41` for each, once: a loop of folds scores on one line."""
        evaluations = self.result.get("evaluations", ())
        counts = Counter(
            f"{each['role']} evaluation at {place(each['location']) or 'an unknown line'}"
            + ("" if each["judged"] else ", not judged")
            for each in evaluations
        )
        lines = [line if n == 1 else f"{line} ({n} times)" for line, n in counts.items()]
        unlisted = self.result.get("n_evaluations", 0) - len(evaluations)
        return [*lines, f"and {counted(unlisted, 'more evaluation')}"] if unlisted > 0 else lines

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
        elif self.out_of > 1:
            remarks.append(f"audit {self.number} of {self.out_of}")
        if self.tolerated:
            remarks.append("xfail" if self.test_outcome == "xfailed" else "test passed")
        elif self.verdict == "pass" and self.test_outcome == "failed" and self.fixture is None:
            remarks.append("test failed")
        return f"({', '.join(remarks)})" if remarks else ""


@dataclass(frozen=True, kw_only=True, eq=False)
class FailedTest:
    """A test or a collection that pytest counts as failed, and the `audit` behind that, if any."""

    nodeid: str
    cause: str
    error: str | None = None
    message: str = ""
    location: Data | None = None
    audit: Record | None = None
    order: list[Any] = field(default_factory=list)

    status = "fail"

    @property
    def headline(self) -> str:
        return _CAUSES[self.cause]

    @property
    def short_message(self) -> str:
        return shortened(self.message, _LONGEST_ERROR)

    @property
    def reason(self) -> str:
        """`KeyError: 'age'`."""
        return ": ".join(filter(None, [self.error, self.short_message]))


@dataclass(frozen=True, kw_only=True)
class Run:
    records: Sequence[Record]
    failed_tests: Sequence[FailedTest] = ()
    stopped_early: bool = False

    @property
    def failures_first(self) -> list[Record]:
        """Among the passes, those that a note qualifies come first."""
        order = list(STATUSES)
        return sorted(
            self.records, key=lambda r: (order.index(r.status), r.status == "pass" and not r.notes)
        )

    @property
    def other_failures(self) -> list[FailedTest]:
        """The failed tests that no failed audit is listed under."""
        return [t for t in self.failed_tests if t.audit is None or t.audit.nodeid != t.nodeid]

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
        """Why the tally, read apart from pytest's log, may not be the whole story."""
        cautions = []
        if self.failed_tests:
            cautions.append(f"{counted(len(self.failed_tests), 'test')} failed in this run.")
        if self.stopped_early:
            cautions.append("The run stopped early, so audits may be missing.")
        return cautions
