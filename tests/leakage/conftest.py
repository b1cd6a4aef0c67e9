import textwrap
from importlib.util import find_spec

import pytest

from pytest_leakaudit import audit_no_leakage

from .engine.script.catalogue import Case, write_data


@pytest.fixture(scope="session")
def script_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_data(folder)
    return folder


@pytest.fixture
def audit_script(script_data, tmp_path):
    """Audits a case, or plain lines with the catalogue's pieces, as `train.py`."""

    def run(case, leaky=True, **options):
        if isinstance(case, str):
            case = Case("", "+\n" + textwrap.indent(textwrap.dedent(case).strip(), "  "))
        if "import torch" in case.source(leaky) and find_spec("torch") is None:
            pytest.skip("torch is optional")
        (tmp_path / "train.py").write_text(case.source(leaky))
        return audit_no_leakage(tmp_path / "train.py", cwd=script_data, **case.options | options)

    return run
