"""HEIC, through the optional pi-heif."""

from typing import Any, BinaryIO

import numpy as np

from refsep.images.header import UINT8, UINT16, ColourModel, Header, Metadata
from refsep.images.metadata.exif import get_orientation, parse_exif
from refsep.images.orientation import undo_orientation
from refsep.images.profiles import build_cicp_profile
from refsep.images.samples import expand_bit_depth, unpremultiply_alpha
from refsep.utils.errors import InputError


def read_header(file: BinaryIO) -> Header:
    image = _open_image(file)
    model: ColourModel = "RGB" if image.mode.startswith("RGB") else "GRAY"
    icc = image.info.get("icc_profile")
    if not icc and (codes := image.info.get("nclx_profile")):
        icc = build_cicp_profile(model, codes["color_primaries"], codes["transfer_characteristics"])
    tags = parse_exif(image.info["exif"])
    orientation = get_orientation(tags)
    rows, cols = image.size if orientation >= 5 else image.size[::-1]
    return Header(
        rows,
        cols,
        model,
        UINT8 if image.info["bit_depth"] == 8 else UINT16,
        has_alpha=image.has_alpha,
        orientation=orientation,
        icc=icc,
        is_lossless=False,
        metadata=Metadata(tags, image.info.get("xmp") or b""),
    )


def read_pixels(file: BinaryIO) -> np.ndarray:
    image = _open_image(file)
    # This is a copy, because the decoder frees its buffer with `image`.
    pixels = np.atleast_3d(np.array(image))
    pixels = expand_bit_depth(pixels, image.info["bit_depth"], pixels.dtype)
    if image.premultiplied_alpha:
        pixels = unpremultiply_alpha(pixels)
    # libheif returns upright pixels, by the container's rotation. EXIF repeats that rotation.
    return undo_orientation(pixels, get_orientation(parse_exif(image.info["exif"])))


def _open_image(file: BinaryIO) -> Any:
    try:
        import pi_heif
    except ImportError:
        raise InputError("HEIC files need the heic extra: pip install 'refsep[heic]'") from None
    return pi_heif.open_heif(file, convert_hdr_to_8bit=False, hdr_to_16bit=False)
