import sys

import pytest

pytest.importorskip("matplotlib")


def marks(run_target):
    run_target()
    return len(sys.modules["__main__"].ax.lines)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("plt.plot([1]); plt.savefig('plot.png')", 0),
        ("lines = plt.plot([1])", 1),
        ("plt.plot([1]); ax.lines[0]", 1),
        ("plt.plot([1]); plt.savefig('plot.png'); pixels = plt.imread('plot.png')", 1),
        ("plt.plot([1]); figure.canvas.draw(); figure.canvas.buffer_rgba()", 1),
    ],
)
def test_a_plot_is_drawn_only_if_the_script_needs_it(project, source, expected):
    start = "import matplotlib.pyplot as plt\nfigure, ax = plt.subplots()\n"
    with project.sandbox(start + source) as box:
        assert list(box.map([marks] * 3, n_jobs=2)) == [expected] * 3
