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
