"""A notebook widget to look at unmixed polarizer captures, correct them by eye and save them."""

import html
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import ipywidgets
import numpy as np

from refsep.images import encode_for_display
from refsep.polarized.captures import validate_captures
from refsep.polarized.methods import DEFAULT_METHOD, METHODS, uses_encoded_values
from refsep.polarized.model import CaptureModel
from refsep.polarized.mosaic import split_mosaic
from refsep.polarized.unmixing import Unmixing, apply_model, fit_model
from refsep.polarized.warping import compute_downsampling_factor, downsample_whole_blocks
from refsep.utils.errors import InputError
from refsep.utils.files import PathLike
from refsep.widgets.annotator.widget import Annotator
from refsep.widgets.messages import describe_error, encode_image
from refsep.workflows import ExportOptions, export_unmixed, read_captures

PREVIEW_PIXELS = 400_000
MAX_IMAGE_HEIGHT = "min(50vh, 560px)"  # Leaves room for the controls, whatever the aspect ratio.
SLIDER_HINT = (
    "If a trace of one layer shows in the other, move the slider above it: to the right for a "
    "bright ghost, to the left for a dark one."
)
METHOD_DESCRIPTIONS = {
    "gradient": "The default: finds the mixing that makes the layers' edges independent",
    "ica": "FastICA on pixel values, as published, for comparison",
    "kica": "Kernel ICA on pixel values, as published, for comparison",
}


class _Fit(NamedTuple):
    """One method's estimate, with reduced copies of the captures as that method reads them."""

    method: str
    model: CaptureModel
    previews: list[np.ndarray]
    factor: int


