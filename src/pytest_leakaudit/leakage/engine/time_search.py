"""Which cuts in time to try and how, given what the code has done so far."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from ...core.tables import Rows, is_missing
from ..compare.comparer import Comparer, Key
from ..probes.cell_changes import Change
from ..probes.cuts import closely_followed, even_cuts, first_and_some, in_turns, rows_to_fill
from ..probes.idle_steps import fills_labels
from ..probes.time_probes import TimeProbes, World
from ..trials import Mask, Output, Probe, Trial
from .dependent_rows import suspect_moments
from .functions import FunctionInvestigation
from .halving import halving
from .investigation import Hit

# Up to here, cutting everywhere takes about as many calls as choosing where to cut.
_EVERY_MOMENT_UP_TO = 48
# A filter on the next row's value shows at about one cut in four.
_CUTS_FOR_A_FILTER = 16
_MOST_SUSPECTS = 48
# A leak into every row shows at any cut, so only this many are probed in both ways.
_IN_BOTH_WAYS = 3
# A table may be too short for the code up to this share of its times. What still differs in a
# longer one depends on how many rows follow.
_SHORT = 2 / 3
# Enough to find, by halving, the few keys among hundreds of columns.
_MOST_HALVINGS = 32
# An FFT spreads the rounding of its largest value over all rows, and our outliers are large.
_BESIDE_OUTLIERS = 1e-2


@dataclass(frozen=True, eq=False)
class Sighting:
    """A probe whose output differed once, in columns that no earlier one of its kind changed."""

    probe: Probe
    keys: set[Key]
    cut: int
    world: World

    @property
    def truncates(self) -> bool:
        return self.probe.trial.rows is not self.world.real.rows


class TimeSearch:
    """Only probes that show something are kept, as each holds arrays as long as the table."""

    def __init__(self, investigation: FunctionInvestigation, plan: TimeProbes) -> None:
        self.investigation, self.plan = investigation, plan
        self.sightings: list[Sighting] = []
        self.cuts: set[int] = set()  # at which the code accepted a probe
        profile = plan.features.profile
        # What to change in later rows: the first of these that the code accepts.
        kinds = (True, profile.numeric, profile.fractional)
        self._columns = [plan.changeable & kind for kind in kinds]

    def run(self) -> None:
        plan, true = self.plan, self.plan.true
        cuts = list(dict.fromkeys(even_cuts(plan.n_moments, plan.rng) + self._suspects()))
        if (kept := self._kept_unless_last(true)) is not None:
            self._spare_series_keys(kept)
        for turn, cut in enumerate(cuts):
            self._cut(cut, true, both_ways=turn < _IN_BOTH_WAYS)
        self._wake_idle_steps(plan.n_moments // 2 - 1)
        if plan.n_moments < len(plan.moments) and (dismissed := self._due_to_ties()):
            self.sightings = [
                replace(s, keys=s.keys - dismissed) for s in self.sightings if s.keys - dismissed
            ]
            for cut in cuts[_IN_BOTH_WAYS:]:
                self._change(cut, true)

    def run_on_features(self, cuts: Rows) -> None:
        for cut in first_and_some(cuts, _CUTS_FOR_A_FILTER, self.plan.rng).tolist():
            self._change(cut, self.plan.true, label_share=0)

    def proven(self) -> list[Hit]:
        keys = {sighting.probe: sighting.keys for sighting in self.sightings}
        hits = self.investigation.prove(list(keys))
        return [Hit(hit.probe, [key for key in hit.keys if key in keys[hit.probe]]) for hit in hits]

    def _wake_idle_steps(self, cut: int) -> None:
        """Gaps at one time give work to a fill, and outliers to a clip or a filter."""
        plan, investigation = self.plan, self.investigation
        self._cut_after("gaps", plan.measurements, cut)
        self._cut_after("above", plan.measurements & plan.features.profile.fractional, cut)
        if plan.known_from is not None and fills_labels(
            investigation.runner.source_lines, investigation.data
        ):
            first_use = min(plan.known_from[plan.moments == cut].max(), plan.n_moments - 1)
            self._cut_in(plan.unlabelled_at(cut), int(first_use))
        # In counts, a few rows leave a median as it is, so the future changes too. But code may
        # sort by a month or an hour, and a gap then comes last, as a higher value does.
        n_before, control = len(self.sightings), TimeSearch(investigation, plan)
        self._cut_after("gaps", plan.counts, cut, both_ways=True)
        if self.sightings[n_before:]:
            control._cut_after("later", plan.counts, cut, both_ways=True)
        if control.sightings:
            del self.sightings[n_before:]

    def _cut_after(self, change: Change, columns: Mask, cut: int, both_ways: bool = False) -> None:
        if columns.any():
            self._cut_in(self.plan.at_one_time(change, cut, columns), cut, both_ways)

    def _cut_in(self, world: World, cut: int, both_ways: bool = False) -> None:
        if self._accepts(world):
            self._cut(cut, world, both_ways)

    def _suspects(self) -> list[int]:
        plan = self.plan
        if plan.n_moments <= _EVERY_MOMENT_UP_TO:
            return list(range(plan.n_moments))
        queues = suspect_moments(self.investigation, plan)
        by_input = chain(
            rows_to_fill(plan.features), closely_followed(plan.features, plan.moments, plan.times)
        )
        # An input column gives few cuts: the first row may have no past, so not that one alone.
        queues += [first_and_some(plan.moments[rows], 2, plan.rng) for rows in by_input]
        return in_turns(queues, _MOST_SUSPECTS)

    def _cut(self, cut: int, world: World, both_ways: bool = False) -> None:
        """Remove the later rows, or change them if the code needs them all or drops its last."""
        if both_ways:
            self._run(self.plan.truncated(cut, world), cut, world)
            self._change(cut, world, label_share=0.5)  # flipping all would keep their spread
        elif self._kept_unless_last(world) is None:
            if not self._run(self.plan.truncated(cut, world), cut, world):
                self._change(cut, world)
        elif not self._change(cut, world):
            self._run(self.plan.truncated(cut, world), cut, world)

    def _change(self, cut: int, world: World, label_share: float = 1) -> bool:
        while True:
            probe = self.plan.changed(cut, world, self._columns[0], label_share=label_share)
            if self._run(probe, cut, world):
                return True
            if len(self._columns) == 1 or probe.trial.edit is world.real.edit:
                return False
            del self._columns[0]

    def _spare_series_keys(self, kept: Mask) -> None:
        """For code that drops the end of each series: leave the columns that make up a series.

        A later row with another store, or one that a filter now removes, would end its series
        early. Those columns get probes of their own.
        """
        plan, true, middle = self.plan, self.plan.true, self.plan.n_moments // 2 - 1

        positions = np.arange(len(plan.changeable))

        def ends_series(some: list[int]) -> bool:
            after = self._kept_in(plan.changed(middle, true, np.isin(positions, some)).trial)
            return after is None or bool((after != kept)[plan.moments <= middle].any())

        groups = halving([positions[plan.changeable].tolist()], ends_series, _MOST_HALVINGS)
        keys = np.isin(positions, list(chain(*groups)))
        self._columns = [columns & ~keys for columns in self._columns]
        if not keys.any():
            return
        cuts = in_turns(
            [plan.rng.permutation(plan.moments[rows]) for rows in (kept, ~kept)],
            _CUTS_FOR_A_FILTER,
        )
        for cut in cuts[:_IN_BOTH_WAYS]:
            probe = plan.changed(cut, true, keys & plan.features.profile.measured, change="nudged")
            self._run(replace(probe, watch=kept & (plan.moments <= cut), may_drop=kept), cut, true)
        # Code that keeps a row by the next one's value gains rows when others are left out. A
        # series does only if a lead fell on a gap, and goes on when only its kept rows change.
        thinned = self._kept_in(plan.without(np.arange(plan.n_moments) % 2 == 1))
        n_gaps = sum(is_missing(values).sum() for _, values in plan.features.matrices())
        for cut in cuts if thinned is not None and np.sum(thinned & ~kept) > n_gaps else ():
            self._run(plan.changed(cut, true, keys, among=kept), cut, true)

    def _run(self, probe: Probe, cut: int, world: World) -> bool:
        """Run a probe, note what it shows, and say whether it was one that the code accepted."""
        trial = probe.trial
        truncates = trial.rows is not world.real.rows
        hides_rows = truncates and cut < self.plan.n_moments - 1
        if not (hides_rows or trial.relabel or trial.edit is not world.real.edit):
            return False
        investigation = self.investigation
        real = investigation.real_output(probe.real)
        (output,) = investigation.outputs([probe.trial])
        if not isinstance(output, Output):
            return False
        assert probe.watch is not None
        self.cuts.add(cut)
        if (kept := self._kept_unless_last(world)) is not None:
            # The end of the table is dropped, so it may come back if later times move on.
            watch = probe.watch & (self.plan.moments <= self.plan.moments[kept].max(initial=0))
            excused = truncates and self._lacks_last_rows(output, kept, watch)
            probe = replace(probe, watch=watch, may_drop=watch if excused else None)
        policy = investigation.policy
        if any(step.change == "above" for step in world.steps):
            policy = replace(policy, precision=replace(policy.precision, single=_BESIDE_OUTLIERS))
        comparer = Comparer(investigation.data, policy)
        keys = set(comparer.differences(real, output, probe.watch, probe.may_drop))
        if truncates and keys - self.keys(truncates) and cut < _SHORT * self.plan.n_moments:
            keys -= self._due_to_length(real, output, probe, cut, world)
        if keys - self.keys(truncates):
            self.sightings.append(Sighting(probe, keys, cut, world))
        return True

    def _due_to_length(
        self, real: Output, short: Output, probe: Probe, cut: int, world: World
    ) -> set[Key]:
        """What differs only because the code answers too short a history in its own way.

        That shows from the first row on and adds no column, and any future that is long enough
        gives the true answer.
        """
        investigation, moments = self.investigation, self.plan.moments
        kept = self._kept(real)
        first = moments == (0 if kept is None else moments[kept].min(initial=cut))
        added = short.column_names - real.column_names
        keys = {
            k for k in investigation.comparer.differences(real, short, first) if k[1] not in added
        }
        control = self.plan.unrecognisable(cut, world)
        if not keys or (other := investigation.aside(control.trial)) is None:
            return set()
        return set() if investigation.comparer.differences(real, other, probe.watch) else keys

    def samples(self) -> list[Trial]:
        """Trials like those that the code accepted, at the earliest cut; none if it took none."""
        plan, cuts = self.plan, sorted(self.cuts - {self.plan.n_moments - 1})
        if not cuts:
            return []
        changed = plan.changed(cuts[0], plan.true, self._columns[0], label_share=0.5)
        return [changed.trial, plan.truncated(cuts[0], plan.true).trial]

    def apart(self, sighting: Sighting) -> tuple[Probe | None, Probe]:
        """The labels of a sighting's probe alone, and the features at its cut alone."""
        probe, world = sighting.probe, sighting.world
        labels = replace(probe.trial, edit=world.real.edit, rows=world.real.rows)
        features = replace(probe, trial=replace(probe.trial, relabel=None))
        if sighting.truncates and self._kept_unless_last(world) is None:
            # A table of the same length is easier to trace, if it shows the leak too.
            changed = self.plan.changed(sighting.cut, world, self._columns[0])
            if any(sighting.keys & set(hit.keys) for hit in self.investigation.screen([changed])):
                features = changed
        return replace(probe, trial=labels) if labels.relabel else None, features

    def keys(self, truncating: bool) -> set[Key]:
        return {key for s in self.sightings if s.truncates == truncating for key in s.keys}

    def _kept_in(self, trial: Trial) -> Mask | None:
        return None if (output := self.investigation.aside(trial)) is None else self._kept(output)

    def _kept(self, output: Output) -> Mask | None:
        if (alignment := self.investigation.comparer.align(output.trial, output.parts[0])) is None:
            return None
        kept = np.zeros(len(self.plan.moments), dtype=bool)
        kept[alignment.rows] = True
        return kept

    def _kept_unless_last(self, world: World) -> Mask | None:
        """The rows that the code keeps, if it drops some of the last moment's, as after a lead."""
        kept = self._kept(self.investigation.real_output(world.real))
        rows = slice(None) if world.real.rows is None else world.real.rows
        last = self.plan.moments[rows] == self.plan.n_moments - 1
        return None if kept is None or kept[rows][last].all() else kept

    def _lacks_last_rows(self, output: Output, before: Mask, watch: Mask) -> bool:
        """Whether a truncated table lost only the end of its series, as the whole one does."""
        if (after := self._kept(output)) is None:
            return True
        lost, moments = self.plan.moments[before & watch & ~after], self.plan.moments[after]
        return bool(len(lost) <= np.sum(~before) or lost.min() >= moments.max(initial=0))

    def _accepts(self, world: World) -> bool:
        return self.investigation.aside(world.real, baseline=True) is not None

    def _due_to_ties(self) -> set[Key]:
        """The columns that differ only as an unstable sort orders ties by the number of rows."""
        investigation, plan = self.investigation, self.plan
        for sighting in list(self.sightings):
            if sighting.keys - self.keys(truncating=False):
                self._change(sighting.cut, sighting.world)
        if not (doubtful := self.keys(truncating=True) - self.keys(truncating=False)):
            return set()
        real = investigation.real_output(plan.true.real)
        if self._kept(real) is None or not (turned := investigation.aside(plan.ties_reversed())):
            return set()
        doubtful &= set(investigation.comparer.differences(real, turned))
        if doubtful and self._accepts(untied := plan.without_ties()):
            check = TimeSearch(investigation, plan)
            for cut in even_cuts(plan.n_moments, plan.rng)[:_IN_BOTH_WAYS]:
                check._run(plan.truncated(cut, untied), cut, untied)
            doubtful -= check.keys(truncating=True)
        return doubtful
