"""The report for programs. It holds no timings, so the same audits give the same bytes."""

import json
from collections.abc import Iterable

from .records import FailedTest, Record, Run
from .wording import Data

FORMAT = 1


def render(run: Run) -> str:
    parts = [f'"format": {FORMAT}']
    if run.stopped_early:
        parts.append('"stopped_early": true')
    parts.append(f'"audits": {_list(map(_audit, run.records))}')
    if run.failed_tests:
        parts.append(f'"failed_tests": {_list(map(_failed_test, run.failed_tests))}')
    return f"{{{', '.join(parts)}}}\n"


def _list(items: Iterable[Data]) -> str:
    # One item a line: diffs stay readable, and `indent=` would give up the C encoder.
    lines = ",\n".join(json.dumps(item, allow_nan=False) for item in items)
    return f"[\n{lines}\n]"


def _audit(record: Record) -> Data:
    return {
        "nodeid": record.nodeid,
        **record.result,
        "text": record.text,
        "test_outcome": record.test_outcome,
        "expected": record.tolerated,
        "fixture": record.fixture,
        "hypothesis_examples": record.examples,
    }


def _failed_test(test: FailedTest) -> Data:
    return {
        "nodeid": test.nodeid,
        "cause": test.cause,
        "fixture": test.audit.fixture if test.audit else None,
        "error": test.error,
        "message": test.short_message,
        "location": test.location,
    }
