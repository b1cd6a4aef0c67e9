"""Stand-ins for scikit-learn's metrics and for `score`: they note labels and predictions."""

import inspect
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from ....core.hashing import hash_rows
from ....core.tables import Rows, as_table, is_table, is_tensor, n_rows
from .agreement import as_numbers
from .calls import Call
from .estimators import data_arguments, predicting
from .journal import Function, Journal, NotFollowed
from .models import NOTHING, digest

_TRUTH = ("y_true", "y1", "labels_true")
_PREDICTION_PREFIXES = ("y", "labels_", "prob", "pred")


def is_metric(value: Any) -> bool:
    """Whether this is a function that takes the true labels first."""
    names = inspect.unwrap(value).__code__.co_varnames if isinstance(value, FunctionType) else ()
    return next(iter(names), None) in _TRUTH


def score(journal: Journal, original: Function, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`model.score(X, y)`, and what scores a fold: a prediction and a metric in one."""
    X, y, _ = data_arguments(args, kwargs)
    if not (is_table(X) and is_table(y) and hasattr(model, "predict")):
        return journal.unfollowed(original, model, *args, **kwargs)
    predicted, call = journal.begin("predict", "score"), journal.begin("metric", "score")
    outcome = predicting(journal, predicted, model, X, partial(original, model, *args, **kwargs))
    call.values["prediction"] = predicted.values.get("prediction", NOTHING)
    _note_truth(journal, call, y, predicted.origin.rows)
    return _shown(journal, call, outcome)


def scorer(journal: Journal, original: Function, scorer: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not args:
        raise NotFollowed
    return score(journal, partial(original, scorer), *args, **kwargs)


def metric(journal: Journal, original: Function, /, *args: Any, **kwargs: Any) -> Any:
    names = sorted(kwargs, key=lambda n: (n not in _TRUTH, not n.startswith(_PREDICTION_PREFIXES)))
    pair = [*args, *(kwargs[name] for name in names)][:2]
    lengths = [0 if table is None else n_rows(table) for table in map(as_table, pair)]
    if len(pair) < 2 or not 0 < lengths[0] == lengths[1]:
        raise NotFollowed
    note_metric(journal, call := journal.begin("metric", original.__name__), pair)
    return _shown(journal, call, original(*args, **kwargs))


def note_metric(journal: Journal, call: Call, pair: list[Any]) -> None:
    """`pair` holds the labels and the predictions, in either order."""
    length = n_rows(as_table(pair[0]))
    calls = (one for one in journal.run.calls.values() if one.kind == "predict")
    traced = [(one.values.get("prediction"), one.origin.rows) for one in calls]
    alike = (rows for _, rows in reversed(traced) if rows is not None and len(rows) == length)
    latest, predicted = next(alike, None), dict(traced)
    if journal.is_recording:
        call.is_swapped = _is_swapped(journal, call, pair, predicted, latest)
    else:
        call.is_swapped = journal.recorded.get(call.key, call).is_swapped
    truth, prediction = pair[::-1] if call.is_swapped else pair
    key = journal.keep(call, "prediction", prediction)
    is_first = call.key.endswith(" 1") and not predicted
    if is_first and not (as_numbers(as_table(prediction)) % 1).any():
        _note_matrices(journal, call, length)
    _note_truth(journal, call, truth, predicted.get(key, latest))


def _note_matrices(journal: Journal, call: Call, n_scored: int) -> None:
    """With no fit in sight and only classes to go by, variables show what is trained on.

    Each has a twin for the scored rows, as a table of distances to those rows has not.
    """
    by_length: dict[int, list[Any]] = {}
    arrays = [v for v in reversed(journal.variables()) if isinstance(v, np.ndarray) or is_tensor(v)]
    for value in (one for one in arrays if one.ndim > 1):
        own = by_length.setdefault(len(value), [])
        n_twins = sum(one.shape == (n_scored, *value.shape[1:]) for one in arrays)
        own += [value] if sum(one.shape == value.shape for one in own) < n_twins else []
    for length, matrices in by_length.items():
        call.matrices[length] = " ".join(sorted(digest(as_table(one)) for one in matrices))
        if journal.tracer is not None:
            journal.tracer.sink(matrices, f"{call.key} matrices{length}")


def _is_swapped(
    journal: Journal, call: Call, pair: list[Any], predicted: dict[Any, Any], rows: Rows | None
) -> bool:
    """Many scripts pass the predictions first, which most metrics do not mind."""
    keys = [digest(as_table(value)) for value in pair]
    by_identity = [id(value) in journal.predictions for value in pair]
    for first, second in (by_identity, [key in predicted for key in keys]):
        if first != second:
            return first
    of_labels = partial(journal.origin, call, journal.lineage.of_labels)
    # An untrained network gives all rows one class, which any labels could have been made into.
    if of_labels(as_table(pair[0]), keys[0], rows).labels and np.ptp(hash_rows(as_table(pair[0]))):
        return False
    found = of_labels(as_table(pair[1]), keys[1], rows).label_rows
    return found is not None and (rows is None or np.array_equal(rows, found))


def _note_truth(journal: Journal, call: Call, truth: Any, likely: Rows | None) -> None:
    table = as_table(truth)
    journal.identify_rows(call, [table])
    key = journal.keep(call, "truth", truth)
    call.origin = journal.origin(call, journal.lineage.of_labels, table, key, likely)
    journal.end(call)


def _shown(journal: Journal, call: Call, score: Any) -> Any:
    """A script that stops at a poor score is shown its true one, to reach its other models."""
    call.score = score if isinstance(score, float) else None
    return journal.plan.scores.get(call.key, score)
