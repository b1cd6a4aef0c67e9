"""A whole experiment scores no better than chance once its labels mean nothing."""

import inspect
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ..core.audits import asserting, audit
from ..core.progress import Progress
from ..core.results import AuditResult, Figure
from ..core.seeds import Rng, generator, resolve_seed
from ..core.settings import finite_number, resolve_n_jobs, whole_number
from ..core.tables import Table, column_names, refill_rows
from .engine.chance_rule import DEFAULT_REPEATS, Estimate, Outcome, Rule
from .engine.conclusions import Conclusion
from .engine.guards import reads_own_data
from .engine.state_guards import kept_state
from .probes.permutations import Permuter
from .runners.function.caller import Caller
from .runners.function.inputs import absent_inputs, read_data
from .runners.function.subject import HELD_OUT_LABEL_NAMES, Subject, read_subject
from .trials import Data, Skipped, Trial

_OFFERED = ("X", "y", "groups", "seed", "tmp_path")
_PERMUTATION_STREAM, _REDRAW_STREAM = 1, 2
# A coarse score may be equal under two permutations by luck, but hardly under five.
_REDRAWN_CALLS = 5


@dataclass(frozen=True, kw_only=True)
class ChanceResult(AuditResult):
    """The verdict of `audit_chance_under_null`.

    Attributes
    ----------
    mean : float
        The mean of `scores`.
    interval : tuple of float or None
        The 99% t-interval of that mean.
    scores : tuple of float
        The score under each permutation that gave one.
    n_repeats : int
        How many permutations were run.
    chance, tolerance : float
        As they were given.
    advice : str or None
        What to change, unless it passed.
    seed : int
        Pass it as `rng` to repeat the audit.
    """

    kind: ClassVar[str] = "chance"

    mean: float
    interval: tuple[float, float] | None
    chance: float
    tolerance: float
    n_repeats: int
    seed: int
    advice: str | None
    _scores: tuple[float, ...]
    _moved_rows: bool

    @property
    def scores(self) -> tuple[float, ...]:
        """The score under each permutation."""
        return self._scores

    @property
    def figure(self) -> Figure:
        ends = self.interval
        interval = ends and (ends[0] - self.chance, ends[1] - self.chance)
        return Figure("gain over chance", self.mean - self.chance, interval)

    def details(self) -> Iterator[str]:
        interval = " [{:.3f}, {:.3f}]".format(*self.interval) if self.interval else ""
        yield (
            f"mean score {self.mean:.3f}{interval} over {len(self.scores)} permutations   "
            f"chance {self.chance:g} + tolerance {self.tolerance:g}"
        )
        if self.verdict == "pass" and self.interval and self.interval[1] > self.chance:
            yield f"a gain of up to {self.interval[1] - self.chance:.3f} could hide in the noise"
        if self.verdict == "pass" and self._moved_rows:
            yield "Labels moved between rows: pass groups= if a subject has several."
        if self.advice:
            yield f"{self.advice}   Reproduce with rng={self.seed}."


