import sys

import pytest

from pytest_leakaudit.core.settings import Settings, current_settings

ONE_AUDIT = "def test_one(): audit_fake()"
native_toml = pytest.mark.skipif(pytest.version_tuple < (9,), reason="needs pytest 9")


def settings(seed=0, n_jobs=1, tolerance="strict"):
    return {"seed": seed, "n_jobs": n_jobs, "tolerance": tolerance}


def assert_refused(outcome, *words):
    assert outcome.ret == pytest.ExitCode.USAGE_ERROR
    assert "passed" not in outcome.stdout.str()
    for word in words:
        assert word in outcome.stderr.str()


@pytest.mark.parametrize(
    ("file", "table", "written", "tolerance"),
    [
        ("pytest.ini", "pytest", "0.02", 0.02),
        ("pytest.ini", "pytest", "strict", "strict"),
        ("pyproject.toml", "tool.pytest.ini_options", "2e-2", 0.02),
        ("pyproject.toml", "tool.pytest.ini_options", '"strict"', "strict"),
        pytest.param("pyproject.toml", "tool.pytest", "0.02", 0.02, marks=native_toml),
        pytest.param("pyproject.toml", "tool.pytest", '"0.02"', 0.02, marks=native_toml),
        pytest.param("pyproject.toml", "tool.pytest", '"strict"', "strict", marks=native_toml),
        pytest.param("pytest.toml", "pytest", "0", 0.0, marks=native_toml),
    ],
)
def test_every_kind_of_configuration_file(project, file, table, written, tolerance):
    (project.path / file).write_text(
        f"[{table}]\nleakaudit_seed = 7\nleakaudit_jobs = -1\nleakaudit_tolerance = {written}\n"
    )
    project.write(ONE_AUDIT)
    project.run("--strict-config").assert_outcomes(passed=1)
    assert project.audits("settings") == [settings(7, -1, tolerance)]


def test_closest_marker_beats_command_line_beats_ini_key_by_key(project):
    project.pytester.makeini(
        "[pytest]\nleakaudit_seed = 1\nleakaudit_jobs = 3\nleakaudit_tolerance = 0.1"
    )
    project.write("""
        def test_unmarked(): audit_fake()

        @pytest.mark.leakaudit(seed=5, tolerance="strict")
        class TestMarked:
            def test_with_fixture(self, leakaudit): audit_fake()

            @pytest.mark.leakaudit(seed=6, n_jobs=None)
            @pytest.mark.parametrize("_", [0, pytest.param(1, marks=pytest.mark.leakaudit(seed=7))])
            def test_closer(self, _): audit_fake()

        def test_afterwards(): audit_fake()
    """)
    project.run("--leakaudit-seed=0", "--leakaudit-jobs", "-1", "--strict-markers")
    assert project.audits("settings") == [
        settings(0, -1, 0.1),
        settings(5, -1),
        settings(6, -1),
        settings(7, -1),
        settings(0, -1, 0.1),
    ]


def test_settings_hold_from_collection_to_the_end_of_the_run(project):
    before = current_settings()
    project.write("""
        from pytest_leakaudit.core.settings import current_settings
        AT_IMPORT = current_settings()
        def test_seed(): assert AT_IMPORT.seed == 9
    """)
    project.run("--leakaudit-seed=9").assert_outcomes(passed=1)
    assert current_settings() == before != Settings(seed=9)


@pytest.mark.parametrize(
    "argument",
    [
        "--leakaudit-seed=-1",
        "--leakaudit-seed=1.5",
        "--leakaudit-jobs=0",
        "--leakaudit-jobs=many",
        "--leakaudit-tolerance=-0.1",
        "--leakaudit-tolerance=nan",
        "--leakaudit-tolerance=0,02",
    ],
)
def test_bad_option_is_a_usage_error(project, argument):
    project.write(ONE_AUDIT)
    assert_refused(project.run(argument), *argument.split("="))


@pytest.mark.parametrize(
    ("table", "line"),
    [
        ("tool.pytest.ini_options", 'leakaudit_tolerance = "2%"'),
        ("tool.pytest.ini_options", 'leakaudit_seed = ""'),
        ("tool.pytest.ini_options", "leakaudit_seed = [1, 2]"),
        pytest.param("tool.pytest", "leakaudit_tolerance = true", marks=native_toml),
        pytest.param("tool.pytest", "leakaudit_seed = 1.5", marks=native_toml),
    ],
)
def test_bad_ini_value_is_a_usage_error_even_when_overridden(project, table, line):
    project.pytester.makepyprojecttoml(f"[{table}]\n{line}")
    project.write(ONE_AUDIT)
    assert_refused(project.run("--leakaudit-seed=1", "-Werror"), line.split()[0])


@pytest.mark.parametrize(
    ("arguments", "word"),
    [("jobs=2", "'jobs'"), ("3", "seed="), ("seed='a'", "'a'"), ("tolerance=-1", "-1")],
)
def test_bad_marker_is_a_usage_error_before_any_test(project, arguments, word):
    project.write(f"{ONE_AUDIT}\n@pytest.mark.leakaudit({arguments})\ndef test_bad(): pass")
    assert_refused(project.run(), "test_it.py::test_bad", word)


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        (".", "a folder"),
        ("new/", "a folder"),
        ("test_it.py", "a Python file"),
        ("test_it.py/report.md", "not a folder"),
        ("report.json", "another report"),
    ],
)
def test_unusable_report_path_is_a_usage_error(project, path, reason):
    project.write(ONE_AUDIT)
    assert_refused(project.run(f"--leakaudit-markdown={path}"), "--leakaudit-markdown", reason)


def test_only_the_html_report_needs_the_extra(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    project.write(ONE_AUDIT)
    assert_refused(project.run("--leakaudit-html=page.html"), "pytest-leakaudit[report]")
    project.run("--leakaudit-markdown=summary.md").assert_outcomes(passed=1)
