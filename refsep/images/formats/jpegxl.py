"""JPEG XL, through libjxl. EXIF and XMP are boxes of the container, which imagecodecs skips."""

import struct
from typing import BinaryIO

import imagecodecs
import numpy as np

from refsep.images.header import CHANNEL_COUNTS, ColourModel, Header, Metadata, check_single_image
from refsep.images.metadata.exif import parse_exif, serialise_exif
from refsep.images.profiles import check_transfer_curve
from refsep.images.samples import expand_bit_depth
from refsep.utils.errors import InputError
from refsep.utils.parallel import get_thread_count

_CODESTREAM_SIGNATURE = b"\xff\x0a"
_EXIF_BOX, _XMP_BOX, _COMPRESSED_BOX = b"Exif", b"xml ", b"brob"


def read_header(file: BinaryIO) -> Header:
    data = file.read()
    info = imagecodecs.jpegxl_info(data, keeporientation=True)
    check_single_image(info["frames"], "frames")
    check_transfer_curve(info["transfer"])
    channel_types = imagecodecs.JPEGXL.CHANNEL
    if channel_types.BLACK in info["extrachannels"]:
        raise InputError("JPEG XL files in CMYK are not supported: save it as RGB")
    boxes = _parse_metadata_boxes(data)
    exif = boxes.get(_EXIF_BOX, b"")
    rows, cols = info["shape"][:2]
    return Header(
        rows,
        cols,
        _get_model(info),
        info["dtype"],
        has_alpha=channel_types.ALPHA in info["extrachannels"],
        orientation=info["orientation"],
        icc=info["iccprofile"],
        is_lossless=not info["xyb"] and b"jbrd" not in boxes,  # "jbrd" marks a recompressed JPEG.
        metadata=Metadata(
            parse_exif(exif[4 + int.from_bytes(exif[:4]) :]), boxes.get(_XMP_BOX, b"")
        ),
    )


def read_pixels(file: BinaryIO) -> np.ndarray:
    data = file.read()
    info = imagecodecs.jpegxl_info(data)
    pixels = np.atleast_3d(
        imagecodecs.jpegxl_decode(data, keeporientation=True, numthreads=get_thread_count())
    )
    if extra_channels := info["extrachannels"]:
        channel_count = CHANNEL_COUNTS[_get_model(info)]
        indices = list(range(channel_count))
        if imagecodecs.JPEGXL.CHANNEL.ALPHA in extra_channels:
            indices.append(channel_count + extra_channels.index(imagecodecs.JPEGXL.CHANNEL.ALPHA))
        pixels = pixels[..., indices]
    return expand_bit_depth(pixels, info["bitspersample"], pixels.dtype)


def write_file(file: BinaryIO, pixels: np.ndarray, header: Header, quality: int) -> None:
    encoded = imagecodecs.jpegxl_encode(
        pixels,
        None if header.is_lossless else quality,
        effort=1 if header.is_lossless else 3,
        photometric=header.model.lower(),
        hasalpha=header.has_alpha,
        frames=False,
        iccprofile=header.icc,
        usecontainer=True,
    )
    exif = serialise_exif(header.metadata.tags)
    boxes = {_EXIF_BOX: exif and bytes(4) + exif, _XMP_BOX: header.metadata.xmp}
    file.write(encoded)
    file.writelines(
        struct.pack(">I4s", len(data) + 8, name) + data for name, data in boxes.items() if data
    )


def _get_model(info: dict) -> ColourModel:
    channel_count = (*info["shape"], 1)[2] - len(info["extrachannels"])
    return "RGB" if channel_count == 3 else "GRAY"


def _parse_metadata_boxes(data: bytes) -> dict[bytes, bytes]:
    """Return the contents of the EXIF and XMP boxes by name. Other boxes map to empty bytes."""
    boxes = {}
    start = 0
    while start + 8 <= len(data) and not data.startswith(_CODESTREAM_SIGNATURE):
        size, name = struct.unpack_from(">I4s", data, start)
        contents_start = start + 8
        if size == 1:  # A 64-bit size follows.
            size, contents_start = struct.unpack_from(">Q", data, contents_start)[0], start + 16
        end = start + size if size else len(data)
        contents = memoryview(data)[contents_start:end]
        if name == _COMPRESSED_BOX and bytes(contents[:4]) in (_EXIF_BOX, _XMP_BOX):
            boxes[bytes(contents[:4])] = bytes(imagecodecs.brotli_decode(contents[4:]))
        else:
            boxes[name] = bytes(contents) if name in (_EXIF_BOX, _XMP_BOX) else b""
        start = end
    return boxes
