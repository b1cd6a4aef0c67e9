"""Trace the tables that a script passes around back to loaded rows, and its labels to columns."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from ....core.tables import Array, Rows, Table, column_names, index_of, is_frame, n_rows, take_rows
from .agreement import PROOF_BITS, SortedColumns, as_numbers, is_made_from, loaded_numbers, sampled
from .calls import LabelColumns, Origin
from .guesses import Guesser
from .sources import Sources, spread

# The columns of a wide table that are held against the loaded ones, and the reverse.
_COLUMNS, _LOADED_COLUMNS = 24, 1000
# Copies and recodings of one label, each of which costs a run to rule out.
_CANDIDATES = 3
# Fewer rows agree with anything, so they are not searched for.
_FEWEST_ROWS = 8
# How many rows ahead of its features a label is looked for.
_HORIZON = 32
# Rows of each rare class that join the sample, which might otherwise hold one class only.
_OF_EACH_CLASS = 32


class Lineage:
    """A guess stands when the table's values agree with the loaded ones in those rows.

    That is still no proof that they came from there: the replays test it.
    """

    def __init__(
        self, sources: Sources, label_names: Sequence[Hashable], variables: Callable[[], list[Any]]
    ) -> None:
        self.sources, self.guesser = sources, Guesser(sources)
        self._label_names, self._variables = label_names, variables
        self._label_columns: set[Hashable] = set()
        self._last_fit: Rows | None = None
        self._found: dict[str, Origin] = {}

    def of_fit(self, X: Table, y: Table, key: str) -> Origin:
        """`key` stands for the values, here and below, so that a loop traces them once."""
        if key not in self._found:
            at_hand = list(self.guesser.at_hand(X))
            origin, rows = self._labels_of(y, self._shown(X, at_hand), self._searched(y)), None
            if (labelled := origin.label_rows) is not None:
                # A forecast is made from rows before those of its labels.
                earlier = (labelled - step for step in range(1, min(_HORIZON, labelled.min()) + 1))
                guesses = chain([labelled], at_hand, self.sources.joined(labelled), earlier)
                rows = self._shown(X, guesses)
            # In a table that is sorted by class, the labels of one fold also fit the others.
            if rows is None and (found := self._rows_of(X, at_hand)) is not None:
                beside = self._labels_of(y, found, ())
                if labelled is None or beside.label_rows is found:
                    origin, rows = beside, found
            origin.rows = origin.label_rows if rows is None else rows
            self._found[key] = origin
        origin = self._found[key]
        self._last_fit = origin.rows
        self.guesser.remember(origin.label_rows, origin.rows)
        return origin

    def of_features(self, X: Table, key: str) -> Origin:
        if key not in self._found:
            length, trained = n_rows(X), self._last_fit
            following = [] if trained is None else [trained[-1] + 1 + np.arange(length)]
            following = [rows for rows in following if 0 < rows[0] <= self.sources.n_rows - length]
            if (rows := self._rows_of(X, chain(self.guesser.at_hand(X), following))) is None:
                return Origin(self._held_out_beside(trained, length))
            self._found[key] = Origin(rows)
        self.guesser.remember(self._found[key].rows)
        return self._found[key]

    def of_labels(self, y: Table, key: str, likely: Rows | None) -> Origin:
        """Equal labels need not be the same rows, as in stratified folds of a sorted table."""
        if likely is None:
            return self._labels_of(y, None, self._searched(y))
        if (key := key + str(hash(likely.tobytes()))) not in self._found:
            self._found[key] = self._labels_of(y, likely, self._searched(y))
        return self._found[key]

    def rows_of_split(self, tables: Sequence[Table]) -> list[Rows]:
        """Guesses at the rows that a split got, the best first."""
        narrowest_first = sorted(tables, key=lambda table: len(column_names(table)))
        at_hand = (self._shown(t, self.guesser.at_hand(t)) for t in narrowest_first)
        searched = (self._shown(t, self._searched(t)) for t in narrowest_first)
        found = [rows for rows in at_hand if rows is not None]
        found = found or list(islice((rows for rows in searched if rows is not None), 1))
        found = found or self.guesser.known(n_rows(tables[0]))[:2]
        self.guesser.remember(*found)
        return found

    def divide(self, found: Sequence[Rows], sides: Sequence[Rows]) -> Origin:
        """The `sides` of a split are guesses for later calls."""
        self.guesser.remember(*(rows[side] for rows in reversed(found) for side in sides))
        return Origin(found[0], sides=tuple(found[0][s] for s in sides)) if found else Origin()

    def _held_out_beside(self, trained: Rows | None, length: int) -> Rows | None:
        """Where no value came through, as after a PCA: the other side of a split."""
        known = self.guesser.known(length)
        if trained is not None:
            apart = [rows for rows in known if not np.isin(rows[rows >= 0], trained).any()]
            wholes = self.guesser.known(length + len(trained))
            rests = (whole[~np.isin(whole, trained)] for whole in wholes)
            known = apart or [rest for rest in rests if len(rest) == length] or known
        return next(iter(known), None)

    def _searched(self, table: Table) -> Iterator[Rows]:
        if n_rows(table) >= _FEWEST_ROWS and self.sources.all:
            yield from self.guesser.searched(table, self._variables())

    def _rows_of(self, X: Table, likely: Iterable[Rows]) -> Rows | None:
        """Where every feature is derived, the frame that they were cut from may still tell."""
        parents = ((part, self.guesser.at_hand(part)) for part in self._with_all_columns(X))
        for table, guesses in chain([(X, likely)], parents):
            if (rows := self._shown(table, chain(guesses, self._searched(table)))) is not None:
                return rows
        return None

    def _with_all_columns(self, X: Table) -> Iterator[Table]:
        """The rows of `X` in each other indexed frame of the script's that has its first column."""
        for other in self._variables() if _is_indexed_frame(X) else ():
            is_parent = other is not X and _is_indexed_frame(other) and X.columns[0] in other
            if is_parent and other.index.is_unique:
                name, found = X.columns[0], other.index.get_indexer(X.index)
                if found.min() >= 0 and other[name].take(found).equals(X[name]):
                    yield other.take(found)

    def _shown(self, X: Table, guesses: Iterable[Rows]) -> Rows | None:
        """The first guess under which some column of `X` is made from a loaded one."""
        own: dict[bytes, Array] = {}
        for rows in _distinct(guesses):
            if len(positions := sampled(rows)) < _FEWEST_ROWS:
                continue
            if (sample := positions.tobytes()) not in own:
                own[sample] = _some_columns(as_numbers(take_rows(X, positions)), _COLUMNS)
            loaded = loaded_numbers(self.sources, rows[positions])
            against = SortedColumns(loaded := _some_columns(loaded, _LOADED_COLUMNS))
            # An id rises with any column that the script has sorted by and renumbered.
            steps = np.diff(loaded[np.argsort(rows[positions])], axis=0)
            is_shuffled = (np.diff(rows[positions]) < 0).any()
            counts_rows = is_shuffled & ~(steps < 0).any(axis=0)
            for found in map(against.agreement, own[sample].T):
                if ((found.bits >= PROOF_BITS) & (found.is_equal | ~counts_rows)).any():
                    return rows
        return None

    def _labels_of(self, y: Table, likely: Rows | None, further: Iterable[Rows]) -> Origin:
        """The first guess that the labels prove, or else the first that they allow."""
        values, found = as_numbers(y), Origin()
        names = column_names(y) if is_frame(y) else [getattr(y, "name", None)]
        first = [] if likely is None or len(likely) != len(values) else [likely]
        joined = chain.from_iterable(map(self.sources.joined, first))
        for rows in _distinct(chain(first, joined, self.guesser.at_hand(y), further)):
            labels, proven = self._label_columns_at(values, names, rows)
            if labels and (proven or not found.labels):
                found = Origin(None, rows, labels)
                if proven or any(rows is one for one in (likely, *self.guesser.known(len(rows)))):
                    break
        self._label_columns.update(*found.labels[:1])
        return found

    def _label_columns_at(
        self, values: Array, own_names: list[Hashable], rows: Rows
    ) -> tuple[tuple[LabelColumns, ...], bool]:
        """The loaded columns that may make the labels in these rows, and whether that is sure."""
        usual = np.median(values[:: max(1, len(values) // 1000), 0])
        rare = np.flatnonzero((values[:, 0] != usual) & (rows >= 0))[:_OF_EACH_CLASS]
        if not len(positions := np.union1d(sampled(rows), rare)):
            return (), False
        names = self.sources.columns(rows[positions])
        loaded = loaded_numbers(self.sources, rows[positions])
        against, wanted = SortedColumns(loaded), self.sources.named(*self._label_names)
        eligible = np.array([not wanted or name in wanted for name in names])
        familiar = np.array([name in self._label_columns or name in wanted for name in names])
        named = np.array([name in own_names for name in names])
        rankings, proven = [], False
        for one in values[positions].T[:_LOADED_COLUMNS]:
            holds, equal, one_to_one, bits = against.agreement(one)
            holds |= (len(one) == 1) & ~np.isnan(loaded[0])
            strong = bits >= PROOF_BITS
            plausible = strong | familiar | ((equal | named | one_to_one) & (np.ptp(one) > 0))
            order = np.lexsort((-bits, ~one_to_one, ~equal, ~named, ~familiar))
            rankings.append([names[j] for j in order if eligible[j] and holds[j] and plausible[j]])
            proven |= bool((strong & eligible).any())
        if not all(rankings):
            return (), False
        candidates = [(name,) for name in rankings[0] if all(name in other for other in rankings)]
        candidates = candidates[:_CANDIDATES] or [tuple(dict.fromkeys(r[0] for r in rankings))]

        def holds_in_all_rows(columns: LabelColumns) -> bool:
            cells = [as_numbers(self.sources.cells(name, rows[rows >= 0])) for name in columns]
            return is_made_from(values[rows >= 0], np.hstack(cells))

        is_whole = len(positions) == (rows >= 0).sum()
        return tuple(one for one in candidates if is_whole or holds_in_all_rows(one)), proven


def _is_indexed_frame(value: Any) -> bool:
    return index_of(value) is not None and is_frame(value)


def _distinct(guesses: Iterable[Rows]) -> Iterator[Rows]:
    tried = set()
    for rows in guesses:
        if (key := hash(rows.tobytes())) not in tried:
            tried.add(key)
            yield rows


def _some_columns(matrix: Array, limit: int) -> Array:
    return matrix[:, spread(matrix.shape[1], limit)]
