import os
import signal
import subprocess
import sys
import time

import pytest

from pytest_leakaudit.leakage.runners.sandbox import RunFailed, RunTimedOut, on_import


def run(run_target):
    return run_target()


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_script_runs_as_main_with_its_arguments(project, capfd):
    project.write("helper.py", "calls = []")
    source = """
        import os, sys, webbrowser, helper
        helper.calls.append(input("Press Enter"))
        assert helper.calls == [""] and sys.argv[1:] == ["--n", "3"]
        os.write(2, b"native")
        assert webbrowser.open.__wrapped__
        if __name__ == "__main__":
            sys.exit(0)
        raise AssertionError
    """
    state = os.getcwd(), dict(os.environ), list(sys.path), list(sys.argv), open
    with project.sandbox(source, ["--n", 3]) as box:
        assert list(box.map([run] * 3)) == [None] * 3
    assert state == (os.getcwd(), dict(os.environ), sys.path, sys.argv, open)
    assert capfd.readouterr() == ("", "")
    assert not (project.cwd / "__pycache__").exists()


def test_libraries_are_imported_once_and_local_modules_each_time(project):
    project.write("pkg/__init__.py", "from . import inner")
    project.write("pkg/inner.py", "import wave")
    project.write("colorsys.py", "own = True")
    source = "import pkg, colorsys; assert colorsys.own; __import__('sch' + 'ed')"
    job = _imported_before(["wave", "sched", "pkg", "colorsys"])
    with project.sandbox(source) as box:
        assert list(box.map([job] * 2)) == [["wave"], ["wave", "sched"]]


def _imported_before(names):
    def job(run_target):
        imported = [name for name in names if name in sys.modules]
        run_target()
        return imported

    return job


@pytest.fixture
def install_lib(project, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return lambda text: monkeypatch.syspath_prepend(
        project.write("site-packages/lib.py", text).parent
    )


def test_a_preloaded_function_is_called_once(project, install_lib):
    install_lib("import os\ncalls = []\ndef prepare(): calls.append(os.getpid())")
    project.run_twice("import os, lib; assert lib.calls == [os.getppid()]", preload=["lib:prepare"])


def test_a_library_sees_the_variables_that_are_set_before_its_import(project, install_lib):
    install_lib("import os; mode = os.getenv('LIB_MODE')")
    project.run_twice("import os\nos.environ['LIB_MODE'] = 'a'\nimport lib\nassert lib.mode == 'a'")


def test_a_library_with_a_thread_is_not_forked(project, install_lib):
    source = """
        import threading
        worker = threading.Thread(target=threading.Event().wait, daemon=True)
        worker.start()
    """
    install_lib(source)
    project.run_twice("import lib; assert lib.worker.is_alive(); open('data.csv', 'w')")


def test_joblib_work_stays_in_the_child(project):
    project.run_twice("""
        import os
        from joblib import Parallel, delayed, parallel_config
        with parallel_config(backend="loky", n_jobs=2):
            assert set(Parallel(n_jobs=-1)(delayed(os.getpid)() for _ in range(4))) == {os.getpid()}
    """)


def test_a_patch_waits_for_its_import(project):
    def job(run_target):
        patched = []
        for name in ("os", "helper", "wave"):
            on_import(name, lambda module: patched.append(module.__name__))
        run_target()
        return patched, "wave" in sys.modules

    project.write("helper.py", "")
    with project.sandbox("import helper") as box:
        assert box.run(job) == (["os", "helper"], False)


def test_jobs_overlap_keep_their_order_and_share_the_store(project):
    with project.sandbox("", timeout=60) as box:
        store = box.store

        def first(_):
            wait_until(lambda: "second" in store)
            return store["second"]

        def second(_):
            store["second"] = store["given"] + 1

        store["given"] = 1
        assert list(box.map([first, second], n_jobs=2)) == [2, None]


def test_an_abandoned_map_leaves_the_sandbox_usable(project):
    with project.sandbox("", timeout=60) as box:
        values = box.map([lambda _: 1, lambda _: time.sleep(600)], n_jobs=2)
        assert next(values) == 1
        values.close()
        assert box.run(lambda _: 2) == 2


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (
            "open('absent')",
            r"line 2, in <module>\n    open\('absent'\)[\s^~]*FileNotFound.*'absent'",
        ),
        ("import sys; sys.exit(3)", "SystemExit: 3"),
        ("import absent", "No module named 'absent'"),
        ("import os; os._exit(0)", r"os._exit\(0\)"),
        ("import os; os.kill(os.getpid(), 11)", "Segmentation fault(?s:.*)train.py"),
        ("while True: input()", "EOFError"),
    ],
)
def test_a_failure_shows_its_cause(project, ending, message):
    with project.sandbox(f"print('so far')\n{ending}") as box:
        with pytest.raises(RunFailed, match=message) as failure:
            box.run(run)
        assert "so far" in str(failure.value)
        assert box.run(lambda _: "still serving") == "still serving"


def test_a_syntax_error_is_the_scripts_own(project):
    with project.sandbox("print 'old'") as box, pytest.raises(RunFailed, match="print 'old'"):
        box.run(run)


def test_an_error_of_the_job_keeps_its_type(project):
    with project.sandbox("") as box, pytest.raises(ZeroDivisionError):
        box.run(lambda _: 1 / 0)


FAMILY = """
import os, subprocess, sys, time
pids = [os.getppid(), os.getpid(), subprocess.Popen(["sleep", "600"]).pid]
if sys.platform == "linux":
    pids.append(subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
print("pids", *pids)
"""


@pytest.mark.parametrize(
    ("ending", "error"), [("os._exit(1)", RunFailed), ("time.sleep(600)", RunTimedOut)]
)
def test_no_process_outlives_a_crash_or_a_timeout(project, ending, error):
    with project.sandbox(FAMILY + ending) as box:
        box.run(lambda _: "warm")
        box.timeout = 2 if error is RunTimedOut else None
        with pytest.raises(error) as failure:
            box.run(run)
    pids = str(failure.value).partition("pids")[2].split()
    assert len(pids) >= 3
    assert not any(map(is_alive, pids))


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_caller(project, temporary_folder, sent):
    script = project.write("train.py", FAMILY + "time.sleep(600)")
    code = f"""
import signal
from pytest_leakaudit.leakage.runners.sandbox import Sandbox, Target
signal.signal(signal.SIGINT, signal.default_int_handler)
with Sandbox(Target.checked({str(script)!r})) as box:
    box.run(lambda run_target: run_target())
"""

    def output():
        return "".join(path.read_text() for path in temporary_folder.glob("*/0/output"))

    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as caller:
        try:
            wait_until(lambda: output().endswith("\n"))
            pids = output().split()[1:]
        finally:
            caller.send_signal(sent)
    wait_until(lambda: not any(map(is_alive, pids)))
    assert not list(temporary_folder.iterdir())


def test_a_job_can_compile_the_script_itself(project):
    def job(run_target):
        run_target(lambda source, *rest: compile(source.replace(b"1", b"2"), *rest))

    with project.sandbox("assert 1 == 2") as box:
        box.run(job)
