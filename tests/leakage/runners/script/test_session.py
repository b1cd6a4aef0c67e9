import runpy
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from pytest_leakaudit import audit_no_leakage

SCRIPT = """
import os
import joblib
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler

assert os.path.exists("train.py")
X, y = load_iris(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
if not os.path.exists("scaler.joblib"):
    joblib.dump(StandardScaler().fit({}), "scaler.joblib")
scale = joblib.load("scaler.joblib").transform
GaussianNB().fit(scale(X_train), y_train).score(scale(X_test), y_test)
"""


@pytest.mark.parametrize(("rows", "verdict"), [("X", "fail"), ("X_train", "pass")])
def test_a_cache_from_an_earlier_run_hides_no_leak(rows, verdict, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.py").write_text(SCRIPT.format(rows))
    runpy.run_path("train.py")
    cached = (tmp_path / "scaler.joblib").read_bytes()
    result = audit_no_leakage("train.py")
    assert result.verdict == verdict
    assert "run as if its own cache were not there: scaler.joblib" in result.notes
    assert (tmp_path / "scaler.joblib").read_bytes() == cached


def test_a_second_recording_does_not_load_again(audit_script, script_data):
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *words):
            requests.append(words)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=script_data)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            result = audit_script(f"""
              df = pd.read_csv("http://127.0.0.1:{server.server_port}/customers.csv")
              train, test = df[:300], df[300:]
              print(abs(test.spend - test.age * train.spend.cov(train.age)).mean())
            """)
        finally:
            server.shutdown()
    assert (result.verdict, len(requests)) == ("pass", 1)
