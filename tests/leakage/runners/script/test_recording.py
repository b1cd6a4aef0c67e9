import numpy as np

from pytest_leakaudit import assert_calibrated


def test_evaluations_have_roles_and_feed_other_audits(audit_script):
    result = audit_script("""
      CUSTOMERS
      train, rest = train_test_split(df, test_size=0.6)
      val, test = train_test_split(rest, test_size=0.7)
      models = [LogisticRegression(C=C, max_iter=999).fit(train[F], train.churn) for C in (1e-4, 1)]
      best = max(models, key=lambda model: model.score(val[F], val.churn))
      print(best.score(train[F], train.churn))
      print((best.predict_proba(test[F]).argmax(axis=1) == test.churn).mean())
    """)
    assert result.verdict == "pass"
    assert "1 model scored on the same held-out rows" in result.headline
    roles = [(e.role, e.judged) for e in result.evaluations]
    assert roles == [*[("validation", False)] * 2, ("training", False), ("test", True)]
    test = result.evaluations[-1]
    assert test.y_true.shape == test.y_prob.shape == (168,)
    assert np.corrcoef(test.y_true, test.y_prob)[0, 1] > 0.3
    assert_calibrated(test.y_true, test.y_prob, n_bins=4)
