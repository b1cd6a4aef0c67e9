"""A−B for a script: its own predictions under the true labels and under shams."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ....core.hashing import hash_rows
from ....core.labels import Labels, Task, read_labels
from ....core.tables import Array, as_array
from ...gain.encoding import CannotScore, encoded
from ...gain.gain import Gain, paired_gain
from ...gain.predictions import Predicted
from ...gain.scoring import PooledScorer
from ...probes.label_probes import Relabelling
from ...runners.script.calls import Call, ScriptRun
from ...runners.script.evaluations import Scored, holdouts_of
from ...runners.script.session import ScriptSession
from ...runners.script.sources import positions_in
from ...trials import Output
from ..investigation import Hit
from .findings import ScriptFinding
from .probing import ProbedHoldout, prepare

# A−B is pooled over the last folds of a loop, each of which costs a fit.
_FOLDS = 5
# Each costs a fit too. The interval comes from the rows, so a few shams are enough.
_SHAMS_IN_ALL = 4
# The scorers that stand for a script's own metrics.
_SCORERS = {
    "roc_auc_score": "roc_auc",
    "accuracy_score": "accuracy",
    "balanced_accuracy_score": "balanced_accuracy",
    "average_precision_score": "average_precision",
    "f1_score": "f1",
    "log_loss": "neg_log_loss",
    "brier_score_loss": "neg_brier_score",
    "r2_score": "r2",
    "mean_squared_error": "neg_mean_squared_error",
    "root_mean_squared_error": "neg_root_mean_squared_error",
    "mean_absolute_error": "neg_mean_absolute_error",
}


def sized(
    finding: ScriptFinding, one: ProbedHoldout, scored: Scored, hits: list[Hit]
) -> ScriptFinding:
    """The finding with the A−B of `scored`, which the `hits` reached. Raises `CannotScore`."""
    changed = one.runner.calls_in(*(hit.keys for hit in hits))
    if any(call.kind == "split" for call, _ in changed):
        raise CannotScore("every sham keeps the recorded split")
    if all(role == "threshold" for _, role in changed):
        raise CannotScore("the threshold is applied to several folds at once")
    folds, check, budget = {one: scored}, one.labels, one.audit.budget
    for holdout in reversed(holdouts_of(one.audit.judged)):
        own = [m for m in holdout.members if (m.loop, m.model) == (scored.loop, scored.model)]
        if own and scored not in own and holdout.label == one.holdout.label and len(folds) < _FOLDS:
            fold = prepare(one.audit, holdout, one.sides.label)
            folds |= {fold: own[-1]} if fold else {}
    sizer = _Sizer(folds, {call.site for call, _ in changed})
    # A shuffle keeps the class counts, so redrawn labels size a leak through those. But the first
    # shuffle spared the fit, and so could not show what an `eval_set` does.
    is_hidden = hits[0].probe.real is not one.runner.truth
    is_hidden |= any(role == "response" for _, role in changed)
    shuffles = check.split.can_be_shuffled and (is_hidden or check.screen(check.shuffles))
    gain = sizer.gain(Relabelling.SHUFFLED if shuffles else Relabelling.REDRAWN)
    if shuffles and budget is not None and gain.is_within(budget):
        redrawn = sizer.gain(Relabelling.REDRAWN)
        gain = gain if redrawn.is_within(budget) else redrawn
    figures = {n: getattr(gain, n) for n in ("delta", "interval", "score_real", "score_sham")}
    return replace(finding, scoring=sizer.scorer.name, **figures)


class _Sizer:
    """Pools the held-out rows of `folds`. The leak changes the calls at the sites `reached`."""

    def __init__(self, folds: dict[ProbedHoldout, Scored], reached: set[str]) -> None:
        self.folds, first = list(folds), next(iter(folds))
        self.session = first.audit.session
        self.calls = [_scored_call(one, reached) for one in folds.values()]
        truths: list[Any] = [true_labels(one, self.session) for one in folds.values()]
        if any(truth is None for truth in truths):
            raise CannotScore("the script's own labels for the held-out rows were not seen")
        self.starts, truth = np.cumsum([0, *map(len, truths[:-1])]), np.concatenate(truths)
        is_measured = first.sides.labels.task == "regression" and not first.sides.label.inputs
        task: Task | None = "regression" if is_measured else None
        try:
            labels = read_labels(truth, len(truth), None if len(np.unique(truth)) == 2 else task)
        except ValueError as error:
            raise CannotScore(str(error)) from None
        scoring = first.audit.scoring
        self.labels, scoring = (labels, scoring) if scoring else self._own_scoring(labels)
        self.scorer = PooledScorer(self.labels, scoring)

    def _own_scoring(self, labels: Labels) -> tuple[Labels, str | None]:
        """The script's metric, and the labels as that reads them."""
        name = _SCORERS.get(self.calls[0].name)
        if labels.several or (name == "f1" and len(labels.classes) > 2):
            return labels, "f1_macro" if name == "f1" else None
        if name is None and labels.task == "classification":
            values = as_array(self.session.value(self.calls[0], "prediction"))
            are_classes = values.ndim == 1 and np.isin(values, labels.classes).all()
            name = "accuracy" if are_classes else None
        elif name is not None and name.endswith(("r2", "error")):
            labels = read_labels(labels.values, len(labels.values), "regression")
        return labels, name

    def gain(self, how: Relabelling) -> Gain:
        real = self._predicted([self.session.recording] * len(self.folds))
        runs = [self._sham_runs(one, how) for one in self.folds]
        if not (shams := [self._predicted(folds) for folds in zip(*runs, strict=False)]):
            raise CannotScore("the script raised on every sham")
        scorer = self.scorer
        return paired_gain(scorer.score, real, shams, span=scorer.span, seed=self.session.seed)

    def _sham_runs(self, one: ProbedHoldout, how: Relabelling) -> list[ScriptRun]:
        numbers = range(max(1, _SHAMS_IN_ALL // len(self.folds)))
        shams = (one.labels.split.sham(0, number, how) for number in numbers)
        trials = [one.labels.relabelled(sham, refits=True).trial for sham in shams]
        outputs = one.investigation.outputs(trials)
        return [one.runner.replays[out.trial].run for out in outputs if isinstance(out, Output)]

    def _predicted(self, runs: Sequence[ScriptRun]) -> Predicted:
        rows, values = [], []
        for start, run, recorded in zip(self.starts, runs, self.calls, strict=True):
            call = run.calls.get(recorded.key)
            if call is None or (found := self.session.positions(call)) is None:
                raise CannotScore("the script took another branch on a sham")
            rows.append(start + np.flatnonzero(found >= 0))
            values.append(_flat(self.session.value(call, "prediction"))[found[found >= 0]])
        return Predicted(np.concatenate(rows), encoded(np.concatenate(values), self.labels))


def _scored_call(one: Scored, reached: set[str]) -> Call:
    calls = [
        call
        for call in (*one.metrics, *one.predictions, *one.decisions)
        if "prediction" in call.values
    ]
    if not calls:
        raise CannotScore("no prediction was seen")
    return min(calls, key=lambda call: (call.site not in reached, call.name not in _SCORERS))


def _flat(table: Any) -> Array:
    values = as_array(table)
    return values[:, 0] if values.shape[1:] == (1,) else values


def true_labels(one: Scored, session: ScriptSession) -> Array | None:
    """The labels that a metric got; else the loaded ones, in the coding that the fit got."""
    if one.metrics:
        return _flat(session.value(one.metrics[0], "truth"))
    trained = one.fits[-1].origin.label_rows if one.labels and one.knows_training else None
    if trained is None:
        return None
    coded = _flat(session.value(one.fits[-1], "y"))[trained >= 0]
    own, known = (
        _flat(np.column_stack([session.sources.cells(name, rows) for name in one.labels[0]]))
        for rows in (one.label_rows, trained[trained >= 0])
    )
    if ((found := positions_in(hash_rows(own), hash_rows(known))) >= 0).all():
        return np.asarray(coded[found])
    if np.array_equal(known, coded):
        return own
    if own.ndim > 1 or coded.ndim > 1 or own.dtype.kind not in "iuf":
        return None
    order = np.argsort(known)  # a transformed number, as by a logarithm
    return np.asarray(np.interp(own, known[order], coded[order]))
