"""The reliability diagram, drawn with Matplotlib."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.tables import Floats
from .sample import allowance

try:
    from matplotlib import pyplot
    from matplotlib.axes import Axes
except ModuleNotFoundError as error:
    error.add_note("Plots need Matplotlib: pip install 'pytest-leakaudit[report]'")
    raise

if TYPE_CHECKING:
    from .result import CalibrationResult

_BLUE, _RED, _GREY = "#1f62a8", "#c62828", "#6b7280"
# By (offending, thin). Shapes differ too, for readers who cannot tell the colours apart.
_MARKS: dict[tuple[bool, bool], dict[str, Any]] = {
    (False, False): {"label": "observed", "fmt": "o", "color": _BLUE},
    (False, True): {"label": "thin bin", "fmt": "o", "color": _GREY, "markerfacecolor": "white"},
    (True, False): {"label": "miscalibrated", "fmt": "D", "color": _RED},
}


def plot_reliability(
    result: "CalibrationResult", scores: Floats, weights: Floats | None, ax: Axes | None
) -> Axes:
    """Draw the curve on `ax`, or on a new figure, with a histogram of `scores` beneath it."""
    if ax is None:
        _, ax = pyplot.subplots(figsize=(5.5, 6.5), layout="constrained")
    bins = [b for b in result.bins if b.count]
    predicted, observed = np.array([(b.predicted, b.observed) for b in bins]).T
    lows, highs = np.array([b.interval for b in bins]).T
    # Rare events would otherwise huddle in one corner.
    top = min(1.0, 1.05 * max(np.quantile(scores, 0.995), predicted.max(), highs.max()))

    grid = np.linspace(0, top, 201)
    room = allowance(grid, result.tolerance, result.prevalence)
    band = np.clip([grid - room, grid + room], 0, 1)
    ax.fill_between(grid, *band, color=_GREY, alpha=0.25, linewidth=0, label="allowance")
    ax.plot([0, top], [0, top], color=_GREY, linestyle="--", linewidth=0.8)
    if result.curve:
        ax.plot(*np.transpose(result.curve), color=_BLUE, linewidth=1.2, label="smoothed")
    errors = np.abs([observed - lows, highs - observed])
    for kind, marks in _MARKS.items():
        rows = [i for i, b in enumerate(bins) if (b.offending, b.thin and not b.offending) == kind]
        if rows:
            ax.errorbar(predicted[rows], observed[rows], errors[:, rows], markersize=5, **marks)
    limits = (-0.02 * top, 1.02 * top)
    ax.set(xlim=limits, ylim=limits, title=f"Calibration: {result.verdict}")
    ax.set_ylabel(f"observed rate, with {100 * (1 - result.alpha):g}% interval")
    ax.tick_params(labelbottom=False)
    ax.legend(loc="best", frameon=False)

    histogram = _split_off_bottom(ax)
    # The last bar takes in the few scores beyond the axis.
    shares = np.histogram(np.minimum(scores, top), 40, (0, top), weights=weights)[0]
    heights = shares / shares.sum() * len(scores)
    histogram.stairs(heights, np.linspace(0, top, 41), fill=True, color=_BLUE, alpha=0.6)
    histogram.set_xlabel(", ".join(filter(None, ["predicted probability", result.subject])))
    histogram.set_ylabel("cases" if weights is None else "weighted cases")
    return ax


def _split_off_bottom(ax: Axes) -> Axes:
    """New axes in the lowest part of the room that `ax` had."""
    if (room := ax.get_subplotspec()) is None:  # placed by hand, outside any grid
        return ax.inset_axes((0, -0.26, 1, 0.22), sharex=ax)
    rows = room.subgridspec(2, 1, height_ratios=(9, 2), hspace=0.06)
    ax.set_subplotspec(rows[0])
    return ax.figure.add_subplot(rows[1], sharex=ax)
