"""Honest calibrators, and broken ones with the check that must catch each."""

from typing import ClassVar

import numpy as np
from scipy import optimize
from scipy.special import expit, logit
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler

from pytest_leakaudit import IsotonicCalibrator, SigmoidCalibrator


def logits(scores):
    return logit(np.clip(np.asarray(scores, float), 1e-12, 1 - 1e-12))


def beta_features(column):
    z = logits(column)
    return np.hstack([-np.logaddexp(0, -z), np.logaddexp(0, z)])


def log_loss(z, targets):
    return np.mean(np.logaddexp(0, z) - targets * z)


class Platt:
    """Smoothed targets and a general solver, on standardised scores."""

    def fit(self, scores, y):
        scores = np.asarray(scores, float)
        self.mean, self.std = scores.mean(), scores.std() or 1.0
        z = (scores - self.mean) / self.std
        targets = np.where(y == 1, 1 - 1 / (y.sum() + 2), 1 / (len(y) - y.sum() + 2))
        self.a, self.b = optimize.minimize(lambda w: log_loss(w[0] * z + w[1], targets), [0, 0]).x
        return self

    def predict(self, scores):
        return expit(self.a * (np.asarray(scores, float) - self.mean) / self.std + self.b)


class Temperature:
    def __init__(self, to_logits=logits):
        self.to_logits = to_logits

    def fit(self, scores, y):
        z = self.to_logits(scores)
        best = optimize.minimize_scalar(lambda t: log_loss(z / np.exp(t), y), bounds=(-3, 3))
        self.temperature = np.exp(best.x)
        return self

    def predict_proba(self, scores):
        p = expit(self.to_logits(scores) / self.temperature)
        return np.column_stack([1 - p, p])


class Histogram:
    def __init__(self, n_bins=10, quantile=False, empty=None):
        self.n_bins, self.quantile, self.empty = n_bins, quantile, empty

    def fit(self, scores, y):
        levels = np.linspace(0, 1, self.n_bins + 1)[1:-1]
        self.edges = np.quantile(scores, levels) if self.quantile else levels
        bins = np.searchsorted(self.edges, scores)
        counts = np.bincount(bins, minlength=self.n_bins)
        rates = np.bincount(bins, y, self.n_bins) / np.maximum(counts, 1)
        self.rates = np.where(counts > 0, rates, y.mean() if self.empty is None else self.empty)

    def transform(self, scores):
        return self.rates[np.searchsorted(self.edges, scores)]


class Altered:
    """An honest calibrator, with a fault in the rows that it fits or in what it returns."""

    def __init__(self, rows=None, output=None, base=IsotonicCalibrator):
        self.rows, self.output, self.base = rows, output, base

    def fit(self, scores, y):
        self.base_rate = y.mean()
        self.model = self.base().fit(*(self.rows(scores, y) if self.rows else (scores, y)))
        return self

    def predict(self, scores):
        p = self.model.predict(scores)
        return self.output(p, scores) if self.output else p


class BaseRate(Altered):
    def predict(self, scores):
        return np.full(len(scores), self.base_rate)


class Interpolating(IsotonicCalibrator):
    def predict(self, scores):
        return np.interp(scores, self.knots_, self.values_)


class UnweightedTies(Altered):
    def fit(self, scores, y):
        distinct, codes = np.unique(scores, return_inverse=True)
        rates = np.bincount(codes, y) / np.bincount(codes)
        self.model = IsotonicRegression(out_of_bounds="clip").fit(distinct, rates)
        return self


class Accumulating(Altered):
    seen = ((), ())

    def fit(self, scores, y):
        self.seen = np.append(self.seen[0], scores), np.append(self.seen[1], y)
        return super().fit(*self.seen)


class StaleCache(Altered):
    def __init__(self):
        super().__init__()
        self.cache = {}

    def predict(self, scores):
        return self.cache.setdefault(scores.tobytes(), super().predict(scores))


class SharedState:
    fitted: ClassVar[dict] = {}

    def fit(self, scores, y):
        self.fitted["model"] = IsotonicCalibrator().fit(scores, y)

    def predict(self, scores):
        return self.fitted["model"].predict(scores)


class BothColumnsPositive(Temperature):
    def predict_proba(self, scores):
        return super().predict_proba(scores)[:, [1, 1]]


class OverflowingSigmoid(Platt):
    def predict(self, scores):
        odds = np.exp(self.a * (scores - self.mean) / self.std + self.b)
        return odds / (1 + odds)


def keeping(choose):
    return lambda scores, y: (scores[rows := choose(scores, y)], y[rows])


def clip_in_place(scores, y):
    return np.clip(scores, 1e-6, 1 - 1e-6, out=scores), y


def sort_in_place(scores, y):
    y = y[np.argsort(scores)]
    scores.sort()
    return scores, y


def halve_float_labels_in_place(scores, y):
    labels, targets = y.copy(), np.asarray(y, float)
    targets *= 0.5
    return scores, labels


def overwrite_scores(p, scores):
    scores[:] = p
    return p


def first_of_each_score(scores, y):
    return np.unique(scores, return_index=True)[1]


def distinct_pairs(scores, y):
    return np.unique(np.column_stack([scores, y]), axis=0, return_index=True)[1]


def split_ties_by_position(scores, y):
    return scores + 1e-12 * np.linspace(0, 1, len(y)), y


def unseeded_noise(p, scores):
    return np.clip(p + np.random.default_rng().normal(0, 1e-8, len(p)), 0, 1)


def stretch_over_batch(p, scores):
    return (p - p.min()) / np.ptp(p) if np.ptp(p) else p


def beta(**options):
    return make_pipeline(FunctionTransformer(beta_features), LogisticRegression(**options))


