"""The caller's side: start the server, hand it jobs, and turn what comes back into values."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, Self, TypeVar

from joblib import effective_n_jobs

from pytest_leakaudit.core.settings import finite_number

from . import guards
from .failures import RunFailed, RunTimedOut, refusals, with_evidence
from .server import remove_tree
from .store import RunFolder, Store
from .target import Target, pickle_for_child

Value = TypeVar("Value")
Job = Callable[[Callable[..., Any]], Value]

# The server needs milliseconds to stop, unless it is inside a library's native import.
_GRACE_SECONDS = 5


class Sandbox:
    """Runs jobs around a target, each in a fresh child process that starts from the same files.

    Parameters
    ----------
    target : Target
        What `run_target()`, the one argument of a job, runs. `run_target(compiler)` uses that
        in place of `compile`, for a script, a cell or a local function.
    network : bool
        Whether connections are allowed outside `network_allowed()`.
    timeout : float, optional
        Seconds for each run.
    preload : iterable of str
        Library modules that the jobs need, imported once and before the target's libraries. Of
        `"module:function"`, the function is then called.

    Attributes
    ----------
    store : Store
        Values shared by the caller and all runs.
    refusals : list of str
        The connections and shell commands that runs were denied, as sentences.
    """

    def __init__(
        self,
        target: Target,
        *,
        network: bool = False,
        timeout: float | None = None,
        preload: Iterable[str] = (),
    ) -> None:
        if not isinstance(network, bool):
            raise TypeError(f"network must be True or False, got {network!r}")
        if timeout is not None and finite_number("timeout", timeout) <= 0:
            raise ValueError(f"timeout must be a positive number of seconds, got {timeout!r}")
        if os.name != "posix":
            raise NotImplementedError("scripts are audited on Linux and macOS; on Windows, use WSL")
        self.target, self.network, self.timeout = target, network, timeout
        self.refusals: list[str] = []
        self._preload = tuple(preload)
        self._numbers = itertools.count()
        self._statuses: dict[str, int] = {}

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            self._folder = Path(tempfile.mkdtemp(prefix="leakaudit-")).resolve()
            stack.callback(remove_tree, self._folder)
            self.store = Store(self._folder / "store")
            self.store.folder.mkdir()
            self.store["sandbox target"] = self.target
            self.store["sandbox preload"] = self._preload
            start = f"from {__package__}.server import main; main()"
            requests, self._requests = map(stack.enter_context, Pipe(duplex=False))
            self._replies, replies = map(stack.enter_context, Pipe(duplex=False))
            with requests, replies, RunFolder(self._folder).output.open("wb") as log:
                self._server = subprocess.Popen(
                    [sys.executable, "-u", "-P", "-c", start, self._folder],
                    stdin=requests.fileno(),
                    stdout=replies.fileno(),
                    stderr=log,
                    cwd=self.store.folder,
                    env=guards.environment(self._folder, self.network),
                    start_new_session=True,  # Ctrl-C goes to the caller alone, who stops the rest.
                )
            stack.enter_context(self._server)
            stack.callback(self._stop_server)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def run(self, job: Job[Value]) -> Value:
        """Return `job(run_target)`, as computed in a child."""
        (value,) = self.map([job])
        return value

    def map(self, jobs: Iterable[Job[Value]], n_jobs: int = 1) -> Generator[Value, None, None]:
        """Yield each job's value in order, with up to `n_jobs` running at a time."""
        waiting, width = map(pickle_for_child, jobs), effective_n_jobs(n_jobs)
        started: deque[tuple[RunFolder, float]] = deque()
        try:
            while True:
                started.extend(map(self._start, itertools.islice(waiting, width - len(started))))
                if not started:
                    return
                run, since = started[0]
                status = self._wait(run, since)
                if "again" in run.messages:  # It turned out to need its figures.
                    started[0] = self._start(run.messages["job"])
                else:
                    yield self._collect(started.popleft()[0], status)
        finally:
            for run, _ in started:
                self._send("stop", run)

    def _start(self, job: bytes) -> tuple[RunFolder, float]:
        run = RunFolder(self._folder / str(next(self._numbers)))
        run.path.mkdir()
        run.messages["job"] = job
        self._send("start", run)
        return run, time.monotonic()

    def _send(self, verb: str, run: RunFolder) -> None:
        with contextlib.suppress(OSError):  # `_wait` reports a dead server.
            self._requests.send((verb, run.path.name))

    def _wait(self, run: RunFolder, since: float) -> int:
        while run.path.name not in self._statuses:
            left = self.timeout and max(0, since + self.timeout - time.monotonic())
            if not self._replies.poll(left):
                headline = f"{self.target.name} did not finish within timeout={self.timeout} s."
                raise RunTimedOut(with_evidence(headline, run))
            try:
                self._statuses.update([self._replies.recv()])
            except EOFError:
                headline = f"The process that imports the libraries of {self.target.name} died."
                raise RunFailed(with_evidence(headline, RunFolder(self._folder))) from None
        return self._statuses.pop(run.path.name)

    def _collect(self, run: RunFolder, status: int) -> Any:
        self.refusals = list(dict.fromkeys([*self.refusals, *refusals(run)]))
        try:
            if "error" in run.messages:
                raise run.messages["error"]
            if "value" in run.messages:
                return run.messages["value"]
            how = signal.strsignal(-status) if status < 0 else f"os._exit({status})"
            raise RunFailed(with_evidence(f"{self.target.name} ended its process: {how}.", run))
        finally:
            remove_tree(run.path)

    def _stop_server(self) -> None:
        self._server.terminate()
        try:
            self._server.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self._server.kill()
