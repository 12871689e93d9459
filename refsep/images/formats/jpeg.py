"""JPEG, through libjpeg-turbo. Pillow's reader has a process-wide size limit below ours."""

import mmap
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import imagecodecs
import numpy as np

from refsep.images.formats.jpeg_metadata import pack_metadata, parse_metadata
from refsep.images.header import UINT8, UINT16, ColourModel, Header
from refsep.images.metadata.exif import get_orientation, specifies_adobe_rgb
from refsep.images.profiles import ADOBE_RGB
from refsep.images.samples import expand_bit_depth

_MODELS: dict[int, ColourModel] = {1: "GRAY", 3: "RGB", 4: "CMYK"}
_START_OF_SCAN, _END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"
# Any marker except a stuffed zero, a restart marker, start of image, or a fill byte.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_JFIF_HEADER = b"\xff\xe0\0\x10JFIF\0"


class _Segment(NamedTuple):
    marker: bytes
    payload: bytes
    start: int
    end: int


def read_header(file: BinaryIO) -> Header:
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        segments = _read_header_segments(data)
        info = imagecodecs.jpeg_info(data[: segments[-1].end])
    metadata = parse_metadata([(segment.marker, segment.payload) for segment in segments])
    return Header(
        info["image_height"],
        info["image_width"],
        _MODELS[info["num_components"]],
        UINT8 if info["bitspersample"] <= 8 else UINT16,
        orientation=get_orientation(metadata.tags, metadata.xmp),
        icc=info["iccprofile"] or (ADOBE_RGB if specifies_adobe_rgb(metadata.tags) else None),
        is_lossless=False,
        metadata=metadata,
    )


def read_pixels(file: BinaryIO) -> np.ndarray:
    """Decode the image. Raise `EOFError` if it is incomplete, which libjpeg does not report."""
    data = file.read()
    info = imagecodecs.jpeg_info(data)
    end, has_end_marker = _find_end_of_scans(data, info)
    scans = data[:end]
    if not has_end_marker:
        # An interrupted copy can be padded with zeros, which would decode as image data. Two
        # are kept, because complete data can end in zeros too.
        scans = scans[: len(scans.rstrip(b"\0")) + 2]
    pixels = _decode(scans + _END_OF_IMAGE)
    # Recovery tools append an end marker to a truncated file, whose last blocks are mid-grey.
    ends_in_grey = (np.abs(pixels[-1, -1] / np.iinfo(pixels.dtype).max - 0.5) < 0.003).all()
    may_be_truncated = ends_in_grey or info["progressive"] or not has_end_marker
    if may_be_truncated and not np.array_equal(pixels, _decode(_append_filler(scans))):
        raise EOFError("the data ends before the image is complete")
    return pixels


def read_preview(file: BinaryIO, header: Header, min_size: int) -> tuple[Header, np.ndarray]:
    scale = next((n for n in (8, 4, 2) if max(header.rows, header.cols) >= n * min_size), 1)
    return header, _decode(file.read(), scale)


def write_file(file: BinaryIO, pixels: np.ndarray, header: Header, quality: int) -> None:
    encoded = imagecodecs.jpeg_encode(
        ~pixels if header.model == "CMYK" else pixels,
        quality,
        colorspace=header.model,
        subsampling="444",
        optimize=False,
        iccprofile=header.icc,
    )
    # Metadata follows the start marker and the JFIF segment, which CMYK files lack.
    prefix = bytearray(encoded[: 20 if encoded[2:11] == _JFIF_HEADER else 2])
    if header.metadata.dpi and len(prefix) == 20:
        densities = (round(min(dpi, 0xFFFF)) or 1 for dpi in header.metadata.dpi)
        struct.pack_into(">BHH", prefix, 13, 1, *densities)
    file.writelines([prefix, pack_metadata(header.metadata), memoryview(encoded)[len(prefix) :]])


def _decode(data: bytes, scale: int = 1) -> np.ndarray:
    pixels = np.atleast_3d(imagecodecs.jpeg_decode(data, scale=scale))
    pixels = expand_bit_depth(pixels, imagecodecs.jpeg_info(data)["bitspersample"], pixels.dtype)
    return ~pixels if pixels.shape[2] == 4 else pixels  # By Adobe's convention, CMYK is inverted.


def _append_filler(scans: bytes) -> bytes:
    """Append entropy-coded data, which changes the decoded image only if that is incomplete."""
    last_marker = re.findall(rb"\xff[\xd0-\xd7\xda]", scans)[-1]
    restart_index = 0 if last_marker == _START_OF_SCAN else (last_marker[1] + 1) % 8
    filler = b"\x55" * 64
    return scans + filler + bytes([0xFF, 0xD0 + restart_index]) + filler + _END_OF_IMAGE


def _iterate_segments(data: bytes | mmap.mmap) -> Iterator[_Segment]:
    end = 0
    while match := _MARKER.search(data, end):
        size_field = b"" if match[0] == _END_OF_IMAGE else data[match.end() : match.end() + 2]
        end = match.end() + int.from_bytes(size_field)
        yield _Segment(match[0], data[match.end() + 2 : end], match.start(), end)


def _read_header_segments(data: mmap.mmap) -> list[_Segment]:
    segments = []
    for segment in _iterate_segments(data):
        segments.append(segment)
        if segment.marker == _START_OF_SCAN:
            return segments
    raise EOFError("the data ends before the first scan")


def _find_end_of_scans(data: bytes, info: dict) -> tuple[int, bool]:
    """Return the offset at which the last scan ends, and whether an end marker is there.

    Phones append videos and further images, which contain markers of their own.
    """
    missing_coefficient_count = 64 * info["num_components"]
    for segment in _iterate_segments(data):
        if segment.marker == _END_OF_IMAGE or missing_coefficient_count <= 0:
            return segment.start, segment.marker == _END_OF_IMAGE
        if segment.marker == _START_OF_SCAN:
            first, last, bit_positions = segment.payload[-3:] if info["progressive"] else (0, 63, 0)
            if bit_positions & 0x0F == 0:  # The scan includes the least significant bit.
                missing_coefficient_count -= segment.payload[0] * (last - first + 1)
    if missing_coefficient_count > 0:
        raise EOFError("the data ends before the last scan")
    return len(data), False
