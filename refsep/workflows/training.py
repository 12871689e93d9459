"""Training a prior on a directory of photos."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from refsep.guided.photo import Photo
from refsep.images import encode_for_display, read_image
from refsep.prior.storage import load_prior, save_prior
from refsep.prior.training import train_prior
from refsep.utils.arrays import compute_luminance
from refsep.utils.errors import InputError
from refsep.utils.failures import prefix_errors_with_path
from refsep.utils.files import PathLike, check_replaceable
from refsep.utils.progress import Progress, ignore_progress
from refsep.workflows.listing import list_directory_photos
from refsep.workflows.paths import check_writable_directory, make_directory

_READING_FRACTION = 0.2  # Of the reported progress.


def read_training_images(
    photo_paths: list[Path], progress: Progress = ignore_progress
) -> Iterator[np.ndarray]:
    """Each photo in sRGB-encoded grey, like the pretrained priors' images, at its working size.

    That is the size at which a prior is used, and it lets a large directory fit in memory.
    """
    for index, path in enumerate(photo_paths):
        progress(index / len(photo_paths))
        image = read_image(path)
        with prefix_errors_with_path(path):
            working = Photo(image).working
        yield compute_luminance(encode_for_display(working) / np.float32(255))


def train_prior_on_directory(
    directory: PathLike,
    output_path: PathLike,
    component_count: int,
    *,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> None:
    """Train a prior and save it, replacing no file but an earlier prior."""
    output_path = Path(output_path)
    check_writable_directory(output_path.parent)
    with prefix_errors_with_path(output_path):
        check_replaceable(output_path)
    if output_path.exists():
        try:
            load_prior(output_path)
        except InputError as error:
            raise InputError(f"will not overwrite the output: {error}") from None
    if not (photo_paths := list_directory_photos(directory)):
        raise InputError(f"{directory}: there are no photos in this directory")
    images = read_training_images(
        sorted(photo_paths), lambda fraction: progress(_READING_FRACTION * fraction)
    )
    prior = train_prior(
        images,
        component_count,
        seed=seed,
        progress=lambda fraction: progress(_READING_FRACTION + (1 - _READING_FRACTION) * fraction),
    )
    make_directory(output_path.parent)
    with prefix_errors_with_path(output_path):
        save_prior(output_path, prior)
