"""Copies that are not exact: they differ in a few digits or columns, or share their content."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ...core.tables import Array, Rows
from ..sampling import spaced
from .coincidence import Rarity
from .id_columns import IdColumns
from .matching import ALPHA_PARTIAL, ALPHA_WHOLE, RowMatch
from .stacking import StackedTable, is_filled, n_distinct
from .texts import CONTENT, LONG_TEXT, SHORTEST_SEQUENCE, word_table

# Columns that repeat more often than this within a split describe a subject, not a row.
_NEARLY_UNIQUE = 0.9
# So few are dealt out by their variety. Of more, any third will do, and neighbours read quicker.
_FEW_COLUMNS = 64
# Five decimal digits: so few that a change in the tenth seldom reaches them, even in a wide row.
_TRUSTED_BITS = 16
_STILL_APART = 0.999  # of the rows in a split, once rounded; some may be copies of each other
_MOST_LEFT_OUT = 6  # each costs a sort
# Samples that bound the cost.
_COMPARED_CELLS = 2**19
_SAMPLE_ROWS = 4096
_MOST_VOTERS = 1000
_REFERENCE_TEXTS = 1000


def match_rows(table: StackedTable, columns: Rows) -> tuple[RowMatch, list[RowMatch], RowMatch]:
    """Matches on all these columns, on each third that is not coarse, and on some rounded."""
    if len(columns) > _FEW_COLUMNS:
        dealt = np.array_split(columns, 3)
    else:
        sample = table.cells(spaced(range(table.n_rows), 256), columns)
        ranked = columns[np.argsort([-n_distinct(cells) for cells in sample.T], kind="stable")]
        dealt = [ranked[start::3] for start in range(3)]
    whole, thirds = RowMatch(table, columns), [RowMatch(table, third) for third in dealt]
    # In most tables one third tells all rows apart even when rounded, which spares much work.
    is_fine = _variety(thirds[1]) == 1
    rounded = RowMatch(table.rounded(_TRUSTED_BITS), dealt[0] if is_fine else columns)
    if is_fine and rounded.is_first.all():
        whole.first = table.rows
    else:
        whole.hashes = thirds[0].hashes + thirds[1].hashes + thirds[2].hashes
    if is_fine and not np.any(rounded.shared & ~whole.shared):
        thirds = thirds[1:]
    # Where even a sample of a tall table is mostly repeats, a sort would be wasted.
    least = 0.5 if table.n_rows >= _SAMPLE_ROWS else 0
    return whole, [t for t in thirds if len(t.columns) and _variety(t) >= least], rounded


def _variety(match: RowMatch) -> float:
    """The share of a sample's rows that differ."""
    sample = spaced(match.hashes, _SAMPLE_ROWS)
    return n_distinct(sample) / len(sample)


def same_when_rounded(whole: RowMatch, rounded: RowMatch) -> Iterator[tuple[str, Rows]]:
    """Rows that lost their last digits on the way through a text file or float32."""
    if not np.any(rounded.shared & ~whole.shared):  # even some columns can rule this out
        return
    is_whole = len(rounded.columns) == len(whole.columns)
    match = rounded if is_whole else RowMatch(rounded.table, whole.columns)
    # Where rounding merges rows within a split too, as in a slow series, those digits matter.
    is_news = np.any(match.shared & ~whole.shared)
    if is_news and match.counts.n_distinct >= _STILL_APART * whole.counts.n_distinct:
        proven = match.too_rare(ALPHA_PARTIAL)
        yield "the same values but for their last digits", match.partners(proven)


def same_in_most_columns(
    whole: RowMatch, thirds: list[RowMatch], roles: IdColumns
) -> Iterator[tuple[str, Rows]]:
    """Rows that differ in a few columns only, such as a label, a measurement or a name."""
    table = whole.table
    for left_out in _differing_columns(whole, thirds, roles):
        kept = np.setdiff1d(whole.columns, left_out)
        match = RowMatch(table, kept, whole.hashes - table.hashes(left_out))
        proven = np.zeros_like(match.shared)
        # Two texts that share only their source or answer are two rows.
        if len(left_out) == 1 and table.text_kinds.get(left_out[0]) not in CONTENT:
            for j in (j for j in match.texts(*CONTENT) if _belongs_to_rows(j, whole, roles)):
                # Short texts meet by chance, as repeats within a split show.
                is_the_row = len(kept) == 1 and table.text_kinds[j] != "code"
                any_length = is_the_row or table.counts(j).never_repeats
                named = match.named_by(j, whole)
                proven |= _are_long(table, j, named, 0 if any_length else LONG_TEXT)
        # What repeats within a split too, as a postcode's figures do, describes a subject.
        unique = np.min(match.counts.by_split / whole.counts.by_split)
        is_key = unique == 1 or (
            unique >= _NEARLY_UNIQUE if len(left_out) == 1 else match.is_copied_wholesale()
        )
        if is_key and not roles.times:
            alpha = ALPHA_PARTIAL / math.comb(len(whole.columns), len(left_out))
            # Readings hang together in time, and so repeat on another date more than they seem to.
            alpha *= 1 if table.dates.isdisjoint(left_out) else ALPHA_PARTIAL / ALPHA_WHOLE
            proven |= match.too_rare(alpha)
            # Ids and grids avoid repeats within a split by design. A measurement has no reason to.
            is_measured = np.isin(roles.measurements, kept).any() and not match.counts.mostly_recurs
            if is_measured and len(left_out) == 1 and match.is_copied_wholesale():
                proven = match.shared
        yield f"the same values in all columns but {table.named(left_out)}", match.partners(proven)


