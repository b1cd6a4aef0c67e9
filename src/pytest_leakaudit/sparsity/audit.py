"""Were all conditions of an experiment made equally sparse, and by fair means?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from ..core.audits import asserting, audit
from ..core.labels import check_same_order
from ..core.results import AuditResult, Figure, Verdict
from ..core.settings import whole_number
from ..core.tables import Rows, Table, is_table
from ..core.text import counted, first_few
from .cells import Cells, read_abundances, read_cells, read_columns
from .ledger import (
    LedgerEntry,
    Violation,
    inspect_condition,
    missed_target,
    unmatched_protection,
    unmatched_zeros,
)
from .sparsifier import read_share

__tracebackhide__ = True

_SHOWN = 10


@dataclass(frozen=True, kw_only=True)
class SparsityResult(AuditResult):
    """Each condition's ledger, and the rules that were broken."""

    kind: ClassVar[str] = "sparsity"

    ledger: Mapping[str, LedgerEntry]
    violations: tuple[Violation, ...]
    target: float | None
    tolerance_cells: int

    @property
    def figure(self) -> Figure:
        zeros = [entry.zeros_after for entry in self.ledger.values()]
        return Figure("spread of zeros", max(zeros) - min(zeros))

    def details(self) -> Iterator[str]:
        yield from map(str, self.violations[1:_SHOWN])
        if len(self.violations) > _SHOWN:
            yield f"and {counted(len(self.violations) - _SHOWN, 'more violation')}"
        for name, entry in list(self.ledger.items())[:_SHOWN]:
            yield (
                f"{name!s:.60}: {entry.zeros_before:,} zeros before, {entry.zeros_after:,} after "
                f"(added {entry.added:,}, capacity {entry.capacity:,})"
            )
        if len(self.ledger) > _SHOWN:
            yield f"and {counted(len(self.ledger) - _SHOWN, 'more condition')} in .ledger"
        if self.violations:
            yield "Build each condition with sparsify(X, target, protected=...), to one target."


@audit
def audit_sparsity_matched(
    original: Table,
    conditions: Mapping[Any, Table],
    *,
    target: float | None = None,
    protected: Any = None,
    tolerance_cells: int = 1,
) -> SparsityResult:
    """Check that each of `conditions` (name: matrix) is `original` with equally many zeros added.

    A condition fails when it misses `target` (without one: another condition) by more than
    `tolerance_cells`, revives a zero, empties a row, has a negative or missing cell, zeroes a
    protected cell, changes the ratios among a row's protected cells, or protects another number
    of features. `protected` is one set of positions, names or a mask, or one for each condition.
    """
    if not isinstance(conditions, Mapping):
        raise TypeError(
            "conditions must map names to matrices, as in {'A': X_a, 'B': X_b}, "
            f"got {type(conditions).__name__}"
        )
    if not conditions:
        raise ValueError("conditions is empty: pass {'A': X_a, 'B': X_b}")
    tolerance = whole_number("tolerance_cells", tolerance_cells, minimum=0)
    target = None if target is None else read_share("target", target)
    before = read_abundances("original", original)
    columns = _read_protected(protected, list(conditions), before)

    ledger, violations = {}, []
    for name, table in conditions.items():
        after = _read_condition(f"conditions[{name!r}]", table, original, before)
        ledger[name], broken = inspect_condition(name, before, after, columns[name])
        violations += broken
    zeros = {name: entry.zeros_after for name, entry in ledger.items()}
    if target is None:
        violations += unmatched_zeros(zeros, tolerance)
    else:
        violations += missed_target(zeros, target, before.size, tolerance)
    violations += unmatched_protection({name: len(kept) for name, kept in columns.items()})

    verdict: Verdict = "inconclusive"
    notes = []
    if violations:
        verdict, headline = "fail", str(violations[0])
    elif target is None and len(ledger) == 1:
        headline = "one condition has nothing to match: pass a target, or the other conditions"
    elif tolerance >= before.size:
        headline = f"tolerance_cells={tolerance} admits any number of zeros in {before.size} cells"
    else:
        verdict = "pass"
        goal = "each other" if target is None else f"target={target:.6g}"
        headline = (
            f"{counted(len(ledger), 'condition')} within {counted(tolerance, 'cell')} of {goal}"
        )
        notes.append("how the protected features were chosen is not checked: that may leak labels")
        if protected is None:
            notes = ["no `protected` was given, so protected cells were not checked"]
        if not any(entry.added for entry in ledger.values()):
            notes.append("no condition added a zero")
    return SparsityResult(
        verdict=verdict,
        headline=headline,
        notes=tuple(notes),
        ledger=ledger,
        violations=tuple(violations),
        target=target,
        tolerance_cells=tolerance,
    )


assert_sparsity_matched = asserting(audit_sparsity_matched)


def _read_protected(protected: Any, names: list[Any], cells: Cells) -> dict[Any, Rows]:
    if isinstance(protected, list | tuple) and protected and all(map(_is_set, protected)):
        if len(protected) != len(names):
            raise ValueError(
                f"protected holds {counted(len(protected), 'set')} for "
                f"{counted(len(names), 'condition')}: pass one set, or map each name to its set"
            )
        protected = dict(zip(names, protected, strict=True))
    if not isinstance(protected, Mapping):
        return dict.fromkeys(names, read_columns("protected", protected, cells))
    if protected.keys() != set(names):
        raise ValueError(
            f"protected has sets for {first_few(list(protected), 8) or 'nothing'}, but the "
            f"conditions are {first_few(names, 8)}: give each condition its set"
        )
    return {name: read_columns(f"protected[{name!r}]", protected[name], cells) for name in names}


def _is_set(value: object) -> bool:
    """A tuple is not: it may be the name of a column in a two-level header."""
    return isinstance(value, set | range) or (is_table(value) and not isinstance(value, tuple))


def _read_condition(name: str, table: Table, original: Table, before: Cells) -> Cells:
    after = read_cells(name, table)
    if after.shape != before.shape:
        raise ValueError(
            f"{name} has shape {after.shape}, but original has {before.shape}: "
            "a condition keeps every row and column"
        )
    check_same_order(name, table, original, "original")
    if after.names and after.names != before.names and set(after.names) == set(before.names or ()):
        raise ValueError(
            f"{name} has the columns of original in another order: pass {name}[original.columns]"
        )
    return after
