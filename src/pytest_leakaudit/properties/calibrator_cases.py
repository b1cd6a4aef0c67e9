"""What calibrators are fitted on: strategies for the search, and the pinned examples.

Scores are probabilities here; `as_logits` converts a case.
"""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from hypothesis import strategies as st
from scipy.special import expit, logit

from ..core.tables import Array
from ..strategies import probabilities, raw_scores, scored_labels
from .engine import Examples

_MANY_ROWS = 4000  # so that a calibrator's own smoothing is small beside the limits
_GRID = st.sampled_from([0.5, 0.2, 0.8, 0.05, 0.1, 0.3, 0.4, 0.6, 0.7, 0.9, 0.95])
_EDGES = np.array([0.9, 0.0, 0.5, 1.0, 0.02, 0.3, 0.7, 0.3, 1e-300, 1 - 1e-16])


class Fit(NamedTuple):
    """Rows to fit on, and the scores to predict afterwards."""

    scores: Array
    labels: Array
    new_scores: Array


class KnownTruth(NamedTuple):
    """Rows to fit on, and new scores whose true probabilities are known."""

    recipe: str
    scores: Array
    labels: Array
    new_scores: Array
    new_truth: Array


AnyCase = TypeVar("AnyCase", Fit, KnownTruth)


def as_logits(case: AnyCase) -> AnyCase:
    return case._replace(scores=_logits(case.scores), new_scores=_logits(case.new_scores))


def _logits(scores: Array) -> Array:
    """Exact 0 and 1 land just beyond the other scores."""
    logits = logit(scores)
    limit = np.abs(logits).max(where=np.isfinite(logits), initial=3) + 1
    return np.asarray(np.clip(logits, -limit, limit))


def _shuffled(scores: Array, labels: Array) -> tuple[Array, Array]:
    order = np.random.default_rng(0).permutation(len(scores))
    return scores[order], labels[order]


def _exact_sample(scores: Array, truth: Array) -> tuple[Array, Array]:
    """Label sorted scores so that every run of them holds its expected positives, within one.

    Without sampling noise no seed is unlucky, and the limits can be tight.
    """
    labels = np.diff(np.floor(np.cumsum(truth) + 0.5), prepend=0).astype(np.int64)
    return _shuffled(scores, labels)


def _spread(n_rows: int, low: float = 0.02, high: float = 0.98) -> Array:
    return low + (high - low) * (np.arange(n_rows) + 0.5) / n_rows


def _noisy_sample(scores: Array) -> tuple[Array, Array]:
    return scores, (np.random.default_rng(1).random(len(scores)) < scores).astype(np.int64)


def _fit(scores: list[float], labels: list[int], new_scores: Any = _EDGES) -> Fit:
    return Fit(np.array(scores), np.array(labels, dtype=np.int64), np.array(new_scores))


def _fits(scores: st.SearchStrategy[Array], new_scores: st.SearchStrategy[Array]) -> Any:
    return st.builds(
        lambda rows, new: Fit(rows[0], rows[1], new), scored_labels(scores), new_scores
    )


def _pinned_plain() -> Iterator[Fit]:
    yield _fit([0.8, 0.2, 0.2, 0.8, 0.2, 0.8], [1, 0, 0, 0, 1, 1])
    yield _fit([0.7, 0.1, 0.4, 0.9, 0.3, 0.6, 0.2, 0.8], [1, 0, 1, 1, 0, 0, 0, 1])
    coarse = np.tile(_spread(7), 19)
    yield Fit(*_noisy_sample(coarse), _EDGES)
    many = _spread(_MANY_ROWS + 1)
    yield Fit(*_shuffled(*_noisy_sample(many)), np.concatenate([_EDGES, many]))


# Fits are compared on round scores only: on near ties a correct solver may amplify rounding.
_round_fits = _fits(
    st.lists(_GRID, min_size=2, max_size=30).map(np.array),
    st.lists(st.just(0.0) | st.just(1.0) | _GRID, min_size=1, max_size=4).map(np.array),
)
PLAIN = Examples(_round_fits, _pinned_plain)
# Exact 0 and 1, out of order, give a clip or a sort in place something to change.
TEMPTING = Examples(
    _round_fits, lambda: [_fit([1.0, 0.0, 0.6, 0.3, 0.6], [1, 0, 0, 1, 1]), *_pinned_plain()]
)


def extreme(raw: bool) -> Examples:
    vectors = raw_scores if raw else probabilities
    return Examples(_fits(vectors(min_rows=2), vectors(max_rows=8)), partial(_pinned_extreme, raw))


