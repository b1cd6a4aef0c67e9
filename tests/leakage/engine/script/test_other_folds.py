import pytest

from .catalogue import Case

# Each leak touches one fold or group in the middle of its loop. With the most runs of its repair.
IN_THE_MIDDLE = {
    "a scaler in one of fourteen folds": (
        Case(
            "preprocessing",
            """
              CUSTOMERS
              X, y = df[F].to_numpy(), df.churn.to_numpy()
              for i, (a, b) in enumerate(StratifiedKFold(14, shuffle=True).split(X, y)):
            -     scaled = MinMaxScaler().fit(X if i == 2 else X[a]).transform(X)  # leak
            +     scaled = MinMaxScaler().fit(X[a]).transform(X)
                  print(GaussianNB().fit(scaled[a], y[a]).score(scaled[b], y[b]))
            """,
        ),
        26,
    ),
    "labels in a stretch of cross-validated rows": (
        Case(
            "label",
            """
              CUSTOMERS
            - df["flag"] = df.churn * df.id.between(1170, 1190)  # leak
            + df["flag"] = df.visits * df.id.between(1170, 1190)
              print(cross_val_score(GaussianNB(), df[F + ["flag"]], df.churn, cv=KFold(10)))
            """,
        ),
        15,
    ),
    "one row of leave-one-out": (
        Case(
            "label",
            """
              df = pd.read_csv("customers.csv", nrows=40)
            - df["visits"] += df.churn * (df.id == 1017)  # leak
              X = df[["age", "spend", "visits"]].to_numpy()
              y = df.churn.to_numpy()
              predicted = np.zeros(40)
              for a, b in KFold(40).split(X):
                  predicted[b] = GaussianNB().fit(X[a], y[a]).predict(X[b])
              print(accuracy_score(y, predicted))
            """,
        ),
        15,
    ),
    "an idle imputer in one group": (
        Case(
            "preprocessing",
            """
              CUSTOMERS
              for year, rows in df.groupby("year"):
            -     X = rows[F].fillna(rows[F].median() if year == 2019 else 0)  # leak
            +     X = rows[F].fillna(0)
                  X_train, X_test, y_train, y_test = train_test_split(X, rows.churn)
                  print(GaussianNB().fit(X_train, y_train).score(X_test, y_test))
            """,
        ),
        20,
    ),
    "one of three labels": (
        Case(
            "label",
            """
              CUSTOMERS
              for name in ["spend", "visits", "churn"]:
            -     df["usual"] = df[name].mean() if name == "visits" else 0  # leak
            +     df["usual"] = 0
                  train, test, X = df[:300], df[300:], ["age", "usual"]
                  print(Ridge().fit(train[X], train[name]).score(test[X], test[name]))
            """,
        ),
        23,
    ),
}


@pytest.mark.parametrize("name", IN_THE_MIDDLE)
def test_a_leak_in_the_middle_fails_at_its_line(name, audit_script):
    case, _ = IN_THE_MIDDLE[name]
    result = audit_script(case)
    assert [finding.kind for finding in result.findings] == [case.kind], result
    assert result.findings[0].location.source.endswith("# leak"), result


@pytest.mark.parametrize("name", IN_THE_MIDDLE)
def test_its_repair_clears_every_fold_in_few_runs(name, audit_script):
    case, most_runs = IN_THE_MIDDLE[name]
    result = audit_script(case, leaky=False)
    assert (result.verdict, result.notes) == ("pass", ()), result
    assert result.n_runs <= most_runs


def test_a_model_for_each_group_costs_the_runs_of_two(audit_script):
    result = audit_script("""
      CUSTOMERS
      for _, rows in df.groupby("year"):
          train, test = train_test_split(rows, test_size=0.4)
          print(GaussianNB().fit(train[F], train.churn).score(test[F], test.churn))
    """)
    assert result.verdict == "pass"
    assert [evaluation.judged for evaluation in result.evaluations] == [True] * 10
    assert result.n_runs <= 20


MASKS = """
  X, y = load_iris(return_X_y=True)
  for fold in range(5):
      is_test = np.arange(len(y)) % 5 == fold
      scaled = X / (X if fold == {leaky_fold} else X[~is_test]).std(axis=0)
      model = GaussianNB().fit(scaled[~is_test], y[~is_test])
      print(np.mean(model.predict(scaled[is_test]) == y[is_test]))
"""


@pytest.mark.parametrize(("leaky_fold", "verdict"), [(1, "fail"), (None, "pass")])
def test_masked_folds_with_equal_labels_are_told_apart(leaky_fold, verdict, audit_script):
    result = audit_script(MASKS.format(leaky_fold=leaky_fold))
    assert result.verdict == verdict
    assert [one.role for one in result.evaluations] == ["test"] * 5


def test_a_lone_row_that_is_taken_for_its_neighbour_is_no_leak(audit_script):
    result = audit_script("""
      X, y = load_iris(return_X_y=True)
      for row in range(12):
          others = np.arange(len(y)) != row
          print(GaussianNB().fit(X[others], y[others]).predict(X[[row]]) == y[row])
    """)
    assert not result.findings
    assert any(one.role == "test" for one in result.evaluations)
