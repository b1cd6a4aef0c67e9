"""The project's defaults for arguments left at None, and the checks on those arguments."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal

from .overridable import Overridable

Tolerance = float | Literal["strict"]


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    n_jobs: int = 1
    tolerance: Tolerance = "strict"


_settings = Overridable(Settings())
using_settings = _settings.override


def current_settings() -> Settings:
    return _settings.value


def whole_number(name: str, value: object, minimum: int) -> int:
    """Check that an argument is an int of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an int, got {value!r}")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {value!r}")
    return int(value)


def finite_number(name: str, value: object) -> float:
    """Check that an argument is a real, finite number."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, got {value!r}")
    return float(value)


def read_share(name: str, value: object, *, closed: bool = False) -> float:
    """Check that an argument lies between 0 and 1, and with `closed` that it may be either."""
    share = finite_number(name, value)
    if not (0 <= share <= 1 if closed else 0 < share < 1):
        bounds = "[0, 1]" if closed else "(0, 1)"
        raise ValueError(f"{name} must lie in {bounds}, as 0.9 stands for 90%, got {value!r}")
    return share


def one_of(name: str, value: object, options: Iterable[object]) -> None:
    """Check that an argument is among its `options`."""
    if value not in (allowed := list(options)):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, got {value!r}")


def resolve_n_jobs(n_jobs: object) -> int:
    if n_jobs is None:
        return current_settings().n_jobs
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral):
        raise TypeError(f"n_jobs must be an int (-1 for every core), got {n_jobs!r}")
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0: use 1 for this process, or -1 for every core")
    return int(n_jobs)


def resolve_tolerance(tolerance: object) -> Tolerance:
    if tolerance is None:
        return current_settings().tolerance
    way_out = f'tolerance must be "strict" or a budget for A−B such as 0.02, got {tolerance!r}'
    if isinstance(tolerance, str):
        if tolerance != "strict":
            raise ValueError(way_out)
        return "strict"
    if isinstance(tolerance, bool) or not isinstance(tolerance, Real):
        raise TypeError(way_out)
    if not 0 <= float(tolerance) < math.inf:
        raise ValueError(way_out)
    return float(tolerance)
