"""The demo: the whole workflow, from a synthetic photo to a before-and-after image."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import refsep
from refsep.guided.photo import Photo
from refsep.images import encode_for_display, read_image, write_image
from refsep.utils.errors import InputError
from refsep.utils.failures import prefix_errors_with_path
from refsep.utils.files import PathLike, atomic_path
from refsep.utils.progress import Progress, ignore_progress
from refsep.workflows.annotation_store import AnnotationStore
from refsep.workflows.demo_photo import make_demo_photo, simulate_demo_annotations
from refsep.workflows.paths import check_writable_directory, make_directory
from refsep.workflows.separating import export_photo

_GAP, _CAPTION_HEIGHT, _FONT_SIZE, _COLUMN_COUNT = 8, 36, 20, 2
_BACKGROUND_COLOUR, _TEXT_COLOUR = "#181818", "#f0f0f0"


class DemoResult(NamedTuple):
    paths: list[Path]  # The photo, its annotations, its two layers, and the comparison.
    annotation_count: int
    is_simulated: bool


def run_demo(output_directory: PathLike, progress: Progress = ignore_progress) -> DemoResult:
    """Run the demo. Annotations that the user has changed there are kept and used."""
    photo_path = Path(output_directory, "launch.png")
    comparison_path = Path(output_directory, "launch.before-after.png")
    check_writable_directory(output_directory)
    demo_photo = make_demo_photo()
    is_rerun = photo_path.exists() and _contains_image(photo_path, demo_photo.image)
    if not is_rerun:
        for path in filter(Path.exists, (photo_path, comparison_path)):
            raise InputError(f"will not overwrite {path}, which is not from the demo")
        make_directory(output_directory)
        write_image(photo_path, demo_photo.image)

    photo = Photo(read_image(photo_path))
    simulated = tuple(simulate_demo_annotations(demo_photo))
    store = AnnotationStore(photo_path, photo.image)
    annotations = store.update(lambda saved: saved or simulated)
    automatic = refsep.separate(photo, progress=lambda fraction: progress(fraction / 2))
    layers = refsep.separate(
        photo, annotations, progress=lambda fraction: progress((1 + fraction) / 2)
    )
    layer_paths = export_photo(
        store, photo, annotations, output_directory, overwrite=is_rerun, layers=layers
    )

    panels = {
        "Before: the photo through glass": photo.image,
        "Automatic: the scene with no marks": automatic.transmission,
        "Removed: the reflection": layers.reflection,
        f"Corrected: the scene with {len(annotations)} marks": read_image(layer_paths[0]),
    }
    with prefix_errors_with_path(comparison_path), atomic_path(comparison_path) as temporary_path:
        _draw_panels(panels).save(temporary_path)
    paths = [photo_path, store.path, *layer_paths, comparison_path]
    return DemoResult(paths, len(annotations), annotations == simulated)


def _contains_image(path: Path, expected: np.ndarray) -> bool:
    actual = read_image(path)
    return actual.shape == expected.shape and np.allclose(actual, expected, atol=0.01)


def _draw_panels(panels: dict[str, np.ndarray]) -> Image.Image:
    """A grid of equally sized images, each under its caption."""
    rows, cols = next(iter(panels.values())).shape[:2]
    width, height = cols + _GAP, _CAPTION_HEIGHT + rows
    size = _COLUMN_COUNT * width + _GAP, len(panels) // _COLUMN_COUNT * height + _GAP
    canvas = Image.new("RGB", size, _BACKGROUND_COLOUR)
    draw, font = ImageDraw.Draw(canvas), ImageFont.load_default(_FONT_SIZE)
    for index, (caption, image) in enumerate(panels.items()):
        left, top = _GAP + index % _COLUMN_COUNT * width, index // _COLUMN_COUNT * height
        draw.text((left, top + _CAPTION_HEIGHT / 2), caption, _TEXT_COLOUR, font, anchor="lm")
        canvas.paste(Image.fromarray(encode_for_display(image)), (left, top + _CAPTION_HEIGHT))
    return canvas
