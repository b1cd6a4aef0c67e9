"""Labels, scores, weights and costs, validated once."""

from numbers import Number
from typing import Any

import numpy as np
from scipy import sparse

from ..core.labels import check_same_order
from ..core.settings import finite_number
from ..core.tables import (
    Array,
    Flags,
    Floats,
    Rows,
    as_array,
    as_vector,
    factorize,
    index_of,
    is_missing,
    is_table,
)
from ..core.text import first_few

Cost = tuple[float, float]

# Rounding in float32 sums and averages overshoots 0 and 1 by about this much.
_OVERSHOOT = 1e-6
_HALF_PRECISION = 2.0**-7  # bfloat16's step, which is coarser than float16's
_COARSEST_STEP = 1e-3  # three decimals
_CENSORING = (
    "If outcomes are censored (follow-up ended early), dropping those rows biases every figure: "
    'pass censoring weights as sample_weight, as in "Censored outcomes" in docs/calibration.md'
)


def read_numbers(name: str, values: Array) -> Floats:
    """Finite float64 values, of the same shape."""
    if values.size == 0:
        raise ValueError(f"{name} is empty: it has 0 rows")
    if values.dtype == object:
        values = np.where(is_missing(values), np.nan, values)
        text = next((cell for cell in values.flat if not isinstance(cell, Number | np.bool_)), None)
    else:
        text = None if values.dtype.kind in "biuf" else values.flat[:1].tolist()[0]
    if text is not None:
        raise TypeError(
            f"{name} must hold numbers, got {text!r:.40}: convert it, or check whether the "
            "labels and the scores are swapped"
        )
    numbers = np.asarray(values, dtype=np.float64)
    if not np.isfinite(numbers).all():
        bad = ~np.isfinite(numbers)
        found = "NaN" if np.isnan(numbers[bad][0]) else f"an infinite value ({numbers[bad][0]})"
        raise ValueError(f"{name} has {found} at {rows_of(bad)}: drop or fill those rows")
    return numbers


def read_scores(name: str, scores: Any, length: int | None = None) -> Floats:
    """One column of finite numbers on any scale."""
    return read_numbers(name, as_vector(name, scores, length))


def read_matrix(name: str, scores: Any) -> Floats:
    """Finite numbers on any scale: one column as a vector, or one for each class."""
    values = as_array(scores) if is_table(scores) else as_vector(name, scores)
    if values.ndim == 1 and values.dtype == object and len(values) and is_table(values[0]):
        values = np.stack(values.tolist())  # a series of rows
    if isinstance(scores, list) and values.ndim == 3 and values.shape[2] == 2:
        values = values[:, :, 1].T  # scikit-learn's predict_proba for several outputs
    if values.ndim not in (1, 2):
        raise ValueError(
            f"{name} must be one dense column, or one for each class, got "
            f"{type(scores).__name__} of shape {np.shape(scores)}"
        )
    return read_numbers(name, values[:, 0] if values.shape[1:] == (1,) else values)


def read_probabilities(name: str, probabilities: Any) -> Floats:
    numbers = read_matrix(name, probabilities)
    low, high = numbers.min(), numbers.max()
    if low >= 0 and high <= 1:
        return numbers
    if lie_in_unit_interval(numbers):
        return numbers.clip(0, 1)
    raise ValueError(
        f"{name} must hold probabilities in [0, 1], but runs from {low:.7g} to {high:.7g}. "
        "Pass logits or margins through a sigmoid or softmax, or use predict_proba; divide "
        "percentages by 100; if these are labels, the arguments are swapped"
    )


def lie_in_unit_interval(numbers: Floats) -> bool:
    return bool(numbers.min() >= -_OVERSHOOT and numbers.max() <= 1 + _OVERSHOOT)


def rows_off_one(probabilities: Floats) -> Flags:
    """The rows whose sum is further from 1 than rounding explains."""
    # Values that were rounded to a step cannot lie between 0 and that step.
    step = probabilities.min(where=probabilities > 0, initial=_COARSEST_STEP)
    slack = max(_HALF_PRECISION, probabilities.shape[1] * step / 2)
    return np.asarray(np.abs(probabilities.sum(axis=1) - 1) > slack)


def read_weights(sample_weight: Any, length: int) -> Floats:
    if sample_weight is None:
        return np.ones(length)
    weights = read_scores("sample_weight", sample_weight, length)
    if weights.min() < 0:
        raise ValueError(
            f"sample_weight must not be negative, got {weights.min():g} at {rows_of(weights < 0)}"
        )
    if not weights.any():
        raise ValueError("sample_weight is 0 for every row: at least one row must count")
    return weights


