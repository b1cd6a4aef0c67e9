"""How a run that did not finish is reported."""

import os
import textwrap
import traceback
from pathlib import Path

from .store import RunFolder

# About a screenful, or a crashed process's own stack.
_TAIL_LINES = 30
_TAIL_BYTES = 6000
_OWN_CODE = str(Path(__file__).parents[3]) + os.sep


class RunFailed(RuntimeError):
    """The user's code raised, exited with an error or crashed."""


class RunTimedOut(RunFailed, TimeoutError):
    """A run took longer than `timeout`."""


def user_traceback(error: BaseException) -> str:
    """The traceback as Python would print it without the audit."""
    parts = traceback.format_exception(error)  # Each frame is one.
    return "".join(part for part in parts if f'File "{_OWN_CODE}' not in part).rstrip()


def with_evidence(headline: str, run: RunFolder) -> str:
    """Add the end of the output, and refusals, which the script may have swallowed."""
    parts = [headline]
    if output := _tail(run.output):
        parts += ["Its output ended with:", textwrap.indent(output, "    ")]
    return "\n".join([*parts, *refusals(run)])


def refusals(run: RunFolder) -> list[str]:
    return list(dict.fromkeys(_tail(run.refusals).splitlines()))


def _tail(path: Path) -> str:
    if not path.exists():
        return ""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        lines = file.read().decode(errors="replace").splitlines()
    return "\n".join(lines[-_TAIL_LINES:]).rstrip()
