from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_leakaudit.core.overridable import Overridable


def test_the_innermost_value_holds_in_every_thread_and_an_error_undoes_it():
    setting = Overridable("default")
    with setting.override("outer"), ThreadPoolExecutor() as threads:
        with pytest.raises(KeyError, match="inner"), setting.override("inner"):
            raise KeyError(threads.submit(lambda: setting.value).result())
        assert setting.value == "outer"
    assert setting.value == "default"


def test_blocks_that_overlap_hold_until_the_last_one_ends():
    allowed = Overridable(False)
    first, second = allowed.override(True), allowed.override(True)
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert allowed.value
    assert not allowed.value
