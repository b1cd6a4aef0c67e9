from pathlib import Path

import pytest

from pytest_leakaudit.report.files import write_report
from pytest_leakaudit.report.records import Run

from .samples import record


def test_an_interrupted_write_leaves_the_old_report_and_nothing_else(tmp_path, monkeypatch):
    path = tmp_path / "report.json"
    path.write_bytes(b"the old report")

    def write_half(self, text, **options):
        self.write_bytes(text[: len(text) // 2].encode())
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "write_text", write_half)
    with pytest.raises(KeyboardInterrupt):
        write_report("json", Run(records=[record()]), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"the old report"


@pytest.mark.parametrize("name", ["json", "markdown", "html"])
def test_any_text_can_be_written(tmp_path, name):
    odd = "größe \udc80 \x00"
    write_report(name, Run(records=[record("fail", nodeid=odd, headline=odd)]), tmp_path / name)
    assert "udc80" in (tmp_path / name).read_text("utf-8")
