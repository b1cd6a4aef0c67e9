import pytest

from pytest_leakaudit.leakage.runners.script.databases import mixing_rows


@pytest.mark.parametrize(
    ("statements", "n_mixing"),
    [
        (["select *, avg(y) over (partition by city) from t"], 1),
        (["select x - (select avg(x) from t) from t"], 1),
        (["select * from main.t", 'select city, avg(y) from "t" group by city'], 1),
        (["select * from (select avg(y) m from t) a, t b"], 1),
        (["select a, max(b) from t group by a", "select a, b from u"], 0),
        (["select c.*, sum(amount) from c join orders using (id) group by id"], 0),
        (["select count(*) from t", "select * from t where overdue"], 0),
    ],
)
def test_which_statements_compute_across_rows(statements, n_mixing):
    assert len(mixing_rows(dict.fromkeys(statements))) == n_mixing


@pytest.mark.parametrize(
    ("column", "verdict"), [("avg(churn) over (partition by city)", "inconclusive"), ("1", "pass")]
)
def test_work_in_a_database_that_cannot_be_changed_never_passes(column, verdict, audit_script):
    result = audit_script(f"""
      from _sqlite3 import Connection  # a driver that the audit does not know
      df = pd.read_sql("select *, {column} r from customers", Connection("shop.db"))
      X, y = df[["age", "spend", "r"]], df.churn
      SPLIT
      SCORE
    """)
    assert result.verdict == verdict
    assert ("computes across rows" in result.headline) == (verdict != "pass")
