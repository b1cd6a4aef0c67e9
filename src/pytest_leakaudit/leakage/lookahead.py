"""The lookahead audit: does a row's output use what is not yet known at its time?"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np

from ..core.audits import asserting, audit
from ..core.columns import in_time_order, read_row_values, read_times
from ..core.seeds import Rng, resolve_seed
from ..core.tables import Rows, Table, as_names, has_counting_index, index_of, n_rows, take_rows
from ..core.text import counted
from .compare.cells import EXACT, RUNNING, differing_columns
from .compare.comparer import Key, Policy
from .engine.added_times import AddedTimes
from .engine.conclusions import Conclusion
from .engine.functions import FunctionInvestigation, RerunResult, concluded, investigating
from .engine.investigation import Hit, affected_columns
from .engine.lines import leaking_lines
from .engine.responses import could_not_fail
from .engine.row_order import learn_row_order
from .engine.time_search import TimeSearch
from .label_times import first_usable_moments
from .probes.row_order import permuted_rows
from .probes.time_probes import TimeProbes
from .runners.function.inputs import absent_inputs, read_data
from .runners.function.runner import FunctionRunner
from .runners.function.subject import HELD_OUT_LABEL_NAMES, check_reaches, read_subject

Cause = Literal["features", "labels"]

_OFFERED = ("X", "y", "df", "seed", "tmp_path")
_EXPLANATIONS = {
    "labels": (
        "a label that is not yet known at the row's time",
        "Use only labels that became known strictly earlier: shift before you roll or accumulate, "
        "and by time where rows share one.",
    ),
    "features": (
        "features of later rows",
        "Use trailing windows, forward fills and expanding statistics, not centred windows, back "
        "fills or statistics of all rows.",
    ),
    "rows": (
        "later rows to decide which rows to keep",
        "Filter by what is known at each row's time.",
    ),
}


@dataclass(frozen=True, kw_only=True)
class LookaheadResult(RerunResult):
    """What `audit_no_lookahead` found: `columns`, `locations` and `n_calls`."""

    kind: ClassVar[str] = "lookahead"


@audit
def audit_no_lookahead(
    fn: Callable[..., Any],
    X: Table,
    y: Any = None,
    *,
    time: Any,
    label_delay: Any = None,
    label_time: Any = None,
    ignore: Hashable | Iterable[Hashable] = (),
    rng: Rng = None,
) -> LookaheadResult:
    """Test that each row uses only features up to its own time, and labels known before it.

    At several times, the later rows are removed or changed and the labels not yet known are
    replaced. The output of the rows up to that time must not move.

    Parameters
    ----------
    fn : callable
        Asks for `X`, `y`, `df`, `seed` or `tmp_path` by name, and returns features for all rows.
    X : table
        The features, or a frame that holds the labels too.
    y : array-like or column name, optional
        The labels.
    time : array-like or column name
        Each row's time: numbers or dates, in any order, with or without ties.
    label_delay : number, timedelta or pandas offset, optional
        How long a label takes to become known. A row may use it once more than that has passed.
    label_time : array-like or column name, optional
        In place of `label_delay`, when each label becomes known; missing if it is not yet. Only
        rows of a later time may use it.
    ignore : column name or list of them
        Output columns that are not compared, such as a target that looks ahead on purpose.
    rng : int or numpy.random.Generator, optional
        Seeds the choice of times.

    Returns
    -------
    LookaheadResult

    Examples
    --------
    >>> import numpy as np
    >>> X, days = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30)
    >>> audit_no_lookahead(lambda X: X.cumsum(axis=0), X, time=days).verdict
    'pass'
    >>> audit_no_lookahead(lambda X: X - X.mean(axis=0), X, time=days).verdict
    'fail'
    """
    seed = resolve_seed(rng)
    data = read_data(X, y)
    subject = read_subject(fn, _OFFERED, absent=absent_inputs(data))
    check_reaches(subject, "row", ("X", "y", "df"))
    times, moments = np.unique(read_times(time, X), return_inverse=True)
    if len(times) < 2:
        raise ValueError("time is the same for every row, so no row has a future")
    moments = moments.astype(np.int32)  # beside a narrow table, each such array counts
    known_from = moments + 1
    if not (label_delay is None and label_time is None):
        if y is None:
            raise ValueError("label_delay and label_time are about labels: pass y as well")
        clock = in_time_order("time", read_row_values("time", time, X))
        known_from = first_usable_moments(clock, X, label_delay, label_time)
    reads_labels = subject.asks_for(HELD_OUT_LABEL_NAMES)
    plan = TimeProbes(data, times, moments, known_from if reads_labels else None, seed)

    policy = Policy(frozenset(as_names(ignore)), RUNNING, forward_in_time=True, units=moments)
    real = plan.true.real
    with investigating(FunctionRunner(subject, data, seed), policy, real) as investigation:
        permuted = permuted_rows(None, [np.arange(data.n_rows)], data.n_rows, seed)
        learn_row_order(investigation, real, permuted)
        del permuted
        judge = partial(_judge, investigation, plan, time)
        conclusion = concluded(investigation, judge)
    return LookaheadResult.of(conclusion, investigation, seed)


assert_no_lookahead = asserting(audit_no_lookahead)


def _judge(investigation: FunctionInvestigation, plan: TimeProbes, time: Any) -> Conclusion:
    real = investigation.real_output(plan.true.real)
    if investigation.comparer.align(real.trial, real.parts[0]) is None:
        added = AddedTimes(investigation, time, plan.times[plan.moments])
        if len(rows := added.rows_before_added_ones(real)):
            added.count_as("before")
            search = TimeSearch(investigation, plan)
            search.run_on_features(plan.moments[rows])
            if hits := search.proven():
                return _failure(search, hits)
            added.count_as("after")
    del real
    for _ in range(2):  # a difference that reruns explain, as by a warm-up, may have masked one
        search = TimeSearch(investigation, plan)
        search.run()
        if (hits := search.proven()) or not search.sightings or investigation.noisy:
            break
    return _failure(search, hits) if hits else _nothing_found(search, isinstance(time, str | int))


def _failure(search: TimeSearch, hits: list[Hit]) -> Conclusion:
    """Change labels and features apart, to say which are the cause and where each leak enters."""
    investigation, plan = search.investigation, search.plan
    sightings = {sighting.probe: sighting for sighting in search.sightings}
    causes: dict[Cause, list[Hit]] = {"labels": [], "features": []}
    explained: set[Key] = set()
    for hit in hits:
        if explained.issuperset(hit.keys):
            continue
        explained.update(hit.keys)
        for cause, probe in zip(causes, search.apart(sightings[hit.probe]), strict=True):
            found = investigation.screen([probe] if probe else [])
            causes[cause] += [one for one in found if set(one.keys) & set(hit.keys)]
    lines = [leaking_lines(investigation, found, cause) for cause, found in causes.items()]
    locations = tuple(dict.fromkeys(location for found, _ in lines for location in found))
    no_line = () if locations else tuple(dict.fromkeys(n for _, notes in lines for n in notes))

    named: list[str] = [cause for cause, found in causes.items() if found] or ["features"]
    if not (affected_columns(hits) or causes["labels"]):
        named = ["rows"]
    what, advice = zip(*(_EXPLANATIONS[cause] for cause in named), strict=True)
    row = np.argmax(plan.moments == sightings[hits[0].probe].cut)
    headline = f"`{investigation.name}` uses {', and '.join(what)} (seen at the time of row {row})"
    if all(sightings[hit.probe].world is not plan.true for hit in hits):
        no_line += (f"X as it is hides this leak, which shows once {hits[0].probe.real.name}",)
    return Conclusion(
        "fail", headline, " ".join(advice), no_line, affected_columns(hits), locations
    )


def _nothing_found(search: TimeSearch, has_time_column: bool) -> Conclusion:
    investigation, plan = search.investigation, search.plan
    name, part = investigation.name, investigation.real_output(plan.true.real).parts[0]
    alignment = investigation.comparer.align(plan.true.real, part)
    if alignment is None or not alignment.sure.all():
        rows = investigation.comparer.signatures(part, part)
        unmatched = not (rows and rows.mostly_distinct and len(rows.left) == len(plan.moments))
    else:
        X = investigation.data.X
        unmatched = not has_time_column and _may_be_a_lead(part.table, X, alignment.rows)
    if unmatched:
        return Conclusion(
            "inconclusive",
            f"the rows that `{name}` returns cannot be matched to their times",
            "Return every row in the order given, or keep the index or an id column.",
        )
    cuts = f"{len(search.cuts):,} of {counted(plan.n_moments, 'time')}"
    headline = f"`{name}` does not look ahead (cut at {cuts})"
    doubt = could_not_fail(investigation, plan.true.real, search.samples(), ["labels", "features"])
    return doubt or Conclusion("pass", headline)


def _may_be_a_lead(table: Table, X: Table, rows: Rows) -> bool:
    """X less its first rows, with no index or time to tell, is also X shifted back."""
    has_index = index_of(table) is not None and not has_counting_index(table)
    if has_index or not 0 < len(rows) < n_rows(X):
        return False
    tail = np.arange(n_rows(X) - len(rows), n_rows(X))
    return np.array_equal(rows, tail) and not differing_columns(table, take_rows(X, tail), EXACT)
