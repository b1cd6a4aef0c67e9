"""A value that holds for the whole process, until a `with` block overrides it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

T = TypeVar("T")


class Overridable(Generic[T]):
    """Unlike a context variable, it also reaches the threads that the user's code starts."""

    def __init__(self, default: T) -> None:
        # A stack, so that the default returns even if the blocks of two threads overlap.
        self._values = [default]

    @property
    def value(self) -> T:
        return self._values[-1]

    @contextmanager
    def override(self, value: T) -> Iterator[None]:
        self._values.append(value)
        try:
            yield
        finally:
            self._values.pop()
