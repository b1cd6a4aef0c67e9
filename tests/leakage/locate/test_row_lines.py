"""Each pipeline lets one row see others on the line that ends in a `leak` comment."""

from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.decomposition import PCA
from sklearn.impute import KNNImputer
from sklearn.preprocessing import StandardScaler, normalize

from .probing import NUMERIC, is_marked, located

CASES = []


def case(kind, style="pandas"):
    def register(fn):
        CASES.append(pytest.param(fn, kind, style, id=fn.__name__))
        return fn

    return register


@case("features", "numpy")
def scaler(X):
    X = np.log1p(np.abs(X))
    X = np.einsum("ij,j->ij", X, np.arange(1, 6))
    scaler = StandardScaler()
    scaler.fit(X)  # leak
    return scaler.transform(X)


@case("features", "numpy")
def stacked(X_train, X_test):
    both = np.vstack([X_train, X_test])[:, :4]
    both = both / np.linalg.norm(both, axis=1, keepdims=True)
    pca = PCA(2).fit(both)  # leak
    return pca.transform(X_train[:, :4]), pca.transform(X_test[:, :4])


@case("features", "numpy")
def honest_scaler_then_imputer(X, train):
    scaler = StandardScaler().fit(X[train])
    scaled = scaler.transform(X)
    imputer = KNNImputer().fit(scaled)  # leak
    return imputer.transform(scaled)


@case("features")
def median(X):
    X["sum"] = X[NUMERIC].sum(axis=1)
    X["ratio"] = X.apply(lambda row: row["a"] / row["b"], axis=1)
    print(X["a"].mean())
    middle = X["sum"].median()  # leak
    X["gaps"] = X["gaps"].fillna(middle)
    return X


@case("features")
def column_by_column(train_df, test_df):
    both = pd.concat([train_df, test_df], ignore_index=True)
    for name in NUMERIC:
        both[name] = np.sqrt(both[name])
        both[name] = both[name] / both[name].max()  # leak
    return both.iloc[: len(train_df)], both.iloc[len(train_df) :]


@case("features", "polars")
def polars_z_score(X):
    X = X.with_columns(total=pl.sum_horizontal(NUMERIC))
    X = X.with_columns(z=pl.col("total") - pl.col("total").mean())  # leak
    return X.drop("site")


@case("neighbours", "numpy")
def held_out_rows_by_their_own_mean(X, train, test):
    logged = np.log(X[:, :4])
    known, new = logged[train], logged[test]
    known = known - known.mean(axis=0)
    centre = new.mean(axis=0)  # leak
    return known, new - centre


@case("future")
def centred_window(X):
    X = X.sort_values(["site", "day"]).reset_index(drop=True)
    X["lag"] = X.groupby("site")["a"].shift(1)
    X["past"] = X.groupby("site")["lag"].cumsum()
    X["around"] = X["past"].rolling(5, center=True).mean()  # leak
    return X


@case("future")
def back_fill(X):
    ordered = X.sort_values("day", kind="stable")
    smooth = ordered["a"].ewm(span=3).mean()
    sparse = smooth.where(ordered["day"] % 2 == 1)
    filled = sparse.bfill()  # leak
    return X.assign(filled=filled)


@case("future")
def for_each_site(X):
    parts = []
    for _, rows in X.groupby("site"):
        rows = rows.sort_values("day", kind="stable")
        rows["past"] = rows["a"].expanding().mean()
        rows["next"] = rows["past"].shift(-1)  # leak
        parts.append(rows)
    return pd.concat(parts).sort_index()


@case("future")
def next_days_total(X):
    daily = X.groupby("day")["a"].sum()
    running = daily.cumsum()
    ahead = running.shift(-1)  # leak
    return X.assign(ahead=X["day"].map(ahead))


@case("future")
def row_by_row(X):
    order = np.argsort(X["day"].to_numpy(), kind="stable")
    values = X["a"].to_numpy()[order]
    past = np.maximum.accumulate(values)
    out = np.zeros((len(values), 2))
    for row in range(len(values)):
        before = values[: row + 1].mean()
        around = (past + values)[max(0, row - 2) : row + 3].mean()  # leak
        out[row] = before, around
    return out[np.argsort(order)]


@case("future")
def offset_slices(X):
    X = X.sort_values("day", kind="stable")
    values = np.cumsum(X["a"].to_numpy())
    ahead = np.append(values[1:], np.nan)  # leak
    return X.assign(ahead=ahead)


@case("future", "polars")
def polars_lead(X):
    X = X.sort("site", "day", maintain_order=True)
    X = X.with_columns(past=pl.col("a").cum_sum().over("site"))
    X = X.with_columns(ahead=pl.col("past").shift(-1).over("site"))  # leak
    return X.sort("day", maintain_order=True)


@case("future labels")
def window_holds_its_own_label(df):
    df["won"] = df["target"] == 1
    daily = df.groupby("day")["won"].mean()
    df["yesterday"] = df["day"].map(daily.shift(1))
    df = df.sort_values("day", kind="stable")
    df["form"] = df["won"].rolling(3, min_periods=1).mean()  # leak
    return df.drop(columns=["won", "target"])


@case("features")
def sorted_by_a_perturbed_column(X):
    X = X.sort_values("a").reset_index(drop=True)
    X["total"] = X[NUMERIC].sum(axis=1)
    X["z"] = X["total"] - X["total"].mean()  # leak
    return X


