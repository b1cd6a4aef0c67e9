"""Change the features of some held-out rows of a script, and watch all other rows."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, compress
from typing import Any

import numpy as np
from scipy import sparse

from ....core.columns import holds_dates
from ....core.dates import shift_years
from ....core.hashing import hash_cells
from ....core.tables import Array, Rows, column_names, is_missing
from ...probes.cell_changes import NUMBER_IN_TEXT, Change
from ...probes.feature_probes import Features
from ...runners.script.outputs import ROWS_LOST, ScriptTrial
from ...runners.script.runner import ScriptRunner
from ...runners.script.sources import Edit, EditStep, Source, recurs
from ..halving import halving
from ..investigation import Investigation
from .checks import Names, ScriptCheck

# Runs that may be spent on finding the columns in which a script refuses a change: of values that
# it has accepted in other rows, and of new ones.
_RETRIES, _RETRIES_BEYOND = 16, 4
# No script makes dummies of a table this wide.
_WIDEST_WITH_CATEGORIES = 200
# A model's input this much wider than the loaded table may hold a vocabulary.
_WORDS = 20
# Up to this share of the rows is left whole for its categories, which makes a change cheaper.
_SPARED_IN_ALL_COLUMNS = 0.1
_GLANCE = 100
# Texts move by years, which would swamp a script that resamples a shorter series by the second.
_SHORTEST_IN_TEXT = np.timedelta64(28, "D")


class FeatureCheck(ScriptCheck):
    """Nearly every honest script encodes categories before it splits.

    So probes keep each category where it first appears, and invent no new ones.
    """

    def __init__(self, investigation: Investigation[ScriptRunner], spared: Names) -> None:
        super().__init__(investigation)
        label = self.sides.label
        self.spared = {*spared, *self.sides.keys, *(label.inputs or label.columns)}
        self.followed = np.flatnonzero(self.sides.feature_rows >= 0)
        self.held_out = self.sides.with_features
        self._first_appearances = np.zeros_like(self.sides.watch)
        self._own_appearances: dict[Hashable, Rows] = {}  # of columns with many categories
        self.changeable: Names = []
        self._measurements: Names = []
        self._counts: Names = []  # numbers that recur, and so may be categories
        self._gappy: Names = []
        self._prose: Names = []
        self.refused: Names = []  # columns in which no change could be compared
        self.loses_rows = False

    def _sort_columns(self) -> None:
        spared, held_out = set(self.spared), self.held_out
        for source in self.session.sources.holding(self.sides.feature_rows[held_out]):
            table = Features(self.session.sources.read(source))
            profile, is_narrow = table.profile, len(source.columns) <= _WIDEST_WITH_CATEGORIES
            categories = ~profile.numeric | (profile.discrete & ~profile.fractional)
            for j, name in enumerate(source.columns):
                if name in spared or not profile.varies[j] or (table.ids[j] and self._is_id(name)):
                    continue
                spared.add(name)
                has_room = not (categories[j] and is_narrow) or self._keep_categories(name)
                is_spelt = not profile.numeric[j] and self._holds(name, NUMBER_IN_TEXT.fullmatch)
                if not (has_room or profile.numeric[j] or is_spelt):
                    self._prose += [name] if self._holds(name, lambda text: " " in text) else []
                    continue
                self.changeable.append(name)
                self._gappy += [name] if profile.gappy[j] else []
                if not categories[j] or (is_spelt and not profile.discrete[j]):
                    self._measurements.append(name)
                elif profile.numeric[j] and np.unique(self.sides.cells(name, held_out)).size > 2:
                    self._counts.append(name)

    def _is_id(self, name: Hashable) -> bool:
        """Distinct whole numbers are an id if they leave few gaps, else a price or the like."""
        cells = self.sides.cells(name, self.followed)
        if cells.dtype.kind not in "iu":
            return not self._holds(name, lambda t: NUMBER_IN_TEXT.fullmatch(t) and not t.isdigit())
        return int(np.ptp(cells)) <= 2 * self.session.sources.n_rows

    def _keep_categories(self, name: Hashable) -> bool:
        """Spare the row in which each value first appears, if that leaves rows to change."""
        later = self.sides.later
        for rows in (self.held_out, self.followed):
            firsts = rows[np.unique(hash_cells(self.sides.cells(name, rows)), return_index=True)[1]]
            is_first = np.isin(later, firsts)
            n_spared = (is_first | self._first_appearances[later]).sum()
            if n_spared <= _SPARED_IN_ALL_COLUMNS * len(later):
                self._first_appearances[firsts] = True
                return True
            if 2 * is_first.sum() <= len(later):
                self._own_appearances[name] = firsts
                return True
        return False

    def _holds(self, name: Hashable, test: Callable[[str], object]) -> bool:
        cells = self.sides.cells(name, self.followed[:_GLANCE])
        texts = [cell for cell in cells.tolist() if isinstance(cell, str)]
        return 2 * sum(bool(test(text)) for text in texts) > len(texts)

    def search(self, in_other_worlds: bool) -> None:
        self._sort_columns()
        self.changed = self.sides.later[~self._first_appearances[self.sides.later]]
        holdout, retries = self.runner.holdout, _RETRIES if in_other_worlds else 0
        # A model that is fitted anew would notice even an empty dummy column.
        is_reused = all(one.fits and all(f.is_reused for f in one.fits) for one in holdout.members)
        self._numbers = self._measurements + (self._counts if is_reused else [])
        # Each of a loop's other folds may need runs of its own, so there one probe does for two.
        if in_other_worlds or self._try(self._beyond, self.changeable):
            self.refused = self._try(partial(self._borrowed, "highest"), self.changeable, retries)
        self.loses_rows = bool(self.refused) and ROWS_LOST in self.investigation.skipped.values()
        is_reached = any(self.runner.replays[p.trial].reaches(holdout) for p in self.tried)
        if self._prose and (self._may_hold_vocabulary() or not is_reached):
            self._try(self._new_words, self._prose)
        if in_other_worlds and self._try(self._beyond, self._numbers):
            self._try(partial(self._borrowed, "lowest"), self.changeable)
            self._try(self._beyond, self._measurements, _RETRIES_BEYOND)
        for trial in chain(self._in_joined_tables(), self._later_ends() if in_other_worlds else ()):
            self.suspects = self.suspects or self.screen([self.probe(trial)])
        if in_other_worlds and self._try(partial(self._even_split, True), self.changeable):
            self._try(partial(self._even_split, False), self._gappy)

    def _try(
        self, trial_of: Callable[[Names], ScriptTrial], names: Names, retries: int = 0
    ) -> Names:
        """Change these columns, or halves of them if that is refused. Returns the refused ones."""

        def is_refused(names: Names) -> bool:
            if self.suspects or not len(self.changed):
                return False
            self.suspects = self.screen([self.probe(trial_of(names))])
            return not self.investigation.ran(self.tried[-1:])

        refused = halving([_without(names, self.refused)], is_refused, 1 + retries)
        return [] if self.suspects else [name for names in refused for name in names]

    def _borrowed(self, change: Change, names: Names) -> ScriptTrial:
        """Values from the held-out rows pass whatever filter or mask those rows have passed."""
        step = EditStep(change, self.changed, names, self.held_out)
        return self._trial(f"held-out features at their {change} values", [step])

    def _beyond(self, names: Names) -> ScriptTrial:
        """A minimum or a maximum moves only then. One new value is enough for a column of codes."""
        others = _without(names, self._numbers)
        measured = _without(names, [*others, *self._counts])
        steps = [
            EditStep("highest", self.changed, others, self.held_out),
            EditStep("above", self.changed, measured),
            EditStep("below", self.changed[1::3], measured),
            EditStep("above", self.changed[-1:], _without(names, [*others, *measured])),
        ]
        return self._trial("held-out features beyond their range", steps)

    def _new_words(self, names: Names) -> ScriptTrial:
        steps = []
        for name in names:  # a text that recurs may be a category
            cells = self.sides.cells(name, self.followed)
            single = self.followed[~recurs(hash_cells(cells)) & ~is_missing(cells)]
            new, swapped = (rows := np.intersect1d(self.changed, single))[::2], rows[1::2]
            # An honest vocabulary is blind to new words, so the texts of other rows show its reach.
            steps += [EditStep("above", new, [name]), EditStep("shuffled", swapped, [name], rows)]
        return self._trial("held-out texts with new words", steps, adds_words=True)

    def _later_ends(self) -> Iterator[ScriptTrial]:
        """Move the last held-out row to one time beyond the latest, and then to another.

        Both leave all rows in the same order, with the same codes, which a single move would not.
        """
        times = self.sides.clocks
        if not (times and len(self.changed)):
            return
        last = self.changed[[np.argmax(next(iter(times.values()))[self.changed])]]
        ends = {
            n: _beyond_the_end(self.sides.cells(n, self.followed), t[self.followed])
            for n, t in times.items()
        }
        rows, watch = self.sides.feature_rows[last], self.sides.watch
        sooner, later = (
            Edit(rows=rows, cells={n: c[[i]] for n, c in ends.items() if len(c)}) for i in (0, 1)
        )
        if later.cells:
            trial = partial(ScriptTrial, watch=watch, moves_rows=True)
            world = trial("a late held-out row", changes=sooner, is_world=True)
            yield trial("a still later held-out row", changes=later, world=world)

    def _in_joined_tables(self) -> Iterator[ScriptTrial]:
        """Raise the measurements, then the dates, in rows whose key only changed rows have."""
        sources, steps = self.session.sources, dict[str, list[EditStep]](values=[], dates=[])
        for source, key, rows in self._joined_rows():
            fractional = Features(sources.read(source)).profile.fractional
            dates = [holds_dates(sources.cells(name, rows[:_GLANCE])) for name in source.columns]
            for kind, chosen in (("values", fractional), ("dates", dates)):
                if names := _without(compress(source.columns, chosen), [key, *self.spared]):
                    steps[kind].append(EditStep("above", rows, names))
        for kind in filter(steps.get, steps):
            name = f"other {kind} for the held-out rows in a joined table"
            yield ScriptTrial(name, changes=Edit(steps[kind]), watch=self.sides.watch)

    def _joined_rows(self) -> Iterator[tuple[Source, Hashable, Rows]]:
        sources, others = self.session.sources, self.followed[~np.isin(self.followed, self.changed)]
        own = set(sources.columns(self.sides.feature_rows[self.followed]))
        # In time, those rows may be of any date, and so be the fair past of other rows.
        joins = () if self.sides.is_forward else self.session.recording.joins
        for key, other_key in {
            (a, b) for a, b, names in joins if a in own and len(own & names) > 1
        }:
            mine, theirs = (hash_cells(self.sides.cells(key, r)) for r in (self.changed, others))
            keys = np.setdiff1d(mine, theirs)
            for source in sources.all:
                if other_key in source.columns and not source.holds(self.sides.feature_rows).any():
                    rows = np.arange(source.start, source.stop)
                    if len(rows := rows[np.isin(hash_cells(sources.cells(other_key, rows)), keys)]):
                        yield source, other_key, rows

    def _may_hold_vocabulary(self) -> bool:
        width = max(len(source.columns) for source in self.session.sources.all) + _WORDS
        fits = self.runner.holdout.fits
        tables = (self.session.value(fit, "X") for fit in fits)
        return not fits or any(sparse.issparse(X) or len(column_names(X)) > width for X in tables)

    def _even_split(self, adds_gaps: bool, names: Names) -> ScriptTrial:
        """Each column holds two values in equal shares, so held-out rows tip its median or mode.

        New gaps wake an imputer that this data leaves idle.
        """
        others = self.followed[(self.sides.watch & ~self._first_appearances)[self.followed]]
        few = others[:: max(1, len(others) // (4 * len(names) + 16))]
        steps = [EditStep("extremes", others, names, self.followed)]
        steps += [EditStep("scattered", few, _without(names, self._gappy))] if adds_gaps else []
        if self.sides.is_forward and len(others):  # a gap that later rows would fill
            last = others[[np.argmax(self.sides.times[others])]]
            steps.append(EditStep("gaps", last, names if adds_gaps else self._gappy))
        low = EditStep("lowest", self.changed, names, self.followed)
        high = low._replace(change="highest")
        world = self._trial("evenly split features", [*steps, low], is_world=True)
        return self._trial("held-out features that tip an even split", [*steps, high], world=world)

    def _trial(self, name: str, steps: Iterable[EditStep], **options: Any) -> ScriptTrial:
        """The steps count rows as the sides do, and take no heed of first appearances."""
        loaded, own, in_sources = self.sides.feature_rows, self._own_appearances, []
        for change, rows, names, among in steps:
            parts = [(rows, _without(names, own))]
            parts += [(np.setdiff1d(rows, own[one]), [one]) for one in names if one in own]
            pool = None if among is None else loaded[among]
            in_sources += [EditStep(change, loaded[some], columns, pool) for some, columns in parts]
        return ScriptTrial(name, changes=Edit(in_sources), watch=self.sides.watch, **options)


def _beyond_the_end(cells: Array, times: Array) -> Array:
    """Two values after the latest of `cells`, which stand for these `times`; none if none fits."""
    last = np.argmax(times == np.fmax.reduce(times))
    span = times[last] - np.fmin.reduce(times)
    if cells.dtype.kind in "iufM":
        return np.asarray(cells[last] + span * np.arange(1, 3)).astype(cells.dtype)
    if isinstance(cells[last], str) and times.dtype.kind == "M" and span > _SHORTEST_IN_TEXT:
        with suppress(StopIteration, ValueError):  # a rare spelling
            return np.array([shift_years(cells[last], years) for years in (1, 2)], dtype=object)
    return cells[:0]


def _without(names: Iterable[Hashable], unwanted: Iterable[Hashable]) -> Names:
    unwanted = set(unwanted)
    return [name for name in names if name not in unwanted]
