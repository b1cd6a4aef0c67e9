from xml.etree import ElementTree

import pytest

SHARED_CONFTEST = """
    @pytest.fixture(scope="session")
    def everywhere(leakaudit):
        audit_fake(headline="session")
        assert len(leakaudit.results) == 1

    def pytest_addoption(parser):
        parser.addoption("--backwards", action="store_true")

    def pytest_collection_modifyitems(config, items):
        if config.getoption("backwards"):
            items.reverse()
"""
SHARED_TESTS = """
    pytestmark = pytest.mark.leakaudit(n_jobs=2)

    @pytest.fixture(scope="module", params=["forest", "boosting"])
    def model(request):
        return request.param

    @pytest.fixture(scope="module")
    def audited(model):
        yield audit_fake(headline="set-up")
        audit_fake(headline="teardown")

    @pytest.mark.leakaudit(seed=1)
    def test_first(audited, everywhere, leakaudit):
        assert leakaudit.results == []

    @pytest.mark.leakaudit(seed=2)
    def test_second(audited, everywhere):
        audit_fake(headline="own \\ud800", value=float("nan"))
"""


def test_shared_fixtures_give_one_report_in_any_order_and_under_xdist(project):
    project.write(conftest=SHARED_CONFTEST, test_it=SHARED_TESTS)
    reports = set()
    for arguments in [(), ("--backwards",), ("-n2",)]:
        project.run("--leakaudit-seed=9", *arguments).assert_outcomes(passed=4)
        reports.add((project.path / "report.json").read_bytes())
    assert len(reports) == 1
    assert [
        (nodeid.removeprefix("test_it.py::test_"), fixture, headline, s["seed"], s["n_jobs"])
        for nodeid, fixture, headline, s in project.audits(
            "nodeid", "fixture", "headline", "settings"
        )
    ] == [
        ("first[forest]", "audited", "set-up", 9, 2),
        ("first[forest]", "audited", "teardown", 9, 2),
        ("first[forest]", "everywhere", "session", 9, 1),
        ("first[boosting]", "audited", "set-up", 9, 2),
        ("first[boosting]", "audited", "teardown", 9, 2),
        ("second[forest]", None, "own \ud800", 2, 2),
        ("second[boosting]", None, "own \ud800", 2, 2),
    ]


def test_session_fixtures_of_one_name_in_two_folders_stay_apart(project):
    conftest = '@pytest.fixture(scope="session")\ndef audited(): audit_fake()'
    test = "def test_it(audited): pass"
    project.write(**{"a/conftest": conftest, "a/test_a": test})
    project.write(**{"ab/conftest": conftest, "ab/test_b": test})
    project.run().assert_outcomes(passed=2)
    assert project.audits("nodeid") == ["a/test_a.py::test_it", "ab/test_b.py::test_it"]


def test_audits_are_recorded_wherever_a_test_runs_them(project):
    project.write("""
        import threading, unittest

        @pytest.fixture
        def around():
            audit_fake(headline="before")
            yield
            audit_fake(headline="after")

        def test_everywhere(around, leakaudit):
            thread = threading.Thread(target=audit_fake, args=("pass", "thread"))
            thread.start()
            thread.join()
            own = audit_fake(headline="own")
            assert [result.headline for result in leakaudit.results] == ["before", "thread", "own"]
            assert leakaudit.results[-1] is own

        class TestOldStyle(unittest.TestCase):
            @classmethod
            def setUpClass(cls): audit_fake(headline="class")
            def test_method(self): audit_fake(headline="method")

        @pytest.fixture(scope="module")
        def late(): audit_fake(headline="requested")

        def test_requesting(request): request.getfixturevalue("late")
    """)
    project.run().assert_outcomes(passed=3)
    assert project.audits("headline") == [
        *("requested", "before", "thread", "own", "after", "class", "method")
    ]


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="needs pytest 9")
def test_each_subtest_audit_is_recorded_once(project):
    project.write("""
        def test_sites(subtests):
            for verdict in ["pass", "fail", "pass"]:
                with subtests.test():
                    assert_fake(verdict)
    """)
    project.run()
    assert project.audits("verdict", "expected") == [(v, False) for v in ["pass", "fail", "pass"]]


def test_a_failure_is_expected_only_when_no_test_fails_over_it(project):
    project.write("""
        def test_caught():
            with pytest.raises(AuditFailure):
                assert_fake("fail")

        @pytest.mark.xfail
        def test_known(): assert_fake("inconclusive")

        def test_real(): assert_fake("fail")

        @pytest.fixture(scope="module")
        def shared(): return audit_fake("fail")

        def test_reads_it(shared): pass
        def test_asserts_it(shared): assert shared.verdict == "pass"

        @pytest.fixture
        def raising(): assert_fake("fail")

        def test_error(raising): pass
    """)
    outcome = project.run()
    assert project.audits("test_outcome", "expected") == [
        *[("passed", True), ("xfailed", True)],
        *[("failed", False)] * 3,
    ]
    outcome.stdout.fnmatch_lines(
        [
            "fail *test_real",
            "fail *test_reads_it (fixture shared)",
            "fail *test_error",
            "fail *test_caught (test passed)",
            "inconclusive *test_known (xfail)",
            "5 audits: 3 failed, 2 expected failures",
        ],
        consecutive=True,
    )


