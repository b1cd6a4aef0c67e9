import json
import threading
from functools import partial

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from xgboost import XGBClassifier

from pytest_leakaudit.study.models import NotRebuildable, describe, rebuild

from .subjects import Centroids


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(np.int64(7), class_weight={0: 1, 1: 2.5}),
        XGBClassifier(max_depth=2),
        make_pipeline(FunctionTransformer(np.log1p), SelectKBest(), MLPClassifier((3, 2))),
    ],
)
def test_library_models_are_rebuilt_from_strict_json(model):
    rebuilt = rebuild(json.loads(json.dumps(describe(model), allow_nan=False)))
    assert type(rebuilt) is type(model)
    assert describe(rebuilt) == describe(model)


@pytest.mark.parametrize(
    "description",
    [
        describe(Centroids()),
        describe(FunctionTransformer(lambda X: X)),
        describe(RandomForestClassifier(random_state=np.random.RandomState(0))),
        {"estimator": "sklearn.base.clone", "params": {}},
        {"estimator": "sklearn.svm.Gone", "params": {}},
        {"estimator": "sklearn.svm.SVC", "params": {"gone": 1}},
    ],
)
def test_nothing_else_is_imported_or_called(description):
    with pytest.raises(NotRebuildable):
        rebuild(description)


def test_settings_that_print_alike_are_told_apart():
    def scaled(factor):
        return lambda X: X * factor

    arrays = [np.arange(5000), np.where(np.arange(5000) == 2500, 0, np.arange(5000))]
    settings = [lambda X: X + 1, lambda X: X + 2, scaled(2), scaled(3), *arrays]
    assert len({json.dumps(describe(setting)) for setting in settings}) == len(settings)
    assert describe(scaled(2)) == describe(scaled(2))


def reading(value):
    return lambda X: (X, value)


@pytest.mark.parametrize(
    "make",
    [
        lambda n: [0, n],
        lambda n: {"power": n},
        lambda n: {"a", str(n)},
        lambda n: slice(n),
        lambda n: np.arange(n),
        lambda n: np.int64(n),
        lambda n: SelectKBest(k=n),
        reading,
        lambda n: partial(reading(n), 0),
    ],
)
def test_a_function_is_told_apart_by_what_it_reads(make):
    assert describe(reading(make(1))) == describe(reading(make(1))) != describe(reading(make(2)))


def test_globals_count_inside_nested_code_too(monkeypatch):
    def select(X):
        return lambda: X[:, COLUMNS]  # noqa: F821

    seen = []
    for columns in ([0], [1]):
        monkeypatch.setitem(globals(), "COLUMNS", columns)
        seen.append(describe(select))
    assert seen[0] != seen[1]


def test_recursion_and_locks_do_not_stop_a_resume():
    def made(lock):
        def walk(X):
            return lock, walk(X)

        return walk

    first, second = made(threading.Lock()), made(threading.Lock())
    assert describe(first) == describe(second)
