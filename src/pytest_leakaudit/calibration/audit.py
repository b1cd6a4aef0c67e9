"""Fail when probabilities are provably further from the truth than an allowance."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from ..core.audits import asserting, audit
from .bins import bin_near, reliability_table
from .clustering import effective_rows
from .figures import Figures
from .inputs import check_aligned, read_cost
from .judging import Judgement, untested_slice, with_test
from .losses import cost_table, incurred, threshold_for
from .predictions import read_predictions, with_design
from .result import CalibrationResult as CalibrationResult
from .sample import Rules, SortedSample
from .slices import by_columns, read_slices
from .verdict import caveats, conclude

_MOST_FINDINGS = 20
_TOP_LABEL_SHARE = 0.5  # of alpha: with many classes only the top label shows overconfidence


@audit
def audit_calibrated(
    y_true: Any,
    y_prob: Any,
    *,
    tolerance: float = 0.02,
    alpha: float = 0.05,
    n_bins: int = 10,
    strategy: Literal["quantile", "uniform"] = "quantile",
    min_bin_count: int = 20,
    at: float | Sequence[float] | None = None,
    by: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    pos_label: Any = None,
    labels: Any = None,
    cost: tuple[float, float] | None = None,
    certify: bool = False,
) -> CalibrationResult:
    """Check that cases scored near p come true about p of the time.

    Fails when an error beyond the allowance ``tolerance × max(4p(1−p), 4π(1−π))`` is proven, π
    being the prevalence. With too few rows or events the verdict is inconclusive.

    Parameters
    ----------
    y_true : array-like
        A label for each row, or a 0/1 column for each class (one-hot) or label (multi-label).
    y_prob : array-like
        One column of probabilities, or one for each class or label. Rows are paired by position.
    tolerance : float, default 0.02
        The error that is allowed where classes are balanced.
    alpha : float, default 0.05
        A model within the allowance fails at most this often. Intervals cover ``1 − alpha``.
    n_bins : int, default 10
        The bins of the reliability table. The test does not depend on them.
    strategy : {"quantile", "uniform"}
        Bins of equal weight, or of equal width. Tied scores share a bin.
    min_bin_count : int, default 20
        Fewer effective rows make a bin thin and a slice unchecked. A pass needs `n_bins` times as
        many.
    at : float or sequence of float, optional
        Scores whose neighbours are judged too: those within 0.05, or within half the distance to
        0 or 1 if that is less.
    by : array-like, mapping of str to array-like, or data frame, optional
        Each value is a slice that is judged too. Dates are cut into calendar periods.
    groups : array-like, optional
        Equal values mark rows that are not independent, such as one patient's visits.
    sample_weight : array-like, optional
        Inverse sampling probabilities, on any scale; not counts. Rows of weight 0 are left out.
    pos_label : label, optional
        The class that one column predicts; not needed for 0/1, −1/1 or bool. With two columns,
        the class that the figures describe: by default 1, or else the second.
    labels : array-like, optional
        The class of each column. By default a data frame's column names if they are the labels,
        else the sorted labels; where a class is absent, integer labels count the columns from 0.
    cost : (fp, fn), optional
        The costs of a false positive and of a false negative. Adds the threshold, and the cost
        per case of acting on it.
    certify : bool, default False
        Pass only when every bin is proven to be within the allowance.

    Returns
    -------
    CalibrationResult

    References
    ----------
    Van Calster and others (2016). A calibration hierarchy for risk models was defined: from utopia
    to empirical data. Journal of Clinical Epidemiology 74.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> risk = rng.random(2000)
    >>> y = rng.random(2000) < risk
    >>> audit_calibrated(y, risk).verdict
    'pass'
    >>> halved = audit_calibrated(y, risk / 2)
    >>> halved.verdict, halved.findings[0].direction, round(halved.oe_ratio)
    ('fail', 'too low', 2)
    """
    rules = Rules(tolerance, alpha, n_bins, strategy, min_bin_count, at, certify)
    columns = by_columns(by)
    named = {f"by[{name!r}]": values for name, values in columns.items()}
    check_aligned(y_true=y_true, y_prob=y_prob, groups=groups, sample_weight=sample_weight, **named)
    given = read_predictions(y_true, y_prob, pos_label, labels)
    data, kept = with_design(given, sample_weight, groups)
    prices = read_cost(cost, data.classes)
    slices = read_slices(columns, kept, len(given))

    # Pooled labels only describe, so there the first label says what the rows are worth.
    rows = next(data.by_class())[1] if data.is_multi_label else data.overall()
    of_rows = SortedSample.of(rows, rules)
    overall = SortedSample.of(data.overall(), rules) if data.is_multi_label else of_rows
    untested = []
    for name, members in slices:
        checked = effective_rows(rows[members], of_rows.correlation) >= rules.min_bin_count
        part = overall.part(data.take(members).overall().sorted())
        untested.append(untested_slice(name, part, checked))

    judgement = Judgement(rules, untested, [members for _, members in slices])
    own_share = 0 if data.is_multi_label else _TOP_LABEL_SHARE if data.classes else 1
    offending = judgement.judge(data.subject, rows, overall, own_share)[1] if own_share else []
    bins = reliability_table(overall, offending)
    figures, classes, judged_bins = Figures(data), [], list(bins if own_share else ())
    for name, unsorted in data.by_class():
        sample = SortedSample.of(unsorted, rules)
        checked, share = not sample.is_rare(), (1 - own_share) / len(data.classes)
        found = judgement.judge(name, unsorted, sample, share, checked)
        classes.append(with_test(untested_slice(name, sample, checked), sample, *found))
        figures.add_class(unsorted, sample.cases)
        if data.is_multi_label:
            judged_bins += reliability_table(sample)

    n_effective = effective_rows(of_rows.cases, of_rows.correlation)
    findings = sorted(judgement.findings, key=judgement.findings.__getitem__)
    result = CalibrationResult(
        verdict="fail",
        headline="",
        p_value=judgement.p_value,
        findings=tuple(findings[:_MOST_FINDINGS]),
        hidden_error=max((b.largest_error for b in judged_bins if not b.thin), default=None),
        subject=data.subject,
        bins=bins,
        at=tuple(bin_near(overall, score)[0] for score in rules.at),
        slices=tuple(judgement.slices),
        classes=tuple(classes),
        tolerance=rules.tolerance,
        alpha=rules.alpha,
        n_rows=len(data),
        effective_rows=n_effective,
        prevalence=overall.prevalence,
        ece=sum(b.share * abs((b.observed or 0) - (b.predicted or 0)) for b in bins),
        threshold=prices and threshold_for(prices),
        cost=prices and rows.mean(incurred(cost_table(rows.scores, prices), rows.outcomes)),
        **figures.complete(overall, n_effective),
        _sample=overall,
    )
    verdict, headline = conclude(result, judgement, data, overall)
    notes = (*caveats(result, judgement, overall.cases), *data.notes)
    return replace(result, verdict=verdict, headline=headline, notes=notes)


assert_calibrated = asserting(audit_calibrated)
