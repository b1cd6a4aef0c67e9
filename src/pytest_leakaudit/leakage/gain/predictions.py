"""Out-of-fold predictions, as read from a function that returns them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ...core.progress import Progress
from ...core.tables import (
    Array,
    Rows,
    Table,
    as_array,
    column_names,
    is_frame,
    is_missing,
    without_columns,
)
from ..compare.comparer import Comparer, Key
from ..trials import Fold, Output, Part, Probe, Skipped, Trial
from .encoding import CannotScore, class_codes, encoded, n_classes
from .scoring import PooledScorer

Request = tuple[Fold, Trial]


@dataclass(frozen=True, eq=False)
class Predicted:
    """The predictions, `values`, for some `rows` of the user's table."""

    rows: Rows
    values: Array


class Runs(Protocol):
    """Where outputs come from: the engine's investigation."""

    n_jobs: int
    noisy: set[Key]
    progress: Progress

    @property
    def comparer(self) -> Comparer: ...

    def outputs(
        self, trials: Sequence[Trial], baselines: Iterable[Trial] = ()
    ) -> Iterator[Output | Skipped]: ...

    def screen(self, probes: Sequence[Probe]) -> Sequence[object]: ...


class Predictor(ABC):
    """Gives the encoded predictions that each trial leads to on the held-out rows of a fold."""

    def __init__(self, runs: Runs, scorer: PooledScorer) -> None:
        self.runs, self.scorer = runs, scorer
        self.n_fits = 0
        # Whether nothing says which way one score for each row points: risk or time, which class.
        self.may_be_reversed = bool(scorer.labels.survival)

    def predict(self, requests: Sequence[Request]) -> list[Predicted | None]:
        """One entry for each request; None where a probe was skipped."""
        distinct = list(dict.fromkeys(requests))
        answers = dict(zip(distinct, self._predict(distinct), strict=True))
        return [answers[request] for request in requests]

    @abstractmethod
    def _predict(self, requests: Sequence[Request]) -> list[Predicted | None]: ...


class OwnPredictions(Predictor):
    """For a function that returns its predictions."""

    def _predict(self, requests: Sequence[Request]) -> list[Predicted | None]:
        outputs = self.runs.outputs([trial for _, trial in requests])
        return [
            self._read(output, fold) if isinstance(output, Output) else None
            for output, (fold, _) in zip(outputs, requests, strict=True)
        ]

    def n_missing(self, folds: list[Fold], reals: list[Trial]) -> int:
        """How many held-out rows get no prediction."""
        count = 0
        for fold, output in zip(folds, self.runs.outputs(reals), strict=True):
            assert isinstance(output, Output)
            values = prediction_values(self.runs.comparer, output.parts[0])
            count += len(fold.test) - len(complete_rows(values))
        return count

    def _read(self, output: Output, fold: Fold) -> Predicted:
        (part,) = output.parts
        rows = matched_rows(self.runs.comparer, output, part)
        values = prediction_values(self.runs.comparer, part)
        present = complete_rows(values)
        table, labels = _without_inputs(self.runs.comparer, part), self.scorer.labels
        if values.ndim == 1 and n_classes(labels) == 2 and not labels.several:
            conventional = labels.classes.tolist() in ([0, 1], [-1, 1])
            self.may_be_reversed |= not conventional and class_codes(values, labels) is None
        names = column_names(table) if is_frame(table) else []
        return Predicted(rows[present], encoded(values[present], labels, names, fold.train))


def prediction_values(comparer: Comparer, part: Part) -> Array:
    """What a held-out table holds, apart from labels and the columns that it came with."""
    values = as_array(_without_inputs(comparer, part))
    return values[:, 0] if values.shape[1:] == (1,) else values


def _without_inputs(comparer: Comparer, part: Part) -> Table:
    X = comparer.data.X
    inputs = column_names(X) if is_frame(part.table) and is_frame(X) else ()
    return without_columns(part.table, {*comparer.left_out(part), *inputs})


def complete_rows(values: Array) -> Rows:
    return np.flatnonzero(~is_missing(values).any(axis=tuple(range(1, values.ndim))))


def matched_rows(comparer: Comparer, output: Output, part: Part) -> Rows:
    match = comparer.align(output.trial, part)
    if match is None or not match.sure.all():
        raise CannotScore(
            "the returned rows cannot be matched to the input's: keep their order, their index, "
            "or a column that identifies them"
        )
    return match.rows
