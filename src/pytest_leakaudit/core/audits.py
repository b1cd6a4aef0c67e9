"""Turn a function into an observable audit, and an audit into its assertion."""

import functools
import inspect
import re
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from .overridable import Overridable

if TYPE_CHECKING:  # the plugin imports this file in every run, and results only with an audit
    from .results import AuditResult

__tracebackhide__ = True  # also without the plugin, which hides the frames of every module

P = ParamSpec("P")
R = TypeVar("R", bound="AuditResult")

# It is given each finished audit and its seconds.
_observer = Overridable[Callable[["AuditResult", float], None]](lambda result, seconds: None)
observing = _observer.override
_inside_audit: ContextVar[bool] = ContextVar("inside_audit", default=False)


def audit(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a public `audit_*`. An audit that another audit runs is not reported by itself."""

    @functools.wraps(function)
    def observed(*args: P.args, **kwargs: P.kwargs) -> R:
        nested = _inside_audit.get()
        token = _inside_audit.set(True)
        started = time.perf_counter()
        try:
            result = function(*args, **kwargs)
        finally:
            _inside_audit.reset(token)
        if not nested:
            _observer.value(result, time.perf_counter() - started)
        return result

    return observed


def asserting(audit_function: Callable[P, R]) -> Callable[P, R]:
    """Build the `assert_*` twin of an `audit_*`."""
    from .results import AuditFailure

    @functools.wraps(audit_function)
    def assertion(*args: P.args, **kwargs: P.kwargs) -> R:
        result = audit_function(*args, **kwargs)
        if result.verdict != "pass":
            raise AuditFailure(result)
        return result

    assertion.__name__ = audit_function.__name__.replace("audit_", "assert_", 1)
    assertion.__qualname__ = assertion.__name__
    assertion.__doc__ = _assertion_docstring(audit_function)
    return assertion


def _assertion_docstring(audit_function: Callable[..., object]) -> str:
    """The audit's own, with what is raised. Its examples call the audit, and stay with it."""
    summary, *rest = re.split(r"\n+(.+)\n-{3,}\n", inspect.getdoc(audit_function) or "")
    sections = dict(zip(rest[::2], rest[1::2], strict=True))
    name = audit_function.__name__
    sections.pop("Examples", None)
    for title, entry in {
        "Raises": "AuditFailure\n    Unless the audit passes. Its `result` holds the evidence.",
        "See Also": f"{name} : Returns the result whatever the verdict, and has examples.",
    }.items():
        sections[title] = f"{entry}\n{sections.get(title, '')}".rstrip()
    last = ["Raises", "Warns", "Warnings", "See Also", "Notes", "References"]  # numpydoc's order
    titles = sorted(sections, key=lambda title: last.index(title) if title in last else -1)
    return "\n\n".join([summary, *(f"{t}\n{'-' * len(t)}\n{sections[t]}" for t in titles)])
