"""What a replay gave the judged models and what they predicted, laid out as in the recording.

A replay in which rows moved cannot be compared with it. That is a skip and never a difference.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from scipy import sparse

from ....core.hashing import hash_rows
from ....core.tables import Rows, Table, column_names, is_frame, n_rows, read_rows, take_rows
from ...compare.cells import EXACT, as_matrix, differing_columns
from ...trials import Mask, Output, Part, Skipped, Trial
from .agreement import as_numbers, is_made_from
from .calls import INPUTS, Call, ScriptRun
from .evaluations import Holdout, Scored
from .session import ScriptSession
from .sides import Sides
from .sources import Edit, spread

# Enough to show that the training rows were prepared in another way.
_JOINT_ROWS = 10_000

ROWS_LOST = "other rows reached the model"
ROWS_MOVED = "the rows came in another order, or with other labels"


@dataclass(frozen=True, eq=False)
class ScriptTrial(Trial):
    """It changes labels by `relabel` or features by `changes`, in what the script loads."""

    changes: Edit = field(default_factory=Edit)
    world: "ScriptTrial | None" = None  # its baseline, if that is not the true data
    is_world: bool = False  # it is such a baseline
    watch: Mask | None = None  # the rows that it leaves as they are in its baseline, if not all
    moves_rows: bool = False  # its world and it may both order and split rows in a new way
    adds_words: bool = False  # so that a new column is no mere dummy
    # When the judged models are fitted: never, if arguments such as `eval_set` change, or always.
    refits: Literal[False, "for other extras", True] = False


class _Incomparable(Exception):
    pass


@dataclass(eq=False)
class Replay:
    """The `run` of one trial. `baseline` holds the calls of the run that it is compared with."""

    session: ScriptSession
    holdout: Holdout
    sides: Sides
    trial: ScriptTrial
    run: ScriptRun
    baseline: dict[str, Call]

    def reaches(self, holdout: Holdout) -> bool:
        """Whether it changed what some evaluations are given, or predict."""
        made = [self.run.calls[call.key] for call in holdout.calls if call.key in self.run.calls]
        roles = ((call, role) for call in made for role in call.values.keys() - {"truth", "extras"})
        return any(self.changes(call, role) for call, role in roles)

    def changes(self, call: Call, role: str) -> bool:
        """Whether the call was made here, with another value than in the baseline."""
        return self._now(call).values.get(role) != self._before(call).values.get(role)

    def keeps_labels(self, call: Call, role: str) -> bool:
        """Whether each row that a call got has the label that the trial gave it."""
        call, recorded = self._now(call), self.session.calls[call.key]
        rows, relabels = recorded.origin.label_rows, self.trial.relabel is not None
        if relabels and (rows is None or self.sides.label.inputs):  # nothing says what to expect
            return True
        if not relabels and call.values[role] == recorded.values[role]:
            return True
        if (found := self.session.positions(call)) is None:
            return False
        if relabels and rows is not None:
            kept = (found >= 0) & ((local := self.sides.numbered(rows)) >= 0)
            donors = self.trial.label_source(len(self.sides.label_rows))[local[kept]]
            given = np.hstack([as_numbers(one[donors]) for one in self.sides.label_cells.values()])
        else:  # a label that is scaled along with the features may change, but only as a whole
            kept = found >= 0
            given = take_rows(self.session.value(recorded, role), np.flatnonzero(kept))
        return is_made_from(take_rows(self.session.value(call, role), found[kept]), given)

    def output(self, trace: Any) -> Output | Skipped:
        self._lost_held_out = False
        try:
            if self.trial.moves_rows and self.holdout.fits:
                return Output(self.trial, tuple(map(self._moved_fit, self.holdout.fits)), trace)
            parts: dict[str, Part] = {}
            for one in self.holdout.members:
                parts |= {part.name: part for part in self._parts(one)}
                for fit in (fit for fit in one.fits if f"{fit.key} X" not in parts):
                    self._check_fit(self._now(fit), one)
                    parts |= {part.name: part for part in self._fit_parts(fit)}
            self._check_complete()
        except _Incomparable as reason:
            return Skipped(str(reason))
        return Output(self.trial, tuple(parts.values()), trace)

    def _moved_fit(self, fit: Call) -> Part:
        """Its features count if most rows changed: the time since a moved row is no leak."""
        if fit.key not in self.run.calls or (self.trial.world and self.changes(fit, "y")):
            raise _Incomparable(self.run.error or ROWS_MOVED)
        now, before = self._whole(self._now(fit), "X"), self._whole(self._before(fit), "X")
        is_new = (
            self.trial.is_world or np.mean(hash_rows(now.table) != hash_rows(before.table)) > 0.5
        )
        return now if is_new else before

    def _now(self, call: Call) -> Call:
        """The baseline's call stands in for one that was not made."""
        return self.run.calls.get(call.key) or self._before(call)

    def _before(self, call: Call) -> Call:
        return self.baseline.get(call.key) or self.session.calls[call.key]

    def _check_complete(self) -> None:
        """A run that ended early, or lost held-out rows, counts only if a fit shows a change."""
        fits = () if self.trial.is_world else self.holdout.fits
        if any(self.changes(fit, role) for fit in fits for role in INPUTS):
            return
        if any(one.first_call.key not in self.run.calls for one in self.holdout.members):
            raise _Incomparable(self.run.error or "the script took another branch")
        if self._lost_held_out and self.trial.relabel is not None:
            raise _Incomparable(ROWS_LOST)

    def _parts(self, one: Scored) -> Iterator[Part]:
        for metric in (metric for metric in one.metrics if metric.key in self.run.calls):
            if not self.keeps_labels(metric, "truth"):
                is_lost = self._now(metric).n_rows != metric.n_rows
                raise _Incomparable(ROWS_LOST if is_lost else ROWS_MOVED)
        # Folds that are probed jointly train on each other, and `cross_val_*` treats all alike.
        roles = ["X"] if self.holdout.joint and one.first_call.is_fold else ["X", "prediction"]
        for call in (*one.predictions, *one.metrics, *one.pooled):
            rows = call.origin.label_rows if call in one.pooled else one.label_rows
            if call.kind == "predict":
                yield self._whole(self._now(call), "model")
            if rows is not None and (call.kind, call.name) != ("metric", "score"):
                yield from self._by_row(self._now(call), roles, self.sides.numbered(rows))
        length = len(one.trained)
        if length in one.first_call.matrices and length != len(one.rows) and not self.holdout.joint:
            call, before = self._now(one.first_call), self._before(one.first_call)
            if self.trial.relabel is not None:  # some of them may hold the labels
                call = one.first_call
            digests = (call if call.n_rows == before.n_rows else before).matrices.get(length)
            yield Part(f"{one.first_call.key} matrices{length}", np.array([digests], object), None)
        for call in one.decisions:
            # A cut at a quantile of the predictions rightly follows the features of other rows.
            call = call if self.trial.relabel is None else self._now(call)
            if "threshold" in call.values:
                yield self._whole(call, "threshold")
            elif len(rows := self.sides.numbered(one.label_rows)) == one.first_call.n_rows:
                yield from self._by_row(call, ["prediction"], rows)
        if one.split is not None:  # a replay would hide that the best of many splits was kept
            seed = self._now(one.split).values["seed"]
            yield Part(f"{one.split.key} seed", np.array([seed], dtype=object), None)

    def _whole(self, call: Call, role: str) -> Part:
        return Part(f"{call.key} {role}", self.session.value(call, role), None)

    def _by_row(self, call: Call, roles: list[str], rows: Rows) -> Iterator[Part]:
        if (found := self.session.positions(call)) is None:
            raise _Incomparable(ROWS_LOST)
        held_out, watch = (rows >= 0) & self.sides.is_test[rows], self.trial.watch
        kept = held_out & (found >= 0)
        self._lost_held_out |= bool(kept.sum() < held_out.sum())
        for role in (r for r in roles if r in call.values and r in self._before(call).values):
            table = read_rows(self._value(call, role), found[kept])
            if role == "X" and self._has_other_columns(call):
                earlier = self.session.positions(before := self._before(call))
                if earlier is not None and (earlier[kept] >= 0).all():
                    other = read_rows(self.session.value(before, "X"), earlier[kept])
                    watched = kept[kept] if watch is None else watch[rows[kept]]
                    table = _but_for_dummies(table, other, np.flatnonzero(watched))
            yield Part(f"{call.key} {role}", table, rows[kept], traced=True)

    def _value(self, call: Call, role: str) -> Table:
        """A formula or a pipeline may be given the label column, and be seen not to read it."""
        value = self.session.value(call, role)
        is_probe = self.trial.relabel is not None and not self.trial.is_world
        if role != "X" or not is_probe or self.changes(call, "prediction"):
            return value
        before, labels = self.session.value(self._before(call), role), self.sides.label.columns
        return (
            before
            if is_frame(value) and not differing_columns(value, before, EXACT, labels)
            else value
        )

    def _fit_parts(self, recorded: Call) -> Iterator[Part]:
        call, before = self._now(recorded), self._before(recorded)
        for role in (r for r in ("X", "y", "weights") if r in call.values and r in before.values):
            table = self._fitted(call, role)
            if role == "X" and call.n_rows == before.n_rows and self._has_other_columns(call):
                other = self._fitted(before, "X")
                table = _but_for_dummies(table, other, np.arange(min(map(n_rows, (table, other)))))
            yield Part(f"{call.key} {role}", table, None)
        yield self._whole(call, "settings")
        if "response" in recorded.values:
            yield self._whole(call if "response" in call.values else before, "response")

    def _fitted(self, fit: Call, role: str) -> Table:
        """What a fit got, in the recorded order and with any new rows last."""
        found, rows = self.session.positions(fit), self.session.calls[fit.key].origin.label_rows
        if found is None:
            return self.session.value(fit, role)
        kept, new = found[found >= 0], np.delete(np.arange(fit.n_rows), found[found >= 0])
        if not self.holdout.joint or rows is None:
            return read_rows(self.session.value(fit, role), np.r_[kept, new])
        # It trains on the changed rows of other folds, and the tables of all would fill memory.
        changed = self.sides.label_rows[self.sides.is_later if role == "X" else self.sides.is_test]
        kept = kept[~np.isin(rows[found >= 0], changed)]
        kept = kept[spread(len(kept), _JOINT_ROWS)]
        return take_rows(self.session.store[fit.values[role]], np.r_[kept, new])

    def _has_other_columns(self, call: Call) -> bool:
        if self.trial.adds_words or self.holdout.joint or not self.changes(call, "X"):
            return False
        now, before = (self.session.value(one, "X") for one in (call, self._before(call)))
        return column_names(now) != column_names(before)

    def _check_fit(self, fit: Call, one: Scored) -> None:
        """Training rows that come or go are a difference, unless the boundary has merely moved."""
        before, store, recorded = self._before(fit), self.session.store, one.first_call
        if self.trial.is_world and self.trial.relabel is not None:
            return  # other training labels may well choose other training rows
        has_other_index = fit.trusts_index and before.index and fit.index != before.index
        has_new_rows = has_other_index and not np.isin(store[fit.index], store[before.index]).all()
        if fit.n_rows == before.n_rows and not has_new_rows:
            if self.changes(fit, "y") and not self.keeps_labels(fit, "y"):
                raise _Incomparable(ROWS_MOVED)
            return
        scored = self.run.calls.get(recorded.key)
        found = None if scored is None else self.session.positions(scored)
        is_intact = self.run.realigned or (found is not None and (found >= 0).all())
        can_tell = all(call.index and call.owns_index for call in (fit, recorded))
        n_crossed = np.isin(store[recorded.index], store[fit.index]).sum() if can_tell else 0
        if n_crossed > len(one.shared) or not is_intact:
            raise _Incomparable(ROWS_LOST)


def _but_for_dummies(table: Table, other: Table, watched: Rows) -> Table:
    """Names count for nothing, nor does a dummy for a value that only changed rows have."""
    if not len(watched):
        return table
    a, b = (as_matrix(take_rows(one, watched)) for one in (table, other))
    if a.shape != b.shape:
        a, b = _varying(a), _varying(b)
    return table if a.shape != b.shape or differing_columns(a, b, EXACT) else other


def _varying(matrix: Any) -> Any:
    varies = abs(matrix).sum(axis=0) if sparse.issparse(matrix) else (matrix != matrix[:1]).any(0)
    return matrix[:, np.flatnonzero(varies)]
