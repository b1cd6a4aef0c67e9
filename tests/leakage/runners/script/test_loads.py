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
