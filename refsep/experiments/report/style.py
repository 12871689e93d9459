"""The style and the drawing helpers that all figures share."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from refsep.evaluation.intervals import Estimate

PAGE_WIDTH = 7.0
"""Inches."""

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")

STYLE = {
    "axes.grid": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "grid.alpha": 0.25,
    "legend.columnspacing": 1.2,
    "legend.frameon": False,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
    "svg.hashsalt": "refsep",
}


class FigureSpec(NamedTuple):
    """`draw(figure, curves)` fills an empty figure with the selected subset of `curves`.

    `size` is in inches; `draw` may replace it. `inputs` are the uncommitted stage outputs that
    `draw` reads, which are built first if they do not exist.
    """

    draw: Callable[[Figure, Sequence[str]], None]
    size: tuple[float, float] = (PAGE_WIDTH, 3.4)
    curves: tuple[str, ...] = ()
    inputs: tuple[Path, ...] = ()


def use_style() -> AbstractContextManager[None]:
    """Return a context with `STYLE` on Matplotlib's defaults, whatever `matplotlibrc` says."""
    return matplotlib.style.context(STYLE, after_reset=True)


def plot_estimates(
    axes: Axes, x: Sequence[float], estimates: Iterable[Estimate], **line_options: Any
) -> None:
    """Plot a curve, with a band and error bars for its confidence intervals."""
    value, low, high = np.array([(e["value"], e["low"], e["high"]) for e in estimates]).T
    (curve,) = axes.plot(x, value, **{"marker": "o", **line_options})
    axes.fill_between(x, low, high, color=curve.get_color(), alpha=0.2, linewidth=0)
    axes.vlines(x, low, high, color=curve.get_color(), linewidth=1)


def add_legend(figure: Figure) -> None:
    """Add one legend below all axes, with as many columns as fit the figure's width."""
    handles = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    for column_count in range(len(handles), 0, -1):
        legend = figure.legend(
            handles.values(), handles.keys(), loc="outside lower center", ncols=column_count
        )
        if column_count == 1 or legend.get_window_extent().width <= figure.bbox.width:
            return
        legend.remove()


def show_image(axes: Axes, image: np.ndarray, title: str = "", **options: Any) -> None:
    """Show a grey or colour image with white = 1, without ticks or a frame."""
    axes.imshow(image, **{"cmap": "gray", "vmin": 0, "vmax": 1, **options})
    axes.set(title=title, xticks=[], yticks=[], frame_on=False)


def show_missing_dataset(figure: Figure, name: str) -> None:
    """Fill `figure` with a notice, in place of a figure that needs the data set `name`."""
    figure.set_size_inches(PAGE_WIDTH, 1)
    figure.text(0.5, 0.5, f"This figure needs the data in data/{name}.", ha="center", va="center")
