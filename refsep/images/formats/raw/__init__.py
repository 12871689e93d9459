"""Camera raw files, developed by the optional rawpy (LibRaw) into linear float32 pixels."""

import io
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import IFDRational

from refsep.images.formats import jpeg
from refsep.images.formats.raw import dng
from refsep.images.formats.raw.development import develop_raw, open_raw
from refsep.images.header import FLOAT32, UINT16, ColourModel, Header, Metadata, Tags
from refsep.images.metadata.exif import TIFF_HEADERS, read_tags
from refsep.images.profiles import build_profile

SUFFIXES = (
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".iiq", ".kdc"),
    *(".mef", ".mos", ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl"),
    *(".sr2", ".srf", ".srw", ".x3f"),
)
_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # indexed by LibRaw's `flip`
# TIFF/EP has these in the main directory, and EXIF in a subdirectory.
_TIFF_EP_TAGS = (
    Base.DateTimeOriginal,
    Base.ExposureTime,
    Base.FNumber,
    Base.FocalLength,
    Base.ISOSpeedRatings,
)


def read_header(file: BinaryIO) -> Header:
    metadata = _read_tiff_metadata(file)
    is_dng = Base.DNGVersion in metadata.tags
    with open_raw(file) as raw:
        model: ColourModel = "GRAY" if raw.num_colors == 1 else "RGB"
        header = Header(
            raw.sizes.height,
            raw.sizes.width,
            model,
            FLOAT32 if is_dng and dng.has_float_samples(file) else UINT16,
            orientation=_ORIENTATIONS[raw.sizes.flip],
            icc=build_profile(model, gamma=1),
            metadata=metadata,
        )
        # `raw.other` decodes the pixels, so it is the last resort.
        if not is_dng and IFD.Exif not in metadata.tags:
            metadata.tags[IFD.Exif] = _build_exposure_tags(raw.other)
    return header


def read_pixels(file: BinaryIO) -> np.ndarray:
    if Base.DNGVersion in _read_tiff_metadata(file).tags:
        return dng.develop_dng(file)
    return develop_raw(file)


def read_preview(file: BinaryIO, header: Header, min_size: int) -> tuple[Header, np.ndarray] | None:
    """Return the camera's embedded JPEG, unless it is absent, too small or already rotated."""
    import rawpy

    with open_raw(file) as raw:
        try:
            thumbnail = raw.extract_thumb()
        except rawpy.LibRawError:
            return None
    if thumbnail.format != rawpy.ThumbFormat.JPEG:
        return None
    rows, cols, channel_count = (*imagecodecs.jpeg_info(thumbnail.data)["shape"], 1)[:3]
    if max(rows, cols) < min_size or (rows > cols) != (header.rows > header.cols):
        return None
    preview_header = Header(rows, cols, "GRAY" if channel_count == 1 else "RGB")
    return jpeg.read_preview(io.BytesIO(thumbnail.data), preview_header, min_size)


def _read_tiff_metadata(file: BinaryIO) -> Metadata:
    """Return the metadata of the raw formats that have TIFF's structure."""
    file.seek(0)
    prefix = file.read(8)
    if prefix[:2] not in TIFF_HEADERS or prefix[6:] == b"HE":  # "HEAPCCDR" marks Canon's CRW.
        return Metadata()
    # Olympus and Panasonic replace TIFF's magic number.
    tags = read_tags(file, TIFF_HEADERS[prefix[:2]][:4] + prefix[4:])
    if settings := {tag: tags[tag] for tag in _TIFF_EP_TAGS if tag in tags}:
        tags[IFD.Exif] = settings | tags.get(IFD.Exif, {})
    xmp = tags.get(Base.XMLPacket, b"")
    return Metadata(tags, xmp if isinstance(xmp, bytes) else str(xmp).encode("latin-1"))


def _build_exposure_tags(capture: Any) -> Tags:
    """Return LibRaw's exposure settings as EXIF. Without a date, they are placeholders."""
    if capture.timestamp.year <= 1970:
        return {}
    ratios = {
        Base.ExposureTime: capture.shutter_speed,
        Base.FNumber: capture.aperture,
        Base.FocalLength: capture.focal_length,
    }
    return {
        Base.DateTimeOriginal: capture.timestamp.strftime("%Y:%m:%d %H:%M:%S"),
        Base.ISOSpeedRatings: round(capture.iso_speed),
        **{tag: IFDRational(round(value * 10**6), 10**6) for tag, value in ratios.items() if value},
    }
