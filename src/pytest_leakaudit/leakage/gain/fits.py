"""Out-of-fold predictions from returned features, fitting the model as seldom as possible."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import joblib
import numpy as np

from ...core.labels import Labels
from ...core.parallel import map_jobs
from ...core.seeds import seeded_globals
from ...core.surviving import surviving_columns, surviving_names
from ...core.tables import (
    Array,
    Rows,
    Table,
    as_array,
    column_names,
    is_frame,
    take_columns,
    take_rows,
    without_columns,
)
from ..compare.comparer import Comparer
from ..trials import Fold, Output, Part
from .encoding import CannotScore, class_codes, described
from .models import FittedModel, fit_model, labels_of
from .predictions import Predicted, Predictor, Request, Runs, complete_rows, matched_rows
from .scoring import PooledScorer

# Outputs wait for a batch of fits until they fill this much.
_BATCH_BYTES = 16 * 2**20


@dataclass(eq=False)
class _Fit:
    """One training set's model, and its predictions by the hash of each held-out table."""

    keeps_model: bool
    fitted: FittedModel | None = None
    predictions: dict[str, Array] = field(default_factory=dict)


@dataclass(eq=False)
class _Job:
    """One training set, and the held-out tables that wait for its model."""

    X: Table
    y: Table
    fit: _Fit
    held_out: dict[str, Table] = field(default_factory=dict)


def _fit_and_predict(
    model: Any, scorer: PooledScorer, seed: int, job: _Job
) -> tuple[FittedModel | None, dict[str, Array]]:
    try:
        fitted = job.fit.fitted or fit_model(model, job.X, job.y, scorer.labels, seed)
        with seeded_globals(seed):
            predictions = {key: fitted.predict(X, scorer.hard) for key, X in job.held_out.items()}
    except (CannotScore, MemoryError):
        raise
    except Exception as error:
        raise CannotScore(
            f"`model` raised on the returned features ({described(error)}). List any column that "
            "it cannot take, such as a date or an id, in `ignore`"
        ) from error
    return fitted if job.fit.keeps_model else None, predictions


