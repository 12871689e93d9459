"""Yamazaki, Chen and Xu's figures 2 to 4, and the errors on the simulated pairs."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from refsep.evaluation.config import load_config
from refsep.evaluation.project import SCORES, read_arrays, read_metrics
from refsep.experiments.polarizer.config import PairsConfig
from refsep.experiments.polarizer.paths import EXAMPLE_PAIR_PATH, get_scene_images_path
from refsep.experiments.report.polarizer.reference_values import METHOD_NAMES
from refsep.experiments.report.style import (
    PAGE_WIDTH,
    FigureSpec,
    add_legend,
    plot_estimates,
    show_image,
    show_missing_dataset,
)

METHODS = ("ica", "kica", "gradient")
METHOD_COLOURS = {"ica": "C0", "kica": "C1", "gradient": "C2", "kica-kcca": "C3"}
SCORE_LABELS = {"matrix": "largest matrix error", "layers": "layer RMS"}
SCENE_PATHS = tuple(map(get_scene_images_path, ("polarizer", "polarizer-extra")))


def draw_example_pair(figure: Figure, methods: Sequence[str]) -> None:
    """Draw the sources, the captures, and each method's layers under its matrix."""
    example = read_arrays(EXAMPLE_PAIR_PATH)
    columns = {"Sources": example["sources"], "Shots": example["captures"]}
    for method in methods:
        rows = [f"{left:.2f}  {right:.2f}" for left, right in example[f"{method}/mixing"]]
        columns["\n".join([METHOD_NAMES[method], *rows])] = example[f"{method}/layers"]
    grid = figure.subplots(2, len(columns))
    for (top, bottom), (title, images) in zip(grid.T, columns.items(), strict=True):
        show_image(top, images[0], title)
        show_image(bottom, images[1])


def draw_error_distributions(figure: Figure, methods: Sequence[str]) -> None:
    """Draw the fraction of pairs with at most each error, for the paper's two cameras."""
    conditions = load_config("polarizer.pairs", PairsConfig).conditions
    scores = read_arrays(SCORES / "polarizer_pairs.npz")
    grid = figure.subplots(2, 2, sharex="col", sharey=True)
    for name, row in zip(("linear", "camera"), grid, strict=True):
        for axes, (score, label) in zip(row, SCORE_LABELS.items(), strict=True):
            for method in methods:
                errors = scores[f"{name}/{method}/{score}"]
                axes.ecdf(errors, label=METHOD_NAMES[method], color=METHOD_COLOURS[method])
            axes.set(xscale="log", xlabel=label, ylim=(0, 1.02))
            axes.set_ylabel(f"exponent {conditions[name].camera.exponent:g}\nfraction of pairs")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.label_outer()
    add_legend(figure)


def draw_errors_by_exponent(figure: Figure, methods: Sequence[str]) -> None:
    """Draw median errors against the camera's exponent, for the paper's matrix."""
    metrics = read_metrics("polarizer_pairs")
    sweep = {
        condition.camera.exponent: metrics[name]
        for name, condition in load_config("polarizer.pairs", PairsConfig).conditions.items()
        if condition.mixing == "paper's" and condition.camera.is_clean
    }
    exponents = sorted(sweep)
    for axes, (score, label) in zip(figure.subplots(1, 2), SCORE_LABELS.items(), strict=True):
        for method in methods:
            medians = [sweep[exponent][method][score] for exponent in exponents]
            plot_estimates(
                axes, exponents, medians, label=METHOD_NAMES[method], color=METHOD_COLOURS[method]
            )
        axes.set(yscale="log", xlabel="camera's exponent", ylabel=f"{label}, median")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
    add_legend(figure)


def draw_scenes(scenes: Sequence[str], figure: Figure, methods: Sequence[str]) -> None:
    """Draw two rows a scene: its darkest and brightest captures, then each method's layers."""
    images = _read_scene_images()
    scenes = [scene for scene in scenes if f"{scene}/captures" in images]
    if not scenes:
        show_missing_dataset(figure, "polarizer")
        return
    shapes = [images[f"{scene}/captures"].shape for scene in scenes]
    heights = np.repeat([shape[1] / shape[2] for shape in shapes], 2)
    column_count = 1 + len(methods)
    figure.set_figheight((heights * figure.get_figwidth() / column_count + 0.2).sum())
    grid = figure.subplots(len(heights), column_count, height_ratios=list(heights))
    for scene, rows in zip(scenes, grid.reshape(-1, 2, column_count), strict=True):
        captures = sorted(images[f"{scene}/captures"], key=lambda capture: capture.mean())
        show_image(rows[0, 0], captures[0] / 255, f"{scene}: darkest shot")
        show_image(rows[1, 0], captures[-1] / 255, "brightest shot")
        for method, column in zip(methods, rows.T[1:], strict=True):
            transmission, reflection = images[f"{scene}/{method}"] / 255
            show_image(column[0], transmission, METHOD_NAMES[method])
            show_image(column[1], reflection, "its reflection")


def draw_residuals(figure: Figure, methods: Sequence[str]) -> None:
    """Draw a row a scene: the ground truth, then the errors of the best capture and each method."""
    images = _read_scene_images()
    scenes = [key.removesuffix("/ground_truth") for key in images if key.endswith("/ground_truth")]
    if not scenes:
        show_missing_dataset(figure, "polarizer-extra")
        return
    titles = {"best_shot": "Best shot"} | {method: METHOD_NAMES[method] for method in methods}
    grid = figure.subplots(len(scenes), 1 + len(titles), squeeze=False)
    for scene, row in zip(scenes, grid, strict=True):
        show_image(row[0], images[f"{scene}/ground_truth"] / 255, "Ground truth")
        row[0].set_ylabel(scene)
        for axes, (name, title) in zip(row[1:], titles.items(), strict=True):
            residual = images[f"{scene}/{name}/residual"].astype(float)
            show_image(axes, residual, title, cmap="magma", vmax=0.25)
    figure.colorbar(grid[0, -1].images[0], ax=grid, shrink=0.8, label="absolute error")


def _read_scene_images() -> Mapping[str, np.ndarray]:
    return {key: image for path in SCENE_PATHS for key, image in read_arrays(path).items()}


FIGURES = {
    "yamazaki2": FigureSpec(draw_example_pair, (PAGE_WIDTH, 2.4), METHODS, (EXAMPLE_PAIR_PATH,)),
    "yamazaki3": FigureSpec(
        partial(draw_scenes, ("renoir", "pipes", "flower", "kitchen")),
        curves=METHODS,
        inputs=SCENE_PATHS,
    ),
    "yamazaki3_residuals": FigureSpec(draw_residuals, (PAGE_WIDTH, 3.1), METHODS, SCENE_PATHS),
    "yamazaki4": FigureSpec(
        partial(draw_scenes, ("painting",)), curves=METHODS, inputs=SCENE_PATHS
    ),
    "polarizer_errors": FigureSpec(
        draw_error_distributions, (PAGE_WIDTH, 4.6), tuple(METHOD_COLOURS)
    ),
    "polarizer_exponents": FigureSpec(draw_errors_by_exponent, (PAGE_WIDTH, 2.8), METHODS),
}
