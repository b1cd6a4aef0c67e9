import pytest


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (
            """
      X = np.random.normal(size=(99, 2))
      y = X[:, 0] > 0
      SPLIT
      SCORE
            """,
            "loaders=",
        ),
        (
            """
      CUSTOMERS
      print(df.describe())
            """,
            "it loaded customers.csv and fitted nothing",
        ),
        (
            """
      CUSTOMERS
      print(GaussianNB().fit(df[F], df.churn).score(df[F], df.churn))
            """,
            "scores only rows that it trained on",
        ),
        (
            """
      CUSTOMERS
      held = np.concatenate([np.flatnonzero(df.churn == c)[::4] for c in (0, 1)])
      train, test = df.drop(held), df.loc[held]
      SCORE FRAMES
            """,
            "did not follow a shuffle of 'churn'",
        ),
        (
            """
      CUSTOMERS
      X, y = df[F], df.churn
      SPLIT
      print(accuracy_score(y_test, X_test.age > 60))
            """,
            "ignore even the training rows",
        ),
        (
            """
      import os
      CUSTOMERS
      X, y = df[F], df.churn
      SPLIT
      noise = np.frombuffer(os.urandom(len(y_test)), np.uint8)
      print(roc_auc_score(y_test, GaussianNB().fit(X_train, y_train).predict(X_test) + noise))
            """,
            "reruns on the same data give other predictions",
        ),
        (
            """
      CUSTOMERS
      test = df[300:]
      print(test.spend - test.groupby("plan").spend.transform("mean").fillna(0))
            """,
            "ignore even the training rows",
        ),
    ],
    ids=["no data", "no model", "no holdout", "own strata", "no learning", "noise", "no score"],
)
def test_what_cannot_be_followed_never_passes(lines, words, audit_script):
    result = audit_script(lines)
    assert result.verdict == "inconclusive"
    assert words in str(result)


def test_rows_that_coarse_features_cannot_tell_apart_are_no_leak(audit_script):
    result = audit_script("""
      CUSTOMERS
      df = df.sort_values("spend").reset_index(drop=True)
      X, y = df[["age", "year"]], df.spend * df.visits
      print(Ridge().fit(X[:300], y[:300]).score(X[300:], y[300:]))
    """)
    assert not result.findings


def test_rows_that_sum_up_loaded_ones_are_no_overlap(audit_script):
    result = audit_script("""
      rng = np.random.default_rng(0)
      orders = pd.read_csv("orders.csv").assign(id=lambda t: t.id % 200)
      X = orders.groupby("id").amount.agg(["size", "mean"])
      y = rng.integers(2, size=len(X))
      SPLIT
      SCORE
    """)
    assert result.verdict == "inconclusive"


def test_codes_of_dates_and_the_time_since_the_last_row_are_no_leak(audit_script):
    result = audit_script("""
      df = pd.read_csv("prices.csv")
      df["code"], df["gap"] = LabelEncoder().fit_transform(df.date), pd.to_datetime(df.date).diff()
      X, y = df[["code", "volume"]].assign(gap=df.gap.dt.days.fillna(1)), df.close
      X_train, X_test, y_train, y_test = train_test_split(X, y)
      print(Ridge().fit(X_train, y_train).score(X_test, y_test))
    """)
    assert result.verdict == "pass"


def test_an_honest_lag_is_not_named_beside_a_leak_into_the_training_rows(audit_script):
    result = audit_script("""
      df = pd.read_csv("prices.csv")
      df["lag"] = df.close.shift(1)
      df["usual"] = df.groupby(df.index % 7).close.transform("mean")  # leak
      train, test, F = df[1:300], df[300:], ["lag", "usual"]
      print(Ridge().fit(train[F], train.close).score(test[F], test.close))
    """)
    assert [finding.location.source.endswith("# leak") for finding in result.findings] == [True]
