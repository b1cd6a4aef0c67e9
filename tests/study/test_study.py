import os
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "examples" / "reference_study.py"


def test_the_quick_mode_prints_the_table_and_draws_the_distributions(tmp_path):
    environment = {**os.environ, "LEAKAUDIT_DATA": ""}
    command = [sys.executable, SCRIPT, tmp_path, "--quick", "--jobs", "1"]
    output = subprocess.check_output(command, env=environment, encoding="utf-8")
    assert output.count("stored and verified") == output.count("| small-signal") == 6
    assert (tmp_path / "a_minus_b.png").read_bytes().startswith(b"\x89PNG")
