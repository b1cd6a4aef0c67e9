"""Splits share no row, group or stretch of time, and follow one another."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..core.audits import asserting, audit
from ..core.results import AuditResult, Figure, Verdict
from ..core.settings import finite_number
from ..core.tables import Table, as_names, check_table, is_index, is_table, n_rows
from ..core.text import counted, first_few
from .near.search import NearCopies
from .overlap.clashes import Overlap, early_and_tied, overlapping_spans, overlaps, shared_values
from .overlap.copies import Copies
from .overlap.split_keys import read_split_groups, read_split_spans, read_split_times
from .overlap.stacking import StackedTable

_MOST_LISTED = 10
# Prompts a note and nothing else: no verdict depends on a name.
_NAMED_LIKE_AN_ID = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$)|[a-z]I[dD]$")
# For each field of the result: the headline, the words for its rows, and what to change.
_FAULTS = {
    "shared_rows": (
        "share rows",
        "copied from",
        "Drop duplicates before you split, and oversample only the training rows.",
    ),
    "similar_rows": (
        "share near copies",
        "nearly copied from",
        "Keep each cluster of near copies in one split, and augment only the training rows.",
    ),
    "shared_groups": (
        "share groups",
        "sharing a group with",
        "Keep each group in one split, as GroupShuffleSplit and GroupKFold do.",
    ),
    "overlapping_spans": (
        "have spans that overlap",
        "with a span that overlaps one of",
        "Purge the training rows whose span reaches into a held-out one. A span includes its end.",
    ),
    "out_of_order": (
        "are out of order in time",
        "from before the end of",
        "Cut the splits at a time, and list them in `splits` from earliest to latest.",
    ),
}


@dataclass(frozen=True, kw_only=True)
class DisjointResult(AuditResult):
    """Where splits overlap. Rows are given by their position in their own split.

    Attributes
    ----------
    n_rows, n_overlapping : int
        The rows in all splits, and those that clash with an earlier split in any way.
    shared_rows, similar_rows, shared_groups, overlapping_spans, out_of_order : tuple of Overlap
        Copies, near copies, and rows that clash by `groups`, `spans` or `time`.
    unchecked : tuple of Overlap
        Rows that are equal, but so common that chance could explain it.
    id_columns : tuple
        The columns that were set aside when rows were compared.
    matched_on : tuple of str
        What the copies that are not exact have in common.
    """

    kind: ClassVar[str] = "disjoint"

    n_rows: int
    n_overlapping: int
    shared_rows: tuple[Overlap, ...] = ()
    similar_rows: tuple[Overlap, ...] = ()
    shared_groups: tuple[Overlap, ...] = ()
    overlapping_spans: tuple[Overlap, ...] = ()
    out_of_order: tuple[Overlap, ...] = ()
    unchecked: tuple[Overlap, ...]
    id_columns: tuple[Hashable, ...]
    matched_on: tuple[str, ...]

    @property
    def figure(self) -> Figure:
        return Figure("overlapping rows", self.n_overlapping)

    @property
    def advice(self) -> str | None:
        """What to change, with a line for each kind of overlap."""
        return "\n".join(fix for name, (*_, fix) in _FAULTS.items() if getattr(self, name)) or None

    def details(self) -> Iterator[str]:
        for name, (_, clash, _) in _FAULTS.items():
            yield from (overlap.describe(clash) for overlap in getattr(self, name))
        if self.matched_on:
            yield f"copies include rows with {', or '.join(self.matched_on)}"
        for overlap in self.unchecked:
            yield "unchecked: " + overlap.describe("equal, perhaps by chance, to one of")
        if self.id_columns and (self.shared_rows or self.unchecked):
            yield f"rows were compared without the id columns: {first_few(self.id_columns, 5)}"
        yield from (self.advice or "").splitlines()


@audit
def audit_disjoint(
    splits: Mapping[Any, Table],
    *,
    groups: Hashable | Mapping[Any, Any] | None = None,
    time: Hashable | Mapping[Any, Any] | None = None,
    spans: tuple[Hashable, Hashable] | Mapping[Any, tuple[Any, Any]] | None = None,
    similar: float | None = None,
    ignore: Hashable | Iterable[Hashable] = (),
) -> DisjointResult:
    """Check that no row, group or span is in two splits, and that the splits are in order of time.

    A row is a copy when it equals one of an earlier split apart from its ids and at most one other
    column, has its text or file, or has its id and agrees with it up to scale or rounding. Rows
    that are so coarse that they could be equal by chance are listed as unchecked.

    Parameters
    ----------
    splits : mapping of names to tables
        Earliest first: frames, arrays, tensors, sparse matrices, or lists of texts, paths, images
        or records. Rows are compared by the columns that all of them have.
    groups : column name, or mapping of the same names to arrays, optional
        What must not be in two splits, such as a patient.
    time : column name, or mapping of the same names to arrays, optional
        Numbers or dates. Each split must start after the earlier ones end.
    spans : two column names, or mapping of the same names to (starts, ends), optional
        The stretch of time that each row draws on, both ends included. None may overlap one in
        another split, whatever the order of the splits.
    similar : float above 0 and up to 1, optional
        Also fail on texts, sequences, images, embeddings or rows of numbers that are at least this
        similar. 1 means identical, and 0.9 suits most data.
    ignore : column name or names, optional
        Columns to leave out when rows are compared.

    Returns
    -------
    DisjointResult

    References
    ----------
    López de Prado (2018), Advances in Financial Machine Learning, chapter 7, for purging.
    Broder (1997), On the resemblance and containment of documents, for MinHash.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> audit_disjoint({"train": X[:80], "test": X[80:]}).verdict
    'pass'
    >>> audit_disjoint({"train": X[:81], "test": X[80:]}).shared_rows[0].earlier_rows
    (80,)
    """
    splits = _read_splits(splits)
    if similar is not None and not 0 < finite_number("similar", similar) <= 1:
        raise ValueError(f"similar must lie above 0 and up to 1, such as 0.9, got {similar!r}")
    group_hashes = None if groups is None else read_split_groups(groups, splits)
    times = None if time is None else read_split_times(time, splits)
    starts_and_ends = None if spans is None else read_split_spans(spans, splits)

    group_names = _column_names([groups])
    time_names = _column_names([time, *(spans if isinstance(spans, tuple | list) else ())])
    table = StackedTable(splits, [*group_names, *time_names], as_names(ignore))
    if table.unpaired and not table.names and groups is None and time is None and spans is None:
        raise ValueError(
            f"the splits have no column in common among {first_few(table.unpaired, 6)}: "
            "give their columns the same names"
        )
    group_columns, time_columns = table.positions(group_names), table.positions(time_names)
    row_times = starts_and_ends[0] if times is None and starts_and_ends else times
    if row_times is not None and not time_columns:
        time_columns = [table.append_times(row_times)]

    copies = Copies(table, group_columns, time_columns)
    clashes, similarities, near = {"shared_rows": copies.copied}, {}, None
    ties: tuple[Overlap, ...] = ()
    if similar is not None:
        content = np.setdiff1d(table.columns, [*copies.ids, *group_columns, *time_columns])
        near = NearCopies(table, content, float(similar))
        clashes["similar_rows"], similarities["similar_rows"] = near.partners, near.similarity
    if group_hashes is not None:
        clashes["shared_groups"] = shared_values(table, group_hashes)
    if starts_and_ends is not None:
        clashes["overlapping_spans"] = overlapping_spans(table, *starts_and_ends)
    if times is not None:
        clashes["out_of_order"], tied = early_and_tied(table, times)
        ties = overlaps(table, tied)
    found = {name: overlaps(table, rows, similarities.get(name)) for name, rows in clashes.items()}

    checks = {
        "no copied row": copies.decisive,
        "no near copy": near is not None and copies.decisive,
        "no shared group": groups is not None,
        "no spans that overlap": spans is not None,
        "times in order": time is not None,
    }
    verdict: Verdict = "inconclusive"
    notes: list[str] = []
    if faults := [_FAULTS[name][0] for name in found if found[name]]:
        verdict, headline = "fail", f"the splits {', and '.join(faults)}"
    elif ties:
        headline = "one time lies in two splits, so `time` does not show which came first"
        notes = [tie.describe("at the last time of") for tie in ties]
        notes.append("cut between two times, not at a row number, or pass a finer `time`")
    elif near is not None and not near.compared:
        headline = "similar= found no texts, sequences, images or numbers to compare"
        notes = ["pass the contents themselves, or their embeddings, rather than ids or categories"]
    elif passed := ", ".join(check for check, made in checks.items() if made):
        verdict, headline = "pass", f"{first_few(list(splits), 5)} are disjoint: {passed}"
        notes = list(_notes(table, near, grouped=groups is not None))
    elif len(table.columns):
        headline = "the columns are too coarse to tell a copied row from a look-alike"
        notes = ["pass groups= with an id for each row or subject, or the tables before encoding"]
    else:
        headline = "no column is left to compare"
    return DisjointResult(
        verdict=verdict,
        headline=headline,
        notes=tuple(notes),
        n_rows=table.n_rows,
        n_overlapping=int(np.count_nonzero(np.any([p >= 0 for p in clashes.values()], axis=0))),
        unchecked=overlaps(table, copies.unchecked),
        id_columns=tuple(table.names[j] for j in copies.ids[:_MOST_LISTED] if j < len(table.names)),
        matched_on=tuple(copies.grounds),
        **found,
    )


assert_disjoint = asserting(audit_disjoint)


def _read_splits(splits: Any) -> dict[Any, Table]:
    example = 'such as {"train": X_train, "test": X_test}'
    if not isinstance(splits, Mapping):
        raise TypeError(f"splits must map names to tables, {example}, got {type(splits).__name__}")
    if len(splits) < 2:
        raise ValueError(f"splits needs at least two tables, {example}, got {list(splits)!r}")
    tables = {
        name: np.asarray(table) if isinstance(table, range) or is_index(table) else table
        for name, table in splits.items()
    }
    for name, table in tables.items():
        length = check_table(f"splits[{name!r}]", table)
        if isinstance(table, list | tuple) and length == 2 and all(map(is_table, table)):
            X, y = table
            if n_rows(X) == n_rows(y) and len(getattr(X, "shape", ())) > 1 and np.ndim(y) == 1:
                raise TypeError(f"splits[{name!r}] is a pair (X, y): pass the table X alone")
    return tables


def _column_names(arguments: Iterable[Any]) -> list[Hashable]:
    return [given for given in arguments if given is not None and isinstance(given, Hashable)]


def _notes(table: StackedTable, near: NearCopies | None, *, grouped: bool) -> Iterator[str]:
    """What qualifies this pass."""
    if table.unpaired:
        yield f"columns that some split lacks were not compared: {first_few(table.unpaired, 5)}"
    if near is not None and near.by_chance:
        yield (
            f"{counted(len(near.by_chance), 'row')} reached that similarity, but in so few or so "
            "coarse columns unrelated rows lie as close"
        )
    columns = [] if grouped else table.columns[:200].tolist()
    named = [j for j in columns if _NAMED_LIKE_AN_ID.search(str(table.names[j]))]
    counts = {table.names[j]: table.counts(j) for j in named}
    recurring = [name for name, values in counts.items() if values.n_shared and not values.restarts]
    if recurring:
        yield (
            f"values of {first_few(recurring)} recur across splits. If they name a subject or a "
            f"file, pass groups={recurring[0]!r}"
        )
