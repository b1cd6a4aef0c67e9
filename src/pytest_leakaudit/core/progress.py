"""A one-line progress bar that appears only on a terminal, and only for slow work."""

import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self, TextIO

_QUIET_SECONDS = 2.0
_REDRAW_SECONDS = 0.2
_BAR_WIDTH = 20

_streams: list[TextIO | None] = []


@contextmanager
def showing_progress_on(stream: TextIO | None) -> Iterator[None]:
    """Draw on `stream` in place of standard error; None hides the bar."""
    _streams.append(stream)
    try:
        yield
    finally:
        _streams.pop()


class Progress:
    """Use as a context manager, and call `advance` after each step."""

    def __init__(self, label: str, total: int | None = None) -> None:
        stream = _streams[-1] if _streams else sys.stderr
        self._stream = stream if stream is not None and stream.isatty() else None
        self._label, self._total = label, total
        self._done = 0
        self._drawn = False
        self._next_draw = time.monotonic() + _QUIET_SECONDS

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._drawn:
            self._write("\r\x1b[K\x1b8")

    def advance(self) -> None:
        self._done += 1
        if self._stream is None or time.monotonic() < self._next_draw:
            return
        self._next_draw = time.monotonic() + _REDRAW_SECONDS
        line = f"{self._label}: {self._done}"
        if self._total:
            bar = "#" * (_BAR_WIDTH * self._done // self._total)
            line += f"/{self._total} [{bar:<{_BAR_WIDTH}}]"
        if not self._drawn:
            # Index down and back up to make room, then save the cursor: the bar gets a line
            # of its own, and whatever was being printed goes on where it stopped.
            self._write("\x1bD\x1bM\x1b7\x1bD")
            self._drawn = True
        self._write(f"\r{line[: shutil.get_terminal_size().columns - 1]}\x1b[K")

    def _write(self, text: str) -> None:
        print(text, end="", file=self._stream, flush=True)
