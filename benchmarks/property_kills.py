"""Run the property suites on the honest and the broken catalogue, under many Hypothesis seeds.

python -m benchmarks.property_kills [SEEDS]
"""

import statistics
import sys
import time
from functools import partial

from hypothesis import core, settings
from threadpoolctl import threadpool_limits

from pytest_leakaudit.properties import check_calibrator, check_sparsifier
from tests.properties import calibrators, sparsifiers


def outcomes(suite, n_seeds):
    """The failure's message (or "") and the CPU seconds, for each seed."""
    for seed in range(n_seeds):
        core.global_force_seed = seed  # what --hypothesis-seed sets
        started = time.process_time()
        try:
            suite()
            message = ""
        except AssertionError as error:
            message = str(error)
        yield message, time.process_time() - started


def report(name, suite, killer, n_seeds):
    """Print one row, and count the wrong verdicts."""
    messages, seconds = zip(*outcomes(suite, n_seeds), strict=True)
    wrong = [message for message in messages if (killer not in message if killer else message)]
    print(
        f"{name:38}{killer or 'passes':26}{n_seeds - len(wrong):3}/{n_seeds}"
        f"{statistics.median(seconds):9.2f}{max(seconds):8.2f}",
        *wrong[:1],
        sep="\n",
        flush=True,
    )
    return len(wrong)


def main(n_seeds=20):
    settings.register_profile("kills", settings.get_profile("default"), database=None)
    settings.load_profile("kills")
    honest, broken = [], []
    for name, (calibrator, options) in calibrators.HONEST.items():
        honest.append((name, partial(check_calibrator, calibrator, **options), None))
    for name, sparsifier in sparsifiers.HONEST.items():
        honest.append((name, partial(check_sparsifier, sparsifier), None))
    for name, (calibrator, options, killer) in calibrators.BROKEN.items():
        broken.append((name, partial(check_calibrator, calibrator, **options), killer))
    for name, (sparsifier, killer) in sparsifiers.BROKEN.items():
        broken.append((name, partial(check_sparsifier, sparsifier), killer))

    print(f"{'subject':38}{'expected':26}{'right':>6}{'median s':>9}{'max s':>8}")
    with threadpool_limits(1):
        wrong = sum(report(*row, n_seeds) for row in honest + broken)
    print(f"{len(honest)} honest and {len(broken)} broken subjects: {wrong} wrong verdicts")
    return wrong


if __name__ == "__main__":
    sys.exit(bool(main(*map(int, sys.argv[1:]))))
