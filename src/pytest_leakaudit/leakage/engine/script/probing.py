"""Probe one set of held-out rows, and say what the probes could not have seen."""

from collections.abc import Iterator

from ...compare.comparer import Policy
from ...runners.script.calls import BY_HAND
from ...runners.script.evaluations import Holdout
from ...runners.script.runner import ScriptRunner
from ...runners.script.sides import ScriptLabel, Sides
from ...runners.script.sources import Edit, EditStep
from ..investigation import Investigation
from .derived_labels import find_derived_label
from .feature_check import FeatureCheck
from .findings import Check, Doubt, ScriptAudit, listed, place
from .label_check import LabelCheck


class ProbedHoldout:
    """`checks` are those that the user asked for."""

    def __init__(self, audit: ScriptAudit, runner: ScriptRunner) -> None:
        self.audit, self.runner, session = audit, runner, audit.session
        self.holdout, self.sides = runner.holdout, runner.sides
        self.investigation = Investigation(runner, Policy(), session.progress, audit.n_jobs)
        self.labels = LabelCheck(self.investigation)
        self.features = FeatureCheck(self.investigation, session.sources.named(*audit.groups))
        both: dict[Check, LabelCheck | FeatureCheck]
        both = {"label": self.labels, "preprocessing": self.features}
        self.checks = {name: check for name, check in both.items() if name in audit.checks}

    def steers(self, other: "ProbedHoldout") -> bool:
        """Whether these rows feed a model that is scored on the `other` rows, one way only."""
        own, others = self.holdout, other.holdout
        if not own.is_apart_from(others) or own.trains_on(others) or others.trains_on(own):
            return False
        for ours, theirs in ((self.labels, other.labels), (self.features, other.features)):
            forth, back = ours.feeds(others), theirs.feeds(own)
            if forth or back:
                return not back
        return False

    def noise(self) -> Iterator[Doubt]:
        if any(role != "seed" for _, role in self.runner.calls_in(self.investigation.noisy)):
            where = place(self.holdout.first.location)
            reason = f"reruns on the same data give other predictions at {where}"
            yield Doubt(reason, "Seed the model, and whatever else draws at random.")

    def doubts(self) -> Iterator[Doubt]:
        """An audit that could not have failed never passes."""
        investigation, where = self.investigation, place(self.holdout.first.location)
        skip = next(iter(investigation.skipped.values()), "")
        yield from self.noise()
        tried, features = self.labels.tried, self.features
        if "label" in self.checks and len(investigation.ran(tried)) < min(2, len(tried)):
            reason = f"other held-out labels could not be scored at {where} ({skip})"
            yield Doubt(reason, "Have the script accept them, and check its score elsewhere.")
        # A forecast may be made from nothing but the label's own past.
        needs_features = "preprocessing" in self.checks and not self.sides.is_forward
        if features.loses_rows or 2 * len(features.refused) > len(features.changeable):
            reason = f"other values in {listed(features.refused)} could not be followed to {where}"
            advice = "If a filter's limits come from all rows, take them from the training rows."
            yield Doubt(f"{reason} ({skip})", advice)
        elif needs_features and not features.feeds(self.holdout):
            reason = f"no change of the loaded features reached the rows scored at {where}"
            advice = "Turn any cache off, or name the function that returns them in loaders=."
            yield Doubt(reason, advice)
        if self._scores_chosen_rows():
            reason = f"the labels may choose which of the rows predicted at {where} are scored"
            yield Doubt(reason, "Score all held-out rows.")

    def learns(self) -> bool:
        """With no fit in sight, the predictions must show that the training rows reach them."""
        if any(one.first_call.fits for one in self.holdout.members):
            return True
        if self.labels.suspects and (call := self.holdout.members[-1].first_call).name == BY_HAND:
            rows = self.sides.label_rows[self.sides.fold.train]  # it may be no score at all
            step = EditStep("shuffled", rows, self.sides.label.columns, rows)
            (made,) = self.audit.session.given(Edit([step]), call)
            return made is None or made.values["prediction"] != call.values["prediction"]
        worlds = [r for r in self.runner.replays.values() if r.trial.is_world and r.trial.relabel]
        return (
            not worlds
            or bool(self.labels.suspects)
            or any(world.reaches(self.holdout) for world in worlds)
        )

    def _scores_chosen_rows(self) -> bool:
        """Whether the only metrics are on some of the rows, and others of them after a shuffle."""
        partial = [call for one in self.holdout.members for call in one.partial]
        if not partial or any(one.metrics or one.pooled for one in self.holdout.members):
            return False
        replay = self.runner.replays[self.labels.tried[0].trial]
        made = ((replay.run.calls.get(call.key), call) for call in partial if call.origin.labels)
        kept = (b for a, b in made if a is not None and (a.n_rows, a.index) == (b.n_rows, b.index))
        return not any(replay.keeps_labels(call, "truth") for call in kept)


def prepare(
    audit: ScriptAudit, holdout: Holdout, label: ScriptLabel, in_full: bool = False
) -> ProbedHoldout | None:
    """None if no label can be changed. Only replays `in_full` go on to the scores of other rows."""
    try:  # rows on both sides are a finding of the overlap check already
        sides = Sides(audit.session, holdout, label, "overlap" in audit.checks)
    except ValueError:
        return None
    return ProbedHoldout(audit, ScriptRunner(audit.session, holdout, sides, in_full))


def follow(audit: ScriptAudit, holdout: Holdout, in_full: bool = False) -> ProbedHoldout | Doubt:
    """Test each guess at the label's columns, until the script's labels follow a change of them."""
    first, where = holdout.first, place(holdout.first.location)
    labels = list(map(ScriptLabel, first.labels)) or find_derived_label(audit.session, first)
    for label in labels:
        if (probed := prepare(audit, holdout, label, in_full)) and probed.labels.is_followed():
            return probed
    if not labels:
        reason = f"no loaded column was found to make the labels scored at {where}"
        return Doubt(reason, "Name the label's columns in y=, or what returns them in loaders=.")
    return Doubt(
        f"the labels scored at {where} did not follow a shuffle of {listed(labels[0].columns)}",
        "If the split depends on the labels, make it with scikit-learn or `sample`, which can be "
        "replayed. If another column is the label, name it in y=.",
    )
