"""What Python sends to a page: a JSON message, with images and arrays as binary buffers."""

import io
import logging
from typing import Any, NamedTuple, Protocol

import numpy as np
from PIL import Image

from refsep.utils.errors import InputError

FIXED_POINT_SCALE = 2**13
"""Arrays travel as int16 multiples of its reciprocal, which covers -4 to 4; see tone.js."""

type Message = dict[str, Any]

logger = logging.getLogger(__name__)


class Send(Protocol):
    """Sends a message to a page without blocking. Any thread may call it."""

    def __call__(self, message: Message, /, *buffers: bytes) -> None: ...


class Box(NamedTuple):
    """A rectangle in the full-size photo's pixels."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def from_slices(cls, rows: slice, cols: slice) -> Box:
        return cls(int(rows.start), int(cols.start), int(rows.stop), int(cols.stop))

    def get_slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)


def encode_image(display_values: np.ndarray, *, lossless: bool) -> bytes:
    """Return 8-bit `display_values` as a PNG or JPEG file."""
    file, image = io.BytesIO(), Image.fromarray(display_values)
    if lossless:
        image.save(file, "PNG", compress_level=1)
    else:  # Users look for faint edges, so compression must add none.
        image.save(file, "JPEG", quality=97, subsampling="4:4:4")
    return file.getvalue()


def encode_array(values: np.ndarray, channel_count: int = 3) -> bytes:
    """Return a grey or colour image as fixed-point numbers with `channel_count` channels."""
    scaled = np.clip(np.rint(np.atleast_3d(values) * FIXED_POINT_SCALE), -(2**15), 2**15 - 1)
    return np.broadcast_to(scaled.astype("<i2"), (*values.shape[:2], channel_count)).tobytes()


def describe_error(error: Exception) -> str:
    """Return the text that the page shows. An unexpected error is also logged."""
    if isinstance(error, InputError | OSError):
        return str(error)
    logger.error("unexpected error in a widget", exc_info=error)
    return f"unexpected {type(error).__name__}: {error}"


def make_notice(text: str, *, is_error: bool = False) -> Message:
    return {"type": "notice", "text": text, "isError": is_error}
