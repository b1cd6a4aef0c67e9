"""What to change in a function that reads held-out labels."""

from collections.abc import Hashable

from scipy import sparse

from ...core.tables import column, column_names, factorize
from ..folds import is_forward_in_time
from ..runners.function.subject import FRAME_NAMES, SPLIT_NAMES
from ..trials import Fold
from .functions import FunctionInvestigation
from .investigation import Hit, affected_columns

# With more columns affected, a copy of the labels is not the whole leak.
_FEW_COLUMNS = 3


def repair(
    investigation: FunctionInvestigation, hits: list[Hit], folds: list[Fold], predicts: bool
) -> str:
    subject = investigation.runner.subject
    frames = subject.asks_for(FRAME_NAMES)
    if not predicts and (copies := _returned_copies(investigation, hits)):
        return (
            f"Column {copies[0]!r} is a copy of the labels: drop it, or list it in `ignore` "
            "if no model is given it."
        )
    if predicts:
        advice = (
            "Fit, tune and choose (epoch, seed, threshold) on the training rows only, with a "
            "validation slice of them if need be."
        )
    elif subject.asks_for({"X_train", "y_train", "train_df"}):
        advice = f"Fit this step on {'train_df' if frames else 'X_train, y_train'} only."
    else:
        rows = "df.iloc[train]" if frames else "X[train], y[train]"
        start = "Fit" if subject.asks_for(SPLIT_NAMES) else "Ask for `train` and fit"
        advice = f"{start} this step on {rows}."
    if is_forward_in_time(folds) and (len(folds) > 1 or not predicts):
        advice += " If these are lags of earlier labels, use assert_no_lookahead instead."
    return advice


def _returned_copies(investigation: FunctionInvestigation, hits: list[Hit]) -> list[Hashable]:
    affected = affected_columns(hits)
    if not 0 < len(affected) <= _FEW_COLUMNS:
        return []
    comparer, real = investigation.comparer, hits[0].probe.real
    part = investigation.real_output(real).parts[-1]
    if sparse.issparse(part.table) or (alignment := comparer.align(real, part)) is None:
        return []
    return [
        name
        for position, name in enumerate(column_names(part.table))
        if name in affected
        and len(factorize(values := column(part.table, position))[0]) > 1
        and comparer.labels.are_handed_back(values, real, alignment.rows)
    ]
