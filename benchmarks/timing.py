"""Timing on one core, for ratios between pieces of work in the same run."""

import time
import tracemalloc

from threadpoolctl import threadpool_limits


def seconds(work, repeats=5):
    """The least CPU time that `work()` takes."""
    times = []
    with threadpool_limits(1):
        for _ in range(repeats):
            started = time.process_time()
            work()
            times.append(time.process_time() - started)
    return min(times)


def peak_bytes(work):
    """The most memory that `work()` holds at once, beyond what was held before."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
