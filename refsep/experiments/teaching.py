"""Sample images, plots and a widget for the notebooks in `notebooks/`."""

import base64
import html
import math
from collections.abc import Callable, Mapping, Sequence

import ipywidgets
import matplotlib.pyplot as plt
import numpy as np
import skimage.data
from IPython.utils.capture import capture_output

from refsep.guided.annotations import Pick
from refsep.images.curves import SRGB
from refsep.utils.arrays import compute_luminance

FIGURE_WIDTH = 11.0  # in inches
MAX_PANEL_WIDTH = 3.6
CANDIDATE_COLUMN_COUNT = 12


class Explorer(ipywidgets.VBox):
    """Controls for the keyword arguments of `function`, above its printed text and its figures.

    Unlike `ipywidgets.interact`, it has no `Output` widget, which can deadlock nbclient
    (https://github.com/jupyter/nbclient/issues/312), and it lets exceptions propagate.
    """

    def __init__(self, function: Callable[..., None], **controls: ipywidgets.ValueWidget) -> None:
        self.controls = controls
        self._function = function
        self._result = ipywidgets.HTML()
        for name, control in controls.items():
            control.description = name
            control.style.description_width = "initial"
            control.layout.width = "32em"
            control.continuous_update = False
            control.observe(self._update_result, "value")
        super().__init__([*controls.values(), self._result])
        self._update_result()

    def _update_result(self, change: object = None) -> None:
        with capture_output() as captured:
            self._function(**{name: control.value for name, control in self.controls.items()})
        parts = [f'<pre style="line-height: 1.4">{html.escape(captured.stdout)}</pre>']
        for output in captured.outputs:
            png = output.data["image/png"]
            encoded = png if isinstance(png, str) else base64.b64encode(png).decode()
            parts.append(f'<img src="data:image/png;base64,{encoded}" style="max-width: 100%">')
        self._result.value = "".join(parts)


def load_sample(name: str, row: int, col: int, size: int) -> np.ndarray:
    """Return a grey square of a scikit-image sample, with its top left corner at `(row, col)`.

    The values are the encoded ones over 255, as in both papers' experiments.
    """
    pixels = getattr(skimage.data, name)()[row : row + size, col : col + size]
    return compute_luminance(pixels / np.float32(255))


def show_images(
    images: Mapping[str, np.ndarray],
    *,
    column_count: int | None = None,
    points: Sequence[Sequence[int]] = (),
) -> None:
    """Show images with black = 0 and white = 1, and mark `(row, col, ...)` points on the first."""
    column_count = column_count or len(images)
    row_count = math.ceil(len(images) / column_count)
    rows, cols = next(iter(images.values())).shape[:2]
    width = min(FIGURE_WIDTH / column_count, MAX_PANEL_WIDTH * cols / rows)
    size = width * column_count, (width * rows / cols + 0.35) * row_count
    _, grid = plt.subplots(
        row_count, column_count, figsize=size, layout="constrained", squeeze=False
    )
    for axes in grid.flat:
        axes.set_axis_off()
    for axes, (title, image) in zip(grid.flat, images.items(), strict=False):
        axes.imshow(np.clip(image, 0, 1), cmap="gray", vmin=0, vmax=1)
        axes.set_title(title, fontsize=10)
    grid[0, 0].scatter([point[1] for point in points], [point[0] for point in points], 8, "red")
    plt.show()


def show_photos(
    photos: Mapping[str, np.ndarray],
    *,
    column_count: int | None = None,
    points: Sequence[Sequence[int]] = (),
) -> None:
    """`show_images` for images in linear light."""
    encoded = {title: SRGB.encode(photo) for title, photo in photos.items()}
    show_images(encoded, column_count=column_count, points=points)


def show_patches(patches: Mapping[str, np.ndarray]) -> None:
    """Show patches without their means, on one scale that the largest deviation fills."""
    centred = {title: patch - patch.mean() for title, patch in patches.items()}
    peak = max(np.abs(patch).max() for patch in centred.values()) or 1
    show_images({title: 0.5 + patch / (2 * peak) for title, patch in centred.items()})


def show_candidates(picks: Sequence[Pick]) -> None:
    """Show each pick under its rank, with its transmission above its reflection."""
    peak = max(np.abs([pick.transmission, pick.reflection]).max() for pick in picks) or 1
    separator = np.full((1, picks[0].transmission.shape[1]), peak)
    tiles = {
        str(rank): 0.5 + np.vstack([pick.transmission, separator, pick.reflection]) / (2 * peak)
        for rank, pick in enumerate(picks, 1)
    }
    show_images(tiles, column_count=CANDIDATE_COLUMN_COUNT)