@audit
def audit_chance_under_null(
    fn: Callable[..., Any],
    X: Table,
    y: Any,
    *,
    chance: float,
    groups: Any = None,
    tolerance: float = 0.02,
    n_repeats: int | None = None,
    rng: Rng = None,
    n_jobs: int | None = None,
) -> ChanceResult:
    """Test that a whole experiment scores no better than chance on permuted labels.

    It fails when the mean score is provably above ``chance + tolerance``, and stops as soon as
    the answer is clear.

    Parameters
    ----------
    fn : callable
        ``fn(X, y)`` splits by itself and returns one score, higher being better. It may also ask
        for `groups`, `seed` and `tmp_path`.
    X : table
        The features, in any type that `fn` takes.
    y : array-like, str or list of str
        The labels, of one column or several, or their names in `X`. A row's labels move together.
    chance : float
        What an honest model scores on noise: 0.5 for ROC-AUC, 0 or less for R².
    groups : array-like or str, optional
        The subject of each row. Labels move between groups when each group has one label.
    tolerance : float, default 0.02
        The gain over `chance` that is allowed, in the score's own units.
    n_repeats : int, optional
        The most permutations to run; 300 by default.
    rng : int or numpy.random.Generator, optional
        Seeds the permutations and the experiment.
    n_jobs : int, optional
        The number of processes. The result is the same for any.

    Returns
    -------
    ChanceResult

    References
    ----------
    Ambroise and McLachlan (2002), "Selection bias in gene extraction on the basis of microarray
    gene-expression data", PNAS 99(10).

    Examples
    --------
    >>> X, y = np.random.default_rng(0).normal(size=(100, 50)), np.arange(100) % 2
    >>> def best_column(X, y):  # chosen and scored on the same rows
    ...     return ((X > 0) == y[:, None]).mean(axis=0).max()
    >>> audit_chance_under_null(best_column, X, y, chance=0.5).verdict
    'fail'
    """
    if finite_number("tolerance", tolerance) < 0:
        raise ValueError(f"tolerance must be 0 or more, got {tolerance!r}")
    most = DEFAULT_REPEATS if n_repeats is None else whole_number("n_repeats", n_repeats, minimum=1)
    rule = Rule(finite_number("chance", chance), float(tolerance), most)
    seed, n_jobs = resolve_seed(rng), resolve_n_jobs(n_jobs)
    if y is None:
        raise TypeError("y must be the labels or the name of their column, got None")
    data = read_data(X, y, groups)
    subject = _read_experiment(fn, data)
    assert data.labels is not None
    if data.labels.native is y and len(column_names(data.X)) < len(column_names(X)):
        # As in (df, df["label"]): a real run has that column, and must be seen to leave it out.
        inputs = {key: "df" if name == "X" else name for key, name in subject.inputs.items()}
        subject = replace(subject, inputs=inputs)
    runs = _NullRuns(Caller(subject, data, seed, _read_score), seed, n_jobs)
    outcome, estimate = runs.decide(rule)
    headline, advice = outcome.value
    facts = {"fn": f"`{subject.name}`", "mean": estimate.mean, "n_unscored": len(runs.errors)}
    found = Conclusion(outcome.verdict, headline.format(**facts), advice and advice.format(**facts))
    if found.verdict == "pass":  # unless some labels were out of the permutations' reach
        caller, first = runs.caller, runs.first_scored
        stale = kept_state(caller, first, HELD_OUT_LABEL_NAMES)
        found = stale or reads_own_data(caller, first, ["labels"]) or found
    return ChanceResult(
        verdict=found.verdict,
        headline=found.headline,
        notes=tuple(runs.notes(outcome, estimate, rule)),
        mean=estimate.mean,
        interval=estimate.interval if estimate.n > 1 else None,
        chance=rule.chance,
        tolerance=rule.tolerance,
        n_repeats=estimate.n_runs,
        seed=seed,
        advice=found.advice,
        _scores=tuple(runs.scores),
        _moved_rows=groups is None,
    )


assert_chance_under_null = asserting(audit_chance_under_null)