class Unmixer(ipywidgets.VBox):
    """The layers of the files `shots`, with a choice of method, a swap and two sliders.

    `linear` and `mosaic` mean what they do for `refsep unmix`. `folder` is where Save writes, by
    default beside the first photo. In place of paths, `shots` may be arrays as `unmix` takes
    them; then there is no Save, and the layers are in `result`.

    Files are read again when their full size is needed, so the widget holds only previews.
    """

    children: tuple[ipywidgets.Widget, ...]

    def __init__(
        self,
        shots: PathLike | Sequence[PathLike] | Sequence[np.ndarray],
        *,
        method: str = DEFAULT_METHOD,
        linear: bool = False,
        mosaic: bool = False,
        folder: PathLike | None = None,
    ) -> None:
        self.annotator: Annotator | None = None
        self._sources: list = [shots] if isinstance(shots, str | os.PathLike) else list(shots)
        self._has_files = all(isinstance(source, str | os.PathLike) for source in self._sources)
        if self._has_files:  # They are read again later, perhaps from another working directory.
            self._sources = [Path(path).expanduser().absolute() for path in self._sources]
        self._linear, self._mosaic, self._output_directory = linear, mosaic, folder
        self._fit = self._fit_model(method)

        self.method_buttons = ipywidgets.ToggleButtons(
            options=METHODS,
            value=method,
            tooltips=[METHOD_DESCRIPTIONS[name] for name in METHODS],
            style={"button_width": "6em"},
        )
        self.swap_button = ipywidgets.ToggleButton(description="Swap layers")
        self.scene_slider = _make_slider("Remove reflection")
        self.reflection_slider = _make_slider("Remove scene")
        self.reset_button = ipywidgets.Button(description="Reset sliders")
        self.save_button = ipywidgets.Button(description="Save", button_style="primary")
        self.annotate_button = ipywidgets.Button(
            description="Finish by hand", tooltip="Remove what is left in the annotator"
        )
        layout = {
            "margin": "0",
            "width": "100%",
            "max_height": MAX_IMAGE_HEIGHT,
            "object_fit": "contain",
        }
        self.pictures = [ipywidgets.Image(format="jpeg", layout=layout) for _ in range(2)]
        self.status = ipywidgets.HTML()
        super().__init__(self._arrange_children())

        self.method_buttons.observe(lambda _: self._run_action(self._change_method), "value")
        self.swap_button.observe(lambda _: self._reset_sliders(), "value")
        self.scene_slider.observe(lambda _: self._draw_layers(), "value")
        self.reflection_slider.observe(lambda _: self._draw_layers(), "value")
        self.reset_button.on_click(lambda _: self._reset_sliders())
        self.save_button.on_click(lambda _: self._run_action(self.save))
        self.annotate_button.on_click(lambda _: self._run_action(self._show_annotator))
        self._draw_layers()

    @property
    def result(self) -> Unmixing:
        """The layers as shown, at full size."""
        captures, _ = self._read_captures(self._fit.method)
        return apply_model(self._get_corrected_model(), captures)

    def save(
        self,
        folder: PathLike | None = None,
        options: ExportOptions | None = None,
        *,
        overwrite: bool = False,
    ) -> tuple[Path, ...]:
        """Write the layers as shown, at full size, as `refsep unmix` does; return their paths."""
        if not self._has_files:
            raise InputError("these shots are arrays: save `result` with refsep.write_image")
        self._set_status("Saving…")
        paths = export_unmixed(
            *self.result.in_shot_units(),
            self._sources,
            folder or self._output_directory or self._sources[0].parent,
            method=self._fit.method,
            linear=self._uses_encoded_values(self._fit.method),
            options=options or ExportOptions(),
            overwrite=overwrite,
        )
        self._set_status(f"Saved {' and '.join(map(str, paths))}")
        return paths

    def annotate(self) -> Annotator:
        """Return an annotator on the scene as shown, to remove what unmixing has left.

        The layers of files are saved first, as 16-bit TIFFs, which keep the photo's metadata and
        add no compression error.
        """
        if not self._has_files:
            return Annotator(self.result.in_shot_units()[0], linear=self._linear)
        scene_path, _ = self.save(options=ExportOptions(format="tiff", bit_depth=16))
        return Annotator(scene_path, linear=self._linear)

    def close(self) -> None:
        """Remove the widget's outputs and free its images."""
        if self.comm is None:
            return
        for picture in self.pictures:
            picture.value = b""
        _close_descendants(self)
        self._sources.clear()
        self._fit.previews.clear()
        self.annotator, self.children = None, ()
        super().close()

    def _arrange_children(self) -> list[ipywidgets.Widget]:
        buttons = [
            self.method_buttons,
            self.swap_button,
            self.reset_button,
            self.annotate_button,
            self.save_button,
        ]
        titles = [ipywidgets.HTML(f"<b>{name}</b>") for name in ("Scene", "Reflection")]
        if not self._has_files:
            self.save_button.layout.display = "none"
        layers = ipywidgets.GridBox(
            [*titles, self.scene_slider, self.reflection_slider, *self.pictures],
            layout={"grid_template_columns": "repeat(2, minmax(0, 1fr))", "grid_gap": "0 8px"},
        )
        return [ipywidgets.HBox(buttons, layout={"flex_flow": "row wrap"}), layers, self.status]

    def _uses_encoded_values(self, method: str) -> bool:
        return uses_encoded_values(method, self._linear) if self._has_files else self._linear

    def _read_captures(self, method: str) -> tuple[list[np.ndarray], list[float] | None]:
        """Return the full-size captures and, if the files state them, their exposures."""
        images, exposures = self._sources, None
        if self._has_files:
            linear = self._uses_encoded_values(method)
            images, exposures = read_captures(images, linear=linear, mosaic=self._mosaic)
        elif self._mosaic:
            if len(images) != 1:
                raise InputError(
                    f"a mosaic holds all four angles: give one array, not {len(images)}"
                )
            images = split_mosaic(images[0])
        return validate_captures(images), exposures

    def _fit_model(self, method: str) -> _Fit:
        captures, exposures = self._read_captures(method)
        factor = compute_downsampling_factor(captures[0].shape, PREVIEW_PIXELS)
        previews = [downsample_whole_blocks(capture, factor) for capture in captures]
        return _Fit(
            method, fit_model(captures, method=method, exposures=exposures), previews, factor
        )

    def _get_corrected_model(self) -> CaptureModel:
        model = self._fit.model.swap_layers() if self.swap_button.value else self._fit.model
        return model.correct_crosstalk(self.scene_slider.value, self.reflection_slider.value)

    def _change_method(self) -> None:
        if self.method_buttons.value == self._fit.method:
            return
        self._set_status("Unmixing…")
        try:
            self._fit = self._fit_model(self.method_buttons.value)
        finally:
            self.method_buttons.value = self._fit.method
        self._reset_sliders()

    def _show_annotator(self) -> None:
        previous, self.annotator = self.annotator, self.annotate()
        self.children = (
            *(child for child in self.children if child is not previous),
            self.annotator,
        )
        if previous:
            previous.close()
        self._set_status("The scene is open in the annotator below.")

    def _reset_sliders(self) -> None:
        self.scene_slider.value = self.reflection_slider.value = 0
        self._draw_layers()

    def _draw_layers(self) -> None:
        fit = self._fit
        preview = apply_model(self._get_corrected_model().downsample(fit.factor), fit.previews)
        for picture, layer in zip(self.pictures, preview.in_shot_units(), strict=True):
            display_values = encode_for_display(layer, linear=self._uses_encoded_values(fit.method))
            picture.value = encode_image(display_values, lossless=False)
        self._set_status(f"Note: {preview.note}." if preview.note else SLIDER_HINT)

    def _run_action(self, action: Callable[[], object]) -> None:
        """Run a control's action. Jupyter would hide its error in a log, so show that here."""
        try:
            action()
        except Exception as error:
            self._set_status(f"Error: {describe_error(error)}")

    def _set_status(self, text: str) -> None:
        self.status.value = html.escape(text)


def _make_slider(description: str) -> ipywidgets.FloatSlider:
    return ipywidgets.FloatSlider(
        min=-0.5,
        max=0.5,
        step=0.002,
        description=description,
        readout_format="+.3f",
        style={"description_width": "initial"},
        layout={"width": "auto"},
    )


def _close_descendants(widget: ipywidgets.Widget) -> None:
    """ipywidgets keeps every open widget alive, and with it the callbacks that it holds."""
    parts = [getattr(widget, name) for name in ("layout", "style") if widget.has_trait(name)]
    for descendant in (*getattr(widget, "children", ()), *parts):
        _close_descendants(descendant)
        descendant.close()
