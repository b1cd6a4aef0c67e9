"""The Python blocks of each page, in order, make one test module, which must pass."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_blocks_run(page, pytester):
    pytester.makepyfile(test_page="\n\n".join(blocks(page, "python")))
    outcome = pytester.runpytest_subprocess()
    assert outcome.ret == pytest.ExitCode.OK
