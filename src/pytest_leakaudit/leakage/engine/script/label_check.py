"""Change the held-out labels of a script: that tests the guess at its rows, and finds leaks."""

from bisect import bisect_left
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from ...probes.class_order import keeping_class_order
from ...probes.label_probes import LabelProbes, Relabelling, Split
from ...probes.shams import Relabeller
from ...runners.script.agreement import as_numbers, is_made_from
from ...runners.script.outputs import ROWS_MOVED, ScriptTrial
from ...runners.script.runner import ScriptRunner
from ...trials import Fold, Probe, Trial
from ..investigation import Hit, Investigation
from .checks import ScriptCheck


class LabelCheck(ScriptCheck):
    def __init__(self, investigation: Investigation[ScriptRunner]) -> None:
        super().__init__(investigation)
        sides, rows = self.sides, self.sides.changeable
        if sides.label.leads and sides.is_forward:  # the earlier ones make training labels
            rows = rows[sides.times[rows] >= sides.halfway(rows)]
        relabeller = Relabeller(sides.labels, None)
        self.split = Split([Fold(sides.fold.train, rows)], relabeller, self.session.seed, 0, None)
        # Two probes of one world differ from each other as from its baseline, which spares a run.
        in_worlds = reversed(LabelProbes(self.split, movable=False).in_other_worlds)
        worlds = ([p.trial for p in group] for _, group in groupby(in_worlds, lambda p: p.real))
        self._pairs = [
            (ScriptTrial(first.name, relabel=first.relabel, is_world=True), others[-1])
            for first, *others in worlds
            if others
        ]
        self._tests_the_guess = False
        self._make_probes(keep_class_order=False)

    def _make_probes(self, keep_class_order: bool) -> None:
        self._keeps_class_order, self.tried = keep_class_order, []
        self.shuffles = self._on_this_data(Relabelling.SHUFFLED)
        # These show what a model makes of all that it is given, such as an `eval_set`.
        self.flips = self._on_this_data(Relabelling.FLIPPED, refits="for other extras")
        self.worlds = [self.relabelled(trial, world=world) for world, trial in self._pairs]

    def _on_this_data(self, how: Relabelling, **options: Any) -> list[Probe]:
        return [self.relabelled(probe.trial, **options) for probe in self.split.probes(how)]

    def relabelled(self, trial: Trial, **options: Any) -> Probe:
        """A probe of the script with the labels of `trial`."""
        probe = self.probe(ScriptTrial(trial.name, relabel=trial.relabel, **options))
        return keeping_class_order(probe, self.sides.labels) if self._keeps_class_order else probe

    def is_followed(self) -> bool:
        """Whether the script's labels show the very changes that were made to the loaded ones."""
        self._tests_the_guess = True
        holdout, hits = self.runner.holdout, self.screen(self.shuffles)
        if self.shuffles and any(metric.origin.labels for metric in holdout.metrics):
            if not self.investigation.ran(self.shuffles):
                return False
            if self._changes_truth(self.shuffles):
                return True
        if not self.shuffles:  # a lone row may have been taken for a training row next to it
            self.screen(self.flips)
            if ROWS_MOVED in self.investigation.skipped.values():
                return False
        # With no metric, or one label among the held-out rows, the training labels must show it.
        if not self.worlds:
            return False
        self.screen(self.worlds[:1])
        world = self.runner.replays[self.worlds[0].real]
        if changed := [fit for fit in holdout.fits if world.changes(fit, "y")]:
            return not hits or all(world.keeps_labels(fit, "y") for fit in changed)
        is_fitted = any(fit.key in world.run.calls for fit in holdout.fits)
        if is_fitted or (hits and not self.sides.label.inputs):
            return False
        self.screen(self.flips)
        return self._changes_truth(self.flips)

    def _changes_truth(self, probes: list[Probe]) -> bool:
        replays = (self.runner.replays[probe.trial] for probe in self.investigation.ran(probes))
        return any(r.changes(m, "truth") for r in replays for m in self.runner.holdout.metrics)

    def search(self, in_other_worlds: bool) -> None:
        # A shuffle shows little that flips and worlds do not, so only a guess's test pays for it.
        shuffles = self.shuffles if self._tests_the_guess else []
        worlds = [[probe] for probe in self.worlds] if in_other_worlds else []
        for batch in (shuffles + self.flips, *worlds):
            if any(map(self._renames_classes, hits := self.screen(batch))):
                self._make_probes(keep_class_order=True)
                return self.search(in_other_worlds)
            if suspects := [found for hit in hits for found in self._beyond_lags(hit)]:
                self.suspects = suspects
                return None
        if not self.investigation.ran(self.flips):  # it refuses so large a change
            hits = self.screen(self._on_this_data(Relabelling.NUDGED, refits="for other extras"))
            self.suspects = [found for hit in hits for found in self._beyond_lags(hit)]
        return None

    def _renames_classes(self, hit: Hit) -> bool:
        """Whether the script numbers the classes as they first appear, which a probe changed."""
        if self._keeps_class_order or self.sides.labels.task != "classification":
            return False
        replay = self.runner.replays[hit.probe.trial]
        for key in (call.key for call, role in self.runner.calls_in(hit.keys) if role == "y"):
            calls = replay.run.calls[key], replay.baseline[key]
            a, b = (as_numbers(self.session.value(call, "y")) for call in calls)
            if len(a) == len(b) and is_made_from(a, b) and is_made_from(b, a):
                return bool((a == np.round(a)).all())
        return False

    def _is_unseen(self, hit: Hit) -> bool:
        """Whether it changed only forecasts whose features were not seen, such as a naive one."""
        changed, value = {call for call, _ in self.runner.calls_in(hit.keys)}, self.session.value
        return not any(
            call.kind != "metric"
            or is_made_from(value(call, "prediction"), value(own, "prediction"))
            for one in self.runner.holdout.members
            for own in one.predictions
            for call in changed.intersection(one.calls)
            if "prediction" in own.values
        )

    def _beyond_lags(self, hit: Hit) -> list[Hit]:
        """In a split in time, a row's features may use the labels of earlier held-out rows."""
        probe, times, comparer = hit.probe, self.sides.times, self.investigation.comparer
        reached = {(call.kind, role) for call, role in self.runner.calls_in(hit.keys)}
        in_fit = any(kind == "fit" or role == "model" for kind, role in reached)
        in_features = ("predict", "X") in reached
        if in_fit or not (self.sides.is_forward and (in_features or self._is_unseen(hit))):
            return [hit]
        if in_features and probe.real is not self.runner.truth:
            return []  # other worlds are for choices, which would have shown in the fit
        cuts = np.unique(times[self.split.folds[0].test])
        real, changed = map(self.investigation.aside, (probe.real, probe.trial))

        def differs_by(cut: Any) -> bool:
            if real is None or changed is None:
                return True
            return bool(comparer.differences(real, changed, times <= cut, probe.may_drop))

        # The first row that changed, and one more in case only lags changed that one.
        chosen = [bisect_left(cuts, True, hi=len(cuts) - 1, key=differs_by)]
        chosen += [len(cuts) // 2] if probe is self.tried[0] else []
        rows, trial = np.arange(len(times)), self.runner.replays[probe.trial].trial
        for cut in np.unique(cuts[chosen]):
            later = times > cut if self.sides.label.leads else times >= cut
            donors = np.where(later, *(t.label_source(len(rows)) for t in (trial, probe.real)))
            from_cut = self.probe(replace(trial, relabel=(rows, donors), watch=times <= cut))
            if hits := self.screen([from_cut]):
                return hits
        return []
