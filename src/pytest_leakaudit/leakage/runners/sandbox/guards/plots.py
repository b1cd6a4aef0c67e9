"""Make figures nearly free, and never wait for a window.

A plotting call whose result the user's code drops is skipped. If the first run then fails, or looks
at pixels, it is abandoned, and it and all later runs draw.
"""

import opcode
import os
import sys
from traceback import walk_stack
from types import FrameType
from typing import Any

from pytest_leakaudit.core.user_code import is_user_file

from . import mirror
from .patching import intercept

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
    intercept(_skip_if_unused, *_PLOTTERS)
    intercept(lambda *args, **kwargs: None, *_NEVER_RUN)
    intercept(_needs_drawing, *_PIXEL_READERS)
    intercept(lambda *args, **kwargs: close_figures(), "matplotlib.pyplot:show")
    intercept(lambda switch, newbackend: switch("agg"), "matplotlib.pyplot:switch_backend")


def close_figures() -> None:
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


def restart_if_skipped() -> None:
    """Later runs never change their mind: drawing uses random numbers, and runs must be alike."""
    if _has_skipped and mirror.active and "target finished" not in mirror.active.run.store:
        mirror.active.run.store["sandbox draws"] = mirror.active.run.messages["again"] = True
        os._exit(0)


def _skip_if_unused(plot: Any, /, *args: Any, **kwargs: Any) -> Any:
    global _has_skipped
    # The frame between is that of the stand-in.
    if skipping and plot.__name__ not in _ALWAYS_RUN and _drops_result(sys._getframe(2)):
        _has_skipped = True
        return None
    return plot(*args, **kwargs)


def _drops_result(caller: FrameType) -> bool:
    following = caller.f_code.co_code[caller.f_lasti + 2 :: 2].lstrip(b"\0")  # 0 is a cache slot.
    return following[0] == opcode.opmap["POP_TOP"] and is_user_file(caller.f_code.co_filename)


def _needs_drawing(read: Any, /, *args: Any, **kwargs: Any) -> Any:
    # Saving a figure passes through here too.
    if all(frame.f_code.co_name != "print_figure" for frame, _ in walk_stack(sys._getframe())):
        restart_if_skipped()
    return read(*args, **kwargs)
