"""The report for programs. It holds no timings, so the same audits give the same bytes."""

import json
from typing import Any

from .records import Record, Run

FORMAT = 1


def render(run: Run) -> str:
    early = ', "stopped_early": true' if run.stopped_early else ""
    # One audit a line: diffs stay readable, and `indent=` would give up the C encoder.
    audits = ",\n".join(json.dumps(_audit(record), allow_nan=False) for record in run.records)
    return f'{{"format": {FORMAT}{early}, "audits": [\n{audits}\n]}}\n'


def _audit(record: Record) -> dict[str, Any]:
    return {
        "nodeid": record.nodeid,
        **record.result,
        "text": record.text,
        "test_outcome": record.test_outcome,
        "expected": record.status == "expected",
        "fixture": record.fixture,
        "hypothesis_examples": record.examples,
    }