class ModelPredictions(Predictor):
    """For a function that returns features. Equal training sets share one fit."""

    def __init__(
        self, runs: Runs, scorer: PooledScorer, model: Any, on_original: bool, seed: int
    ) -> None:
        super().__init__(runs, scorer)
        self.on_original = on_original
        self._run_job = partial(_fit_and_predict, model, scorer, seed)
        self._fits: dict[str, _Fit] = {}  # by the hash of the training set
        self._folds: set[Fold] = set()

    def _predict(self, requests: Sequence[Request]) -> list[Predicted | None]:
        if self._folds.isdisjoint(fold for fold, _ in requests):  # a new split
            self._fits, self._folds = {}, set()
        trials = [trial for _, trial in requests]
        outputs = self.runs.outputs(trials, (t for t in trials if t.fold is None))
        tickets: list[tuple[Rows, _Fit, str] | None] = []
        waiting: dict[_Fit, _Job] = {}
        waiting_bytes = 0
        for output, (fold, _) in zip(outputs, requests, strict=True):
            if not isinstance(output, Output):
                tickets.append(None)
                continue
            tickets.append(self._queue(output, fold, waiting))
            waiting_bytes += output.n_bytes
            if waiting_bytes > _BATCH_BYTES * joblib.effective_n_jobs(self.runs.n_jobs):
                self._fit(waiting)
                waiting_bytes = 0
        self._fit(waiting)
        return [t and Predicted(t[0], t[1].predictions[t[2]]) for t in tickets]

    def _queue(
        self, output: Output, fold: Fold, waiting: dict[_Fit, _Job]
    ) -> tuple[Rows, _Fit, str]:
        first, last = output.parts[0], output.parts[-1]
        if last.name == "train" or (first.name == "test" and not self.on_original):
            raise CannotScore("the model needs features for both training and held-out rows")
        positions, rows = self._select(output, last, fold.test)
        held_out = self._features(last, positions)
        X, y = self._training_set(output, fold)
        # Only the training set that a fold sees first is likely to come again.
        fit = self._fits.setdefault(joblib.hash((X, y)), _Fit(keeps_model=fold not in self._folds))
        self._folds.add(fold)
        if (key := joblib.hash(held_out)) not in fit.predictions:
            waiting.setdefault(fit, _Job(X, y, fit)).held_out[key] = held_out
        return rows, fit, key

    def _fit(self, waiting: dict[_Fit, _Job]) -> None:
        jobs = list(waiting.values())
        done = map_jobs(self._run_job, jobs, self.runs.n_jobs, describe=lambda _: "`model`")
        for (fitted, predictions), fit in zip(done, waiting, strict=True):
            self.runs.progress.advance()
            self.n_fits += fit.fitted is None
            fit.fitted = fitted
            fit.predictions |= predictions
        waiting.clear()

    def _training_set(self, output: Output, fold: Fold) -> tuple[Table, Table]:
        labels, comparer, part = self.scorer.labels, self.runs.comparer, output.parts[0]
        train = fold.train[labels.known[fold.train]]
        if self.on_original:
            return take_rows(original_features(comparer, output), train), labels_of(labels, train)
        match = comparer.align(output.trial, part)
        if part.name == "train" and part.labels is not None:
            rows = train[:0] if match is None else match.rows[match.sure]
            if not comparer.labels.are_handed_back(part.labels, output.trial, rows):
                labelled = complete_rows(part.labels)
                return self._features(part, labelled), _as_labels(part.labels[labelled], labels)
        positions, rows = self._select(output, part, train)
        return self._features(part, positions), labels_of(labels, rows)

    def _select(self, output: Output, part: Part, wanted: Rows) -> tuple[Rows, Rows]:
        """Where the `wanted` rows are in a part, and which they are."""
        rows = matched_rows(self.runs.comparer, output, part)
        position_of = np.full(self.runs.comparer.data.n_rows, -1)
        position_of[rows] = np.arange(len(rows))
        positions = position_of[wanted]
        if not np.any(positions >= 0):
            raise CannotScore("the model needs features for both training and held-out rows")
        return positions[positions >= 0], wanted[positions >= 0]

    def _features(self, part: Part, positions: Rows) -> Table:
        left_out = self.runs.comparer.left_out(part)
        table = take_rows(without_columns(part.table, left_out), positions)
        if np.ndim(table) != 1 or is_frame(table):
            return table
        return values[:, None] if (values := as_array(table)).dtype.kind in "biuf" else table


def original_features(comparer: Comparer, output: Output) -> Table:
    """The untouched features; if the output has fewer, those that survive, in its order."""
    X, part = without_columns(comparer.data.X, comparer.policy.ignore), output.parts[0]
    returned = without_columns(part.table, comparer.left_out(part))
    before, after = len(column_names(X)), len(column_names(returned))
    if before == after:
        return X
    if (kept := surviving_names(X, returned)) is None:
        seen = take_rows(X, matched_rows(comparer, output, part))
        kept = surviving_columns(seen, returned)
        if kept is not None and part.name == "test":
            # Columns that are equal in the held-out rows may differ in the training rows.
            other = surviving_columns(seen, returned, prefer=range(before)[::-1])
            kept = kept if other is not None and np.array_equal(kept, other) else None
    if kept is None:
        raise CannotScore(
            f'fit_on="original" fits the model on the {before} columns of X, or on those that '
            f"survive, but the {after} that are returned cannot be told among them: return a data "
            'frame that keeps their names, or use fit_on="prepared"'
        )
    X = take_columns(X, kept)
    return as_array(X) if is_frame(X) and not is_frame(returned) else X


def _as_labels(returned: Array, labels: Labels) -> Array:
    """Labels that came back with resampled rows, if they are on the scale of the user's own."""
    if labels.several:
        pairs = zip(np.atleast_2d(returned.T), labels.several, strict=False)
        if returned.shape[1:] == (len(labels.several),):
            return np.column_stack([_as_labels(*pair) for pair in pairs])
    elif labels.task == "classification":
        if (codes := class_codes(returned, labels)) is not None:
            return np.asarray(labels.classes[codes])
    elif returned.dtype.kind in "biuf" and np.all(
        (labels.classes[0] <= returned) & (returned <= labels.classes[-1])
    ):
        return returned
    raise CannotScore("the returned y_train is both resampled and recoded: return it as given")
