"""Checks that a function responds to its inputs at all, or else no probe could have failed it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core.lending import TALL
from ...core.tables import n_rows, take_rows
from ...core.text import first_few
from ..probes.row_order import redrawn_rows
from ..trials import Fold, Output, Trial
from .conclusions import Conclusion
from .functions import FunctionInvestigation
from .guards import unreached

SEED_IT = "Seed its generators from the `seed` argument"


def responds(investigation: FunctionInvestigation, real: Trial, changed: Trial) -> bool:
    """Whether a steady column shows the change. To raise over it is to have read it."""
    baseline = _thinned(investigation.real_output(real))
    investigation.release_large_output()
    if (other := investigation.aside(changed)) is None:
        return True
    differing = investigation.comparer.changed_in_place(baseline, _thinned(other))
    return bool(investigation.steady(differing))


def _thinned(output: Output) -> Output:
    """A change of every row shows in some thousands of them as well as in all."""
    rows = [np.arange(0, n := n_rows(part.table), n // TALL + 1) for part in output.parts]
    pairs = zip(output.parts, rows, strict=True)
    return replace(output, parts=tuple(replace(p, table=take_rows(p.table, r)) for p, r in pairs))


def responds_to(investigation: FunctionInvestigation, real: Trial, kind: str) -> bool:
    """Whether the output changes with the "features", or the "labels"."""
    redrawn = redrawn_rows(investigation.data, real.fold, [kind], investigation.runner.seed)
    return responds(investigation, real, replace(redrawn, is_check=True))


def ignores_features(investigation: FunctionInvestigation) -> Conclusion:
    return Conclusion(
        "inconclusive",
        f"what `{investigation.name}` returns does not change when X does",
        "It may return a cached result or read an old file, and then no probe reaches it. Turn "
        "the cache off, and write files under the `tmp_path` argument.",
    )


def too_noisy(investigation: FunctionInvestigation, or_else: str) -> Conclusion:
    columns = first_few(sorted({str(name) for _, name in investigation.noisy}))
    headline = f"reruns of `{investigation.name}` on the same input differ in: {columns}"
    return Conclusion("inconclusive", headline, f"{SEED_IT}, or {or_else}.")


def could_not_fail(
    investigation: FunctionInvestigation,
    real: Trial,
    trials: Sequence[Trial],
    kinds: Sequence[str],
    folds: Sequence[Fold] = (),
) -> Conclusion | None:
    """For an audit of features in which no probe changed the output: why it may not pass.

    The code accepted `trials`, which change these `kinds` of data: "features", or "labels" too.
    """
    if investigation.noisy:
        return too_noisy(investigation, "list those columns in `ignore`")
    if not trials:
        headline = f"`{investigation.name}` raised on every changed input"
        advice = "Have it accept other values and fewer rows, and check its inputs elsewhere."
        return Conclusion("inconclusive", headline, advice)
    if doubt := unreached(investigation, real, trials, kinds, folds):
        return doubt
    if any(responds_to(investigation, real, kind) for kind in kinds):  # lags of labels need no X
        return None
    return ignores_features(investigation)
