"""Learn how the user's code moves rows, where its output alone does not show it."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...core.tables import (
    Table,
    as_array,
    column_names,
    has_counting_index,
    index_of,
    named_column,
)
from ..compare.alignment import same_values
from ..trials import Output, Trial
from .investigation import Investigation


def learn_row_order(
    investigation: Investigation[Any],
    real: Trial,
    permuted: Trial,
    sorted_if_in_doubt: bool = False,
) -> None:
    """Bring the policy up to date with two calls at most; `permuted` has the rows of `real`.

    Rows of few values can come back as the same multiset by chance, as lags of a flag do:
    `sorted_if_in_doubt` decides those.
    """
    output = investigation.real_output(real)
    _learn_index(investigation, output)
    _learn_from_alignment(investigation, output)
    alignments = [investigation.comparer.align(real, part) for part in output.parts]
    assumed = {p.name for p, a in zip(output.parts, alignments, strict=True) if a and a.assumed}
    if not assumed or (other := investigation.aside(permuted)) is None:
        return
    # A part that holds the same rows, but not where the input put them, has been sorted.
    comparer, reordered = investigation.comparer, set()
    displaced = assumed & {name for name, _ in comparer.differences(output, other)}
    changed = {name for name, _ in comparer.changed_in_place(output, other)}
    for x, y in zip(output.parts, other.parts, strict=True):
        both = comparer.signatures(x, y) if x.name in displaced else None
        if (
            both
            and both.same_rows
            and (sorted_if_in_doubt or both.mostly_distinct or x.name not in changed)
        ):
            reordered.add(x.name)
    investigation.policy = replace(investigation.policy, reordered=frozenset(reordered))


def _learn_index(investigation: Investigation[Any], output: Output) -> None:
    """An index of 0, 1, 2, ... with rows dropped is a reset one, or the first rows' own."""
    table, X = output.parts[0].table, investigation.data.X
    if not (has_counting_index(X) and has_counting_index(table) and len(table) < len(X)):
        return
    other = investigation.aside(replace(output.trial, edit=_renumbered, may_raise=True))
    if other is not None and (moved := index_of(other.parts[0].table)) is not None:
        keeps_index = moved.equals(table.index + 1)
        investigation.policy = replace(investigation.policy, keeps_index=keeps_index)


def _renumbered(X: Table) -> Table:
    return X.set_axis(X.index + 1)


def _learn_from_alignment(investigation: Investigation[Any], output: Output) -> None:
    X, part, policy = investigation.data.X, output.parts[0], investigation.policy
    if (alignment := investigation.comparer.align(output.trial, part)) is None:
        return
    if policy.forward_in_time and alignment.sure.all() and (np.diff(alignment.rows) < 0).any():
        policy = replace(policy, sorts=True)
    # `reset_index()` leaves a column of row numbers, and probes that move rows number them anew.
    name = (X.index.name or "index") if has_counting_index(X) else None
    is_new = column_names(part.table).count(name) == 1 and name not in column_names(X)
    if is_new and same_values(as_array(named_column("", part.table, name)), alignment.rows):
        policy = replace(policy, row_numbers=frozenset([name]))
    investigation.policy = policy
