"""Put one run together from the tests' reports, whichever worker made them and when."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from typing import Any

from ..report.records import FailedTest, Record, Run

# The reports of one run of one test, or of one collection.
Attempt = list[Any]
# A test's outcomes, the one that matters most first. A test that never finished has none.
_OUTCOMES = ("failed", "xfailed", "passed", "skipped")


def was_rerun(attempt: Attempt) -> bool:
    """Whether pytest-rerunfailures gave the test another try."""
    return any(report.outcome == "rerun" for report in attempt)


def records_on(attempts: Iterable[Attempt], unsent: Iterable[str] = ()) -> list[Record]:
    sent = (getattr(report, "leakaudit", "[]") for attempt in attempts for report in attempt)
    return [Record(**fields) for batch in (*sent, *unsent) for fields in json.loads(batch)]


def assemble(attempts: list[Attempt], unsent: list[str], *, stopped_early: bool) -> Run:
    """`unsent` holds the audits of interrupted tests, which made no report."""
    final = [attempt for attempt in attempts if not was_rerun(attempt)]
    outcomes = defaultdict(set)
    for report in (r for attempt in final for r in attempt if r.when == "call" or not r.passed):
        xfailed = report.skipped and hasattr(report, "wasxfail")
        outcomes[report.nodeid].add("xfailed" if xfailed else report.outcome)
    heard = _once_each(records_on(final, unsent), records_on(filter(was_rerun, attempts)))
    records, records_of_test = [], defaultdict(list)
    for _, of_one_owner in groupby(heard, key=lambda record: (record.nodeid, record.fixture)):
        for number, record in enumerate(siblings := list(of_one_owner), 1):
            seen = {outcome for test in record.tests for outcome in outcomes[test]}
            outcome = next((outcome for outcome in _OUTCOMES if outcome in seen), None)
            records.append(
                replace(record, test_outcome=outcome, number=number, out_of=len(siblings))
            )
            for test in record.tests:
                records_of_test[test].append(records[-1])
    failures = (next((report for report in attempt if report.failed), None) for attempt in final)
    failed = [_failed_test(report, records_of_test[report.nodeid]) for report in failures if report]
    failed.sort(key=lambda test: test.order)
    return Run(records=records, failed_tests=failed, stopped_early=stopped_early)


def _once_each(final: list[Record], discarded: list[Record]) -> list[Record]:
    """In source order, the audits of each test's last attempt, and of each shared fixture once."""
    kept: dict[object, Record] = {}
    for record in final:
        # Each worker sets up its own copy of a fixture, and only one that disagrees is news.
        key = (repr(record.order), record.kind, record.verdict) if record.fixture else record
        kept.setdefault(key, record)
    # A shared fixture that a discarded attempt set up still serves the later ones.
    earlier = {repr(record.order): record for record in discarded if record.fixture}
    for record in final:
        earlier.pop(repr(record.order), None)
    return sorted([*kept.values(), *earlier.values()], key=lambda record: record.order)


def _failed_test(report: Any, records: list[Record]) -> FailedTest:
    """`records` are the test's audits, and those of its fixtures."""
    # A dead worker or a strict xfail that passed leaves only pytest's words.
    error = json.loads(getattr(report, "leakaudit_error", "null")) or {
        "order": [report.nodeid.partition("::")[0], 0, [], report.nodeid],
        "message": str(report.longrepr).strip().partition("\n")[0],
    }
    in_audit, is_verdict = error.pop("in_audit", False), error.pop("is_verdict", False)
    not_passed = [record for record in records if record.verdict != "pass"]
    own = [record for record in not_passed if record.fixture is None]
    audit = None
    if report.when == "collect":
        cause = "collection"
    elif in_audit:
        cause = "crash_in_audit"
    elif not_passed:  # The last is the one that raised, if any did.
        cause, audit = ("audit", own[-1]) if own else ("fixture_audit", not_passed[-1])
    else:
        cause = "after_audit" if records and not is_verdict else "other"
    return FailedTest(nodeid=report.nodeid, cause=cause, audit=audit, **error)
