from .catalogue import CASES


def test_groups_that_never_recur_could_not_have_failed(audit_script):
    result = audit_script(CASES["groups"], leaky=False, groups="id", checks="overlap")
    assert result.verdict == "inconclusive"
    assert "groups='id'" in result.headline


def test_copies_in_a_middle_group_alone(audit_script):
    result = audit_script(
        """
      CUSTOMERS
      more = pd.read_csv("repeated.csv")[400:]
      for year, rows in df.groupby("year"):
          rows = pd.concat([rows, more[more.year == year]]) if year == 2019 else rows
          train, test = rows[:25], rows[25:]
          print(GaussianNB().fit(train[F], train.churn).score(test[F], test.churn))
    """,
        checks="overlap",
    )
    assert [finding.kind for finding in result.findings] == ["overlap"]


def test_a_chance_twin_in_a_small_fold_is_no_copy(audit_script):
    lines = """
      X, y = load_iris(return_X_y=True)
      print(cross_val_score(GaussianNB(), X, y, cv=KFold(50)))
    """
    assert audit_script(lines, checks="overlap").verdict == "pass"