def _differing_columns(
    whole: RowMatch, thirds: list[RowMatch], roles: IdColumns
) -> list[list[int]]:
    """The one or two columns in which rows of two splits most often differ, and in nothing else.

    Such rows agree in a third of their columns, so three sorts find them.
    """
    table, columns = whole.table, whole.columns
    # Where whole rows mostly repeat, fewer columns cannot be rare.
    if len(columns) < 2 or 10 * np.count_nonzero(whole.is_first) < table.n_rows:
        return []
    votes: defaultdict[tuple[int, ...], float] = defaultdict(float)
    for third in thirds:
        first, rows = third.first, np.flatnonzero(third.shared)
        rows = rows[(whole.first[rows] != whole.first[first[rows]]) & (third.hashes[rows] != 0)]
        if not len(rows):
            continue
        # The rarest matches first: those are the likeliest copies.
        n_matches = third.n_equal[first[rows]]
        ranked = np.argsort(n_matches, kind="stable")[: max(16, _COMPARED_CELLS // len(columns))]
        differs = table.cells(rows[ranked], columns) != table.cells(first[rows[ranked]], columns)
        few = np.flatnonzero(differs.sum(axis=1) <= (2 if len(columns) > 4 else 1))[:_MOST_VOTERS]
        for place, count in zip(few.tolist(), n_matches[ranked[few]].tolist(), strict=True):
            votes[tuple(columns[differs[place]].tolist())] += 1 / count**2
    # A row at another time is another row.
    found = [list(chosen) for chosen in votes if set(chosen).isdisjoint(roles.ordered)]
    return sorted(found, key=lambda chosen: (len(chosen), -votes[tuple(chosen)]))[:_MOST_LEFT_OUT]


def same_content(whole: RowMatch, roles: IdColumns) -> Iterator[tuple[str, Rows]]:
    """Rows with the same file or sequence, or the same prose in words too rare for chance."""
    table = whole.table
    for position, kind in table.text_kinds.items():
        if kind not in CONTENT or not _belongs_to_rows(position, whole, roles):
            continue
        match = RowMatch(table, np.array([position]), table.column(position))
        proven = match.shared & is_filled(match.hashes) & ~whole.is_boilerplate(match)
        if kind == "sequence":
            proven = _are_long(table, position, proven, SHORTEST_SEQUENCE)
        elif kind == "prose" and proven.any():
            leaders = np.unique(match.first[proven])
            rows = np.union1d(spaced(np.flatnonzero(match.is_first), _REFERENCE_TEXTS), leaders)
            words = StackedTable({"words": word_table(table.texts[position].cells[rows])})
            limit = ALPHA_PARTIAL / table.n_pairs
            rarity = Rarity(words, words.columns, words.rows, words.rows[:0], limit)
            rare = rarity.too_rare(rows.searchsorted(leaders), match.n_equal[leaders])
            proven &= np.isin(match.first, leaders[rare])
        ground = f"the same {'file' if kind == 'file' else 'text'} in {table.named([position])}"
        yield ground, match.partners(proven)


def _belongs_to_rows(position: int, whole: RowMatch, roles: IdColumns) -> bool:
    """Whether two splits share a text that is neither a category nor a subject of a panel."""
    counts = whole.table.counts(position)
    if not counts.n_shared or (roles.times and counts.mostly_recurs):
        return False
    n_rows = min(counts.n_values, int(whole.is_first.sum()))
    return 2 * counts.n_overall >= n_rows


def _are_long(table: StackedTable, position: int, among: Array, length: int) -> Array:
    """Which rows, `among` some that have a text in this column, have one of at least a length."""
    found = among.copy()
    found[among] = [len(text) >= length for text in table.texts[position].cells[among]]
    return found
