"""Find the few columns in which code refuses a change, without trying each by itself."""

from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from ..trials import Mask

# Each is a call. Enough to find a few columns among hundreds.
_MOST_TRIES = 32


def accepted_columns(groups: Iterable[Mask], accepts: Callable[[Mask], bool]) -> Mask:
    """Try each group of columns, then the halves of each that is refused."""
    queue = deque(groups)
    accepted = np.zeros_like(queue[0])
    for _ in range(_MOST_TRIES):
        if not queue:
            break
        if not (columns := queue.popleft()).any() or accepts(columns):
            accepted |= columns
        elif columns.sum() > 1:
            early = np.cumsum(columns) <= columns.sum() // 2
            queue += [columns & early, columns & ~early]
    return accepted
