import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

from pytest_leakaudit import audit_no_leakage


@pytest.mark.parametrize(("leaky", "verdict"), [(True, "fail"), (False, "pass")])
def test_a_threshold_in_a_local_function(leaky, verdict):
    def main():
        X, y = load_breast_cancer(return_X_y=True)
        X_train, X_test, y_train, y_test = train_test_split(X[:, :2], y)
        p = GaussianNB().fit(X_train, y_train).predict_proba(X_test)[:, 1]
        cut = np.quantile(p, 1 - (y_test if leaky else y_train).mean())
        return np.mean((p > cut) == y_test)

    assert audit_no_leakage(main, checks="label").verdict == verdict


def test_a_threshold_in_a_local_module(audit_script, tmp_path):
    (tmp_path / "scores.py").write_text("def hits(y, p, cut):\n    return ((p > cut) == y).sum()\n")
    result = audit_script("""
      from scores import hits
      CUSTOMERS
      X, y = df[F], df.churn
      SPLIT
      p = GaussianNB().fit(X_train, y_train).predict_proba(X_test)[:, 1]
      print(hits(y_test, p, max([0.2, 0.5, 0.8], key=lambda cut: hits(y_test, p, cut))))
    """)
    assert [finding.kind for finding in result.findings] == ["label"]


def test_labels_that_equal_a_perfect_prediction_are_no_decision(audit_script):
    result = audit_script("""
      X, y = (values[:100] for values in load_iris(return_X_y=True))
      X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.6)
      predicted = GaussianNB().fit(X_train, y_train).predict(X_test)
      print((y_test == predicted).mean(), [(y_test > c).sum() for c in (0, 1)])
    """)
    assert result.verdict == "pass"


def test_every_fold_is_judged_beside_its_training_score(audit_script):
    result = audit_script("""
      X, y = load_diabetes(return_X_y=True)
      for a, b in KFold(3, shuffle=True).split(X):
          w = np.linalg.lstsq(X[a], y[a])[0]
          print(np.std(X[a] @ w - y[a]))
          print(np.std(X[b] @ w - y[b]))
    """)
    assert result.verdict == "pass"
    assert [one.role for one in result.evaluations if one.judged] == ["test"] * 3


@pytest.mark.parametrize(
    ("report", "verdict"),
    [
        ("((p > y_test.mean()) == (y_test > y_test.mean())).mean()", "pass"),
        ("(y_test > p - np.std(y_test - p)).mean()", "pass"),
        ("np.var(np.polyval(np.polyfit(p, y_test, 1), p) - y_test.mean())", "pass"),
        ("np.var(np.polyval(np.polyfit(p, y_test, 1), p) - y_test)", "fail"),
    ],
)
def test_a_forecast_is_judged_where_it_is_taken_from_the_labels(report, verdict, audit_script):
    script = f"""
      X, y = load_diabetes(return_X_y=True)
      X_train, X_test, y_train, y_test = train_test_split(X, y / 400)
      p = Ridge().fit(X_train, y_train).predict(X_test)
      print({report})
    """
    assert audit_script(script, checks="label").verdict == verdict


@pytest.mark.parametrize(("rows", "verdict"), [("test", "fail"), ("train", "pass")])
def test_a_long_search_does_not_hide_the_score_after_it(rows, verdict, audit_script):
    script = f"""
      CUSTOMERS
      X, y = df[F].to_numpy(), df.churn.to_numpy()
      SPLIT
      model = GaussianNB().fit(X_train, y_train)
      p_train, p_test = (model.predict_proba(X)[:, 1] for X in (X_train, X_test))
      def hits(p, y, cut):
          return np.sum((p > cut) == y)
      cut = max(np.linspace(0, 1, 5000), key=lambda cut: hits(p_{rows}, y_{rows}, cut))
      print(hits(p_test, y_test, cut))
    """
    assert audit_script(script, checks="label").verdict == verdict


@pytest.mark.parametrize(("scale", "verdict"), [("X.std()", "fail"), ("10", "pass")])
def test_a_function_may_be_sent_to_another_process(scale, verdict, audit_script):
    result = audit_script(f"""
      import cloudpickle, subprocess, sys
      CUSTOMERS
      worker = [sys.executable, "-c", "import pickle, sys; pickle.load(sys.stdin.buffer)(3, 1)"]
      subprocess.run(worker, input=cloudpickle.dumps(lambda a, b: a - b), check=True)
      X, y = df[F], df.churn
      X = X / {scale}
      SPLIT
      SCORE
    """)
    assert result.verdict == verdict
    assert any("were not followed" in note for note in result.notes)


@pytest.mark.parametrize(("scale", "verdict"), [("X.std(axis=0)", "fail"), ("2", "pass")])
def test_distances_to_held_out_rows_are_not_trained_on(scale, verdict, audit_script):
    result = audit_script(f"""
      X, y = load_iris(return_X_y=True)
      X = X / {scale}
      SPLIT
      gaps = X_train - X_test.max(axis=0)
      distances = ((X_train[:, None] - X_test) ** 2).sum(axis=2)
      print(accuracy_score(y_test, y_train[distances.argmin(axis=0)]))
    """)
    assert result.verdict == verdict
