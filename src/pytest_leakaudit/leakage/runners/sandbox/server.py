"""The warm process: it imports libraries, forks a child for each run, and clears up after it.

It never computes, since a fork loses the threads of OpenMP, polars and torch. It receives
"start" or "stop" with a run's name, and answers with the name and the exit status once every
process of that run has been killed.
"""

import contextlib
import gc
import os
import pkgutil
import shutil
import signal
import sys
import threading
from multiprocessing.connection import Connection
from pathlib import Path

from pytest_leakaudit.core.user_code import is_user_file

from . import guards
from .child import run_child
from .guards import linux
from .preloading import preload_learned, preload_target
from .store import RunFolder, Store

# Small beside the shortest run, and too rare to cost anything.
_POLL_SECONDS = 0.004


def main() -> None:
    """Serve; or, given a run's name, be that run."""
    folder = Path(sys.argv[1])
    guards.install()
    if sys.argv[2:]:
        _import_extras(folder)
        run_child(folder, sys.argv[2])
    server = _Server(folder)
    # The handler raises nothing, since a library that is being imported could swallow that.
    signal.signal(signal.SIGTERM, lambda *_: server.shut_down())
    with contextlib.suppress(BrokenPipeError, EOFError):
        server.serve()
    server.shut_down()


def remove_tree(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        # The script made a folder read-only. Links lead to the user's own files.
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                if not path.is_symlink():
                    path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


def _import_extras(folder: Path) -> None:
    for name in Store(folder / "store")["sandbox preload"]:
        if callable(found := pkgutil.resolve_name(name)):
            found()


class _Server:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.target = Store(folder / "store")["sandbox target"]
        self.running: dict[str, int] = {}
        self.caller = os.getppid()
        # Libraries may print or read as they are imported.
        self.requests, self.replies = Connection(os.dup(0)), Connection(os.dup(1))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def serve(self) -> None:
        linux.adopt_orphans()
        sys.path[:] = [entry for entry in self.target.import_path if not is_user_file(entry)]
        _import_extras(self.folder)
        preload_target(self.target)
        while os.getppid() == self.caller:
            if self.requests.poll(_POLL_SECONDS if self.running else 1):
                verb, name = self.requests.recv()
                if verb == "start":
                    self.start(name)
                elif name in self.running:
                    _kill_group(self.running[name])
            self.reap()

    def start(self, name: str) -> None:
        gc.freeze()  # A collection in the child would copy every page of the imported libraries.
        # A thread that a library started as it was imported would be missing from a fork.
        if threading.active_count() == 1:
            if (pid := os.fork()) == 0:
                self.requests.close()
                self.replies.close()
                run_child(self.folder, name)
        else:
            pid = os.posix_spawn(sys.executable, [*sys.orig_argv, name], os.environ, setpgroup=0)
        self.running[name] = pid
        with contextlib.suppress(OSError):
            os.setpgid(pid, pid)  # The child does so too: either may come first.

    def reap(self) -> None:
        for name, pid in list(self.running.items()):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                self.clear_up(RunFolder(self.folder / name), os.waitstatus_to_exitcode(status))

    def clear_up(self, run: RunFolder, status: int) -> None:
        _kill_group(self.running.pop(run.path.name))
        if not self.running:
            linux.kill_orphans()
        libraries, environment = run.messages.get("imported", ([], {}))
        remove_tree(run.scratch)
        self.replies.send((run.path.name, status))
        preload_learned(libraries, environment, self.target)

    def shut_down(self) -> None:
        for pid in self.running.values():
            _kill_group(pid)
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, 0)
        linux.kill_orphans()
        remove_tree(self.folder)  # The caller may have been killed.
        os._exit(0)


def _kill_group(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
