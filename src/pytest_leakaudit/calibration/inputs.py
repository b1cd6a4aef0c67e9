"""Outcomes, scores, weights and costs, validated once."""

from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.labels import check_same_order
from ..core.settings import finite_number
from ..core.tables import (
    Array,
    Rows,
    as_array,
    as_vector,
    factorize,
    is_missing,
    is_pandas,
    is_table,
)
from ..core.text import first_few

__tracebackhide__ = True

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Cost = tuple[float, float]

# Rounding in float32 sums and averages overshoots 0 and 1 by about this much.
_OVERSHOOT = 1e-6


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
        raise ValueError(f"{name} has {found} at {_rows_of(bad)}: drop or fill those rows")
    return numbers


def read_scores(name: str, scores: Any, length: int | None = None) -> Floats:
    """One column of finite numbers on any scale."""
    return read_numbers(name, as_vector(name, scores, length))


def read_probabilities(name: str, probabilities: Any) -> Floats:
    """One column of probabilities, or one for each class with rows that sum to 1."""
    values = as_array(probabilities) if is_table(probabilities) else as_vector(name, probabilities)
    if values.ndim == 1 and values.dtype == object and len(values) and is_table(values[0]):
        values = np.stack(values.tolist())  # a series of rows
    if values.ndim not in (1, 2):
        raise ValueError(
            f"{name} must be one dense column, or one for each class, got "
            f"{type(probabilities).__name__} of shape {np.shape(probabilities)}"
        )
    numbers = read_numbers(name, values[:, 0] if values.shape[1:] == (1,) else values)
    low, high = numbers.min(), numbers.max()
    if low < -_OVERSHOOT or high > 1 + _OVERSHOOT:
        way_out = "Pass logits or margins through a sigmoid or softmax, or use predict_proba"
        if low >= 0:
            way_out += "; divide percentages by 100; if these are labels, the arguments are swapped"
        raise ValueError(
            f"{name} must hold probabilities in [0, 1], but runs from {low:.7g} to {high:.7g}. "
            + way_out
        )
    if numbers.ndim == 2:
        _check_row_sums(name, numbers, half_precision=values.dtype == np.float16)
    return np.clip(numbers, 0, 1) if low < 0 or high > 1 else numbers


def _check_row_sums(name: str, probabilities: Floats, half_precision: bool) -> None:
    sums = probabilities.sum(axis=1)
    off = np.abs(sums - 1) > (2e-3 if half_precision else 1e-4)
    if off.any():
        raise ValueError(
            f"rows of {name} must sum to 1, but the sum is {sums[off][0]:.6g} at {_rows_of(off)}: "
            "pass every class's column, divide rounded values by their row's sum, or audit "
            "independent labels one column at a time"
        )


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
            f"{name} is missing (NaN or None) at {_rows_of(codes < 0)}: drop the rows whose "
            "outcome is unknown"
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
    shown = first_few([repr(label) for label in classes], 5)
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


def read_weights(sample_weight: Any, length: int) -> Floats:
    weights = read_scores("sample_weight", sample_weight, length)
    if weights.min() < 0:
        raise ValueError(
            f"sample_weight must not be negative, got {weights.min():g} at {_rows_of(weights < 0)}"
        )
    if not weights.any():
        raise ValueError("sample_weight is 0 for every row: at least one row must count")
    return weights


def read_cost(cost: Any) -> Cost | None:
    if cost is None:
        return None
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


def read_share(name: str, value: object, *, closed: bool = False) -> float:
    """A number between 0 and 1, which with `closed` may be either."""
    share = finite_number(name, value)
    if not (0 <= share <= 1 if closed else 0 < share < 1):
        raise ValueError(f"{name} must lie in {'[0, 1]' if closed else '(0, 1)'}, got {value!r}")
    return share


def check_aligned(**columns: Any) -> None:
    """Rows are paired by position; indexes that pair them another way are ambiguous."""
    indexed = [(name, values) for name, values in columns.items() if is_pandas(values)]
    for name, values in indexed[1:]:
        first_name, first = indexed[0]
        check_same_order(name, values, first, first_name)


def _rows_of(flags: Flags) -> str:
    rows = np.flatnonzero(flags if flags.ndim == 1 else flags.any(axis=1))
    return f"row{'s' if len(rows) > 1 else ''} {first_few(rows.tolist())}"
