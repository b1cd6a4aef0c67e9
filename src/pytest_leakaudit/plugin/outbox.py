"""Audits and errors as they leave the process that ran the test.

They travel on test reports as JSON strings, which xdist can always serialise.
"""

import json
import linecache
import re
import sys
import traceback
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any

import pytest

from ..core import audits
from ..core.results import AuditFailure, AuditResult
from .owners import Node, Owner, source_order

_PACKAGE = __name__.partition(".")[0]
# To the end of the line if it is never closed. An apostrophe inside a word opens nothing.
_QUOTED = re.compile(r"""(?<![^\Wb])(['"])((?:\\.|(?!\1).)*)(?:\1|$)""")


def add_audit(outbox: dict[object, Any], owner: Owner, result: AuditResult, seconds: float) -> None:
    """Put the fields of the audit's `Record` among the values of `outbox`."""
    owner.results.append(result)
    owner.n_audits += 1
    test, fixture = owner.tests[0], owner.fixture and owner.fixture.argname
    root, frames = test.config.rootpath, [*traceback.walk_stack(sys._getframe(1))]
    data = json.dumps(result.to_dict())
    record: dict[str, Any] = {
        "nodeid": test.nodeid,
        "fixture": fixture,
        "result": json.loads(data, object_hook=partial(_with_relative_path, root=root)),
        "text": result.message(),
        "details": [*result.details()],
        "called_at": _users_line(frames, root),
        "asserted": any(frame.f_code.co_qualname.startswith("asserting.") for frame, _ in frames),
        "seconds": seconds,
        "order": [*source_order(test), fixture is None, fixture or "", owner.n_audits],
        "tests": [user.nodeid for user in owner.tests],
    }
    key = object()
    if (hypothesis := sys.modules.get("hypothesis")) and hypothesis.currently_in_test_context():
        # Keep the last example of each kind and verdict: for a failure, the shrunk one.
        key = (test.nodeid, result.kind, result.verdict)
        so_far = outbox.get(key) or record | {"examples": 0, "seconds": 0}
        record["order"], record["examples"] = so_far["order"], so_far["examples"] + 1
        record["seconds"] += so_far["seconds"]
    outbox[key] = record


def describe_error(node: Node, error: BaseException) -> str:
    """What failed a test or a collection, for reports that are shared more widely than the log.

    An error often quotes the data, so only its first line goes, less the texts in quotes that the
    failing line of source does not spell out.
    """
    if isinstance(error, pytest.Collector.CollectError):
        error = error.__cause__ or error
    frames = [*traceback.walk_tb(error.__traceback__)][::-1]
    is_verdict = isinstance(error, AuditFailure)
    location = None if is_verdict else _users_line(frames, node.config.rootpath)
    if isinstance(error, pytest.FixtureLookupError):
        text = error.msg or f"fixture {error.argname} not found"
    else:  # survives an exception whose __str__ raises
        text = str(traceback.TracebackException(type(error), error, None))
    message = text.strip().partition("\n")[0]
    if not is_verdict:
        source = location["source"] if location else ""
        message = _QUOTED.sub(lambda quote: quote[0] if quote[2] in source else "'…'", message)
    described = {
        "order": source_order(node),
        "error": type(error).__name__,
        "message": message,
        "location": location,
        "is_verdict": is_verdict,
        "in_audit": not is_verdict and any(frame.f_globals is vars(audits) for frame, _ in frames),
    }
    return json.dumps(described)


def _users_line(frames: Iterable[tuple[FrameType, int]], root: Path) -> dict[str, Any] | None:
    """The first of `frames` in the project's own code."""
    for frame, line in frames:
        if str(frame.f_globals.get("__name__")).partition(".")[0] in (_PACKAGE, "__main__"):
            continue
        path = Path(frame.f_code.co_filename)
        if path.is_relative_to(root) and "site-packages" not in path.parts:
            source = linecache.getline(str(path), line or 0).strip()
            return {"path": path.relative_to(root).as_posix(), "line": line, "source": source}
    return None


def _with_relative_path(data: dict[str, Any], root: Path) -> dict[str, Any]:
    """Make a location read the same from any checkout."""
    is_location = isinstance(data.get("path"), str) and "line" in data
    if is_location and (path := Path(data["path"])).is_relative_to(root):
        data["path"] = path.relative_to(root).as_posix()
    return data
