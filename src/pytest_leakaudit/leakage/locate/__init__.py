"""Find the lines where leaks enter the user's code.

`Tracer` records one run as a tree of steps that hold hashes of values. `find_leaks` lays two
such traces side by side (`flow`, with `changes` and `rows`) and slices back from the sinks
(`blame`). `kinds` tells copies from mixes, and `doubts` withholds a line that is not sure.
"""

from .locator import Located, Location, find_leaks
from .steps import Trace
from .tracer import Tracer

__all__ = ["Located", "Location", "Trace", "Tracer", "find_leaks"]
