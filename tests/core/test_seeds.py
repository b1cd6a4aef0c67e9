import random
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from pytest_leakaudit.core.seeds import seeded_globals


def draws():
    return random.random(), np.random.random()


def test_calls_are_seeded_alike_and_the_state_survives_an_error():
    with seeded_globals(1):
        first, second = draws(), draws()
    with seeded_globals(1):
        assert draws() == first
        with pytest.raises(KeyError), seeded_globals(2):
            raise KeyError(draws())
        assert draws() == second


def test_torch_is_seeded_inside_a_fork_if_it_is_loaded(monkeypatch):
    events = []

    @contextmanager
    def fork_rng(devices):
        events.append("saved")
        yield
        events.append("restored")

    torch = SimpleNamespace(
        random=SimpleNamespace(fork_rng=fork_rng),
        cuda=SimpleNamespace(device_count=lambda: 0),
        manual_seed=events.append,
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    with seeded_globals(7):
        events.append("called")
    assert events == ["saved", 7, "called", "restored"]
