"""Run one job over many items, here or in joblib's workers, with the same results."""

import tempfile
import threading
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.parallel import MultiprocessingBackend, ThreadingBackend, get_active_backend

from .text import first_few
from .user_code import pickle_with_code

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# A Dask worker has several threads, which would share the global generators that jobs seed.
_ONE_JOB_AT_A_TIME = threading.RLock()
# In a worker, a folder that the parent removes even if the worker is killed.
_parents_folder: ContextVar[Path | None] = ContextVar("parents_folder", default=None)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder for a job, which does not outlive a worker that dies in it."""
    root = _parents_folder.get()
    with tempfile.TemporaryDirectory(dir=root, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def map_jobs(
    job: Callable[[Item], Outcome],
    items: Sequence[Item],
    n_jobs: int,
    *,
    ordered: bool = True,
    describe: Callable[[Item], str] = lambda item: str(getattr(item, "name", "a job")),
) -> Generator[Outcome, None, None]:
    """Yield `job(item)` for each item, as each is ready.

    A job that cannot be pickled runs in this process, so it gets the same verdict for any `n_jobs`.
    An error in a worker keeps its type, and its traceback becomes its cause. If a worker dies,
    the error gets a note that will `describe` the items that were running.
    """
    # Threads would share the global generators that each call seeds.
    threaded = isinstance(get_active_backend()[0], ThreadingBackend)
    packed = None
    if not threaded and len(items) > 1 and effective_n_jobs(n_jobs) > 1:
        with suppress(Exception):
            packed = pickle_with_code(job)
    if packed is None:
        for item in items:  # `map` would take a job's StopIteration for the end
            yield job(item)
        return
    with scratch_folder() as root:
        markers = [root / f"running-{index}" for index in range(len(items))]
        tasks = [delayed(_run_packed)(packed, *pair) for pair in zip(items, markers, strict=True)]
        outcomes = _outcomes(tasks, n_jobs, ordered)
        try:
            for outcome in outcomes:
                yield cloudpickle.loads(outcome)
        except (BrokenExecutor, KeyboardInterrupt) as error:
            if running := [describe(i) for i, m in zip(items, markers, strict=True) if m.exists()]:
                error.add_note(f"leakaudit's workers were running {first_few(running, 8)}")
            raise
        finally:
            # After an error or an early stop, joblib would warn of the tasks that it cancels.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                outcomes.close()


def _outcomes(tasks: list[Any], n_jobs: int, ordered: bool) -> Generator[bytes, None, None]:
    backend = get_active_backend()[0]
    # multiprocessing waits for ever on a dead worker. loky starts local processes too.
    stand_in = "loky" if type(backend) is MultiprocessingBackend else None
    if stand_in or backend.supports_return_generator:
        return_as = "generator" if ordered else "generator_unordered"
        yield from Parallel(n_jobs, backend=stand_in, return_as=return_as)(tasks)
        return
    size = effective_n_jobs(n_jobs)
    for start in range(0, len(tasks), size):
        yield from Parallel(n_jobs)(tasks[start : start + size])


def _run_packed(packed: bytes, item: object, marker: Path) -> bytes:
    # Nested joblib calls stay here: on Dask they would queue behind the lock.
    with _ONE_JOB_AT_A_TIME, parallel_config(backend="sequential"):
        _parents_folder.set(None)
        with suppress(OSError):  # a worker on another machine does not see the folder
            marker.touch()
            _parents_folder.set(marker.parent)
        outcome: bytes = cloudpickle.dumps(cloudpickle.loads(packed)(item))
        with suppress(OSError):
            marker.unlink()
    return outcome