@case("future")
def gaps_keep_their_rows(X):
    X = X.sort_values("day", kind="stable").reset_index(drop=True)
    values = X.gaps.where(X.day % 4 != 2) + X.a.cumsum()
    values = values.interpolate()  # leak
    return X.assign(filled=values.round(3))


@case("future", "polars")
def honest_lag_in_the_same_chain(X):
    return (
        X.sort("day", maintain_order=True)
        .with_columns(pl.col("a").diff())
        .with_columns(pl.col("a").rolling_mean(5, center=True))  # leak
    )


@case("features", "numpy")
def sparse_rows(X):
    counts = sparse.csr_matrix(np.round(X[:, :4] * 10))
    counts = normalize(counts)
    return StandardScaler(with_mean=False).fit_transform(counts)  # leak


@case("features")
def clipped_part_by_part(train_df, test_df):
    both = pd.concat([train_df, test_df])
    for part in (train_df, test_df):
        high = both["a"].quantile(0.9)  # leak
        part["a"] = part["a"].clip(0, high)
    return train_df, test_df


@case("features", "numpy")
def counted_row_by_row(X):
    counts = {}
    for row in X:
        size = np.digitize(np.linalg.norm(row[:4]), [3, 6])
        counts[size] = counts.get(size, 0) + 1  # leak
    return X * counts[2]


@case("features", "numpy")
def transposed(X):
    by_column = np.tanh(X[:, :4].T)
    centre = by_column.mean(axis=1, keepdims=True)  # leak
    return (by_column - centre).T


@case("features")
def melted(X):
    long = X.reset_index().melt(id_vars="index", value_vars=NUMERIC)
    long["value"] = np.log(long["value"])
    long["z"] = long["value"] - long.groupby("variable")["value"].transform("mean")  # leak
    return long.pivot(index="index", columns="variable", values="z")


@case("future")
def pivoted(X):
    wide = X.pivot_table(index="day", columns="site", values="a").ffill()
    ahead = wide.shift(-1)  # leak
    return X.assign(ahead=X["day"].map(ahead.sum(axis=1)))


@case("future")
def weekly(X):
    dates = pd.Timestamp("2024-01-03") + pd.to_timedelta(2 * X["day"], unit="D")
    totals = X["a"].set_axis(dates).resample("5D").sum()  # leak
    totals = totals.round(2)
    return totals.reindex(dates, method="ffill").to_numpy()


@case("future")
def rolled(X):
    values = X.sort_values("day", kind="stable")["a"].to_numpy()
    ahead = np.roll(values, -1)  # leak
    return ahead - values


@case("future")
def scaled_by_the_last_row(X):
    smooth = X.sort_values("day", kind="stable")["a"].rolling(3).mean()
    last = smooth.iloc[-1]  # leak
    return smooth / last


@case("future")
def appended_row_by_row(X):
    values, rows = X.sort_values("day", kind="stable")["a"].to_numpy(), []
    for row in range(len(values)):
        before = values[: row + 1].mean()
        around = values[row : row + 3].max()  # leak
        rows.append(around - before)
    return np.array(rows)


@case("features")
def read_inside_a_lambda(X):
    means = X.groupby("site")["a"].mean()  # leak
    return X.apply(lambda row: row["b"] - means[row["site"]], axis=1)


@case("features", "numpy")
def written_to_an_output_argument(X):
    spread = np.nanstd(X, axis=0)  # leak
    return np.divide(X, spread, out=np.zeros_like(X))


@case("features", "numpy")
def largest_of_each_column(X):
    highest = X[:, :4].max(axis=0)  # leak
    return X[:, :4] / highest


@case("features")
def tally_of_many_values(X):
    counts = Counter(X["a"].round(2))  # leak
    return X["b"] * sum(value * count for value, count in counts.items())


@case("features")
def filtered_in_a_list(X):
    known = [value for value in X["gaps"] if not np.isnan(value)]
    fill = sum(known) / len(known)  # leak
    return X["gaps"].fillna(fill)


@case("features", "numpy")
def statistic_inside_a_library_object(X):
    density = stats.gaussian_kde(X[:, :2].T)  # leak
    return density(X[:, :2].T)


@case("features", "polars")
def names_are_built(X):
    means = X.select(pl.col(NUMERIC).mean().name.suffix("_mean"))  # leak
    X = X.join(means, how="cross")
    return X.select([pl.col(name) - pl.col(f"{name}_mean") for name in NUMERIC])


@case("future")
def cell_by_cell_in_a_frame(X):
    X = X.sort_values("day", kind="stable").reset_index(drop=True)
    for row in X.index[:-1]:
        today = X.loc[row, "a"]
        tomorrow = X.loc[row + 1, "a"]  # leak
        X.loc[row, "change"] = tomorrow - today
    return X


@case("future")
def differenced_after_the_leak(X):
    values = X.sort_values("day", kind="stable")["a"].to_numpy()
    centred = values - values.mean()  # leak
    return np.r_[0, np.diff(centred**2)]


@pytest.mark.parametrize(("fn", "kind", "style"), CASES)
def test_names_the_marked_line(fn, kind, style):
    (location,) = located(fn, kind, style).locations
    assert is_marked(location), location
