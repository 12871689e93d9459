"""AVIF. Pillow handles the metadata, and imagecodecs decodes without reducing to 8 bits."""

import io
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import Image

from refsep.images.header import ColourModel, Header, Metadata, check_single_image
from refsep.images.metadata.exif import get_orientation, parse_exif, serialise_exif
from refsep.images.profiles import build_cicp_profile, check_transfer_curve
from refsep.images.samples import expand_bit_depth
from refsep.utils.parallel import get_thread_count


def read_header(file: BinaryIO) -> Header:
    from PIL.AvifImagePlugin import AvifImageFile  # Loading libavif is slow.

    data = file.read()
    info = imagecodecs.avif_info(data)
    check_single_image(info["frames"], "frames")
    check_transfer_curve(info["transfer"])
    rows, cols, channel_count = (*info["shape"], 1)[:3]
    model: ColourModel = "RGB" if channel_count >= 3 else "GRAY"
    # Pillow reports the container's rotation and mirroring as the EXIF orientation.
    blocks = AvifImageFile(io.BytesIO(data)).info
    metadata = Metadata(parse_exif(blocks.get("exif")), blocks.get("xmp", b""))
    return Header(
        rows,
        cols,
        model,
        info["dtype"],
        has_alpha=info["hasalpha"],
        orientation=get_orientation(metadata.tags),
        icc=info["iccprofile"] or build_cicp_profile(model, info["primaries"], info["transfer"]),
        is_lossless=False,
        metadata=metadata,
    )


def read_pixels(file: BinaryIO) -> np.ndarray:
    data = file.read()
    pixels = np.atleast_3d(imagecodecs.avif_decode(data, index=0, numthreads=get_thread_count()))
    return expand_bit_depth(pixels, imagecodecs.avif_info(data)["bitspersample"], pixels.dtype)


def write_file(file: BinaryIO, pixels: np.ndarray, header: Header, quality: int) -> None:
    Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(
        file,
        "AVIF",
        quality=quality,
        subsampling="4:0:0" if header.model == "GRAY" else "4:4:4",
        speed=10,
        icc_profile=header.icc,
        exif=serialise_exif(header.metadata.tags),
        xmp=header.metadata.xmp,
    )
