"""A verdict, and what to tell the user."""

from collections.abc import Hashable
from dataclasses import dataclass

from ...core.results import Verdict
from ..locate import Location


@dataclass(frozen=True)
class Conclusion:
    verdict: Verdict
    headline: str
    advice: str | None = None
    notes: tuple[str, ...] = ()
    columns: tuple[Hashable, ...] = ()
    locations: tuple[Location, ...] = ()
