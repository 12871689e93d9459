"""BMP, through imagecodecs."""

import struct
from typing import BinaryIO

import imagecodecs
import numpy as np

from refsep.images.header import ColourModel, Header

_FILE_HEADER_SIZE, _V5_HEADER_SIZE = 14, 124


def read_header(file: BinaryIO) -> Header:
    data = file.read()
    info = imagecodecs.bmp_info(data)
    rows, cols, channel_count = (*info["shape"], 1)[:3]
    model: ColourModel = "RGB" if channel_count >= 3 else "GRAY"
    return Header(
        rows, cols, model, info["dtype"], has_alpha=channel_count in (2, 4), icc=_find_profile(data)
    )


def read_pixels(file: BinaryIO) -> np.ndarray:
    return np.atleast_3d(imagecodecs.bmp_decode(file.read()))


def _find_profile(data: bytes) -> bytes | None:
    """Return the ICC profile that a version 5 header embeds, which imagecodecs does not report."""
    header = data[_FILE_HEADER_SIZE : _FILE_HEADER_SIZE + _V5_HEADER_SIZE]
    if int.from_bytes(header[:4], "little") < _V5_HEADER_SIZE or header[56:60] != b"DEBM":
        return None
    offset, size = struct.unpack_from("<II", header, 112)
    return data[_FILE_HEADER_SIZE + offset :][:size]
