"""Choose a calibrator on the calibration rows, and report every candidate on the test rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ..core.hashing import hash_rows
from ..core.results import to_builtins
from ..core.seeds import Rng, generator, resolve_seed
from ..core.tables import Array, Floats, Rows, column_names, is_frame, table_like
from ..core.text import aligned
from .calibrators import IsotonicCalibrator, SigmoidCalibrator, TemperatureCalibrator
from .inputs import check_aligned, read_cost, read_probabilities
from .losses import Losses, incurred, loss_tables
from .predictions import Predictions, check_same_classes, read_exclusive

Map = Callable[[Floats], Floats]

_CANDIDATES = ("none", "temperature", "sigmoid", "isotonic")  # from the simplest up
_FOLDS = 5
_MISS = 36  # the log loss of a probability of 0, rounded down
_FEWEST_SHARED = 20  # so many labels agree by chance about once in a million


@dataclass(frozen=True, kw_only=True)
class CalibratorComparison:
    """What `compare_calibrators` returns.

    Attributes
    ----------
    chosen : str
        The candidate to use. `predict` applies it, as fitted on all the calibration rows.
    calibration, test : mapping of str to Losses
        Each candidate's `brier`, `log_loss` and `cost` on those rows.
    cross_validated : mapping of str to float
        The log losses that made the choice.
    standard_error : float
        That of the difference between the chosen candidate and the best of the others.
    """

    chosen: str
    calibration: Mapping[str, Losses]
    test: Mapping[str, Losses]
    cross_validated: Mapping[str, float]
    standard_error: float
    _map: Map = field(repr=False, compare=False)
    _classes: list[Any] = field(repr=False, compare=False)
    _positive_column: int = field(repr=False, compare=False)

    def predict(self, scores: Any) -> Any:
        """Recalibrated probabilities, in the shape of `scores`; a frame keeps its class names."""
        values = read_probabilities("scores", scores)
        if values.shape[1:] not in ([(len(self._classes),)] if self._classes else [(), (2,)]):
            raise ValueError(f"scores has shape {values.shape}, unlike the calibration scores")
        if self._classes:
            named = is_frame(scores) and set(column_names(scores)) == set(self._classes)
            check_same_classes(self._classes, column_names(scores) if named else self._classes)
            if named:  # an array would be read as in sorted order
                return table_like(scores, self._map(values))
        if self._classes or values.ndim == 1:
            return self._map(values)
        mended = self._map(values[:, self._positive_column])
        columns = [1 - mended, mended] if self._positive_column else [mended, 1 - mended]
        return np.column_stack(columns)

    def to_dict(self) -> dict[str, Any]:
        """The comparison as strict JSON data."""
        return dict(to_builtins(self))

    def __str__(self) -> str:
        figures = "brier / log loss" + (" / cost" if self.test["none"].cost is not None else "")
        rows = [["", "cross-validated", "calibration rows", f"test rows ({figures})"]]
        for name, loss in self.cross_validated.items():
            rows.append([name, f"{loss:.3f}", str(self.calibration[name]), str(self.test[name])])
        title = (
            f"chosen: {self.chosen}, the simplest that no other beats by a paired standard error"
        )
        return "\n  ".join([title, *aligned(rows, "<<<<")])


def compare_calibrators(
    *,
    calibration: tuple[Any, Any],
    test: tuple[Any, Any],
    cost: tuple[float, float] | None = None,
    rng: Rng = None,
    pos_label: Any = None,
    labels: Any = None,
) -> CalibratorComparison:
    """Choose among no calibration, a sigmoid, isotonic regression and a temperature.

    The choice is the simplest candidate that no other beats by a standard error of their paired
    difference in log loss, cross-validated inside the calibration rows. With more than two classes
    "sigmoid" and "isotonic" fit each class against the rest and rescale each row. With two,
    "temperature" is left out: it is a sigmoid without an intercept.

    Parameters
    ----------
    calibration : (y_true, y_prob)
        The rows that fit the candidates and choose one.
    test : (y_true, y_prob)
        Other rows, which only report.
    cost : (fp, fn), optional
        The costs of a false positive and of a false negative, for two classes.
    rng : int or numpy.random.Generator, optional
        Draws the folds.
    pos_label, labels : optional
        As for `audit_calibrated`.

    Returns
    -------
    CalibratorComparison

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> truth = rng.random(2000)
    >>> y, p = rng.random(2000) < truth, truth**2
    >>> best = compare_calibrators(calibration=(y[:500], p[:500]), test=(y[500:], p[500:]))
    >>> best.chosen, best.test["sigmoid"].log_loss < best.test["none"].log_loss
    ('sigmoid', True)
    """
    seed = resolve_seed(rng)
    fitting = _read_pair("calibration", calibration, pos_label, labels)
    held_out = _read_pair("test", test, pos_label, labels)
    check_same_classes(fitting.classes, held_out.classes)
    prices = read_cost(cost, fitting.classes)
    _refuse_shared_rows(fitting, held_out)
    if np.count_nonzero(np.bincount(fitting.truth) >= 2) < 2:
        raise ValueError(
            f"calibration has too few labels among its {len(fitting):,} rows: cross-validation "
            "needs at least 2 rows of each class, for two classes or more"
        )

    # Dealing shuffled rows out class by class stratifies, even with fewer positives than folds.
    order = generator(seed).permutation(len(fitting))
    folds = np.empty(len(fitting), dtype=np.intp)
    folds[order[np.argsort(fitting.truth[order], kind="stable")]] = np.arange(len(folds)) % _FOLDS
    names = [name for name in _CANDIDATES if fitting.classes or name != "temperature"]
    tables = {name: _out_of_fold_log_losses(name, fitting, folds) for name in names}
    losses = {name: incurred(table, fitting.truth) for name, table in tables.items()}
    means = {name: float(loss.mean()) for name, loss in losses.items()}
    # A candidate that rules a class out and is never caught out has been lucky: charge it one miss.
    charged = {n: np.append(losses[n], _MISS * (tables[n].max() >= _MISS)) for n in names}

    def error(first: str, second: str) -> float:
        return float((charged[first] - charged[second]).std(ddof=1) / np.sqrt(len(fitting)))

    beaten = {a for a in names for b in names if (charged[a] - charged[b]).mean() > error(a, b)}
    chosen = next(name for name in names if name not in beaten)
    maps = {name: _fit(name, fitting) for name in names}
    on_own_rows, on_test_rows = (
        {n: Losses.of(loss_tables(maps[n](rows.probabilities), prices), rows.truth) for n in names}
        for rows in (fitting, held_out)
    )
    return CalibratorComparison(
        chosen=chosen,
        calibration=on_own_rows,
        test=on_test_rows,
        cross_validated=means,
        standard_error=error(chosen, min((n for n in names if n != chosen), key=means.__getitem__)),
        _map=maps[chosen],
        _classes=fitting.classes,
        _positive_column=fitting.positive_column,
    )


def _read_pair(name: str, pair: Any, pos_label: Any, labels: Any) -> Predictions:
    """In an order that does not depend on the order given."""
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise TypeError(f"{name} must be a pair (labels, probabilities), got {pair!r:.80}")
    try:
        check_aligned(y_true=pair[0], scores=pair[1])
        data = read_exclusive(pair[0], pair[1], "scores", pos_label, labels)
    except (TypeError, ValueError) as error:
        raise type(error)(f"in {name}=(y_true, scores): {error}") from None
    return data.take(np.lexsort([data.truth, *np.atleast_2d(data.probabilities.T)]))


def _refuse_shared_rows(first: Predictions, second: Predictions) -> None:
    """Tied scores recur by chance, so only a score that each side holds once marks a row."""
    # One side may have been through float32.
    ours, theirs = (
        hash_rows(data.probabilities.astype(np.float32).reshape(len(data), -1))
        for data in (first, second)
    )
    shared = len(first)
    if not (np.array_equal(ours, theirs) and np.array_equal(first.truth, second.truth)):
        left, right = _untied(ours), _untied(theirs)
        _, in_left, in_right = np.intersect1d(ours[left], theirs[right], True, return_indices=True)
        shared = len(in_left)
        many = shared >= max(_FEWEST_SHARED, min(len(first), len(second)) / 2)
        if not (many and np.array_equal(first.truth[left[in_left]], second.truth[right[in_right]])):
            return
    raise ValueError(
        f"calibration and test hold the same rows ({shared:,} of them), and a calibrator always "
        "looks good on its own rows: split the rows, and give each part once"
    )


def _untied(hashes: Array) -> Rows:
    _, rows, counts = np.unique(hashes, return_index=True, return_counts=True)
    return np.asarray(rows[counts == 1])


def _fit(name: str, data: Predictions) -> Map:
    if name == "none":
        return np.copy
    if name == "temperature":
        scaler = TemperatureCalibrator(labels=range(len(data.classes)))
        return scaler.fit(data.probabilities, data.truth).predict
    calibrator = SigmoidCalibrator if name == "sigmoid" else IsotonicCalibrator
    if not data.classes:
        return calibrator().fit(data.probabilities, data.truth).predict
    maps = [calibrator().fit(cases.scores, cases.outcomes).predict for _, cases in data.by_class()]
    return partial(_one_against_rest, maps)


def _one_against_rest(maps: Sequence[Map], probabilities: Floats) -> Floats:
    columns = [predict(column) for predict, column in zip(maps, probabilities.T, strict=True)]
    # A row that every class disowns is spread evenly.
    mended = np.column_stack(columns) + 1e-300
    return np.asarray(mended / mended.sum(axis=1, keepdims=True))


def _out_of_fold_log_losses(name: str, data: Predictions, folds: Rows) -> Floats:
    predicted = np.empty(data.probabilities.shape)
    for fold in range(min(_FOLDS, len(data))):
        predict = _fit(name, data.take(np.flatnonzero(folds != fold)))
        predicted[folds == fold] = predict(data.probabilities[folds == fold])
    return loss_tables(predicted)["log_loss"]
