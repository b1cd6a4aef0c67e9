"""Preprocessing and lookahead leaks, each with its honest twin. `# leak` marks the entry."""

from datetime import timedelta

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from . import datasets
from .catalogue import Case


def ratings():
    """Both ends of the range are tied many times, and one value is by far the commonest."""
    rng = np.random.default_rng(0)
    X = rng.choice([1.0, 3.0, 5.0], p=[0.1, 0.8, 0.1], size=(150, 3))
    X[17, 1] = np.nan
    return (X,)


def shops():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "kind": rng.choice(["kiosk", "mall", "web"], p=[0.08, 0.84, 0.08], size=150),
            "staff": rng.integers(1, 6, 150),
            "area": rng.lognormal(size=150),
        }
    )
    frame.loc[[4, 99], "kind"] = None
    return (frame,)


def closed_vocabulary():
    rng = np.random.default_rng(0)
    return ([" ".join(rng.choice(["red", "green", "blue", "grey"], 6)) for _ in range(60)],)


def _on_all(transformer):
    def fitted_on_all(X):
        return transformer.fit_transform(X)  # leak

    fitted_on_all.__name__ = f"{type(transformer).__name__}_{getattr(transformer, 'strategy', '')}"
    return fitted_on_all


def _on_training_rows(transformer):
    def fitted_on_training_rows(X_train, X_test):
        return transformer.fit_transform(X_train), transformer.transform(X_test)

    return fitted_on_training_rows


def _transformer_case(transformer, data):
    return Case(_on_all(transformer), _on_training_rows(transformer), data)


def encode_frequency(df):
    df["kind"] = df["kind"].map(df["kind"].value_counts())  # leak
    return df


def encode_frequency_honestly(df, train):
    df["kind"] = df["kind"].map(df["kind"].iloc[train].value_counts())
    return df


def fill_with_mode(df):
    df["area"] = np.log(df["area"])
    commonest = df["kind"].mode()[0]  # leak
    return df.fillna({"kind": commonest})


def fill_with_training_mode(df, train):
    return df.fillna({"kind": df["kind"].iloc[train].mode()[0]})


def scale_whole_numbers(df):
    return df.assign(staff=df["staff"] / df["staff"].max())  # leak


def scale_by_a_constant(df):
    return df.assign(staff=df["staff"] / 5).sort_values("area").reset_index(drop=True)


def one_hot_on_all(df):
    return pd.get_dummies(df, columns=["kind"])  # leak


def one_hot_honestly(train_df, test_df):
    encoder = OneHotEncoder(handle_unknown="ignore").fit(train_df[["kind"]])
    return encoder.transform(train_df[["kind"]]), encoder.transform(test_df[["kind"]])


def scale_each_side(X_train, X_test):
    scaled_train = StandardScaler().fit_transform(X_train)
    scaled_test = StandardScaler().fit_transform(X_test)  # leak
    return scaled_train, scaled_test


def predict_after_scaling_all(X, y, train, test):
    scaled = StandardScaler().fit_transform(X)  # leak
    return LogisticRegression().fit(scaled[train], y[train]).predict_proba(scaled[test])


def predict_after_scaling(X, y, train, test):
    scaled = StandardScaler().fit(X[train]).transform(X)
    return LogisticRegression().fit(scaled[train], y[train]).predict_proba(scaled[test])


def mix_sorted_batches(X_train, X_test, y_test):
    order = np.argsort(y_test, kind="stable")
    batches = np.array_split(X_test[order], 4)
    mixed = np.vstack([batch - batch.mean(axis=0) for batch in batches])  # leak
    return X_train, mixed[np.argsort(order)]


def sorted_batches_unmixed(X_train, X_test, y_test):
    batches = np.array_split(X_test[np.argsort(y_test, kind="stable")], 4)
    return np.tanh(X_train), np.vstack([np.tanh(batch) for batch in batches])


PREPROCESSING_CASES = [
    _transformer_case(StandardScaler(), datasets.arrays),
    _transformer_case(MinMaxScaler(), ratings),
    _transformer_case(SimpleImputer(strategy="mean"), datasets.with_gaps),
    _transformer_case(SimpleImputer(strategy="median"), ratings),
    _transformer_case(SimpleImputer(strategy="most_frequent"), ratings),
    _transformer_case(PCA(3), datasets.arrays),
    _transformer_case(CountVectorizer(), closed_vocabulary),
    _transformer_case(TfidfVectorizer(), datasets.reviews),
    Case(encode_frequency, encode_frequency_honestly, shops, column="kind"),
    Case(fill_with_mode, fill_with_training_mode, shops, column="kind"),
    Case(scale_whole_numbers, scale_by_a_constant, shops, column="staff"),
    Case(one_hot_on_all, one_hot_honestly, shops),
    Case(scale_each_side, _on_training_rows(StandardScaler()), datasets.arrays),
    Case(predict_after_scaling_all, predict_after_scaling, datasets.arrays),
    Case(mix_sorted_batches, sorted_batches_unmixed, datasets.arrays),
]


