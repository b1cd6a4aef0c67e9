import io
import itertools
from types import SimpleNamespace

import pytest

from pytest_leakaudit.core import progress
from pytest_leakaudit.core.progress import Progress, showing_progress_on


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def drawn(monkeypatch):
    def draw(stream, seconds_a_step, total=4):
        clock = SimpleNamespace(monotonic=itertools.count(step=seconds_a_step).__next__)
        monkeypatch.setattr(progress, "time", clock)
        with showing_progress_on(stream), Progress("work", total) as bar:
            for _ in range(4):
                bar.advance()
        return stream.getvalue()

    return draw


def test_slow_work_on_a_terminal_gets_a_bar_that_is_cleared(drawn):
    text = drawn(Terminal(), 3)
    assert "work: 2/4 [##########          ]" in text
    assert text.endswith("\r\x1b[K\x1b8")


def test_without_a_total_it_counts(drawn):
    assert "work: 4\x1b" in drawn(Terminal(), 3, total=None)


def test_quick_work_and_files_get_nothing(drawn):
    assert drawn(Terminal(), 0.01) == ""
    assert drawn(io.StringIO(), 3) == ""
