import pytest


def test_a_loader_in_a_local_module_and_a_command_line(audit_script, tmp_path):
    (tmp_path / "warehouse.py").write_text(
        "import csv\nimport pandas as pd\n\n"
        "def load(name):\n"
        "    records = pd.DataFrame(csv.DictReader(open(name)))\n"
        "    return records[['age', 'spend', 'churn']].astype(float)\n"
    )
    lines = """
      import sys
      from warehouse import load
      df = load(sys.argv[1])
      X, y = df[["age", "spend"]] - df[["age", "spend"]].mean(), df.churn
      SPLIT
      SCORE
    """
    result = audit_script(lines, args=["customers.csv"], loaders=["warehouse.load"], y="churn")
    assert [finding.kind for finding in result.findings] == ["preprocessing"]


def test_each_field_of_a_structured_array_is_a_column(audit_script):
    result = audit_script("""
      data = np.genfromtxt("numbers.txt", names="age,spend,visits,churn")
      X, y = np.c_[data["age"], data["spend"] - data["spend"].mean()], data["churn"]
      SPLIT
      SCORE
    """)
    assert [finding.kind for finding in result.findings] == ["preprocessing"]


@pytest.mark.parametrize("name", ["train.lode", "warehose.read", "json.lode"])
def test_a_loader_that_does_not_exist_is_refused(name, audit_script):
    with pytest.raises(ValueError, match=f"loaders= names '{name}', but train.py defines no such"):
        audit_script("def load(): pass", loaders=["json.load", name])
