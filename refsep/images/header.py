"""The format-independent description of an image file."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from refsep.utils.arrays import MAX_PIXELS, check_shape
from refsep.utils.errors import InputError

type ColourModel = Literal["GRAY", "RGB", "CMYK"]  # spelled as in ICC profiles
type Tags = dict[int, Any]

CHANNEL_COUNTS: dict[ColourModel, int] = {"GRAY": 1, "RGB": 3, "CMYK": 4}
UINT8 = np.dtype(np.uint8)
UINT16 = np.dtype(np.uint16)
FLOAT32 = np.dtype(np.float32)


@dataclass(frozen=True)
class Metadata:
    """`tags` is EXIF's main directory, with the Exif and GPS directories nested in it.

    `extended_xmp` is JPEG's second XMP packet. `iptc` is an IIM record. `native` holds
    `(name, data)` blocks that only the source's own format can store.
    """

    tags: Tags = field(default_factory=dict)
    xmp: bytes = b""
    extended_xmp: bytes = b""
    iptc: bytes = b""
    dpi: tuple[float, float] | None = None
    native: tuple[tuple[bytes, bytes], ...] = ()


@dataclass(frozen=True)
class Header:
    """Describes stored pixels: a `(rows, cols, channels)` array with any alpha channel last.

    `orientation` is EXIF's, from 1 to 8. `icc` is the embedded colour profile, or one built from
    the format's own colour description.
    """

    rows: int
    cols: int
    model: ColourModel
    dtype: np.dtype = UINT8
    has_alpha: bool = False
    orientation: int = 1
    icc: bytes | None = None
    is_lossless: bool = True
    metadata: Metadata = field(default_factory=Metadata)

    def __post_init__(self) -> None:
        # Only the upper limit applies to files: an image too small to separate can still be read.
        if self.rows * self.cols > MAX_PIXELS:
            check_shape((self.rows, self.cols))

    @property
    def upright_shape(self) -> tuple[int, int]:
        """`(rows, cols)` after `orientation` is applied."""
        return (self.cols, self.rows) if self.orientation >= 5 else (self.rows, self.cols)

    @property
    def channel_count(self) -> int:
        """The number of channels after conversion to linear values."""
        return 1 if self.model == "GRAY" else 3


def check_single_image(count: int, unit: Literal["pages", "frames"]) -> None:
    """Raise `InputError` if `count` > 1: the outputs would lack all images but the first."""
    if count > 1:
        raise InputError(f"the file has {count} {unit}: save the one to separate as its own file")
