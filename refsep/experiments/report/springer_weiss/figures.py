"""The figures of Springer and Weiss, by the paper's numbers."""

import functools
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from refsep.evaluation.config import load_config
from refsep.evaluation.project import read_metrics
from refsep.experiments.report.springer_weiss import panels
from refsep.experiments.report.springer_weiss.reference_values import (
    BEST_OF_100_DB,
    GMM_C_OVER_LW_DB,
    METHOD_NAMES,
)
from refsep.experiments.report.style import PAGE_WIDTH, FigureSpec, add_legend, plot_estimates

MIN_TWO_PANEL_WIDTH = 4.5
"""Inches. A narrower Figure 6 has only the paper's panel."""


def draw_best_of_n(figure: Figure, curves: Sequence[str]) -> None:
    metrics, axes = read_metrics("best_of_n"), figure.subplots()
    scores = [("psnr", "mean of PSNRs", "-")]
    if "pooled" in curves:
        scores.append(("pooled_psnr", "pooled", ":"))
    for index, (k, reference) in enumerate(BEST_OF_100_DB.items()):
        if f"k{k}" not in curves:
            continue
        for score, name, linestyle in scores:
            curve = metrics[f"k{k}"][score]
            options = {"color": f"C{index}", "linestyle": linestyle, "label": f"K = {k}, {name}"}
            plot_estimates(axes, list(map(int, curve)), curve.values(), markersize=2.5, **options)
        if "paper" in curves:
            axes.plot(100, reference, "*", color=f"C{index}", markersize=9, label=f"K = {k}, paper")
    axes.set(xscale="log", xlabel="candidates, N", ylabel="PSNR of the best candidate (dB)")
    axes.xaxis.set_major_formatter("{x:g}")
    add_legend(figure)


def draw_accuracy(figure: Figure, curves: Sequence[str]) -> None:
    metrics = read_metrics("accuracy") | read_metrics("learned")["paper"]
    spacings = load_config("users.paper.spacings", list[float])
    densities, counts = [spacing**-2 for spacing in spacings], list(metrics["lw"]["psnr"])
    has_gains = not set(curves) <= {"lw", "halved"} and figure.get_figwidth() >= MIN_TWO_PANEL_WIDTH
    absolute, *relative = figure.subplots(1, 1 + has_gains, squeeze=False)[0]
    methods = [method for method in METHOD_NAMES if method in curves]
    colours = {method: f"C{index}" for index, method in enumerate(METHOD_NAMES)}
    for method in methods:
        options = {"label": METHOD_NAMES[method], "color": colours[method]}
        plot_estimates(absolute, densities, metrics[method]["psnr"].values(), **options)
    if "halved" in curves:
        halved = metrics["halved"]["psnr"]["0"]["value"]
        absolute.axhline(halved, color="grey", linestyle="--", linewidth=1, label="y / 2")
    absolute.set_ylabel("mean PSNR (dB)")
    set_density_axis(absolute, spacings)
    for axes in relative:
        for method in (method for method in methods if method != "lw"):
            gains = metrics[f"{method}_over_lw"]["psnr"]
            plot_estimates(axes, densities, [gains[n] for n in counts], color=colours[method])
        if "paper" in curves:
            reference = [s**-2 for s in GMM_C_OVER_LW_DB], list(GMM_C_OVER_LW_DB.values())
            axes.plot(*reference, "*", color="C2", markersize=9, label="GMM-C in the paper")
        axes.axhline(0, color="C0", linewidth=1)
        axes.set_ylabel("gain over LW (dB)")
        set_density_axis(axes, spacings)
    add_legend(figure)


def set_density_axis(axes: Axes, spacings: Sequence[float]) -> None:
    axes.set(xscale="log", xlabel="annotations per pixel")
    axes.set_xticks([s**-2 for s in spacings], [f"1/{s:g}²" for s in spacings])
    axes.minorticks_off()


def _make_separations_spec(example: str) -> FigureSpec:
    draw = functools.partial(panels.draw_separations, example)
    return FigureSpec(draw, curves=("lw", "gmm-c"), inputs=(panels.get_example_path(example),))


FIGURES = {
    "figure1": _make_separations_spec("overview"),
    "figure2": FigureSpec(
        panels.draw_sparsity, (PAGE_WIDTH, 6.6), inputs=(panels.get_example_path("sparsity"),)
    ),
    "figure3": _make_separations_spec("textures"),
    "figure4": FigureSpec(panels.draw_candidates, inputs=(panels.get_example_path("candidates"),)),
    "figure5": FigureSpec(draw_best_of_n, (5.0, 3.4), ("k50", "k200", "pooled", "paper")),
    "figure6": FigureSpec(draw_accuracy, curves=(*METHOD_NAMES, "halved", "paper")),
    "figure7": _make_separations_spec("photos"),
}
