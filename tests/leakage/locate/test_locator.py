"""Any kind of callable, beside any other tracer, within bounds, and never with an error."""

import bdb
import collections
import functools
import gc
import linecache
import sqlite3
import sys
import tracemalloc
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from pytest_leakaudit.leakage.locate import Tracer

from .probing import cohort, is_marked, located, probe


def shifted(X, y, scale=1):
    labels = y.copy()
    rate = labels.mean()  # leak
    return X * scale + rate


class Shifter:
    def __call__(self, X, y):
        return X + self.rate(y)

    def rate(self, y):
        return y.mean()  # leak


def logged(fn):
    @functools.wraps(fn)
    def wrapper(**arguments):
        total = arguments["y"].sum()
        result = fn(**arguments)
        print(total)
        return np.array(result)

    return wrapper


CALLABLES = {
    "lambda": lambda X, y: X + y.mean(),  # leak
    "lambda around a function": lambda X, y: shifted(X, y.astype(float)),
    "partial": functools.partial(shifted, scale=2),
    "object": Shifter(),
    "method": Shifter().__call__,
    "decorated": logged(shifted),
    "decorated by a library": np.errstate(all="ignore")(shifted),
}
SCRIPT = "def shifted(X, y):\n    labels = y.copy()\n    return X + labels.mean()  # leak\n"


def defined_in(path):
    namespace = {}
    exec(compile(SCRIPT, str(path), "exec"), namespace)
    return namespace["shifted"]


@pytest.mark.parametrize("fn", CALLABLES.values(), ids=CALLABLES)
def test_follows_any_callable(fn):
    location = probe(fn, "labels", "numpy")
    assert is_marked(location), location
    assert location.path == __file__
    assert Path(__file__).read_text().splitlines()[location.line - 1].strip() == location.source


def test_follows_a_function_installed_in_site_packages(tmp_path):
    path = tmp_path / "site-packages" / "features.py"
    path.parent.mkdir()
    path.write_text(SCRIPT)
    location = probe(defined_in(path), "labels", "numpy")
    assert (location.path, location.line) == (str(path), 3)


def test_names_no_line_inside_a_library():
    assert probe(Ridge().fit, "labels", frame=cohort()[["a", "day", "target"]]) is None


def test_follows_a_notebook_cell(monkeypatch):
    name = "<ipython-input-3-0a1b>"
    monkeypatch.setitem(linecache.cache, name, (len(SCRIPT), None, SCRIPT.splitlines(True), name))
    assert is_marked(probe(defined_in(name), "labels", "numpy"))


def test_generated_code_is_not_mistaken_for_the_text_of_the_command_line(monkeypatch):
    monkeypatch.setitem(linecache.cache, "<string>", (5, None, ["pass\n"], "<string>"))
    Pair = collections.namedtuple("Pair", "features labels")

    def shifted(X, y):
        pair = Pair(X, y)
        return pair.features - pair.features[pair.labels == 1].mean(axis=0)  # leak

    assert is_marked(probe(shifted, "labels", "numpy"))


def test_code_without_source_has_no_line():
    found = located(defined_in("<nowhere>"), "labels", "numpy")
    assert not found.locations
    assert "source was not kept" in found.reason


def test_a_database_is_not_followed():
    def averaged(df):
        with closing(sqlite3.connect(":memory:")) as connection:
            df.to_sql("rows", connection)
            rates = pd.read_sql("select site, avg(target) rate from rows group by site", connection)
        return df.merge(rates).drop(columns="target")

    found = located(averaged, "labels")
    assert not found.locations
    assert f"could not be followed up to {__file__}" in found.reason


def test_two_suspects_late_in_a_long_loop_give_no_line():
    def late(X, y):
        total = 0.0
        for number in range(20_000):
            if number == 19_000:
                total += y.mean()
                total += y.std()
        return X + total

    found = located(late, "labels", "numpy")
    assert not found.locations
    assert "long loop" in found.reason


def test_a_tracer_that_takes_over_costs_only_the_line():
    def stops_tracing(X, y):
        sys.settrace(None)
        return X + y.mean()

    assert "another tracer" in located(stops_tracing, "labels", "numpy").reason


def test_honest_code_has_no_line():
    def honest(X, y, train):
        print(y.mean())
        rate = y[train].mean()
        return X + rate + np.random.default_rng().normal(), y

    def keeps_its_label(df):
        return df.sort_values("day").assign(a=1)

    assert probe(honest, "labels", "numpy") is None
    assert probe(keeps_its_label, "labels") is None


def test_calls_the_function_twice():
    calls = []

    def counted(X, y):
        calls.append(1)
        return shifted(X, y)

    assert is_marked(probe(counted, "labels", "numpy"))
    assert len(calls) == 2


