import os
import tempfile
import threading
import time
from concurrent.futures import BrokenExecutor

import numpy as np
import pytest
from joblib import Parallel, delayed, parallel_config
from joblib.parallel import LokyBackend

from pytest_leakaudit.core.parallel import map_jobs, scratch_folder
from pytest_leakaudit.core.seeds import seeded_globals


def seeded_draw(seed):
    with seeded_globals(seed):
        time.sleep(0.02)  # lets another thread reseed, if one runs
        draw = np.random.random()
    return draw, sum(Parallel(n_jobs=2)(delayed(abs)(-n) for n in range(3))), os.getpid()


def assert_same_draws(outcomes):
    draws, sums, processes = zip(*outcomes, strict=True)
    assert list(draws) == [np.random.RandomState(seed).random() for seed in range(6)]
    assert set(sums) == {3}
    return set(processes)


def test_workers_give_the_results_in_order():
    assert os.getpid() not in assert_same_draws(map_jobs(seeded_draw, range(6), 2))


def test_unordered_results_are_all_there():
    assert sorted(map_jobs(abs, range(-5, 0), 2, ordered=False)) == [1, 2, 3, 4, 5]


class WithoutGenerators(LokyBackend):
    supports_return_generator = False


@pytest.mark.parametrize("backend", ["multiprocessing", WithoutGenerators(nesting_level=0)])
def test_backends_that_cannot_stream_results(backend):
    with parallel_config(backend=backend):
        assert os.getpid() not in assert_same_draws(map_jobs(seeded_draw, range(6), 2))


@pytest.mark.parametrize("error", [BrokenExecutor, KeyboardInterrupt])
def test_a_dead_worker_or_ctrl_c_names_the_job_and_leaves_no_folder(tmp_path, monkeypatch, error):
    def job(item):
        with scratch_folder() as folder:
            assert folder.is_relative_to(tmp_path)
            (folder / "model").touch()
            if item == 3 and error is KeyboardInterrupt:
                raise error
            if item == 3:
                os._exit(1)
            time.sleep(0.05)

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with parallel_config(backend="multiprocessing"), pytest.raises(error) as raised:
        list(map_jobs(job, range(20), 2, describe="item {}".format))
    assert "item 3" in raised.value.__notes__[0]
    assert "item 19" not in raised.value.__notes__[0]
    assert list(tmp_path.iterdir()) == []


def test_threads_are_not_used():
    with parallel_config(backend="threading"):
        assert assert_same_draws(map_jobs(seeded_draw, range(6), 2)) == {os.getpid()}


def test_the_threads_of_a_dask_worker_do_not_share_generators():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=3, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster),
        parallel_config(backend="dask"),
    ):
        assert os.getpid() not in assert_same_draws(map_jobs(seeded_draw, range(6), -1))


def test_a_job_that_cannot_be_pickled_runs_here():
    lock = threading.Lock()
    assert list(map_jobs(lambda n: n + lock.locked(), range(3), 2)) == [0, 1, 2]


def test_an_error_keeps_its_type_and_traceback():
    def fail(item):
        time.sleep(0.01)
        raise KeyError(item)

    with pytest.raises(KeyError) as error:
        list(map_jobs(fail, range(50), 2))
    assert "in fail" in str(error.value.__cause__)
