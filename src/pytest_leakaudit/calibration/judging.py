"""Judge each question: on all rows, near each score of `at`, and in each slice of `by`."""

import math
from dataclasses import replace

import numpy as np

from ..core.tables import Rows
from .bins import Bin, bin_near, bin_of, reliability_table
from .cases import Cases
from .gate import examine
from .result import Miscalibration, Slice, score_range
from .sample import Rules, SortedSample

# How alpha is divided among the parts that are asked for: most to all rows, least to a window.
_OVERALL, _AT, _BY = 3, 1, 2
_MOST_FINDINGS = 3  # of one test


class Judgement:
    """What has been found so far. Its p-values are adjusted for all that is to be tested.

    Each of `slices`, whose rows are `members`, comes to hold its worst test over the questions.
    """

    def __init__(self, rules: Rules, slices: list[Slice], members: list[Rows]) -> None:
        self.rules, self.slices = rules, slices
        self.checked = {n: rows for n, rows in enumerate(members) if slices[n].verdict == "pass"}
        self.checked_scores: set[float] = set()
        self.p_value = 1.0
        self.findings: dict[Miscalibration, float] = {}  # with logs of p, which do not underflow
        self.uncertified: list[str] = []

    def judge(
        self, name: str, unsorted: Cases, sample: SortedSample, share: float, checked: bool = True
    ) -> tuple[float, list[Bin]]:
        """Spend `share` of alpha on a question. Returns its p-value on all rows, and what is off.

        A question that has too few events to be `checked` can still fail, but is not certified.
        """
        at, slices = self.rules.at, self.checked
        share /= _OVERALL + _AT * bool(at) + _BY * bool(slices)
        p_value, offending = self._test(name, sample, share * _OVERALL, checked)

        for score in at:
            window, rows = bin_near(sample, score)
            if window.count:
                part, its_share = sample.part(sample.cases[rows]), share * _AT / len(at)
                offending += self._test(name, part, its_share, not window.thin, window)[1]
            if not window.thin:
                self.checked_scores.add(score)

        for position, members in slices.items():
            worst, part = self.slices[position], sample.part(unsorted[members].sorted())
            where = ", ".join(filter(None, [name, worst.name]))
            found = self._test(where, part, share * _BY / len(slices), checked)
            if worst.p_value is None or found[0] < worst.p_value:
                self.slices[position] = with_test(worst, part, *found)
        return p_value, offending

    def _test(
        self, where: str, part: SortedSample, share: float, checked: bool, window: Bin | None = None
    ) -> tuple[float, list[Bin]]:
        # All bins must be proven at once, so their intervals need no widening.
        if self.rules.certify and checked:
            self.uncertified += [
                f"{score_range(b)} in {where}" if where else score_range(b)
                for b in ([window] if window else reliability_table(part))
                if b.allowance is not None and b.largest_error > b.allowance
            ]
        log_p, suspects = examine(part, mean_only=window is not None)
        p_value = math.exp(min(log_p - math.log(share), 0))
        self.p_value = min(self.p_value, p_value)

        # A slope or a wave may be proven though no range is: the strongest range stands for it.
        offending = []
        for rank, suspect in enumerate(suspects[:_MOST_FINDINGS]):
            adjusted = min((suspect.log_p if rank else log_p) - math.log(share), 0)
            if math.exp(adjusted) <= self.rules.alpha:
                offending.append(replace(window or bin_of(part, suspect.rows), offending=True))
                finding = Miscalibration(
                    where=where,
                    direction="too low" if suspect.above else "too high",
                    scores=offending[-1],
                    p_value=math.exp(adjusted),
                )
                self.findings[finding] = adjusted
        return p_value, offending


def untested_slice(name: str, part: SortedSample, checked: bool) -> Slice:
    cases = part.cases
    return Slice(
        name=name,
        verdict="pass" if checked else "inconclusive",
        count=len(cases),
        positives=int(np.count_nonzero(cases.outcomes)),
        predicted=cases.mean(cases.scores),
        observed=cases.mean(cases.outcomes),
        interval=bin_of(part).interval if checked else (0.0, 1.0),
        p_value=None,
    )


def with_test(untested: Slice, part: SortedSample, p_value: float, offending: list[Bin]) -> Slice:
    if p_value > part.rules.alpha:
        return replace(untested, p_value=p_value)
    bins = reliability_table(part, offending) if offending else ()
    return replace(untested, verdict="fail", p_value=p_value, bins=bins)
