"""Choose a calibrator on the calibration rows, and report every candidate on the test rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.results import to_builtins
from ..core.seeds import Rng, generator, resolve_seed
from ..core.tables import Rows
from .calibrators import IsotonicCalibrator, SigmoidCalibrator
from .cases import Cases
from .inputs import Cost, Floats, read_cost, read_scores
from .questions import read_binary
from .scores import Losses, losses

__tracebackhide__ = True

# From the simplest to the most flexible.
_CALIBRATORS = {"none": None, "sigmoid": SigmoidCalibrator, "isotonic": IsotonicCalibrator}
_FOLDS = 5
_FEWEST_SHARED = 20


@dataclass(frozen=True, kw_only=True)
class CalibratorComparison:
    """Each candidate's losses, and the one to use.

    `cross_validated` is the log loss that chose, and `standard_error` that of the best one.
    `predict` applies the chosen calibrator, as fitted on all the calibration rows.
    """

    chosen: str
    calibration: Mapping[str, Losses]
    test: Mapping[str, Losses]
    cross_validated: Mapping[str, float]
    standard_error: float
    _map: Callable[[Any], Floats] = field(repr=False, compare=False)

    def predict(self, scores: Any) -> Floats:
        return self._map(scores)

    def to_dict(self) -> dict[str, Any]:
        """The comparison as strict JSON data."""
        return dict(to_builtins(self))

    def __str__(self) -> str:
        figures = "brier / log loss" + (" / cost" if self.test["none"].cost is not None else "")
        lines = [
            f"chosen: {self.chosen}, the simplest within one standard error "
            f"({self.standard_error:.3f}) of the best cross-validated log loss",
            f"{'':8}  cross-validated  {'calibration rows':23}  test rows ({figures})",
            *(
                f"{name:8}  {loss:<15.3f}  {self.calibration[name]!s:23}  {self.test[name]}"
                for name, loss in self.cross_validated.items()
            ),
        ]
        return "\n  ".join(lines)


def compare_calibrators(
    *,
    calibration: tuple[Any, Any],
    test: tuple[Any, Any],
    cost: tuple[float, float] | None = None,
    rng: Rng = None,
    pos_label: Any = None,
) -> CalibratorComparison:
    """Fit "none", "sigmoid" and "isotonic" on `calibration`, a pair of labels and probabilities.

    The choice is the simplest within one standard error of the best log loss, cross-validated
    inside the calibration rows. The `test` rows only report.
    """
    prices, seed = read_cost(cost), resolve_seed(rng)
    fitting = _read_pair("calibration", calibration, pos_label)
    held_out = _read_pair("test", test, pos_label)
    _refuse_shared_rows(fitting, held_out)
    _refuse_shared_rows(_as_float32(fitting), _as_float32(held_out))
    positives = int(fitting.outcomes.sum())
    if min(positives, len(fitting) - positives) < 2:
        raise ValueError(
            f"calibration has {positives:,} positives among {len(fitting):,} rows: "
            "cross-validation needs at least 2 rows of each class"
        )

    # Dealing shuffled rows out class by class stratifies, even with fewer positives than folds.
    order = generator(seed).permutation(len(fitting))
    folds = np.empty(len(fitting), dtype=np.intp)
    folds[order[np.argsort(fitting.outcomes[order], kind="stable")]] = (
        np.arange(len(folds)) % _FOLDS
    )
    out_of_fold = {name: _out_of_fold_loss(name, fitting, folds) for name in _CALIBRATORS}
    means = {name: float(loss.mean()) for name, loss in out_of_fold.items()}
    best = min(means, key=means.__getitem__)
    standard_error = float(out_of_fold[best].std(ddof=1) / np.sqrt(len(fitting)))
    chosen = next(name for name, mean in means.items() if mean <= means[best] + standard_error)

    maps = {name: _fit(name, fitting) for name in _CALIBRATORS}
    return CalibratorComparison(
        chosen=chosen,
        calibration=_losses_on(fitting, maps, prices),
        test=_losses_on(held_out, maps, prices),
        cross_validated=means,
        standard_error=standard_error,
        _map=maps[chosen],
    )


def _read_pair(name: str, pair: Any, pos_label: Any) -> Cases:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise TypeError(f"{name} must be a pair (labels, probabilities), got {pair!r:.80}")
    try:
        return read_binary(pair[0], pair[1], "scores", pos_label).sorted()
    except (TypeError, ValueError) as error:
        raise type(error)(f"in {name}=(y_true, scores): {error}") from None


def _refuse_shared_rows(first: Cases, second: Cases) -> None:
    """Tied scores recur by chance, so only a score that each side holds once marks a row."""
    shared = len(first)
    if not (
        np.array_equal(first.scores, second.scores)
        and np.array_equal(first.outcomes, second.outcomes)
    ):
        ours, theirs = (_untied(cases) for cases in (first, second))
        _, left, right = np.intersect1d(ours.scores, theirs.scores, True, return_indices=True)
        agreeing = ours.outcomes[left] == theirs.outcomes[right]
        shared = len(left)
        many = shared >= max(_FEWEST_SHARED, min(len(first), len(second)) / 2)
        if not (many and agreeing.all()):
            return
    raise ValueError(
        f"calibration and test hold the same rows ({shared:,} of them), and a calibrator always "
        "looks good on its own rows: split the rows, and give each part once"
    )


def _as_float32(cases: Cases) -> Cases:
    return Cases(cases.scores.astype(np.float32).astype(np.float64), cases.outcomes).sorted()


def _untied(cases: Cases) -> Cases:
    rises = np.concatenate([[True], np.diff(cases.scores) > 0, [True]])
    return cases[np.flatnonzero(rises[:-1] & rises[1:])]


def _fit(name: str, cases: Cases) -> Callable[[Any], Floats]:
    calibrator = _CALIBRATORS[name]
    return (
        _unchanged if calibrator is None else calibrator().fit(cases.scores, cases.outcomes).predict
    )


def _unchanged(scores: Any) -> Floats:
    return read_scores("scores", scores).copy()


def _out_of_fold_loss(name: str, cases: Cases, folds: Rows) -> Floats:
    predicted = np.empty(len(cases))
    for fold in range(min(_FOLDS, len(cases))):
        held_out = folds == fold
        predicted[held_out] = _fit(name, cases[np.flatnonzero(~held_out)])(cases.scores[held_out])
    return losses(cases.outcomes, predicted, None)["log_loss"]


def _losses_on(
    cases: Cases, maps: Mapping[str, Callable[[Any], Floats]], cost: Cost | None
) -> dict[str, Losses]:
    return {
        name: Losses.mean_of(losses(cases.outcomes, predict(cases.scores), cost))
        for name, predict in maps.items()
    }
