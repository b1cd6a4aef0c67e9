"""Rows that an earlier split holds as well, and whether that could be chance.

There is one mechanism: rows are matched on some of their columns, and a match is a copy when chance
does not explain it. It is tried on all columns but the ids, as they are and rounded, on most of
those, on each text or file alone, and on each id.
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ...core.tables import Rows, Table
from .agreement import same_key
from .id_columns import IdColumns
from .matching import ALPHA_PARTIAL, ALPHA_WHOLE, RowMatch
from .partial import match_rows, same_content, same_in_most_columns, same_when_rounded
from .stacking import StackedTable

_CHANGED = 1.05  # subjects that recur, over rows that do: in a copied split there are no more


class Copies:
    """The copies among a table's rows. The caller declares some columns as `groups` and `times`.

    `copied` and `unchecked` give for each row the one that it copies, or equals perhaps by chance,
    or -1. `grounds` say what the inexact copies have in common, and `ids` are the columns that were
    set aside. The search is `decisive` if rows have ids, or if a typical copy would be
    recognised and none nearly was.
    """

    def __init__(
        self, table: StackedTable, groups: Collection[int] = (), times: Collection[int] = ()
    ) -> None:
        roles = IdColumns(table, groups, times)
        whole, thirds, rounded = match_rows(table, np.setdiff1d(table.columns, roles.ids))
        if restored := _ids_that_describe_rows(whole, roles):
            hashes = whole.hashes + table.hashes(restored)
            whole = RowMatch(table, np.union1d(whole.columns, restored), hashes)
        self.ids = [j for j in roles.ids if j not in restored]

        if (exact := whole.shared).any():
            # Rows of two dates agree in part only, so they are held to that standard.
            exact = whole.copies(ALPHA_PARTIAL if set(roles.times) - set(restored) else ALPHA_WHOLE)
            if not roles.repeating and whole.is_copied_wholesale():
                exact = whole.shared
        found = [*same_in_most_columns(whole, thirds, roles), *same_content(whole, roles)]
        if not roles.times:
            found += same_key(table, roles, measurements=bool(np.any(whole.shared & ~exact)))
        if thirds:  # or rows are too coarse to have digits to lose
            found += same_when_rounded(whole, rounded)
        self.copied, self.grounds = whole.partners(exact), []
        for ground, partners in found:
            if (new := (partners >= 0) & (self.copied < 0)).any():
                self.copied[new] = partners[new]
                self.grounds.append(ground)
        self.unchecked = whole.partners(whole.shared & (self.copied < 0))
        self.decisive = len(table.columns) > 0 and (
            roles.tell_splits_apart() or whole.is_decisive()
        )


def _ids_that_describe_rows(whole: RowMatch, roles: IdColumns) -> list[int]:
    """Unchanged readings on two days are two rows, and so is a subject in two waves of a panel."""
    if not (n_shared := np.count_nonzero(whole.shared)):
        return []
    keys = roles.keys(measurements=True) if roles.times else ()
    is_panel = any(k.counts.mostly_recurs and k.counts.n_shared > _CHANGED * n_shared for k in keys)
    candidates = sorted({*roles.repeating, *roles.times})
    return [j for j in candidates if (is_panel and j in roles.times) or whole.is_refined_by(j)]


def find_copied_rows(tables: Mapping[Any, Table]) -> Rows:
    """For each row of the last table, the row of the earlier ones that it copies, or -1.

    Only copies that chance does not explain count. Earlier rows are numbered through all tables.

    >>> X = np.random.default_rng(0).normal(size=(50, 3))
    >>> find_copied_rows({"train": X[:40], "test": X[[48, 7, 49]]}).tolist()
    [-1, 7, -1]
    """
    table = StackedTable(tables)
    return Copies(table).copied[table.bounds[-2] :]


def copies_within(X: Table) -> Rows | None:
    """For each row, the first that it is a proven copy of; None when there are no copies."""
    table = StackedTable({"X": X})
    ids = [j for j in IdColumns(table).ids if table.counts(j).never_repeats]
    columns = np.setdiff1d(table.columns, ids)
    match = RowMatch(table, columns)
    if match.shared.any() and (proven := match.copies(ALPHA_WHOLE)).any():
        return np.where(proven, match.first, table.rows)
    return None
