"""Reading an image file into linear values."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from refsep.images.colour import encode_for_display, get_colour_encoding
from refsep.images.formats import SIGNATURE_SIZE, identify_format
from refsep.images.header import CHANNEL_COUNTS, FLOAT32, Header
from refsep.images.memory import check_memory
from refsep.images.orientation import apply_orientation
from refsep.images.samples import fill_in_chunks
from refsep.images.transparency import fill_transparent_pixels
from refsep.utils.arrays import check_finite
from refsep.utils.errors import InputError
from refsep.utils.failures import prefix_errors_with_path
from refsep.utils.files import PathLike

# Source pixels per thumbnail pixel along each axis: enough to suppress visible aliasing.
_THUMBNAIL_OVERSAMPLING = 3


def read_image(path: PathLike, *, linear: bool = False, upright: bool = True) -> np.ndarray:
    """Read a photo as float32 linear values with white = 1, without alpha.

    The shape is `(rows, cols)` for a grey file and otherwise `(rows, cols, 3)`, with Rec. 709
    primaries; colours outside that gamut have channels below 0 or above 1. With `linear`, the
    stored values are only scaled, and any colour profile is ignored. Unless `upright` is false,
    the orientation tag is applied. Fully transparent pixels are filled from the visible ones.
    """
    with prefix_errors_with_path(path):
        source = ImageFile(path)
        header = source.header
        pixel_size = header.channel_count * (FLOAT32.itemsize + header.dtype.itemsize)
        subject = f"reading {header.cols}×{header.rows} pixels"
        check_memory(header.rows * header.cols * pixel_size, subject)
        image = _decode_pixels(source.read_pixels(upright=upright), header, linear=linear)
    return image[..., 0] if header.model == "GRAY" else image


def read_thumbnail(path: PathLike, max_size: int = 256) -> np.ndarray:
    """Read an upright 8-bit sRGB image, `(rows, cols, 3)`, with no side longer than `max_size`."""
    with prefix_errors_with_path(path):
        source = ImageFile(path)
        header, pixels = source.read_preview(_THUMBNAIL_OVERSAMPLING * max_size)
        step = max(1, max(pixels.shape[:2]) // (_THUMBNAIL_OVERSAMPLING * max_size))
        image = _decode_pixels(pixels[::step, ::step], header, linear=False)
    display_values = encode_for_display(np.broadcast_to(image, (*image.shape[:2], 3)))
    thumbnail = Image.fromarray(display_values)
    thumbnail.thumbnail((max_size, max_size))
    return np.asarray(thumbnail)


def _decode_pixels(pixels: np.ndarray, header: Header, *, linear: bool) -> np.ndarray:
    # Raw files decode to floats, whatever their own sample type.
    encoding = get_colour_encoding(replace(header, dtype=pixels.dtype), linear=linear)
    colours = pixels[..., : CHANNEL_COUNTS[header.model]]
    is_visible = pixels[..., -1] > 0 if header.has_alpha else None
    if pixels.dtype.kind == "f":
        if is_visible is not None:
            colours = np.where(is_visible[..., None], colours, 0)
        check_finite(colours)
    image = np.empty((*pixels.shape[:2], header.channel_count), np.float32)
    fill_in_chunks(image, lambda rows: encoding.decode(colours[rows]))
    if is_visible is not None:
        fill_transparent_pixels(image, is_visible)
    return image


class ImageFile:
    """An image file whose header has been read and validated. Pixels are decoded on request."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        with self.path.open("rb") as file:
            signature = file.read(SIGNATURE_SIZE)
        if not signature:
            raise InputError("the file is empty")
        self.format = identify_format(signature, self.path.suffix)
        self.header = self._call_reader(self.format.read_header)

    def read_pixels(self, *, upright: bool = True) -> np.ndarray:
        """Return the encoded values as `(rows, cols, channels)`, with any alpha last."""
        pixels = self._call_reader(self.format.read_pixels)
        return apply_orientation(pixels, self.header.orientation if upright else 1)

    def read_preview(self, min_size: int) -> tuple[Header, np.ndarray]:
        """Return a header and upright pixels, at a reduced size if the format provides one."""
        reader = self.format.read_preview
        preview = reader and self._call_reader(lambda file: reader(file, self.header, min_size))
        if not preview:
            return self.header, self.read_pixels()
        header, pixels = preview
        return header, apply_orientation(pixels, self.header.orientation)

    def _call_reader[Result](self, reader: Callable[[BinaryIO], Result]) -> Result:
        with self.path.open("rb") as file:
            try:
                return reader(file)
            except InputError, MemoryError:
                raise
            except Exception as error:  # The decoders have no exception type in common.
                cause = f"the {self.format.name} file is truncated, damaged or of an unknown kind"
                if error.args and isinstance(error.args[0], str):
                    cause += f" ({' '.join(error.args[0].split())})"
                raise InputError(cause) from error
