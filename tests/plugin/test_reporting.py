import os
import sys

import pytest

ALL_REPORTS = ("--leakaudit-markdown=a/b/summary.md", "--leakaudit-html=a/c/page.html")


def test_one_line_an_audit_with_failures_first(project):
    project.write("""
        def test_good(): assert_fake()
        def test_bad(): assert_fake("fail", value=0.25)
    """)
    project.run().stdout.re_match_lines(
        [
            "=+ leakaudit =+",
            r"fail  fake  A−B \+0.250 \[0.200, 0.300\]  \d.\d\ds  test_it.py::test_bad",
            r"pass  fake  a finding +\d.\d\ds  test_it.py::test_good",
            "2 audits: 1 failed, 1 passed",
            "leakaudit report: .*report.json",
        ],
        consecutive=True,
    )
    assert "2 audits" not in project.run("--no-summary").stdout.str()


def test_a_pass_shows_its_notes_however_many_others_there_are(project):
    project.write("""
        def test_many():
            for _ in range(40): audit_fake()
        def test_qualified(): audit_fake(notes=("ids recur on both sides",))
    """)
    project.run().stdout.fnmatch_lines(
        ["pass *test_qualified", "    note: ids recur on both sides", "pass *(audit 1 of 40)"],
        consecutive=True,
    )


def test_the_summary_is_readable_in_cp1252(project, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    project.write("""
        def test_it(): print(audit_fake(headline="A−B of 東", value=0.25, notes=("A−B",)))
    """)
    outcome = project.run("-s", subprocess=True)
    outcome.assert_outcomes(passed=1)
    outcome.stdout.fnmatch_lines(
        ["*pass: A-B of \\u6771", "pass  fake  A-B +0.250 *", "*note: A-B"]
    )
    assert project.audits("text")[0].startswith("pass: A−B of 東")


def test_a_thousand_audits_keep_the_summary_short_unless_verbose(project):
    project.write("""
        def test_many():
            for _ in range(999): audit_fake()
        def test_last(): assert_fake("fail")
    """)
    outcome = project.run("--tb=no")
    assert len(outcome.outlines) < 45
    outcome.stdout.fnmatch_lines(
        ["fail *test_last", "... and 975 more*", "1,000 audits: 1 failed*"]
    )
    assert len(project.report["audits"]) == 1000
    assert sum(line.startswith("pass ") for line in project.run("-v").outlines) == 999


def test_a_failure_shows_none_of_our_frames(project):
    project.write(
        conftest="@pytest.fixture(scope='module')\ndef shared(): assert_fake('fail')",
        test_it="def test_call(): assert_fake('fail')\ndef test_setup(shared): pass",
    )
    outcome = project.run()
    outcome.assert_outcomes(failed=1, errors=1)
    assert f"pytest_leakaudit{os.sep}" not in outcome.stdout.str()


def test_misuse_shows_our_frames_only_in_a_full_trace(project):
    project.write("def test_it(leakaudit): leakaudit.sparsify([[1, 2]], 'half')")
    frame = os.path.join("pytest_leakaudit", "core", "settings.py")
    assert frame not in project.run(subprocess=True).stdout.str()
    assert frame in project.run("--full-trace").stdout.str()


def test_reports_go_to_new_folders_under_the_starting_one(project):
    project.write("""
        import os
        def test_moves(tmp_path):
            os.chdir(tmp_path)
            audit_fake()
    """)
    project.run(*ALL_REPORTS)
    written = sorted(path.name for path in (project.path / "a").rglob("*") if path.is_file())
    assert written == ["page.html", "summary.md"]


@pytest.mark.parametrize(
    ("ending", "arguments"),
    [
        ("assert False", ["-x"]),
        ("pytest.exit('enough', returncode=0)", []),
        ("os.kill(os.getpid(), signal.SIGINT); time.sleep(9)", []),
        ("raise KeyboardInterrupt", ["-n1"]),
    ],
    ids=["-x", "exit", "ctrl-c", "xdist"],
)
def test_a_run_that_stops_early_reports_what_it_has(project, ending, arguments):
    project.write(f"""
        import os, signal, time
        signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it

        def test_a(): audit_fake(headline="finished")
        def test_b():
            audit_fake("fail", "cut short")
            {ending}
        def test_c(): audit_fake(headline="never")
    """)
    project.run(*ALL_REPORTS, *arguments, "--max-worker-restart=0", subprocess=True)
    assert project.audits("headline", "expected") == [("finished", False), ("cut short", False)]
    assert project.report["stopped_early"] is True
    for name in ["a/b/summary.md", "a/c/page.html"]:
        assert "stopped early" in (project.path / name).read_text("utf-8")


def test_a_run_without_audits_replaces_an_old_report_but_a_listing_does_not(project):
    project.write("def test_audit(): audit_fake()\ndef test_plain(): assert False")
    project.run()
    for listing in ["--collect-only", "--setup-plan", "--fixtures"]:
        project.run(listing)
        assert len(project.report["audits"]) == 1
    project.run("-k", "plain", "--leakaudit-markdown=summary.md")
    assert project.report["audits"] == []
    summary = (project.path / "summary.md").read_text("utf-8")
    assert "no audits ran" in summary
    assert "1 test failed" in summary


def test_a_report_that_cannot_be_written_fails_the_run_and_spares_the_others(project):
    project.write("def test_blocks(pytestconfig): (pytestconfig.rootpath / 'a').touch()")
    outcome = project.run(*ALL_REPORTS)
    assert outcome.ret == pytest.ExitCode.INTERNAL_ERROR
    outcome.stdout.fnmatch_lines(["ERROR: leakaudit could not write *page.html*"])
    assert project.report["format"] == 1


def test_an_unaudited_suite_prints_nothing_new_and_imports_nothing_heavy(pytester):
    pytester.makepyfile("""
        import sys
        def test_light():
            heavy = {"numpy", "scipy", "sklearn", "hypothesis", "jinja2", "pytest_leakaudit.report"}
            assert not heavy & set(sys.modules)
    """)
    with_plugin = pytester.runpytest_subprocess("-q", "-rA")
    with_plugin.assert_outcomes(passed=1)
    without = pytester.runpytest_subprocess("-q", "-rA", "-p", "no:leakaudit")
    assert with_plugin.outlines[:-1] == without.outlines[:-1]
    assert with_plugin.errlines == []


SLOW_AUDIT = """
    from pytest_leakaudit.core import progress

    def test_slow(monkeypatch):
        monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
        with progress.Progress("probing", 4) as bar:
            bar.advance()
        assert False  # so that anything captured is shown
"""
ON_A_TERMINAL = "import pty, sys; pty.spawn([sys.executable, '-m', 'pytest', '--tb=line'])"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(
    ("command", "ci", "shown"),
    [
        (["-c", ON_A_TERMINAL], "", True),
        (["-c", ON_A_TERMINAL], "true", False),
        (["-m", "pytest", "-s"], "", False),
    ],
    ids=["terminal", "terminal in CI", "log"],
)
def test_progress_shows_through_capture_on_a_terminal_only(
    project, monkeypatch, command, ci, shown
):
    monkeypatch.setenv("CI", ci)
    monkeypatch.setenv("TERM", "xterm")
    project.write(SLOW_AUDIT)
    outcome = project.pytester.run(sys.executable, *command, timeout=120)
    output = outcome.stdout.str() + outcome.stderr.str()
    assert "1 failed" in output
    assert ("probing: 1/4" in output) == shown
