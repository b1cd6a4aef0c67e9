"""Checks for what no probe reaches: data that the code loads or looks up by itself."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...core.replacing import with_donated_cells
from ...core.seeds import generator
from ..probes.row_order import redrawn_rows
from ..runners.function.caller import Caller
from ..runners.function.recognition import reordered_labels
from ..trials import Fold, Trial
from .conclusions import Conclusion
from .functions import FunctionInvestigation
from .state_guards import carries_held_out_rows, carries_training_rows

_STREAM = 4


def unreached(
    investigation: FunctionInvestigation,
    real: Trial,
    trials: Sequence[Trial],
    kinds: Sequence[str],
    folds: Sequence[Fold] = (),
) -> Conclusion | None:
    """Inconclusive if the "labels" or "features" that `trials` changed have another way in."""
    doubt = carries_held_out_rows(investigation, real, trials, kinds)
    doubt = doubt or reads_own_data(investigation.runner, real, kinds)
    if not doubt and "labels" in kinds:
        doubt = _reads_reordered_labels(investigation, real)
    if doubt or len(folds) < 2:
        return doubt
    return carries_training_rows(investigation, real, trials, kinds, folds)


def reads_own_data(runner: Caller[Any], real: Trial, kinds: Sequence[str]) -> Conclusion | None:
    """Inconclusive if the code holds the true "labels" or "features" whatever its arguments are."""
    if runner.routes.spared:  # they may come from there, which the next round shows
        return None
    if runner.own_data.keys() & kinds:
        # Perfect predictions are the true labels too, and a table that is written and read back is
        # the true one, but not once every row is another.
        runner.recheck(redrawn_rows(runner.data, real.fold, ["labels", "features"], runner.seed))
    kind = next((kind for kind in kinds if kind in runner.own_data), None)
    return None if kind is None else _has_its_own(runner, kind, runner.own_data[kind])


def _reads_reordered_labels(investigation: FunctionInvestigation, real: Trial) -> Conclusion | None:
    """Inconclusive if the output depends on labels in an outer table that shares no key with X."""
    runner, labels = investigation.runner, investigation.data.labels
    for variable in runner.routes.unlabelled:
        if labels and (positions := reordered_labels(variable.value, labels)):
            donors = generator(runner.seed, _STREAM).permutation(runner.data.n_rows)
            baseline = investigation.real_output(real)
            with variable.bound_to(with_donated_cells(variable.value, positions, donors)):
                other = investigation.aside(replace(real, may_raise=True))
            if other and investigation.steady(investigation.comparer.differences(baseline, other)):
                return _has_its_own(runner, "labels", variable.name)
    return None


def _has_its_own(runner: Caller[Any], kind: str, name: str) -> Conclusion:
    return Conclusion(
        "inconclusive",
        f"`{runner.name}` has its own {kind}: `{name}` holds the true ones",
        f"No probe reaches that copy. Take the {kind} from the arguments, or audit code that loads "
        "its own data with assert_no_leakage.",
    )
