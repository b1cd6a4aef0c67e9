"""Label leaks, each with its honest twin. `# leak` marks where a leak enters."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.tree import DecisionTreeClassifier

from . import datasets


@dataclass(frozen=True)
class Case:
    leaky: Callable
    honest: Callable
    data: Callable
    options: dict = field(default_factory=dict)
    column: object = None  # the one column that must be named

    @property
    def name(self):
        return self.leaky.__name__


def select(X, y):
    return SelectKBest(k=10).fit_transform(X, y)  # leak


def select_honestly(X, y, train):
    return SelectKBest(k=10).fit(X[train], y[train]).transform(X)


def select_by_correlation(X, y, train, test):
    labels = np.asarray(y, dtype=float)
    strength = np.abs(np.corrcoef(X.T, labels)[-1, :-1])  # leak
    best = np.argsort(strength)[-5:]
    return X[train][:, best], X[test][:, best]


def select_by_correlation_honestly(X, y, train, test):
    strength = np.abs(np.corrcoef(X[train].T, y[train])[-1, :-1])
    best = np.argsort(strength)[-5:]
    return X[train][:, best], X[test][:, best]


def select_words(X, y):
    counts = CountVectorizer().fit_transform(X)
    return SelectKBest(chi2, k=20).fit_transform(counts, y)  # leak


def select_words_honestly(X, y, train):
    counts = CountVectorizer().fit_transform(X)
    return SelectKBest(chi2, k=20).fit(counts[train], y[train]).transform(counts)


def mean_encode(df):
    df["city"] = df.groupby("city")["churn"].transform("mean")  # leak
    return df


def mean_encode_honestly(df, train):
    seen = df.iloc[train]
    df["city"] = df["city"].map(seen.groupby("city")["churn"].mean()).fillna(seen["churn"].mean())
    return df


def encode_concatenated(train_df, test_df):
    both = pd.concat([train_df, test_df], ignore_index=True)
    rates = both.groupby("city")["churn"].mean()  # leak
    both["rate"] = both["city"].map(rates)
    both = both.drop(columns=["city", "churn"])
    return both.iloc[: len(train_df)], both.iloc[len(train_df) :]


def encode_concatenated_honestly(train_df, test_df):
    both = pd.concat([train_df, test_df.drop(columns="churn")], ignore_index=True)
    both["rate"] = both["city"].map(both.groupby("city")["churn"].mean()).fillna(0.5)
    both = both.drop(columns=["city", "churn"])
    return both.iloc[: len(train_df)], both.iloc[len(train_df) :]


def _cross_fit(X, y, train, prior):
    """Smoothed means: out of fold for training rows, from all training rows for the rest."""

    def encode(source, target):
        totals = y.iloc[source].groupby(X["city"].iloc[source]).agg(["sum", "count"])
        smoothed = (totals["sum"] + 5 * prior) / (totals["count"] + 5)
        return X["city"].iloc[target].map(smoothed).fillna(prior).to_numpy(dtype=float)

    encoded = encode(train, np.arange(len(X))).copy()
    for inner, outer in KFold(3).split(train):
        encoded[train[outer]] = encode(train[inner], train[outer])
    return X.assign(city=encoded)


def smooth_toward_all(X, y, train):
    prior = y.mean()  # leak
    return _cross_fit(X, y, train, prior)


def smooth_honestly(X, y, train):
    return _cross_fit(X, y, train, y.iloc[train].mean())


def leave_own_row_out(df):
    by_city = df.groupby("city")["churn"]
    total = by_city.transform("sum")  # leak
    df["city"] = (total - df["churn"]) / by_city.transform("size")
    return df


def impute_with_label(X, y):
    gaps = np.isnan(X[:, 0])
    predictors = np.column_stack([X[:, 1:], y])
    imputer = LinearRegression().fit(predictors[~gaps], X[~gaps, 0])  # leak
    X[gaps, 0] = imputer.predict(predictors[gaps])  # leak
    return X


def impute_honestly(X, y, train):
    gaps = np.isnan(X[:, 0])
    seen = train[~gaps[train]]
    X[gaps, 0] = LinearRegression().fit(X[seen, 1:], X[seen, 0]).predict(X[gaps, 1:])
    return X


def impute_by_class(df):
    df["age"] = df["age"].fillna(df.groupby("churn")["age"].transform("median"))  # leak
    return df.drop(columns="city")


def impute_by_median(df, train):
    return df.fillna({"age": df["age"].iloc[train].median()}).drop(columns="city")


def correct_batches(X, y):
    batch = np.arange(len(X)) % 2
    design = np.column_stack([np.ones(len(X)), batch, y])
    effects = np.linalg.lstsq(design, X, rcond=None)[0]  # leak
    return X - np.outer(batch, effects[1])


def correct_batches_honestly(X, y, train):
    batch = np.arange(len(X)) % 2
    design = np.column_stack([np.ones(len(X)), batch, y])
    effects = np.linalg.lstsq(design[train], X[train], rcond=None)[0]
    return X - np.outer(batch, effects[1])


def normalise_by_controls(X, y):
    controls = X[y == 0]  # leak
    return (X - controls.mean(axis=0)) / controls.std(axis=0)  # leak


def normalise_honestly(X, y, train):
    controls = X[train][y[train] == 0]
    return (X - controls.mean(axis=0)) / controls.std(axis=0)


def _synthetic_rows(minority, count, seed):
    rng = np.random.default_rng(seed)
    a, b = (minority[rng.integers(len(minority), size=count)] for _ in range(2))  # leak
    return a + rng.random((count, 1)) * (b - a)


def oversample_first(X, y, train, test, seed):
    minority = X[y == 1]  # leak
    extra = _synthetic_rows(minority, len(minority), seed)  # leak
    return np.vstack([X[train], extra]), X[test], np.r_[y[train], np.ones(len(extra), dtype=int)]


def oversample_honestly(X, y, train, test, seed):
    minority = X[train][y[train] == 1]
    extra = _synthetic_rows(minority, len(minority), seed)
    return np.vstack([X[train], extra]), X[test], np.r_[y[train], np.ones(len(extra), dtype=int)]


def project(X, y):
    analysis = LinearDiscriminantAnalysis()
    analysis.fit(X, y)  # leak
    return analysis.transform(X)


def project_honestly(X, y, train):
    return LinearDiscriminantAnalysis().fit(X[train], y[train]).transform(X)


def partial_least_squares(X, y):
    return PLSRegression(2).fit(X, y).transform(X)  # leak


def partial_least_squares_honestly(X, y, train):
    return PLSRegression(2).fit(X[train], y[train]).transform(X)


def supervised_bins(X, y):
    tree = DecisionTreeClassifier(max_leaf_nodes=6).fit(X[:, :1], y)  # leak
    return np.column_stack([X[:, 1:], tree.apply(X[:, :1])])


def supervised_bins_honestly(X, y, train):
    tree = DecisionTreeClassifier(max_leaf_nodes=6).fit(X[train, :1], y[train])
    return np.column_stack([X[:, 1:], tree.apply(X[:, :1])])


def stack_in_sample(X, y):
    base = LogisticRegression().fit(X, y)  # leak
    return np.column_stack([X, base.decision_function(X)])


def stack_honestly(X, y, train):
    return np.column_stack([X, LogisticRegression().fit(X[train], y[train]).decision_function(X)])


def copy_label(df):
    df["flag"] = df["churn"]  # leak
    return df.drop(columns="city")


def hand_label_back(df):
    return df.drop(columns="city")


def drop_hard_rows(X, y, train):
    rule = LogisticRegression().fit(X[train, :2], y[train])
    easy = rule.predict(X[:, :2]) == y  # leak
    return X[easy]  # leak


def drop_hard_training_rows(X, y, train):
    keep = np.ones(len(X), dtype=bool)
    keep[train] = LogisticRegression().fit(X[train, :2], y[train]).predict(X[train, :2]) == y[train]
    return X[keep]


def _epochs(X, y):
    weights = np.full(X.shape[1], 0.05)
    for _ in range(12):
        weights = weights + X.T @ (y - 1 / (1 + np.exp(-X @ weights))) / len(X)
        yield weights


def best_epoch(X_train, y_train, X_test, y_test):
    best_score, best = -1, None
    for weights in _epochs(X_train, y_train):
        score = np.mean((X_test @ weights > 0) == y_test)  # leak
        if score > best_score:
            best_score, best = score, weights
    return X_test @ best


def best_epoch_honestly(X_train, y_train, X_test, y_test):
    fit, check = slice(20, None), slice(20)
    best = max(
        _epochs(X_train[fit], y_train[fit]),
        key=lambda weights: np.mean((X_train[check] @ weights > 0) == y_train[check]),
    )
    return X_test @ best


def _seeded_trees(X, y):
    return [
        DecisionTreeClassifier(max_depth=2, max_features=2, random_state=seed).fit(X, y)
        for seed in range(3)
    ]


def best_seed(X_train, y_train, X_test, y_test):
    runs = [tree.predict_proba(X_test)[:, 1] for tree in _seeded_trees(X_train, y_train)]
    scores = [roc_auc_score(y_test, run) for run in runs]  # leak
    return runs[int(np.argmax(scores))]


def best_seed_honestly(X_train, y_train, X_test, y_test):
    trees = _seeded_trees(X_train[20:], y_train[20:])
    best = max(trees, key=lambda tree: tree.score(X_train[:20], y_train[:20]))
    return best.predict_proba(X_test)[:, 1]


def tune_on_test(X_train, y_train, X_test, y_test):
    errors = {}
    for alpha in (0.1, 30, 1000):
        predictions = Ridge(alpha).fit(X_train, y_train).predict(X_test)
        errors[alpha] = np.mean((predictions - y_test) ** 2)  # leak
    return Ridge(min(errors, key=errors.get)).fit(X_train, y_train).predict(X_test)


def ridge(X_train, y_train, X_test, y_test):
    return Ridge(30).fit(X_train, y_train).predict(X_test)


def threshold_on_test(X_train, y_train, X_test, y_test):
    scores = LogisticRegression().fit(X_train, y_train).predict_proba(X_test)[:, 1]
    cuts = np.linspace(0.2, 0.8, 4)
    quality = [f1_score(y_test, scores > cut) for cut in cuts]  # leak
    return (scores > cuts[np.argmax(quality)]).astype(int)


def threshold_honestly(X_train, y_train, X_test, y_test):
    model = LogisticRegression().fit(X_train, y_train)
    seen = model.predict_proba(X_train)[:, 1]
    cut = max(np.linspace(0.2, 0.8, 4), key=lambda cut: f1_score(y_train, seen > cut))
    return (model.predict_proba(X_test)[:, 1] > cut).astype(int)


def flag_known_share(X_train, y_train, X_test, y_test):
    scores = LogisticRegression().fit(X_train, y_train).decision_function(X_test)
    share = y_test.mean()  # leak
    return scores >= np.quantile(scores, 1 - share)


def flag_training_share(X_train, y_train, X_test, y_test):
    scores = LogisticRegression().fit(X_train, y_train).decision_function(X_test)
    return scores >= np.quantile(scores, 1 - y_train.mean())


def calibrate_on_test(X_train, y_train, X_test, y_test):
    scores = LogisticRegression().fit(X_train, y_train).decision_function(X_test)[:, None]
    calibrator = LogisticRegression().fit(scores, y_test)  # leak
    return calibrator.predict_proba(scores)


def probabilities(X_train, y_train, X_test, y_test):
    return LogisticRegression().fit(X_train, y_train).predict_proba(X_test)


def fit_on_everything(X, y, test):
    model = LogisticRegression()
    model.fit(X, y)  # leak
    return model.predict_proba(X[test])


def clip_to_label_range(X, y, train, test):
    predictions = 5 * Ridge().fit(X[train], y[train]).predict(X[test])
    return np.clip(predictions, y.min(), y.max())  # leak


def clip_honestly(X, y, train, test):
    predictions = 5 * Ridge().fit(X[train], y[train]).predict(X[test])
    return np.clip(predictions, y[train].min(), y[train].max())


def weight_classes(X, y, train, test):
    weights = dict(enumerate(len(y) / np.bincount(y)))  # leak
    model = LogisticRegression(class_weight=weights).fit(X[train], y[train])
    return model.predict_proba(X[test])


def detect(X_train, y_train, X_test, y_test):
    return (X_test[:, 0] > np.quantile(X_train[y_train == 0, 0], 0.95)).astype(int)


def adjust_points(X_train, y_train, X_test, y_test):
    found = detect(X_train, y_train, X_test, None)
    segment = np.cumsum(np.r_[0, np.diff(y_test) != 0])  # leak
    for number in np.unique(segment[(y_test == 1) & (found == 1)]):  # leak
        found[segment == number] = 1
    return found


def rebalance_by_left_out(X, y, train, test):
    other = train[y[train] != y[test[0]]][0]  # leak
    kept = train[train != other]
    return Ridge().fit(X[kept], y[kept]).predict(X[test])


def rebalance_honestly(X, y, train, test):
    kept = train[train != train[y[train] == np.bincount(y[train]).argmax()][0]]
    return Ridge().fit(X[kept], y[kept]).predict(X[test])


def encode_through_files(train_df, test_df, tmp_path):
    pd.concat([train_df, test_df]).to_csv(tmp_path / "rows.csv", index=False)
    rows = pd.read_csv(tmp_path / "rows.csv")
    rows["city"] = rows.groupby("city")["churn"].transform("mean")  # leak
    return rows


def encode_through_files_honestly(train_df, test_df, tmp_path):
    pd.concat([train_df, test_df]).to_csv(tmp_path / "rows.csv", index=False)
    rows = pd.read_csv(tmp_path / "rows.csv")
    rows["city"] = rows["city"].map(train_df.groupby("city")["churn"].mean()).fillna(0.5)
    return rows


CLASSIFIER = {"model": LinearDiscriminantAnalysis()}
HOLDOUT = {"cv": [(np.arange(100), np.arange(100, 200))]}

CASES = [
    Case(select, select_honestly, datasets.wide_noise, CLASSIFIER),
    Case(select_by_correlation, select_by_correlation_honestly, datasets.wide_noise, CLASSIFIER),
    Case(select_words, select_words_honestly, datasets.reviews, {"model": LogisticRegression()}),
    Case(mean_encode, mean_encode_honestly, datasets.customers, CLASSIFIER, "city"),
    Case(encode_concatenated, encode_concatenated_honestly, datasets.customers, CLASSIFIER, "rate"),
    Case(smooth_toward_all, smooth_honestly, datasets.customers_apart, CLASSIFIER, "city"),
    Case(leave_own_row_out, mean_encode_honestly, datasets.customers, CLASSIFIER, "city"),
    Case(impute_with_label, impute_honestly, datasets.with_gaps, CLASSIFIER, 0),
    Case(impute_by_class, impute_by_median, datasets.customers_with_gaps, CLASSIFIER, "age"),
    Case(correct_batches, correct_batches_honestly, datasets.arrays, CLASSIFIER),
    Case(normalise_by_controls, normalise_honestly, datasets.arrays),
    Case(oversample_first, oversample_honestly, datasets.imbalanced, CLASSIFIER),
    Case(project, project_honestly, datasets.three_classes, CLASSIFIER),
    Case(
        partial_least_squares,
        partial_least_squares_honestly,
        datasets.continuous,
        {"model": Ridge()},
    ),
    Case(supervised_bins, supervised_bins_honestly, datasets.arrays, CLASSIFIER, 7),
    Case(stack_in_sample, stack_honestly, datasets.arrays, {}, 8),
    Case(copy_label, hand_label_back, datasets.customers, {}, "flag"),
    Case(drop_hard_rows, drop_hard_training_rows, datasets.arrays, CLASSIFIER),
    Case(best_epoch, best_epoch_honestly, datasets.arrays),
    Case(best_seed, best_seed_honestly, datasets.arrays),
    Case(tune_on_test, ridge, datasets.continuous),
    Case(threshold_on_test, threshold_honestly, datasets.arrays),
    Case(flag_known_share, flag_training_share, datasets.imbalanced),
    Case(calibrate_on_test, probabilities, datasets.arrays),
    Case(fit_on_everything, probabilities, datasets.three_classes),
    Case(clip_to_label_range, clip_honestly, datasets.continuous),
    Case(weight_classes, probabilities, datasets.imbalanced),
    Case(adjust_points, detect, datasets.segments, HOLDOUT),
    Case(
        rebalance_by_left_out,
        rebalance_honestly,
        lambda: datasets.arrays(30),
        {"cv": LeaveOneOut()},
    ),
    Case(
        encode_through_files, encode_through_files_honestly, datasets.customers, CLASSIFIER, "city"
    ),
]
