import dataclasses
import io
import json
import sys

import numpy as np
import pytest

from pytest_leakaudit import AuditResult


@dataclasses.dataclass(frozen=True, kw_only=True)
class Toy(AuditResult):
    kind = "toy"
    value: object = None
    _private: object = "a row"

    def details(self):
        yield "evidence"


def test_to_dict_holds_builtins_only():
    value = {np.int64(1): (np.float32(0.5), np.nan, np.array([np.inf, 1]), np.str_("a"), np.True_)}
    data = Toy(verdict="pass", headline="", value=value).to_dict()
    assert repr(data["value"]) == "{'1': [0.5, None, [None, 1.0], 'a', True]}"
    assert "a row" not in json.dumps(data, allow_nan=False)


@pytest.mark.parametrize(
    ("encoding", "shown"),
    [("utf-8", "A−B é 東"), ("cp1252", r"A-B é \u6771"), ("ascii", r"A-B \xe9 \u6771")],
)
def test_a_result_prints_on_any_stream(monkeypatch, encoding, shown):
    stream = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    monkeypatch.setattr(sys, "stdout", stream)
    result = Toy(verdict="fail", headline="A−B é 東")
    print(result, flush=True)
    assert stream.buffer.getvalue().decode(encoding).splitlines()[0] == shown
    assert result.message().startswith("A−B é 東")
