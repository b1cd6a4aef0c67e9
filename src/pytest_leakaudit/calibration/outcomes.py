"""The true labels, validated once."""

from typing import Any

import numpy as np
from scipy import sparse

from ..core.tables import Array, Rows, as_array, as_vector, factorize, is_table
from ..core.text import first_few
from .inputs import Flags, read_numbers, rows_of

_CENSORING = (
    "If outcomes are censored (follow-up ended early), dropping those rows biases every figure: "
    'pass censoring weights as sample_weight, as in "Censored outcomes" in docs/calibration.md'
)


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
