"""The figures that are grids of images: 1, 2, 3, 4 and 7."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from refsep.evaluation.config import load_config
from refsep.evaluation.metrics import compute_psnr
from refsep.evaluation.project import BUILD, read_arrays
from refsep.experiments.report.springer_weiss.reference_values import METHOD_NAMES
from refsep.experiments.report.style import PAGE_WIDTH, show_image, show_missing_dataset

SHOWN_CANDIDATE_COUNT = 8


def get_example_path(name: str) -> Path:
    return BUILD / "examples/springer_weiss" / f"{name}.npz"


def draw_separations(example: str, figure: Figure, methods: Sequence[str]) -> None:
    """Draw two rows, one per layer, for each case of `example`."""
    arrays = read_arrays(get_example_path(example))
    if not arrays:
        show_missing_dataset(figure, "springer-weiss")
        return
    names, column_count = _list_cases(arrays), len(methods) + 2
    shapes = [arrays[f"{name}/image"].shape for name in names]
    heights = np.repeat([rows / cols for rows, cols in shapes], 2)
    figure.set_size_inches(PAGE_WIDTH, PAGE_WIDTH / column_count * heights.sum() + 0.3 * len(names))
    axes = figure.subplots(len(heights), column_count, height_ratios=list(heights))
    ground_truth_title = "authors' result" if example == "photos" else "ground truth"

    for name, top, bottom in zip(names, axes[::2], axes[1::2], strict=True):
        image, ground_truth, locations = (
            arrays[f"{name}/{part}"] for part in ("image", "ground_truth", "locations")
        )
        panels = [(top[0], image, name), (bottom[0], image, f"{len(locations)} annotations")]
        for column, method in enumerate(methods, 1):
            layer = arrays[f"{name}/{method}"]
            title = f"{METHOD_NAMES[method]}, {compute_psnr(np.var(layer - ground_truth)):.1f} dB"
            panels += [(top[column], layer, title), (bottom[column], image - layer, "")]
        panels += [(top[-1], ground_truth, ground_truth_title)]
        panels += [(bottom[-1], image - ground_truth, "")]
        # All panels of a case share one contrast; only their brightness is centred.
        limit = 2.2 * image.std()
        for panel, values, title in panels:
            show_image(panel, values - values.mean(), title, vmin=-limit, vmax=limit)
        bottom[0].plot(locations[:, 1], locations[:, 0], ".", color="C4", markersize=2.5)


def draw_sparsity(figure: Figure, curves: Sequence[str]) -> None:
    """Draw a column for each photo: the photo, its strong gradients, and their histogram."""
    arrays = read_arrays(get_example_path("sparsity"))
    names, threshold = _list_cases(arrays), load_config("sparsity.threshold", float)
    axes = figure.subplots(3, len(names), height_ratios=(3, 3, 2), squeeze=False)
    for name, (image_axes, mask_axes, histogram_axes) in zip(names, axes.T, strict=True):
        mask = arrays[f"{name}/mask"]
        show_image(image_axes, arrays[f"{name}/image"], name)
        show_image(mask_axes, mask, f"{mask.mean():.0%} above {threshold}")
        histogram_axes.semilogy(*arrays["histogram"], color="grey", linestyle="--", label="BSDS300")
        histogram_axes.semilogy(*arrays[f"{name}/histogram"], label="this photo")
        histogram_axes.set(xlabel="vertical gradient", xlim=(-0.4, 0.4), ylim=(1e-3, 50))
    axes[2, 0].set_ylabel("density")
    axes[2, len(names) // 2].legend(loc="lower center")


def draw_candidates(figure: Figure, curves: Sequence[str]) -> None:
    """Draw a row for each patch: the sum, the ground truth, the first candidates and the best."""
    arrays = read_arrays(get_example_path("candidates"))
    figure.set_size_inches(PAGE_WIDTH, 1.45 * len(arrays["layers"]))
    panels = figure.subplots(len(arrays["layers"]), squeeze=False)[:, 0]
    for panel, layers, candidates, psnr in zip(
        panels, arrays["layers"], arrays["candidates"], arrays["psnr"], strict=True
    ):
        patch, best = layers.sum(axis=0), psnr.argmax()
        columns = {"truth": layers[0]}
        columns |= {
            f"no. {n}": each for n, each in enumerate(candidates[:SHOWN_CANDIDATE_COUNT], 1)
        }
        columns[f"best: {best + 1}"] = candidates[best]
        limit = max(np.abs(patch).max(), np.abs(layers).max())
        options = {"vmin": -limit, "vmax": limit, "interpolation": "nearest"}
        show_image(panel, patch, extent=(-0.5, 0.5, -0.5, 0.5), **options)
        for x, transmission in enumerate(columns.values(), 1):
            left, right = 1.2 * x - 0.5, 1.2 * x + 0.5
            show_image(panel, transmission, extent=(left, right, 0.05, 1.05), **options)
            show_image(panel, patch - transmission, extent=(left, right, -1.05, -0.05), **options)
        panel.set(xlim=(-0.5, right), ylim=(-1.05, 1.05))
        panel.set_xticks(1.2 * np.arange(len(columns) + 1), ["sum", *columns])
        panel.tick_params(length=0, labeltop=True, labelbottom=False)
        panel.grid(False)
        panel.text(right + 0.1, 0, f"{psnr[best]:.1f} dB", rotation=90, va="center")


def _list_cases(arrays: dict[str, np.ndarray]) -> list[str]:
    return [key.removesuffix("/image") for key in arrays if key.endswith("/image")]
