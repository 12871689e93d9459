"""A synthetic photo through glass, whose ground-truth layers are known. It needs no download."""

from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from refsep.evaluation.stroke_simulator import simulate_marks
from refsep.guided.annotations import Annotation
from refsep.images.curves import SRGB
from refsep.images.samples import normalise_samples

ROW_COUNT, COL_COUNT = 400, 600
MARK_COUNT = 90

_IMAGE_DIRECTORY = Path(__file__).parent / "demo_images"


class DemoPhoto(NamedTuple):
    """The photo and the layers that sum to it, in linear light."""

    image: np.ndarray
    transmission: np.ndarray
    reflection: np.ndarray


def make_demo_photo() -> DemoPhoto:
    """A launch pad at dusk (SpaceX), behind a window that reflects an astronaut (NASA)."""
    launch_pad, portrait = _read_as_srgb("launch_pad.jpg"), _read_as_srgb("portrait.webp")
    mirrored = ndimage.zoom(portrait[:, ::-1], (1.37, 1.37, 1), order=1)
    # Glass transmits most of the scene and reflects a little of the room, which is out of focus.
    transmission = 0.85 * launch_pad[-ROW_COUNT:, 20 : 20 + COL_COUNT]
    reflection = 0.06 * ndimage.gaussian_filter(mirrored[:ROW_COUNT, :COL_COUNT], (1, 1, 0))
    return DemoPhoto(transmission + reflection, transmission, reflection)


def simulate_demo_annotations(photo: DemoPhoto) -> list[Annotation]:
    """The broad brush marks of a simulated user, who can see the ground-truth transmission."""
    rng = np.random.default_rng(0)
    marks = simulate_marks(photo.image, photo.transmission, rng, radii=(3, 6), lengths=(10, 30))
    return list(islice(marks, MARK_COUNT))


def _read_as_srgb(name: str) -> np.ndarray:
    with Image.open(_IMAGE_DIRECTORY / name) as image:
        return SRGB.decode(normalise_samples(np.asarray(image)))