class _NullRuns:
    """Runs the experiment on permuted labels until the rule decides."""

    def __init__(self, caller: Caller[float | Skipped], seed: int, n_jobs: int) -> None:
        self.caller, self.data, self.seed, self.n_jobs = caller, caller.data, seed, n_jobs
        assert self.data.labels is not None
        self.permuter = Permuter(self.data.X, self.data.labels, self.data.group_codes)
        self.scores: list[float] = []
        self.errors: list[str] = []  # of the permutations that gave no score
        self.first_scored = self.permutation(0)

    def decide(self, rule: Rule) -> tuple[Outcome, Estimate]:
        outcome = None
        with Progress("chance under the null") as progress:
            # The looks fall at fixed counts, so the verdict is the same for any number of workers.
            while outcome is None:
                done = len(self.scores) + len(self.errors)
                trials = [self.permutation(n) for n in range(done, rule.next_look(done))]
                for score in self.caller.calls(trials, self.n_jobs):
                    self._add(score)
                    progress.advance()
                estimate = Estimate.of(self.scores, len(self.errors))
                outcome = rule.decide(estimate)
        above = estimate.mean > rule.chance + rule.tolerance
        if outcome is Outcome.CONSTANT and above and self._reads_labels(estimate.mean):
            return Outcome.ABOVE, estimate
        if outcome is Outcome.AT_CHANCE and not self.permuter.has_room:
            return Outcome.TOO_SMALL, estimate
        return outcome, estimate

    def notes(self, outcome: Outcome, estimate: Estimate, rule: Rule) -> Iterator[str]:
        yield from self.permuter.notes
        if self.errors:
            count = f"{len(self.errors)} of {estimate.n_runs}"
            yield f"{count} permutations gave no score ({self.errors[0]}), and were left out"
        deficit = rule.chance - estimate.mean
        if outcome is Outcome.AT_CHANCE and estimate.interval[1] < rule.chance - rule.tolerance:
            yield f"the mean is {deficit:.3f} below chance: a gain could hide if it should be lower"

    def permutation(self, repeat: int) -> Trial:
        source = self.permuter.source(generator(self.seed, _PERMUTATION_STREAM, repeat))
        name = f"permutation {repeat + 1} of the labels"
        return Trial(name, relabel=(self.permuter.rows, source))

    def _add(self, score: float | Skipped) -> None:
        """Noise may leave nothing to fit, as when a selector keeps no feature."""
        if not isinstance(score, Skipped):
            if not self.scores:
                self.first_scored = self.permutation(len(self.errors))
            self.scores.append(score)
            return
        true = Trial("the true labels")
        if not self.errors and isinstance(self.caller.call(true), Skipped):
            # The noise is not to blame, so the error is let out.
            self.caller.call(replace(self.permutation(len(self.scores)), may_raise=False))
        self.errors.append(score.error)

    def _reads_labels(self, constant: float) -> bool:
        """Whether a score that never moves is computed from the labels that it is given.

        With the rows of X redrawn, no subject predicts its own label any more, so the score moves
        from one permutation to the next. A perfect one may come from the labels alone.
        """
        length, rows = self.data.n_rows, self.permuter.rows
        donors = generator(self.seed, _REDRAW_STREAM).integers(length, size=length)
        edit = partial(refill_rows, donors=donors)
        trials = (replace(self.permutation(n), edit=edit) for n in range(_REDRAWN_CALLS))
        if len(set(map(self.caller.call, trials))) > 1:
            return True
        alike = Trial("equal labels", relabel=(rows, np.full_like(rows, rows[0])))
        return constant == 1 and self.caller.call(alike) != 1


def _read_experiment(fn: Any, data: Data) -> Subject:
    subject = read_subject(fn, _OFFERED, absent=absent_inputs(data), leading=("X", "y"))
    given = list(subject.inputs.values())
    if len(set(given)) < len(given):
        first = next(key for key, name in subject.inputs.items() if key != name)
        raise TypeError(
            f"`{subject.name}` requires `{first}` beside X and y: bind it first, as in "
            f"functools.partial({subject.name}, ...)"
        )
    if "y" in given:
        return subject
    parameters = list(inspect.signature(fn).parameters.values())[:2]
    if any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters):
        return Subject(lambda X, y: fn(X, y), subject.name, {"X": "X", "y": "y"})
    if "df" in subject.inputs:
        return read_subject(fn, (*_OFFERED, "df"), absent=absent_inputs(data))
    names = [parameter.name for parameter in parameters]
    if len(names) == 2 and names[1] not in _OFFERED:  # the labels have a default
        return replace(subject, inputs=subject.inputs | {names[0]: "X", names[1]: "y"})
    raise TypeError(
        f"`{subject.name}` takes no labels, so permuting them could change nothing. "
        "Write it as experiment(X, y), returning its score"
    )


def _read_score(returned: Any, trial: Trial) -> float | Skipped:
    try:
        if isinstance(returned, str | bytes):
            raise TypeError
        score = float(returned.item() if hasattr(returned, "item") else returned)
    except (TypeError, ValueError, RuntimeError):
        raise TypeError(
            f"fn must return one score, got {returned!r:.60}: return the mean of several scores, "
            "or audit predictions with assert_no_label_leakage"
        ) from None
    if not math.isfinite(score):
        if trial.may_raise:
            return Skipped(str(score))
        raise ValueError(
            f"fn returned {score} on {trial.name}. Stratify its split by the y passed in, so that "
            "every held-out part has each class"
        )
    return score