def test_an_inconclusive_audit_is_expected_only_if_the_test_says_so(project):
    project.write("""
        def test_unheeded(): audit_fake("inconclusive")
        def test_reads_a_failure(): assert audit_fake("fail").verdict == "fail"

        def test_caught():
            with pytest.raises(AuditFailure):
                assert_fake("inconclusive")

        @pytest.mark.xfail
        def test_known(): assert audit_fake("inconclusive").verdict == "pass"
    """)
    project.run().stdout.fnmatch_lines(
        [
            "inconclusive *test_unheeded (test passed)",
            "4 audits: 1 inconclusive, 3 expected failures",
        ]
    )
    assert project.audits("expected") == [True] * 4


def test_hypothesis_examples_fold_into_one_line_that_keeps_the_shrunk_failure(project):
    project.write("""
        from hypothesis import Phase, given, settings, strategies as st

        few = settings(max_examples=30, derandomize=True, database=None, deadline=None,
                       suppress_health_check=[], phases=[Phase.generate, Phase.shrink])

        @few
        @given(st.integers())
        def test_holds(leakaudit, n): assert_fake()

        @few
        @given(st.integers(0, 1000))
        def test_breaks(n): assert_fake("fail" if n >= 17 else "pass", f"n={n}")
    """)
    outcome = project.run(subprocess=True)
    outcome.assert_outcomes(passed=1, failed=1)
    assert project.audits("verdict") == ["pass", "pass", "fail"]
    outcome.stdout.fnmatch_lines(
        ["fail * n=17 *test_breaks (* Hypothesis examples)", "pass *holds (30 Hypothesis examples)"]
    )


@pytest.mark.parametrize("arguments", [(), ("-n1",)], ids=["plain", "xdist"])
def test_junit_properties(project, arguments):
    project.write("""
        @pytest.fixture
        def first(): audit_fake(headline="<script>…|x\\x00")

        def test_two(first): assert_fake("fail", value=0.25)
        def test_none(): pass
    """)
    project.run("--junitxml=junit.xml", *arguments)
    # The default family, xunit2, allows none in a test case.
    assert ElementTree.parse(project.path / "junit.xml").find(".//testcase/properties") is None
    project.run("--junitxml=junit.xml", "-ojunit_family=xunit1", *arguments)
    audited, other = ElementTree.parse(project.path / "junit.xml").iter("testcase")
    found = {element.get("name"): element.get("value") for element in audited.iter("property")}
    assert all(float(found.pop(f"leakaudit.{number}.seconds")) >= 0 for number in (1, 2))
    assert found == {
        "leakaudit.1.kind": "fake",
        "leakaudit.1.verdict": "pass",
        "leakaudit.1.headline": "<script>…|x\\x00",
        "leakaudit.2.kind": "fake",
        "leakaudit.2.verdict": "fail",
        "leakaudit.2.headline": "a finding",
        "leakaudit.2.figure": "A−B",
        "leakaudit.2.value": "0.25",
        "leakaudit.2.low": "0.2",
        "leakaudit.2.high": "0.3",
    }
    assert other.find("properties") is None


@pytest.mark.parametrize("arguments", [(), ("-n1",)], ids=["plain", "xdist"])
def test_only_the_last_attempt_of_a_flaky_test_counts(project, arguments):
    project.write("""
        verdicts = {name: iter(["fail", "fail", "pass"]) for name in ["own", "shared"]}

        @pytest.fixture(scope="module")
        def steady(): assert_fake(headline="steady")

        @pytest.fixture(scope="module")
        def shaky(): assert_fake(next(verdicts["shared"]), "shaky")

        def test_recovers(steady, leakaudit):
            assert_fake(next(verdicts["own"]), "recovers")
            assert len(leakaudit.results) == 1

        def test_fixture_recovers(shaky): pass
        def test_never(): assert_fake("fail", "never")
    """)
    outcome = project.run("--reruns=2", "--junitxml=j.xml", "-ojunit_family=legacy", *arguments)
    assert outcome.parseoutcomes() == {"passed": 2, "failed": 1, "rerun": 6}
    assert project.audits("headline", "verdict", "test_outcome") == [
        *[(headline, "pass", "passed") for headline in ("steady", "recovers", "shaky")],
        ("never", "fail", "failed"),
    ]
    assert [test["nodeid"] for test in project.report["failed_tests"]] == ["test_it.py::test_never"]
    properties = ElementTree.parse(project.path / "j.xml").iter("property")
    verdicts = [each.get("value") for each in properties if each.get("name").endswith("verdict")]
    assert verdicts == ["pass", "pass", "fail"]
