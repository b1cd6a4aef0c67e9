"""The preprocessing audit: do held-out features shape what other rows get?"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from itertools import compress
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from ..core.audits import asserting, audit
from ..core.seeds import Rng, resolve_seed
from ..core.tables import Table, as_names
from ..core.text import counted, first_few
from .compare.comparer import Policy
from .engine.conclusions import Conclusion
from .engine.functions import FunctionInvestigation, RerunResult, concluded, investigating
from .engine.held_out_search import HeldOutSearch
from .engine.investigation import Hit, affected_columns
from .engine.lines import leaking_lines
from .engine.responses import could_not_fail
from .folds import is_forward_in_time, make_folds
from .probes.held_out_probes import HeldOutProbes
from .runners.function.inputs import absent_inputs, read_data
from .runners.function.runner import FunctionRunner
from .runners.function.subject import (
    HELD_OUT_FEATURE_NAMES,
    SPLIT_NAMES,
    check_reaches,
    read_subject,
)
from .trials import Fold

# One fold for the true table, and one for each other kind of probe.
_MOST_FOLDS = 5


@dataclass(frozen=True, kw_only=True)
class PreprocessingResult(RerunResult):
    """What `audit_no_preprocessing_leakage` found: `columns`, `locations` and `n_calls`."""

    kind: ClassVar[str] = "preprocessing"


@audit
def audit_no_preprocessing_leakage(
    fn: Callable[..., Any],
    X: Table,
    y: Any = None,
    *,
    cv: Any = 5,
    groups: Any = None,
    ignore: Hashable | Iterable[Hashable] = (),
    rng: Rng = None,
) -> PreprocessingResult:
    """Test that held-out features shape neither the training rows' output nor each other's.

    The features of some held-out rows are changed, and no other row's output may move. That is
    also tried on altered tables, in which an idle imputer or a stable choice has work to do.

    Parameters
    ----------
    fn : callable
        The step to audit, written as for `audit_no_label_leakage`. It need not ask for labels.
    X : table
        The features, or a frame that holds the labels too.
    y : array-like or column name, optional
        The labels, which reach `fn` unchanged.
    cv : int, splitter or list of (train, test), default 5
        The split. Only for a number does the audit also try other splits.
    groups : array-like or column name, optional
        Rows of one group stay on one side, and may shape each other's output.
    ignore : column name or list of them
        Output columns that are not compared.
    rng : int or numpy.random.Generator, optional
        Seeds the split and the probes.

    Returns
    -------
    PreprocessingResult

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(50, 3))
    >>> audit_no_preprocessing_leakage(lambda X: X - X.mean(axis=0), X).verdict
    'fail'
    >>> audit_no_preprocessing_leakage(lambda X, train: X - X[train].mean(axis=0), X).verdict
    'pass'
    """
    seed = resolve_seed(rng)
    data = read_data(X, y, groups)
    subject = read_subject(fn, absent=absent_inputs(data))
    check_reaches(subject, "feature", HELD_OUT_FEATURE_NAMES)
    folds = make_folds(cv, data.X, data.labels, data.group_codes, seed)
    folds = [folds[f] for f in np.unique(np.linspace(0, len(folds) - 1, _MOST_FOLDS).astype(int))]
    plan = HeldOutProbes(data, seed, isinstance(cv, Integral), subject.asks_for(SPLIT_NAMES))

    policy = Policy(frozenset(as_names(ignore)), units=data.group_codes)
    real = plan.baseline(folds[0])
    with investigating(FunctionRunner(subject, data, seed), policy, real) as investigation:
        conclusion = concluded(investigation, lambda: _judge(investigation, plan, folds))
    return PreprocessingResult.of(conclusion, investigation, seed)


assert_no_preprocessing_leakage = asserting(audit_no_preprocessing_leakage)


def _judge(
    investigation: FunctionInvestigation, plan: HeldOutProbes, folds: list[Fold]
) -> Conclusion:
    returned = investigation.real_output(plan.baseline(folds[0])).column_names
    search = HeldOutSearch(investigation, plan)
    search.run(folds)
    if hits := investigation.prove(probes := list(search.probes)):
        return _failure(search, hits, folds, returned)
    changed = [probe.trial for probe in investigation.ran(probes) if probe.watch is not None]
    doubt = could_not_fail(investigation, plan.baseline(folds[0]), changed, ["features"], folds)
    return doubt or _pass(search)


def _pass(search: HeldOutSearch) -> Conclusion:
    name, ran = (
        search.investigation.name,
        counted(len(search.investigation.ran(search.probes)), "probe"),
    )
    headline = f"held-out features do not shape what `{name}` gives other rows ({ran})"
    if not (untried := list(compress(search.plan.features.names, search.without_gaps))):
        return Conclusion("pass", headline)
    note = f"`{name}` refuses gaps in some columns, and these were not tried alone: "
    return Conclusion("pass", headline, notes=(note + first_few(untried),))


def _failure(
    search: HeldOutSearch, hits: list[Hit], folds: list[Fold], returned: set[Hashable]
) -> Conclusion:
    investigation = search.investigation
    name = investigation.name
    sides = {side for hit in hits for side, _ in hit.keys}
    advice = (
        "Fit scalers, imputers, encoders and vocabularies on the training rows only, and apply "
        "them unchanged to each held-out row; give get_dummies fixed categories."
    )
    if not investigation.runner.reader.asks_for_split:
        advice = f"Ask for `train`. {advice}"
    if all(hit.probe.watch is None for hit in hits):
        headline = f"what `{name}` gives a held-out row depends on the order of the held-out rows"
        advice = "Treat each held-out row by itself, as it will be treated in use."
    elif sides == {"test"}:
        headline = f"what `{name}` gives a held-out row depends on the other held-out rows"
    else:
        headline = f"held-out features shape what `{name}` gives the other rows"
    if is_forward_in_time(folds) and len(folds) > 1:
        advice += " If these are lags or windows, use assert_no_lookahead instead."
    worlds = [search.probes[hit.probe] for hit in hits]
    notes = (f"X as it is hides this leak, which shows once {worlds[0]}",) if all(worlds) else ()
    changed = [hit for hit in hits if hit.probe.trial.rows is None]
    locations, no_line = leaking_lines(investigation, changed, "features")
    columns = tuple(column for column in affected_columns(hits) if column in returned)
    headline += f" ({counted(len(hits), 'probe')})"
    return Conclusion("fail", headline, advice, notes + no_line, columns, locations)
