"""Call users' calibrators and sparsifiers, whatever their conventions."""

import copy
import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from ..core.tables import Array
from ..strategies import SparsifyProblem
from .engine import BrokenInvariant, FairRefusal

__tracebackhide__ = True  # misuse is raised during collection, where the plugin hides nothing

_METHODS = ("predict_proba", "predict", "transform")


def _name_of(subject: Any) -> str:
    """A name without an address in it: xdist's workers must agree on the test ids."""
    if isinstance(subject, functools.partial):
        return _name_of(subject.func)
    return str(getattr(subject, "__name__", type(subject).__name__))


def rounding(*arrays: Array) -> float:
    """A few rounding steps near 1, in the coarsest float type among the arrays."""
    return 8 * max(float(np.finfo(array.dtype).eps) for array in arrays)


def _as_floats(output: Any) -> Array:
    if output is None:
        raise BrokenInvariant("it returned None")
    values = np.array(output.toarray() if sparse.issparse(output) else output)
    return values if values.dtype.kind == "f" else values.astype(float)


class CalibratorCopy:
    """A private copy of a calibrator. It gets copies of the inputs, unless `share_inputs`."""

    def __init__(self, unfitted: Any, method: str, column: bool, share_inputs: bool) -> None:
        self._estimator = copy.deepcopy(unfitted)
        self._method, self._column = method, column
        self._given: Callable[[Array], Array] = np.asarray if share_inputs else np.copy

    def fit(self, scores: Array, labels: Array) -> "CalibratorCopy":
        fitted = self._estimator.fit(self._shaped(scores), self._given(labels))
        if hasattr(fitted, self._method):
            self._estimator = fitted
        return self

    def __call__(self, scores: Array) -> Array:
        """The probability of class 1 for each score."""
        output = _as_floats(getattr(self._estimator, self._method)(self._shaped(scores)))
        if output.shape == (len(scores), 2):
            off = np.abs(output.sum(axis=1) - 1) > 1e-6  # ten rounding steps of float32
            if off.any():
                raise BrokenInvariant(f"its two columns do not sum to 1: {output[off][0].tolist()}")
            return output[:, 1]
        if output.size != len(scores):
            raise BrokenInvariant(
                f"{self._method} returned shape {output.shape} for {len(scores)} scores"
            )
        return output.ravel()

    def _shaped(self, scores: Array) -> Array:
        return self._given(scores)[:, None] if self._column else self._given(scores)


class CalibratorUnderTest:
    """The user's unfitted calibrator, which is itself never fitted."""

    def __init__(self, unfitted: Any, raw: bool) -> None:
        if isinstance(unfitted, type):
            raise TypeError(f"calibrator is a class: pass an instance, {unfitted.__name__}()")
        methods = [method for method in _METHODS if hasattr(unfitted, method)]
        if not (methods and hasattr(unfitted, "fit")):
            raise TypeError(
                "calibrator must have fit(scores, y) and one of predict_proba, predict or "
                f"transform, got {unfitted!r:.80}"
            )
        self._unfitted, self._method = copy.deepcopy(unfitted), methods[0]
        self.name, self.raw = _name_of(unfitted), raw

    def fresh(self, share_inputs: bool = False) -> CalibratorCopy:
        return CalibratorCopy(self._unfitted, self._method, self._wants_column, share_inputs)

    @functools.cached_property
    def _wants_column(self) -> bool:
        """Scores go in flat, unless an easy fit gets further with a column."""
        return self._steps_survived(column=True) > self._steps_survived(column=False)

    def _steps_survived(self, column: bool) -> int:
        scores = np.linspace(0.01, 0.99, 60)
        labels = ((scores > 0.5) ^ (np.arange(60) % 4 == 0)).astype(np.int64)
        model, steps = CalibratorCopy(self._unfitted, self._method, column, False), 0
        with suppress(Exception):
            model.fit(scores, labels)
            steps += 1
            model(scores)
            steps += 1
        return steps


class SparsifierUnderTest:
    """The user's `fn(X, target, protected=positions)`."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        try:
            inspect.signature(fn).bind("X", "target", protected=[])
        except TypeError as error:
            raise TypeError(
                f"a sparsifier is called as fn(X, target, protected=positions), but {fn!r:.80} "
                f"cannot be: {error}. Wrap it in a function that can"
            ) from None
        self.name, self._fn = _name_of(fn), fn

    def __call__(self, problem: SparsifyProblem, share_inputs: bool = False) -> Array:
        """The sparsified matrix. A `ValueError` that a correct one may raise is a `FairRefusal`."""
        X, target, protected = problem if share_inputs else copy.deepcopy(problem)
        excused = _may_refuse(problem)
        try:
            output = _as_floats(self._fn(X, target, protected=protected))
        except ValueError:
            if excused:
                raise FairRefusal from None
            raise
        if output.shape != X.shape:
            raise BrokenInvariant(
                f"it returned shape {output.shape} for a matrix of shape {X.shape}"
            )
        return output


def wanted_zeros(problem: SparsifyProblem) -> int:
    return int(problem.target * problem.X.size + 1e-9)


def _may_refuse(problem: SparsifyProblem) -> bool:
    """Whether some correct method finds the target out of reach.

    Every method reaches the targets that a single cut does, between the usual floor of 1e-6
    and the lowest of the rows' peaks.
    """
    free = np.delete(problem.X, problem.protected, axis=1)
    peaks = free.max(axis=1, initial=0)
    ceiling = peaks[peaks > 0].min(initial=1) * (1 - 1e-4)  # clear of any tie with a peak
    removed = wanted_zeros(problem) - np.count_nonzero(problem.X == 0)
    cells = free[free > 0]
    return not np.count_nonzero(cells <= 1e-6) < removed < np.count_nonzero(cells < ceiling)