def panel():
    """Three stores that report on the same days; one price and one stock are missing."""
    rng, days = np.random.default_rng(0), 150
    frame = pd.DataFrame(
        {
            "day": np.repeat(pd.date_range("2024-01-01", periods=days), 3),
            "store": np.tile(["a", "b", "c"], days),
            "price": rng.normal(10, 1, 3 * days),
            "stock": rng.normal(50, 5, 3 * days),
            "sale": (rng.random(3 * days) < 0.02).astype(int),
            "sold": rng.poisson(20, 3 * days).astype(float),
        }
    )
    frame.loc[3 * 37 + 1, "price"] = np.nan
    frame.loc[3 * 101 + 2, "stock"] = -999
    return frame, "sold"


def _by_store(df, column):
    return df.groupby("store")[column]


def window_with_own_label(df):
    df["recent"] = df.groupby("store")["sold"].transform(lambda s: s.rolling(3).mean())  # leak
    return df


def lagged_window(df):
    df["recent"] = _by_store(df, "sold").transform(lambda s: s.shift(1).rolling(3).mean())
    return df.dropna().sort_values(["store", "day"]).reset_index(drop=True)


def running_mean(y):
    totals = np.cumsum(y)  # leak
    return (totals / np.arange(1, len(y) + 1))[:, None]


def running_mean_before(y):
    return ((np.cumsum(y) - y) / np.maximum(np.arange(len(y)), 1))[:, None]


def centred_window(X):
    X["trend"] = X["price"].rolling(7, center=True).mean()  # leak
    return X


def trailing_window(X):
    X["trend"] = _by_store(X, "price").transform(lambda s: s.rolling(7).mean())
    return pd.get_dummies(X.assign(month=X["day"].dt.month), columns=["month"])


def back_fill(X):
    X["price"] = X.groupby("store")["price"].bfill()  # leak
    return X


def forward_fill(X):
    X["price"] = _by_store(X, "price").ffill()
    return X


def interpolate_a_sentinel(X):
    stock = X["stock"].replace(-999, np.nan)
    X["stock"] = stock.interpolate()  # leak
    return X


def z_score_of_all(X):
    X["stock"] = (X["stock"] - X["stock"].mean()) / X["stock"].std()  # leak
    return X


def z_score_so_far(X):
    so_far = _by_store(X, "stock").transform(lambda s: s.expanding().mean())
    return X.assign(stock=X["stock"] - so_far)


def sale_tomorrow(X):
    X["soon"] = X.groupby("store")["sale"].shift(-1).fillna(0)  # leak
    return X


def same_day_prices(X):
    return X.assign(market=X.groupby("day")["price"].transform("mean"))


def count_all_rows(X):
    X["reports"] = X.groupby("store")["store"].transform("size")  # leak
    return X


def count_rows_so_far(X):
    return X.assign(reports=X.groupby("store").cumcount())


def previous_row(df):
    df["last"] = df["sold"].shift(1)  # leak
    return df


def previous_day(df):
    return df.assign(last=_by_store(df, "sold").shift(1))


def lag_of_the_delay(df):
    df["last"] = df.groupby("store")["sold"].shift(3)  # leak
    return df


def lag_beyond_the_delay(df):
    return df.assign(last=_by_store(df, "sold").shift(4))


BY_DAY = {"time": "day"}

LOOKAHEAD_CASES = [
    Case(window_with_own_label, lagged_window, panel, BY_DAY, "recent"),
    Case(running_mean, running_mean_before, datasets.continuous, {"time": np.arange(120)}, 0),
    Case(centred_window, trailing_window, panel, BY_DAY, "trend"),
    Case(back_fill, forward_fill, panel, BY_DAY, "price"),
    Case(interpolate_a_sentinel, forward_fill, panel, BY_DAY, "stock"),
    Case(z_score_of_all, z_score_so_far, panel, BY_DAY, "stock"),
    Case(sale_tomorrow, same_day_prices, panel, BY_DAY, "soon"),
    Case(count_all_rows, count_rows_so_far, panel, BY_DAY, "reports"),
    Case(previous_row, previous_day, panel, BY_DAY, "last"),
    Case(
        lag_of_the_delay,
        lag_beyond_the_delay,
        panel,
        {**BY_DAY, "label_delay": timedelta(days=3)},
        "last",
    ),
]
