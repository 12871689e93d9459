"""WebP. Reading bypasses Pillow, whose process-wide size limit is below ours."""

import io
import struct
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import Image

from refsep.images.header import Header, Metadata, check_single_image
from refsep.images.metadata.exif import get_orientation, parse_exif, serialise_exif


def read_header(file: BinaryIO) -> Header:
    info = imagecodecs.webp_info(file.read())
    check_single_image(info["frames"], "frames")
    chunks = _read_metadata_chunks(file)
    metadata = Metadata(parse_exif(chunks.get(b"EXIF")), chunks.get(b"XMP ", b""))
    rows, cols, channel_count = info["shape"][-3:]
    return Header(
        rows,
        cols,
        "RGB",
        has_alpha=channel_count == 4,
        orientation=get_orientation(metadata.tags, metadata.xmp),
        icc=info["iccprofile"],
        is_lossless=bool(info["lossless"]),
        metadata=metadata,
    )


def read_pixels(file: BinaryIO) -> np.ndarray:
    return imagecodecs.webp_decode(file.read(), index=0)


def write_file(file: BinaryIO, pixels: np.ndarray, header: Header, quality: int) -> None:
    Image.fromarray(pixels).save(
        file,
        "WEBP",
        lossless=header.is_lossless,
        quality=0 if header.is_lossless else quality,  # If lossless, this is the encoder's effort.
        method=0,
        exact=True,
        icc_profile=header.icc,
        exif=serialise_exif(header.metadata.tags),
        xmp=header.metadata.xmp,
    )


def _read_metadata_chunks(file: BinaryIO) -> dict[bytes, bytes]:
    chunks = {}
    file.seek(12)
    while len(prefix := file.read(8)) == 8:
        name, size = struct.unpack("<4sI", prefix)
        if name in (b"EXIF", b"XMP "):
            chunks[name] = file.read(size)
        else:
            file.seek(size, io.SEEK_CUR)
        file.seek(size % 2, io.SEEK_CUR)
    return chunks