STRICT, FREE, RAW = {"monotone": "strict"}, {"monotone": None}, {"scores": "raw"}
BOTH_PROMISES = {"promises": ["matches_mean", "ignores_duplication"]}

HONEST = {
    "SigmoidCalibrator": (SigmoidCalibrator(), STRICT),
    "IsotonicCalibrator": (IsotonicCalibrator(), BOTH_PROMISES),
    "SigmoidCalibrator, raw": (SigmoidCalibrator(), STRICT | RAW),
    "IsotonicCalibrator, raw": (IsotonicCalibrator(), RAW),
    "IsotonicRegression, clipped": (IsotonicRegression(out_of_bounds="clip"), {}),
    "LogisticRegression": (LogisticRegression(), STRICT),
    "Platt": (Platt(), STRICT),
    "beta": (beta(C=1e6), STRICT),
    "temperature": (Temperature(), STRICT),
    "temperature, raw": (Temperature(np.asarray), STRICT | RAW),
    "histogram, 10 uniform bins": (Histogram(), FREE),
    "histogram, 5 uniform bins": (Histogram(5), FREE),
    "histogram, 15 quantile bins": (Histogram(15, quantile=True), FREE),
}

QUADRATIC = make_pipeline(PolynomialFeatures(2), StandardScaler(), LogisticRegression(C=1e3))

BROKEN = {
    "NaN outside the fitted range": (IsotonicRegression(), {}, "stays_in_range"),
    "raises outside the range": (IsotonicRegression(out_of_bounds="raise"), {}, "stays_in_range"),
    "NaN in empty bins": (Histogram(empty=np.nan), FREE, "stays_in_range"),
    "just over 1": (Altered(output=lambda p, s: p * (1 + 1e-9)), {}, "stays_in_range"),
    "infinite between near ties": (Interpolating(), {}, "stays_in_range"),
    "overflows": (OverflowingSigmoid(), RAW, "stays_in_range"),
    "logit of 0 and 1": (Temperature(logit), {}, "corrects_distortion"),
    "columns that do not sum to 1": (BothColumnsPositive(), {}, "stays_in_range"),
    "clips in place": (Altered(clip_in_place), {}, "leaves_inputs_untouched"),
    "sorts in place": (Altered(sort_in_place), {}, "leaves_inputs_untouched"),
    "edits float labels": (Altered(halve_float_labels_in_place), {}, "leaves_inputs_untouched"),
    "predicts in place": (Altered(output=overwrite_scores), {}, "leaves_inputs_untouched"),
    "adds noise": (Altered(output=unseeded_noise), {}, "is_repeatable"),
    "shares state between copies": (SharedState(), {}, "is_repeatable"),
    "scales by the batch": (Altered(output=stretch_over_batch), {}, "ignores_batch"),
    "leans to the batch mean": (
        Altered(output=lambda p, s: 0.999 * p + 0.001 * p.mean()),
        {},
        "ignores_batch",
    ),
    "returns its batch sorted": (Altered(output=lambda p, s: np.sort(p)), {}, "ignores_batch"),
    "drops tied rows": (Altered(keeping(first_of_each_score)), {}, "ignores_row_order"),
    "splits ties by position": (Altered(split_ties_by_position), {}, "ignores_row_order"),
    "drops the last row": (Altered(keeping(lambda s, y: slice(-1))), {}, "ignores_row_order"),
    "reads 2,000 rows only": (Altered(keeping(lambda s, y: slice(2000))), {}, "ignores_row_order"),
    "accumulates rows": (Accumulating(), {}, "refit_forgets"),
    "keeps a stale cache": (StaleCache(), {}, "refit_forgets"),
    "is upside down": (Altered(output=lambda p, s: 1 - p), {}, "is_monotone"),
    "wraps round at 1": (Altered(output=lambda p, s: p * (s < 1)), {}, "is_monotone"),
    "ripples": (
        Altered(output=lambda p, s: np.clip(p + 1e-4 * np.sin(60 * s), 0, 1)),
        {},
        "is_monotone",
    ),
    "is a parabola": (QUADRATIC, {}, "is_monotone"),
    "histogram, said to be monotone": (Histogram(), {}, "is_monotone"),
    "isotonic, said to be strict": (IsotonicCalibrator(), STRICT, "keeps_ranks"),
    "rounds to 4 places": (
        Altered(output=lambda p, s: p.round(4), base=SigmoidCalibrator),
        STRICT,
        "keeps_ranks",
    ),
    "returns its input": (Altered(output=lambda p, s: s), {}, "corrects_distortion"),
    "returns the sigmoid of its input": (
        Altered(output=lambda p, s: expit(s)),
        RAW,
        "corrects_distortion",
    ),
    "returns the base rate": (BaseRate(), {}, "corrects_distortion"),
    "returns hard labels": (Altered(output=lambda p, s: p.round()), {}, "corrects_distortion"),
    "balances the classes": (beta(class_weight="balanced"), {}, "keeps_calibrated_scores"),
    "is 0.03 too high": (
        Altered(output=lambda p, s: np.minimum(p + 0.03, 1)),
        {},
        "keeps_calibrated_scores",
    ),
    "shrinks to one half": (
        Altered(output=lambda p, s: 0.05 + 0.9 * p),
        {},
        "keeps_calibrated_scores",
    ),
    "drops duplicate rows": (Altered(keeping(distinct_pairs)), {}, "counts_tied_rows"),
    "pools ties without weights": (UnweightedTies(), {}, "counts_tied_rows"),
    "temperature, said to match the mean": (Temperature(), BOTH_PROMISES, "matches_mean"),
    "Platt, said to ignore duplication": (Platt(), BOTH_PROMISES, "ignores_duplication"),
}
