"""What the audits of a function share: how they begin, and the result that they end with."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from ...core.progress import Progress
from ...core.results import AuditResult
from ...core.tables import column_names, is_frame
from ...core.text import first_few
from ..compare.comparer import Policy
from ..locate import Location
from ..runners.function.runner import FunctionRunner
from ..trials import Trial
from .conclusions import Conclusion
from .investigation import Investigation

FunctionInvestigation = Investigation[FunctionRunner]


@contextmanager
def investigating(
    runner: FunctionRunner, policy: Policy, first: Trial, n_jobs: int = 1
) -> Iterator[FunctionInvestigation]:
    """Begin with the `first` call, which settles the output's shape and the names to `ignore`."""
    with Progress(f"auditing `{runner.name}`, calls") as progress:
        investigation, data = Investigation(runner, policy, progress, n_jobs), runner.data
        names = investigation.real_output(first).column_names
        if is_frame(data.X):
            names |= {*column_names(data.X), *data.label_names}
        if unknown := sorted(policy.ignore - names, key=str):
            raise ValueError(
                f"ignore names {unknown[0]!r}, which is not a column of X or of what "
                f"`{runner.name}` returns: {first_few(sorted(names, key=str), 12)}"
            )
        yield investigation


def concluded(investigation: FunctionInvestigation, judge: Callable[[], Conclusion]) -> Conclusion:
    """Defaults are left alone at first, but data in them must be probed too before a pass."""
    conclusion, routes = judge(), investigation.runner.routes
    if conclusion.verdict != "pass" or not routes.spared:
        return conclusion
    investigation.runner.spares_defaults, routes.spared = False, set()
    investigation.forget()
    return judge()


@dataclass(frozen=True, kw_only=True)
class RerunResult(AuditResult):
    """The result of an audit that reruns a function.

    Attributes
    ----------
    columns : tuple
        The columns of the output that changed.
    locations : tuple of Location
        The line where each independent leak enters.
    location : Location or None
        The first of them.
    advice : str or None
        What to change.
    n_calls : int
        How often the function was called.
    seed : int
        The `rng` that reproduces this result.
    """

    columns: tuple[Hashable, ...] = ()
    locations: tuple[Location, ...] = ()
    location: Location | None = field(init=False)
    advice: str | None = None
    n_calls: int
    seed: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "location", next(iter(self.locations), None))

    @classmethod
    def of(
        cls, conclusion: Conclusion, investigation: FunctionInvestigation, seed: int, **own: Any
    ) -> Self:
        conclusion = replace(conclusion, notes=(*conclusion.notes, *investigation.notes()))
        n_calls = investigation.n_calls + investigation.runner.n_rechecks
        return cls(**vars(conclusion), n_calls=n_calls, seed=seed, **own)

    def details(self) -> Iterator[str]:
        for location in self.locations:
            yield f"enters at {Path(location.path).name}:{location.line}   {location.source}"
        if self.columns:
            yield f"columns affected: {first_few(self.columns)}"
        if self.advice is not None:
            yield f"{self.advice}   Reproduce with rng={self.seed}."
