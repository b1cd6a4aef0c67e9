"""Find the few columns in which a change has some effect, without trying each by itself."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")


def halving(
    groups: Iterable[list[Item]], holds_culprit: Callable[[list[Item]], bool], n_tests: int
) -> list[list[Item]]:
    """The groups that hold a culprit, halved for as long as `n_tests` allow."""
    waiting, found = deque(filter(None, groups)), []
    n_tests -= len(waiting)
    while waiting:
        if not holds_culprit(group := waiting.popleft()):
            continue
        if len(group) > 1 and n_tests >= 2:
            n_tests -= 2
            waiting += [group[: len(group) // 2], group[len(group) // 2 :]]
        else:
            found.append(group)
    return found
