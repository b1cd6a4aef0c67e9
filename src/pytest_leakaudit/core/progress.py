"""A one-line progress bar that appears only on a terminal, and only for slow work."""

import shutil
import sys
import time
from typing import Literal, Self, TextIO

from .overridable import Overridable

_QUIET_SECONDS = 2.0
_REDRAW_SECONDS = 0.2
_BAR_WIDTH = 20

# Where the bar is drawn; None hides it.
_stream = Overridable[TextIO | Literal["stderr"] | None]("stderr")
showing_progress_on = _stream.override


class Progress:
    """Use as a context manager, and call `advance` after each step."""

    def __init__(self, label: str, total: int | None = None) -> None:
        stream = sys.stderr if _stream.value == "stderr" else _stream.value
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