def read_cost(cost: Any, classes: list[Any]) -> Cost | None:
    if cost is None:
        return None
    if classes:
        raise ValueError(
            f"cost={cost!r} needs two classes, got {len(classes)} columns: pass one class's column "
            "and `y_true == label`"
        )
    way_out = (
        "cost must be (fp, fn), the positive costs of a false positive and of a false negative, "
        f"such as (1, 9); got {cost!r}"
    )
    if not is_table(cost):
        raise TypeError(way_out)
    costs = [finite_number("each cost", value) for value in cost]
    if len(costs) != 2 or min(costs) <= 0:
        raise ValueError(way_out)
    return costs[0], costs[1]


def check_aligned(**columns: Any) -> None:
    """Rows are paired by position; indexes that pair them another way are ambiguous."""
    indexed = [(name, values) for name, values in columns.items() if index_of(values) is not None]
    for name, values in indexed[1:]:
        check_same_order(name, values, X=indexed[0][1], X_name=indexed[0][0])


def rows_of(flags: Flags) -> str:
    rows = np.flatnonzero(flags if flags.ndim == 1 else flags.any(axis=1))
    return f"row{'s' if len(rows) > 1 else ''} {first_few(rows.tolist())}"


def listed(labels: list[Any], limit: int = 5) -> str:
    return first_few([repr(label) for label in labels], limit)


def read_truth(y_true: Any, scores_name: str) -> Array:
    """A label for each row, or a flag for each class or label."""
    given = y_true.toarray() if sparse.issparse(y_true) else y_true
    given = as_array(given) if is_table(given) else as_vector("y_true", given)
    if given.dtype.names:
        raise ValueError(f"y_true has the fields {given.dtype.names}, not labels. {_CENSORING}")
    if given.ndim != 2 or given.shape[1] < 2:
        return as_vector("y_true", given)
    numbers = read_numbers("y_true", given)
    if (other := (numbers != 0) & (numbers != 1)).any():
        raise ValueError(
            f"y_true has {numbers.shape[1]} columns, so it must hold 0 or 1 for each class or "
            f"label, but has {numbers[other][0]:.6g} at {rows_of(other)}. Are y_true and "
            f"{scores_name} swapped? {_CENSORING}"
        )
    return np.asarray(numbers == 1)


def read_classes(name: str, y: Any) -> tuple[list[Any], Rows]:
    """The distinct labels, sorted, and each row's position among them."""
    values = as_vector(name, y)
    if len(values) == 0:
        raise ValueError(f"{name} is empty: it has 0 rows")
    if values.dtype.kind in "biuf":
        ones = values == 1
        if np.count_nonzero(values) == np.count_nonzero(ones) not in (0, len(values)):
            return np.array([0, 1], dtype=values.dtype).tolist(), ones.astype(np.intp)
    distinct, codes = factorize(values)
    if codes.min() < 0:
        raise ValueError(
            f"{name} is missing (NaN or None) at {rows_of(codes < 0)}. {_CENSORING}. "
            "Drop the rows only if they are missing purely by chance"
        )
    return distinct.tolist(), codes


def refuse_scores_as_labels(name: str, classes: list[Any]) -> None:
    fraction = next((c for c in classes if isinstance(c, float) and not c.is_integer()), None)
    if fraction is not None:
        raise ValueError(
            f"{name} must hold the true labels, but has continuous values such as {fraction:.6g}: "
            "are the labels and the scores swapped? Check the order of the arguments"
        )


def read_outcomes(name: str, y: Any, pos_label: Any = None, labels: Any = None) -> Flags:
    """Where the positive one of two labels occurs."""
    classes, codes = read_classes(name, y)
    if pos_label is None or len(classes) > 2:
        refuse_scores_as_labels(name, classes)
    shown = listed(classes)
    if len(classes) > 2:
        raise ValueError(
            f"{name} has {len(classes):,} classes ({shown}) for one column of scores: pass one "
            f"column for each class, or `{name} == label` to judge one class against the rest"
        )
    if pos_label is None:
        if not (set(classes) <= {0, 1} or set(classes) <= {-1, 1}):
            raise ValueError(
                f"{name} has the labels {shown}, so the class that the scores predict is "
                f"unclear: name it, as in pos_label={classes[-1]!r}"
            )
        pos_label = 1
    if pos_label in classes:
        return np.asarray(codes == classes.index(pos_label))
    same_kind = isinstance(pos_label, str) == isinstance(classes[0], str)
    if len(classes) == 2 or not (same_kind if labels is None else pos_label in labels):
        raise ValueError(f"pos_label={pos_label!r} is not a label of {name}, which has {shown}")
    return np.zeros(len(codes), dtype=bool)
