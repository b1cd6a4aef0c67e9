"""One seed per audit, and global generators that are the same for every call."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from numbers import Integral
from typing import Any

import numpy as np

from .settings import current_settings, whole_number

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
    """Seed `random`, NumPy, torch if loaded, and generators made without a seed; undo it after."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed)
        if (torch := sys.modules.get("torch")) is not None:
            stack.enter_context(torch.random.fork_rng(devices=range(torch.cuda.device_count())))
            torch.manual_seed(seed)
        stack.enter_context(_seeded_entropy(seed))
        yield


@contextmanager
def _seeded_entropy(seed: int) -> Iterator[None]:
    """Give `default_rng()`, `RandomState()` and `Random()` one stream in place of the system's.

    NumPy's `randbits` is not public. If it goes, such code is merely noisy again.
    """
    stream, seed_python = random.Random(f"entropy {seed}"), random.Random.seed
    bit_generator: Any = np.random.bit_generator
    system_bits = getattr(bit_generator, "randbits", None)

    def seed_unless_given(self: random.Random, a: Any = None, version: int = 2) -> None:
        # The standard library names temporary files with one, and those must stay unpredictable.
        owner = sys._getframe(1).f_back
        if a is None and not (owner and owner.f_globals.get("__name__") == "tempfile"):
            a = stream.getrandbits(128)
        seed_python(self, a, version)

    bit_generator.randbits = stream.getrandbits
    random.Random.seed = seed_unless_given  # type: ignore[method-assign]
    try:
        yield
    finally:
        bit_generator.randbits = system_bits
        random.Random.seed = seed_python  # type: ignore[method-assign]