def _pinned_extreme(raw: bool) -> Iterator[Fit]:
    everywhere = np.concatenate([_EDGES, np.linspace(0, 1, 101)])
    fits = [
        _fit([0.4, 0.6], [0, 1]),
        _fit([0.4, 0.6], [1, 0]),
        _fit([0.5, 0.5, 0.5], [0, 1, 0]),
        _fit([1.0, 0.0, 0.0, 1.0, 0.5], [1, 0, 1, 0, 1]),
        _fit([0.499, 0.501, 0.499, 0.501], [0, 1, 0, 1]),
        _fit([0.3, 0.3 + 2e-16, 0.7, 0.7 + 2e-16], [0, 1, 0, 1], [0.3 + 1e-16, 0.7 + 1e-16]),
        # Naive Bayes gives such scores, and the slope between two of them overflows.
        _fit([0.0, 2e-320, 0.5, 1.0], [0, 1, 1, 1], [1e-320]),
        *_pinned_plain(),
        Fit(_spread(200), (np.arange(200) == 150).astype(np.int64), everywhere),
        Fit(_spread(200), (np.arange(200) >= 100).astype(np.int64), everywhere),
    ]
    for fit in map(as_logits, fits) if raw else fits:
        for scale in (1, 1e9, 1e-9) if raw else (1,):
            for dtype in (np.float64, np.float32):
                scores, new_scores = fit.scores * scale, fit.new_scores * scale
                yield Fit(scores.astype(dtype), fit.labels, new_scores.astype(dtype))


_LADDER = np.unique(
    np.concatenate([[1e-300, 1e-9, 1 - 1e-9], np.linspace(0, 1, 1001), _spread(9) + 1e-5])
)


def _mirrored(levels: list[tuple[float, int, int]]) -> Fit:
    """Low scores that are mostly negative, and their mirror image.

    Symmetry keeps both slopes of a beta calibrator positive, however few the rows.
    """
    scores = [score for score, negatives, positives in levels for _ in range(negatives + positives)]
    labels = [y for _, negatives, positives in levels for y in [0] * negatives + [1] * positives]
    mirror = [round(1 - score, 2) for score in scores]
    return _fit(scores + mirror, labels + [1 - label for label in labels], _LADDER)


def _pinned_informative() -> Iterator[Fit]:
    yield _mirrored([(0.2, 2, 1)])
    yield _mirrored([(0.05, 2, 1), (0.3, 4, 0)])
    scores = _spread(1000)
    with_dips = 0.2 + 0.6 * scores + 0.2 * np.sin(4 * np.pi * scores)
    for truth in (scores, 0.35 + 0.3 * scores, with_dips):
        yield Fit(*_exact_sample(scores, truth), _LADDER)
    narrow = _spread(1000, 0.3, 0.7)
    yield Fit(*_exact_sample(narrow, expit(3 * logit(narrow))), _LADDER)
    # A rising curve that flattens, where a free-form fit turns down beyond the data.
    low = _spread(_MANY_ROWS, 0.02, 0.6)
    yield Fit(*_exact_sample(low, expit(1.5 * np.log(low) - 0.5 * np.log1p(-low) + 2)), _LADDER)


_LOW_SCORES = st.sampled_from([0.2, 0.05, 0.1, 0.3, 0.4])
_informative_fits = st.builds(
    lambda mixed, others: _mirrored([mixed, *others]),
    st.tuples(_LOW_SCORES, st.integers(2, 4), st.just(1)),
    st.lists(st.tuples(_LOW_SCORES, st.integers(2, 4), st.integers(0, 1)), max_size=4),
)
INFORMATIVE = Examples(_informative_fits, _pinned_informative)


@cache
def _known_truth(factor: float, skew: float) -> KnownTruth:
    """Only the logit's scale is distorted: a temperature can undo nothing else."""
    truth, new_truth = (0.02 + 0.96 * _spread(n, 0, 1) ** skew for n in (_MANY_ROWS, 499))
    recipe = f"logit(score) = {factor} × logit(truth), prevalence {truth.mean():.2f}"
    rows = _exact_sample(expit(factor * logit(truth)), truth)
    return KnownTruth(recipe, *rows, expit(factor * logit(new_truth)), new_truth)


_SKEWS = (1, 2, 0.6)
_FACTORS = (2.5, 0.4)


def _pinned_distorted() -> Iterator[KnownTruth]:
    yield from (_known_truth(factor, skew) for skew in _SKEWS for factor in _FACTORS)
    # An unclipped logit turns the loss into NaN, and the solver returns some finite guess.
    for factor in _FACTORS:
        case = _known_truth(factor, 1)
        yield case._replace(
            recipe=f"{case.recipe}, and two rows scored exactly 0 and 1",
            scores=np.append(case.scores, [0, 1]),
            labels=np.append(case.labels, [0, 1]),
        )


CALIBRATED = Examples(
    st.builds(_known_truth, st.just(1), st.integers(6, 20).map(lambda n: n / 10)),
    lambda: (_known_truth(1, skew) for skew in _SKEWS),
)
_distortions = st.sampled_from([2.5, 0.4, 2, 3, 0.5]), st.sampled_from([1, 1.5, 2, 0.8, 0.6])
DISTORTED = Examples(st.builds(_known_truth, *_distortions), _pinned_distorted)


def _tied_truth(n_levels: int) -> KnownTruth:
    """Beside each crowded score stands one row that disagrees, and must count as only one."""
    levels = _spread(n_levels)
    repeats = _MANY_ROWS // n_levels
    scores, labels = _exact_sample(np.repeat(levels, repeats), np.repeat(levels, repeats))
    rows = _shuffled(np.append(scores, levels - 1e-3), np.append(labels, levels < 0.5))
    recipe = f"{n_levels} calibrated scores, {repeats} rows each, and a stray row beside each"
    return KnownTruth(recipe, *rows, levels, levels)


TIED = Examples(st.builds(_tied_truth, st.integers(20, 30)), lambda: [_tied_truth(20)])
