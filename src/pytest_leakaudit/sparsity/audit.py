"""Were all conditions of an experiment made equally sparse, and by fair means?"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ..core.audits import asserting, audit
from ..core.labels import check_same_order
from ..core.results import AuditResult, Figure, Verdict
from ..core.settings import one_of, read_share, whole_number
from ..core.surviving import surviving_columns, surviving_names
from ..core.tables import Rows, Table, is_table
from ..core.text import counted, first_few
from .cells import Cells, read_abundances, read_cells, read_columns
from .ledger import (
    Change,
    LedgerEntry,
    Violation,
    inspect_condition,
    unmatched_amounts,
    unmatched_protection,
)

_SHOWN = 10  # of violations, and of conditions: together a screenful
_ADVICE = {
    "zero": "Build each condition with sparsify(X, target, protected=...), to one target.",
    "fill": "Fill equally many zeros in each condition, and only in unprotected columns.",
    "drop": "Drop equally many unprotected columns in each condition; rows may be rescaled.",
}
_UNCHANGED = {"zero": "added a zero", "fill": "filled a zero", "drop": "dropped a column"}


@dataclass(frozen=True, kw_only=True)
class SparsityResult(AuditResult):
    """What `audit_sparsity_matched` found; see there for an example.

    Attributes
    ----------
    ledger : mapping of name to LedgerEntry
        Each condition's `zeros_before`, `zeros_after`, `added` and `capacity`.
    violations : tuple of Violation
        Each has its `condition`, `rule` and `message`.
    dropped : mapping of name to tuple
        With `change="drop"`, the columns that each condition lacks: names, or else positions.
    change, target, tolerance_cells
        As they were given.
    advice : str or None
        What to change, if it failed.
    """

    kind: ClassVar[str] = "sparsity"

    ledger: Mapping[str, LedgerEntry]
    violations: tuple[Violation, ...]
    target: float | None
    tolerance_cells: int
    change: Change = "zero"
    dropped: Mapping[str, tuple[Hashable, ...]] = field(default_factory=dict)

    @property
    def figure(self) -> Figure:
        if self.change == "drop":
            what, counts = "dropped columns", [len(names) for names in self.dropped.values()]
        else:
            what, counts = "zeros", [entry.zeros_after for entry in self.ledger.values()]
        return Figure(f"spread of {what}", max(counts, default=0) - min(counts, default=0))

    @property
    def advice(self) -> str | None:
        if self.change == "zero" and any(entry.added < 0 for entry in self.ledger.values()):
            return f'{_ADVICE["zero"]} If they are meant to fill zeros, pass change="fill".'
        return _ADVICE[self.change] if self.violations else None

    def details(self) -> Iterator[str]:
        yield from map(str, self.violations[1:_SHOWN])
        if len(self.violations) > _SHOWN:
            yield f"and {counted(len(self.violations) - _SHOWN, 'more violation')}"
        for name in list(self.ledger)[:_SHOWN]:
            yield f"{name!s:.60}: {self._account(name)}"
        if len(self.ledger) > _SHOWN:
            yield f"and {counted(len(self.ledger) - _SHOWN, 'more condition')} in .ledger"
        if self.advice:
            yield self.advice

    def _account(self, name: str) -> str:
        entry = self.ledger[name]
        if self.change == "drop":
            columns = counted(len(self.dropped[name]), "column")
            return f"dropped {columns}, with {counted(entry.added, 'non-zero cell')}"
        done = f"filled {-entry.added:,}" if self.change == "fill" else f"added {entry.added:,}"
        return (
            f"{entry.zeros_before:,} zeros before, {entry.zeros_after:,} after "
            f"({done}, capacity {entry.capacity:,})"
        )


@audit
def audit_sparsity_matched(
    original: Table,
    conditions: Mapping[Any, Table],
    *,
    change: Change = "zero",
    target: float | None = None,
    protected: Any = None,
    tolerance_cells: int = 1,
) -> SparsityResult:
    """Check that each condition perturbs `original` by the same amount, and in one way only.

    Rows may be rescaled. A condition also fails if it empties a row, has a negative or missing
    cell, touches a protected column, or protects another number of them than the others.

    Parameters
    ----------
    original : table
        Abundances, with a row for each sample.
    conditions : mapping of name to table
        The perturbed versions, with the same rows.
    change : {"zero", "fill", "drop"}, default "zero"
        Whether they set cells to zero, fill zeros, or drop columns. The columns that survive a
        drop are known by name in frames, and otherwise by value.
    target : float, optional
        The share of zeros to reach; with "drop", the share of columns to drop. Both are rounded
        down to a count. By default the conditions must match each other.
    protected : positions, names or a mask, optional
        Columns of `original`: one set, or a mapping with one for each condition.
    tolerance_cells : int, default 1
        By how many cells a condition may miss. A dropped column counts with all its cells.

    Returns
    -------
    SparsityResult
        Inconclusive for one condition without a target.

    Examples
    --------
    >>> import numpy as np
    >>> from pytest_leakaudit import audit_sparsity_matched
    >>> X = np.array([[4, 2, 0, 1], [3, 0, 5, 1], [1, 3, 2, 7]])
    >>> audit_sparsity_matched(X, {"A": X[:, 1:], "B": X[:, :3]}, change="drop").dropped
    {'A': (0,), 'B': (3,)}
    >>> audit_sparsity_matched(X, {"A": X * (X > 1), "B": X * (X > 2)}).headline
    "condition 'B' misses condition 'A' by 2 cells: it has 7 zeros against 5"
    """
    if not isinstance(conditions, Mapping):
        raise TypeError(
            "conditions must map names to matrices, as in {'A': X_a, 'B': X_b}, "
            f"got {type(conditions).__name__}"
        )
    if not conditions:
        raise ValueError("conditions is empty: pass {'A': X_a, 'B': X_b}")
    one_of("change", change, _ADVICE)
    tolerance = whole_number("tolerance_cells", tolerance_cells, minimum=0)
    target = None if target is None else read_share("target", target, closed=True)
    before = read_abundances("original", original)
    n_rows, n_columns = before.shape
    columns = _read_protected(protected, list(conditions), before)

    ledger, dropped, violations = {}, {}, []
    for name, table in conditions.items():
        after, kept = _read_condition(f"conditions[{name!r}]", table, before, change), None
        check_same_order(f"conditions[{name!r}]", table, original, "original")
        if change == "drop":
            if (kept := surviving_names(original, table)) is None:
                kept = surviving_columns(before.matrix, after.matrix, columns[name])
            if kept is None:
                message = "has columns that match none of the original's, by name or by value"
                violations.append(Violation(name, "unknown_columns", message))
                continue
            after = after.widened(kept, n_columns)
            dropped[name] = tuple(map(before.name_of, np.setdiff1d(np.arange(n_columns), kept)))
        ledger[name], broken = inspect_condition(name, before, after, columns[name], change, kept)
        violations += broken
    if dropped:
        counts = {name: len(names) for name, names in dropped.items()}
        violations += unmatched_amounts(counts, target, n_columns, tolerance // n_rows, drop=True)
    elif ledger:
        zeros = {name: entry.zeros_after for name, entry in ledger.items()}
        violations += unmatched_amounts(zeros, target, before.size, tolerance)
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
        within = counted(tolerance // n_rows, "column") if dropped else counted(tolerance, "cell")
        headline = f"{counted(len(ledger), 'condition')} within {within} of {goal}"
        if not (any(dropped.values()) or any(entry.added for entry in ledger.values())):
            notes.append(f"no condition {_UNCHANGED[change]}")
    return SparsityResult(
        verdict=verdict,
        headline=headline,
        notes=tuple(notes),
        ledger=ledger,
        violations=tuple(violations),
        target=target,
        tolerance_cells=tolerance,
        change=change,
        dropped=dropped,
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


def _read_condition(name: str, table: Table, before: Cells, change: Change) -> Cells:
    after = read_cells(name, table)
    narrower = after.shape[0] == before.shape[0] and after.shape[1] < before.shape[1]
    if after.shape != before.shape and not (narrower and change == "drop"):
        rule = "a condition keeps every row, and adds no column"
        way_out = 'if it is meant to drop columns, pass change="drop"' if narrower else rule
        raise ValueError(
            f"{name} has shape {after.shape}, but original has {before.shape}: {way_out}"
        )
    reordered = after.names != before.names and set(after.names or ()) == set(before.names or ())
    if reordered and change != "drop":
        raise ValueError(
            f"{name} has the columns of original in another order: pass {name}[original.columns]"
        )
    return after
