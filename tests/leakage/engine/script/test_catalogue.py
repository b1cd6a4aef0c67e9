import pytest

from .catalogue import CASES


@pytest.mark.parametrize("name", CASES)
def test_a_leak_fails_at_its_line(name, audit_script):
    result = audit_script(CASES[name])
    assert result.verdict == "fail", result
    assert {finding.kind for finding in result.findings} == {CASES[name].kind}, result
    assert all(finding.location.source.endswith("# leak") for finding in result.findings), result


@pytest.mark.parametrize("name", CASES)
def test_its_repair_passes(name, audit_script, script_data):
    before = {file.name: file.read_bytes() for file in script_data.iterdir()}
    result = audit_script(CASES[name], leaky=False)
    assert result.verdict == "pass", result
    assert {file.name: file.read_bytes() for file in script_data.iterdir()} == before
