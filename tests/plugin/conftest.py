import json
import textwrap
from pathlib import Path

import pytest

HEADER = """\
import pytest
from fakes import assert_fake, audit_fake
from pytest_leakaudit import AuditFailure
"""


class Project:
    """A user's repository, whose tests can call the fake audit."""

    def __init__(self, pytester):
        self.pytester, self.path = pytester, pytester.path
        pytester.makepyfile(fakes=Path(__file__).with_name("fakes.py").read_text("utf-8"))
        pytester.syspathinsert()

    def write(self, source=None, **sources):
        for name, text in (sources or {"test_it": source}).items():
            self.pytester.makepyfile(**{name: HEADER + textwrap.dedent(text)})

    def run(self, *args, subprocess=False, **kwargs):
        start = self.pytester.runpytest_subprocess if subprocess else self.pytester.runpytest
        return start("--leakaudit-json=report.json", *args, **kwargs)

    @property
    def report(self):
        return json.loads((self.path / "report.json").read_text("utf-8"))

    def audits(self, *keys):
        """One value, or a tuple of them, for each audit of the last run."""
        rows = [tuple(audit[key] for key in keys) for audit in self.report["audits"]]
        return rows if len(keys) > 1 else [row[0] for row in rows]


@pytest.fixture
def project(pytester):
    return Project(pytester)