def test_runs_no_property_or_operator_of_the_users():
    seen = []

    class Store:
        @property
        def first(self):
            seen.append("first")
            return 1

        def __getitem__(self, key):
            seen.append(key)
            return 1

    def reads(X, y):
        store = Store()
        return X + store.first + store["item"] + y.mean()  # leak

    assert is_marked(probe(reads, "labels", "numpy"))
    assert seen == ["first", "item"] * 2


BOOSTER = """
class Booster:
    is_freed = False
    def predict(self): return 1
    def release(self): self.is_freed = True
    def __del__(self): self.release()
    def __reduce__(self): return freed_when_read.append(self.is_freed) or (tuple, ())
"""


def test_an_object_is_not_read_while_it_is_finalised():
    freed_when_read = []

    library = {"__name__": "numpy", "freed_when_read": freed_when_read}
    exec(BOOSTER, library)
    Booster = library["Booster"]

    def refitted(X, y):
        models = [Booster()]
        models[0] = Booster()
        gc.collect()
        return X * models[0].predict() + y.mean()  # leak

    assert is_marked(probe(refitted, "labels", "numpy"))
    assert freed_when_read
    assert not any(freed_when_read)


def test_an_error_in_the_function_passes_through():
    def broken(X, y):
        raise KeyError("site")

    before = sys.gettrace()
    with pytest.raises(KeyError, match="site"):
        probe(broken, "labels")
    assert sys.gettrace() is before


def test_an_error_in_the_tracer_never_reaches_the_function(monkeypatch):
    ends = []

    def finishes(X, y):
        result = X + y.mean()
        ends.append(1)
        return result

    monkeypatch.setattr(Tracer, "_end_statement", None)
    assert "tracing failed" in located(finishes, "labels", "numpy").reason
    assert ends == [1, 1]


def test_a_debugger_goes_on_stepping_afterwards():
    stops = []

    class Debugger(bdb.Bdb):
        def user_line(self, frame):
            stops.append(linecache.getline(__file__, frame.f_lineno).strip())
            self.set_next(frame)

    def session():
        location = probe(shifted, "labels", "numpy")
        marked = is_marked(location)
        return [marked]

    before = sys.gettrace()
    try:
        assert Debugger().runcall(session) == [True]
    finally:
        sys.settrace(before)
    assert "return [marked]" in stops


def idle_loop_first(X, y):
    total = 0
    for number in range(100_000):
        total += number % 3
    return X + total + y.mean()  # leak


def leak_in_every_round(X, y):
    weight = 0.0
    for _ in range(5_000):
        print(y.sum(), end="")
        error = np.mean(y - weight)  # leak
        weight += error / 5_000
    return X * weight


def leak_in_the_last_rounds(X, y):
    total = 0.0
    for number in range(20_000):
        if number > 19_900:
            total += y[number % len(y)]  # leak
    return X + total


def long_loop_over_a_generator(X, y):
    def numbers():
        yield from range(10_000)

    total = 0
    for number in numbers():
        total += number % 3
    return X + total + y.mean()  # leak


def many_calls(X, y):
    def one(number):
        return number % 2

    scale = sum(map(one, range(20_000)))
    return X + scale + y.mean()  # leak


@pytest.mark.parametrize(
    "fn",
    [
        idle_loop_first,
        leak_in_every_round,
        leak_in_the_last_rounds,
        long_loop_over_a_generator,
        many_calls,
    ],
)
def test_long_loops_are_recorded_in_part(fn, monkeypatch):
    recorded = []
    finish = Tracer._finish
    monkeypatch.setattr(Tracer, "_finish", lambda self: (recorded.append(1), finish(self)))
    location = probe(fn, "labels", "numpy")
    assert is_marked(location), location
    assert len(recorded) < 20_000


def test_keeps_no_copies_of_a_large_table():
    def rescaled(X, y):
        for _ in range(12):
            X = X * 1.1
        return X + y.mean()  # leak

    frame = cohort(100_000)
    tracemalloc.start()
    try:
        location = probe(rescaled, "labels", "numpy", frame=frame)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert is_marked(location)
    assert peak < 15 * frame.select_dtypes(float).to_numpy().nbytes  # of 26 versions


def test_a_tuple_that_is_subscripted_by_name_as_numbas_tables_are():
    class Weights(tuple):
        def __getitem__(self, name):
            return dict(self)[name]

    weights = Weights([("a", 2)])

    def step(X, y):
        return X["a"] * len(weights) + y.mean()  # leak

    assert is_marked(probe(step, "labels"))
