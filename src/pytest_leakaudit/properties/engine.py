"""Try one invariant on one subject: on its pinned examples, and by a search that shrinks."""

import textwrap
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.errors import Flaky
from hypothesis.strategies import SearchStrategy

from ..core.seeds import seeded_globals

# A named tuple, whose fields are printed as the example.
Case = Any
# `invariant(subject, case)` raises `BrokenInvariant`. Its name and docstring go in the message.
Invariant = Callable[[Any, Case], None]

_MOST_VALUES_SHOWN = 100  # a screenful


class BrokenInvariant(Exception):
    """What a subject did wrong on one case."""


class FairRefusal(Exception):
    """The subject refused a case, as a correct one may."""


class Examples(NamedTuple):
    """What an invariant is tried on. Pinned cases come smallest first."""

    searched: SearchStrategy[Case]
    pinned: Callable[[], Iterable[Case]]

    def converted(self, convert: Callable[[Case], Case]) -> "Examples":
        return Examples(self.searched.map(convert), lambda: map(convert, self.pinned()))


class _Failure(NamedTuple):
    case: Case
    description: str
    crash: Exception | None = None  # the subject's own exception, if it raised one


class Check:
    """One invariant of one subject. Calling it raises `AssertionError` if the subject breaks it.

    `calibrator_checks` and `sparsifier_checks` make them, and have examples.

    Attributes
    ----------
    name : str
        The invariant's, as `expected_failures` takes it.
    reason : str
        The invariant in a sentence.
    subject_name : str
    """

    def __init__(self, invariant: Invariant, examples: Examples, subject: Any) -> None:
        self.name, self.subject_name = invariant.__name__, str(subject.name)
        self.reason = (invariant.__doc__ or self.name).partition("\n")[0]
        self._invariant, self._examples, self._subject = invariant, examples, subject

    def __repr__(self) -> str:
        return f"{self.subject_name}-{self.name}"

    def __call__(self) -> None:
        run_checks([self])

    def _attempt(self, case: Case) -> _Failure | None:
        try:
            with suppress(FairRefusal):
                self._invariant(self._subject, case)
        except BrokenInvariant as error:
            return _Failure(case, str(error))
        except Exception as error:
            first_line = str(error).strip().partition("\n")[0]
            return _Failure(case, f"it raised {type(error).__name__}: {first_line:.200}", error)
        return None

    def _try_pinned(self) -> _Failure | None:
        """These carry the check's power, so no profile and no seed can leave them out."""
        with seeded_globals(0):
            return next(filter(None, map(self._attempt, self._examples.pinned())), None)

    def _search(self) -> _Failure | None:
        """The last failure: Hypothesis ends by trying the smallest one again."""
        # Read now: a profile may be loaded long after this module.
        profile = settings()
        if Phase.generate not in profile.phases:
            return None
        latest = None

        def attempt(case: Case) -> None:
            nonlocal latest
            if failure := self._attempt(case):
                latest = failure
                raise BrokenInvariant

        # The name keys Hypothesis's database of failing examples.
        attempt.__name__ = "".join(char if char.isalnum() else "_" for char in f"check_{self}")
        search_settings = settings(
            profile,
            deadline=None,
            suppress_health_check=list(HealthCheck),
            report_multiple_bugs=False,
            phases=[phase for phase in profile.phases if phase != Phase.explain],
        )
        # A random subject may not fail twice on one case. Once is proof enough.
        with suppress(BrokenInvariant, Flaky):
            search_settings(given(self._examples.searched)(attempt))()
        return latest


def run_checks(checks: Sequence[Check]) -> None:
    """Raise one `AssertionError`: the first broken invariant in full, and the others by name."""
    # Solvers grumble at extreme inputs. Only results count, whatever the warning filters say.
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        pinned = {check: failure for check in checks if (failure := check._try_pinned())}
        # A crash fails any check that meets it, so a wrong result is the better lead.
        for check in sorted(pinned, key=lambda each: pinned[each].crash is not None) or checks:
            shrunk = check._search()
            if failure := shrunk or pinned.get(check):
                break
        else:
            return
    verb = "breaks" if failure.crash is None else "fails"
    others = defaultdict(list)
    for other, how in pinned.items():
        if other is not check:
            others[how.description].append(other.name)
    lines = [
        f"{check.subject_name} {verb} {check.name}: {failure.description}",
        check.reason,
        "Smallest example found:" if shrunk else "Pinned example:",
        *(textwrap.indent(line, "  ") for line in _show(failure.case)),
        *(f"also fails {', '.join(names)}: {how}" for how, names in others.items()),
    ]
    raise AssertionError("\n".join(lines).replace("\n", "\n  ")) from failure.crash


def _show(case: Case) -> Iterator[str]:
    """Each field as an assignment, with every digit that is needed to rebuild it."""
    for name, value in case._asdict().items():
        if isinstance(value, np.ndarray):
            prefix = f"{name} = np.array("
            cells = np.array2string(
                value,
                max_line_width=90,
                separator=", ",
                prefix=prefix,
                threshold=_MOST_VALUES_SHOWN,
                formatter={"float_kind": str},
            )
            dtype = ", dtype=np.float32" if value.dtype == np.float32 else ""
            size = f"  # shape {value.shape}" if value.size > _MOST_VALUES_SHOWN else ""
            yield f"{prefix}{cells}{dtype}){size}"
        else:
            yield f"{name} = {value!r}"
