"""One seed per audit, and global generators that are the same for every call."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral

import numpy as np

from .settings import current_settings, whole_number

__tracebackhide__ = True

Rng = int | np.random.Generator | None


def resolve_seed(rng: Rng) -> int:
    """Reduce `rng` to an int, so that a message can say how to reproduce the run."""
    if rng is None:
        return current_settings().seed
    if isinstance(rng, np.random.Generator):
        return draw_seed(rng)
    if not isinstance(rng, Integral):
        raise TypeError(f"rng must be an int or a numpy.random.Generator, got {rng!r}")
    return whole_number("rng", rng, minimum=0)


def generator(seed: int, *stream: int) -> np.random.Generator:
    """An independent generator for each `stream`, whatever else has been drawn."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=stream))


def draw_seed(rng: np.random.Generator) -> int:
    """A seed that every library accepts."""
    return int(rng.integers(2**31 - 1))


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed `random`, NumPy and (if loaded) torch, and put their states back afterwards."""
    torch = sys.modules.get("torch")
    python_state, numpy_state = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        if torch is None:
            yield
        else:
            with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
                torch.manual_seed(seed)
                yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
