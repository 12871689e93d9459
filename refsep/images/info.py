"""The properties of an image file that can be read without decoding its pixels."""

from dataclasses import dataclass

import numpy as np

from refsep.images.header import FLOAT32
from refsep.images.metadata.exposure import CaptureExposure, parse_exposure
from refsep.images.metadata.provenance import find_provenance
from refsep.images.reading import ImageFile
from refsep.utils.failures import prefix_errors_with_path
from refsep.utils.files import PathLike


@dataclass(frozen=True)
class ImageInfo:
    """`shape` is `(rows, cols)` when upright, and `stored_shape` before `orientation` is applied.

    `channel_count` is that of `read_image`'s result, 1 or 3. `dtype` is that of the stored samples.
    `provenance` is the string that was passed to `write_images`, if that wrote the file.
    """

    shape: tuple[int, int]
    stored_shape: tuple[int, int]
    channel_count: int
    orientation: int
    format_name: str
    dtype: np.dtype
    exposure: CaptureExposure
    provenance: str | None

    @property
    def byte_count(self) -> int:
        """The size of the array that `read_image` returns."""
        return self.shape[0] * self.shape[1] * self.channel_count * FLOAT32.itemsize


def read_image_info(path: PathLike) -> ImageInfo:
    """Read the header of `path`. Raise `InputError` if `read_image` would refuse that header."""
    with prefix_errors_with_path(path):
        source = ImageFile(path)
    header = source.header
    return ImageInfo(
        header.upright_shape,
        (header.rows, header.cols),
        header.channel_count,
        header.orientation,
        source.format.name,
        header.dtype,
        parse_exposure(header.metadata.tags),
        find_provenance(header.metadata),
    )
