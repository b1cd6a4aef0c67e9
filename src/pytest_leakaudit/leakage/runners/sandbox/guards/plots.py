"""Make figures nearly free, and never wait for a window.

A plotting call whose result the user's code drops is skipped. If the first run then fails, or looks
at pixels, it is abandoned, and it and all later runs draw.
"""

import inspect
import opcode
import os
import sys
from collections.abc import Callable
from traceback import walk_stack
from types import FrameType
from typing import Any

from pytest_leakaudit.core.user_code import is_user_file

from . import mirror
from .patching import wrap_on_import

_NEVER_RUN = (
    "PIL.Image:Image.show",
    "plotly.io._renderers:show",
    "matplotlib:use",
    "matplotlib.pyplot:pause",
    "matplotlib.pyplot:ginput",
    "matplotlib.pyplot:waitforbuttonpress",
    "matplotlib.figure:Figure.show",
    # Layout, ticks and text are most of a figure's cost. Marks stay, as they may become features.
    "matplotlib.figure:Figure.tight_layout",
    "matplotlib.axis:Axis.draw",
    "matplotlib.axis:Axis.get_tightbbox",
    "matplotlib.text:Text.draw",
)
_PLOTTERS = (
    "matplotlib.pyplot:[a-z]*",
    "seaborn:*plot",
    "seaborn:*map",
    "pandas:DataFrame.boxplot",
    "pandas:DataFrame.hist",
    "pandas:Series.hist",
    "pandas.plotting:PlotAccessor.__call__",
    "pandas.plotting:PlotAccessor.[a-z]*",
    "pandas.plotting:scatter_matrix",
    "sklearn.tree:plot_tree",
    "xgboost:plot_*",
    "lightgbm:plot_*",
)
_ALWAYS_RUN = ("savefig", "imsave", "close")
_PIXEL_READERS = (
    "PIL.ImageFile:ImageFile.__init__",
    "cv2:imread",
    "matplotlib.backends.backend_agg:RendererAgg.buffer_rgba",
)

skipping = False
_has_skipped = False


def install() -> None:
    for place in _PLOTTERS:
        wrap_on_import(place, _skip_if_unused)
    for place in _NEVER_RUN:
        wrap_on_import(place, lambda _: lambda *args, **kwargs: None)
    for place in _PIXEL_READERS:
        wrap_on_import(place, _needs_drawing)
    wrap_on_import("matplotlib.pyplot:show", lambda _: lambda *args, **kwargs: close_figures())
    wrap_on_import("matplotlib.pyplot:switch_backend", lambda switch: lambda _: switch("agg"))


def close_figures() -> None:
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


def restart_if_skipped() -> None:
    """Later runs never change their mind: drawing uses random numbers, and runs must be alike."""
    if _has_skipped and mirror.active and "target finished" not in mirror.active.run.store:
        mirror.active.run.store["sandbox draws"] = mirror.active.run.messages["again"] = True
        os._exit(0)


def _skip_if_unused(plot: Any) -> Any:
    if not inspect.isfunction(plot) or plot.__name__ in _ALWAYS_RUN:
        return plot

    def plot_if_used(*args: Any, **kwargs: Any) -> Any:
        global _has_skipped
        if skipping and _drops_result(sys._getframe(1)):
            _has_skipped = True
            return None
        return plot(*args, **kwargs)

    return plot_if_used


def _drops_result(caller: FrameType) -> bool:
    following = caller.f_code.co_code[caller.f_lasti + 2 :: 2].lstrip(b"\0")  # 0 is a cache slot.
    return following[0] == opcode.opmap["POP_TOP"] and is_user_file(caller.f_code.co_filename)


def _needs_drawing(read: Callable[..., Any]) -> Callable[..., Any]:
    def read_pixels(*args: Any, **kwargs: Any) -> Any:
        # Saving a figure passes through here too.
        callers = (frame.f_code.co_name for frame, _ in walk_stack(sys._getframe()))
        if "print_figure" not in callers:
            restart_if_skipped()
        return read(*args, **kwargs)

    return read_pixels
