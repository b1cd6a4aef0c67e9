"""Turn the engine's trials into replays, for one set of held-out rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, groupby
from typing import Any

from ....core.tables import column_names, is_frame
from ...trials import Data, Output, Skipped, Trial
from .calls import INPUTS, Call, Plan, ScriptRun
from .evaluations import Holdout
from .outputs import Replay, ScriptTrial
from .session import ScriptSession
from .sides import Sides
from .sources import Edit

# A replay that repeats the recording is a rerun of it, whatever it changed. So many are enough.
_REPEATS = 3


class ScriptRunner:
    """A replay fits as little as it can.

    The judged models are compared by what they are given, so they are the recorded ones unless a
    trial `refits` them. Unless it `runs_all_tests`, a replay ends after this holdout's scores.
    """

    def __init__(
        self, session: ScriptSession, holdout: Holdout, sides: Sides, runs_all_tests: bool
    ) -> None:
        self.session, self.holdout, self.sides, self.name = session, holdout, sides, session.name
        self.data = Data(sides.label_rows, sides.labels)
        self.truth = ScriptTrial("the true data", may_raise=False)
        self.reruns_the_truth = False  # else the recording serves
        self.replays: dict[Trial, Replay] = {}
        self._n_repeats = 0  # replays in which the judged models got and gave what they first did
        self._disturbed: set[str] = set()  # fits that some probe of this data has reached
        self._gates: dict[str, float] = {}  # the true scores of metrics that stop the script
        tests = [one for one in session.evaluations if one.role == "test" and runs_all_tests]
        awaited = (call for one in (*tests, *holdout.members) for call in one.calls + one.partial)
        self._awaited = _keys(awaited)
        given = ((c, session.value(c, "X")) for one in holdout.members for c in one.predictions)
        labels = set(sides.label.columns)
        self._given_labels = _keys(
            c for c, X in given if is_frame(X) and labels & set(column_names(X))
        )

    def run(
        self, trials: Sequence[Any], *, n_jobs: int = 1, traced: bool = False
    ) -> Iterator[Output | Skipped]:
        # A world's probes are planned by what its baseline did, so that one runs by itself.
        for _, group in groupby(trials, lambda t: t if t.is_world or t is self.truth else None):
            batch = list(group)
            in_doubt = self.reruns_the_truth and self._n_repeats < _REPEATS
            if batch[0] is self.truth and not (in_doubt or traced):
                runs: Iterable[ScriptRun] = [self.session.recording] * len(batch)
            else:
                runs = self.session.replay([self._plan(trial, traced) for trial in batch], n_jobs)
            for trial, run in zip(batch, runs, strict=True):
                while self._stopped_at_a_gate(run):
                    (run,) = self.session.replay([self._plan(trial, traced)])
                yield self._note(trial, run).output(run.trace)

    def _stopped_at_a_gate(self, run: ScriptRun) -> bool:
        """Whether the script raised right after a metric that is not yet known as a gate."""
        last, n_known = next(reversed(run.calls.values()), None), len(self._gates)
        if run.error and last and last.score is not None:
            alike = (call for call in self.session.calls.values() if call.site == last.site)
            self._gates |= {call.key: call.score for call in alike if call.score is not None}
        return len(self._gates) > n_known

    def _baseline(self, trial: ScriptTrial) -> dict[str, Call]:
        world = trial.world and self.replays.get(trial.world)
        return world.run.calls if world else self.session.calls

    def _note(self, trial: ScriptTrial, run: ScriptRun) -> Replay:
        untraced, baseline = replace(run, trace=None), self._baseline(trial)
        replay = Replay(self.session, self.holdout, self.sides, trial, untraced, baseline)
        if not (trial.world or trial.is_world or run is self.session.recording):
            self._n_repeats += not (run.error or replay.reaches(self.holdout))
            fits = (one for key, one in run.calls.items() if key in baseline and one.kind == "fit")
            self._disturbed |= _keys(f for f in fits if _inputs(f) != _inputs(baseline[f.key]))
        self.replays[trial] = replay
        return replay

    def _plan(self, trial: ScriptTrial, traced: bool) -> Plan:
        evaluations, own = self.session.evaluations, _keys(self.holdout.fits)
        fits = [(one, fit) for one in evaluations if one.role != "training" for fit in one.fits]
        spared = _keys(fit for _, fit in fits)
        known = (one for one in evaluations if spared >= _keys(one.fits))
        recalled = _keys(call for one in known for call in one.predictions) - self._given_labels
        reuse = {
            key: _inputs(call) for key, call in self._baseline(trial).items() if call.is_reused
        }
        if trial.refits:
            # Other folds train on these rows by design, and give nothing away but their score.
            sites = {fit.site for fit in self.holdout.fits}
            spared = _keys(f for one, f in fits if f.site in sites or (f.is_fold and one.metrics))
            spared, recalled = spared - own, recalled - _keys(self.holdout.calls)
            if trial.refits == "for other extras":
                reuse |= {key: {"extras": reuse[key]["extras"]} for key in own & reuse.keys()}
        elif trial.is_world:
            spared |= reuse.keys() - self._disturbed
        reuse |= {key: {} for key in spared}
        return Plan(self._edit(trial), reuse, self._awaited, recalled, dict(self._gates), traced)

    def _edit(self, trial: ScriptTrial) -> Edit:
        if trial.relabel is None:
            return trial.changes
        rows, donors = trial.relabel
        cells = {name: values[donors] for name, values in self.sides.label_cells.items()}
        return Edit(rows=self.sides.label_rows[rows], cells=cells)

    def calls_in(self, *keys: Iterable[tuple[str, Any]]) -> list[tuple[Call, str]]:
        """The recorded call and the role of each part in which probes changed something."""
        names = (name.rpartition(" ") for name in dict.fromkeys(n for n, _ in chain(*keys)))
        return [(self.session.calls[key], role) for key, _, role in names]


def _keys(calls: Iterable[Call]) -> frozenset[str]:
    return frozenset(call.key for call in calls)


def _inputs(fit: Call) -> Mapping[str, str]:
    return {role: key for role, key in fit.values.items() if role in (*INPUTS, "extras")}
