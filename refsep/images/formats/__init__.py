"""The registry of file formats: how each is identified, read and written."""

import re
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

import numpy as np

from refsep.images.formats import avif, bmp, heic, jpeg, jpegxl, png, raw, tiff, webp
from refsep.images.header import FLOAT32, UINT8, UINT16, ColourModel, Header
from refsep.utils.errors import InputError

SIGNATURE_SIZE = 64


class Writer(NamedTuple):
    """`write` takes a file, the pixels, their header and a quality from 1 to 100."""

    write: Callable[[BinaryIO, np.ndarray, Header, int], None]
    models: tuple[ColourModel, ...]
    dtypes: tuple[np.dtype, ...]
    default_dtype: np.dtype = UINT8
    has_alpha: bool = True
    has_quality: bool = False
    max_side: int | None = None


class Format(NamedTuple):
    """`signature` is a regular expression for the first `SIGNATURE_SIZE` bytes of a file.

    `read_preview` returns a reduced image whose longer side is at least the given size, or None.
    """

    name: str
    suffixes: tuple[str, ...]
    signature: bytes | None
    read_header: Callable[[BinaryIO], Header]
    read_pixels: Callable[[BinaryIO], np.ndarray]
    writer: Writer | None = None
    read_preview: Callable[[BinaryIO, Header, int], tuple[Header, np.ndarray] | None] | None = None

    def get_writer(self) -> Writer:
        assert self.writer is not None
        return self.writer

    def check_shape(self, shape: tuple[int, ...]) -> None:
        """Raise `InputError` if an image of `shape` is too large to write in this format."""
        max_side = self.get_writer().max_side
        if max_side and max(shape[:2]) > max_side:
            raise InputError(
                f"{self.name} cannot hold {shape[1]}×{shape[0]} pixels: "
                f"its limit is {max_side} per side"
            )


_FLOATS = (np.dtype(np.float16), FLOAT32, np.dtype(np.float64))

JPEG = Format(
    "JPEG",
    (".jpg", ".jpeg", ".jpe", ".jfif"),
    rb"\xff\xd8\xff",
    jpeg.read_header,
    jpeg.read_pixels,
    Writer(
        jpeg.write_file,
        ("GRAY", "RGB", "CMYK"),
        (UINT8,),
        has_alpha=False,
        has_quality=True,
        max_side=65500,
    ),
    jpeg.read_preview,
)
PNG = Format(
    "PNG",
    (".png",),
    png.SIGNATURE,
    png.read_header,
    png.read_pixels,
    Writer(png.write_file, ("GRAY", "RGB"), (UINT8, UINT16), max_side=png.MAX_SIDE),
)
TIFF = Format(
    "TIFF",
    (".tif", ".tiff"),
    rb"II[*+]\0|MM\0[*+]",
    tiff.read_header,
    tiff.read_pixels,
    Writer(tiff.write_file, ("GRAY", "RGB", "CMYK"), (UINT8, UINT16, *_FLOATS), UINT16),
)
WEBP = Format(
    "WebP",
    (".webp",),
    rb"RIFF....WEBP",
    webp.read_header,
    webp.read_pixels,
    Writer(webp.write_file, ("RGB",), (UINT8,), has_quality=True, max_side=16383),
)
AVIF = Format(
    "AVIF",
    (".avif",),
    rb"....ftyp(....)*avi[fs]",  # the major brand or a compatible one
    avif.read_header,
    avif.read_pixels,
    Writer(avif.write_file, ("GRAY", "RGB"), (UINT8,), has_quality=True, max_side=32768),
)
JPEG_XL = Format(
    "JPEG XL",
    (".jxl",),
    rb"\xff\x0a|\0\0\0\x0cJXL ",
    jpegxl.read_header,
    jpegxl.read_pixels,
    Writer(jpegxl.write_file, ("GRAY", "RGB"), (UINT8, UINT16), has_quality=True),
)
HEIC = Format(
    "HEIC",
    (".heic", ".heif", ".hif"),
    rb"....ftyp(hei[cxms]|hev[cxms]|mif1|msf1)",
    heic.read_header,
    heic.read_pixels,
)
BMP = Format("BMP", (".bmp",), rb"BM.{13}\0\0\0", bmp.read_header, bmp.read_pixels)
RAW = Format(
    "camera raw", raw.SUFFIXES, None, raw.read_header, raw.read_pixels, None, raw.read_preview
)

FORMATS = (JPEG, PNG, TIFF, WEBP, AVIF, JPEG_XL, HEIC, BMP, RAW)
READABLE_SUFFIXES = tuple(suffix for each in FORMATS for suffix in each.suffixes)
WRITABLE_FORMATS = {
    "jpeg": JPEG,
    "png": PNG,
    "tiff": TIFF,
    "webp": WEBP,
    "avif": AVIF,
    "jxl": JPEG_XL,
}
OUTPUT_FORMATS = tuple(WRITABLE_FORMATS)


def identify_format(signature: bytes, suffix: str) -> Format:
    """Return the format of a file that starts with `signature` and whose name ends in `suffix`."""
    matches = (
        each for each in FORMATS if each.signature and re.match(each.signature, signature, re.S)
    )
    match = next(matches, None)
    # Raw files have no common signature, and most are also a valid TIFF of their thumbnail.
    if suffix.lower() in RAW.suffixes and match in (TIFF, None):
        return RAW
    if match is None:
        names = ", ".join(each.name for each in FORMATS)
        raise InputError(f"not an image in a known format ({names})")
    return match


def get_format_for_suffix(suffix: str) -> Format:
    """Return the writable format that uses `suffix`."""
    for each in WRITABLE_FORMATS.values():
        if suffix.lower() in each.suffixes:
            return each
    choices = ", ".join(each.suffixes[0] for each in WRITABLE_FORMATS.values())
    raise InputError(f"cannot write this kind of file: the suffix must be one of {choices}")
