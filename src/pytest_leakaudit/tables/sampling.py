"""Samples that need no seed."""

from collections.abc import Iterable

import numpy as np

from ..core.tables import Array


def spaced(items: Array | range, limit: int) -> Array:
    """At most so many of the items, evenly spread."""
    places = np.linspace(0, len(items) - 1, min(limit, len(items))).round().astype(np.intp)
    return items.start + places if isinstance(items, range) else items[places]


def most(answers: Iterable[object]) -> bool:
    """Whether over half of a sample's answers are true."""
    found = list(map(bool, answers))
    return 2 * sum(found) > len(found)
