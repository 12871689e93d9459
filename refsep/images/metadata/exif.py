"""Parsing and serialising EXIF, which is a TIFF directory structure."""

import io
import re
import struct
from contextlib import suppress
from typing import BinaryIO

from PIL import TiffTags
from PIL.ExifTags import IFD, Base, Interop
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from refsep.images.header import Tags

EXIF_PREFIX = b"Exif\0\0"
TIFF_HEADERS = {b"II": b"II*\0\x08\0\0\0", b"MM": b"MM\0*\0\0\0\x08"}
_SUBDIRECTORIES: dict[int | None, tuple[int, ...]] = {
    None: (IFD.Exif, IFD.GPSInfo),
    IFD.Exif: (IFD.Interop,),
}
_SIGNED_TAGS = {Base.BrightnessValue, Base.ExposureBiasValue, Base.ShutterSpeedValue}
_UNITS_PER_INCH = {2: 1, 3: 2.54}
_XMP_ORIENTATION = re.compile(rb"""tiff:Orientation(?:=["']|>)(\d)""")


def parse_exif(block: bytes | None) -> Tags:
    """Return the tags of an EXIF block. Malformed parts are omitted, as viewers omit them."""
    block = (block or b"").removeprefix(EXIF_PREFIX).removeprefix(EXIF_PREFIX)
    return read_tags(io.BytesIO(block), block[:8])


def read_tags(
    file: BinaryIO, tiff_header: bytes, offset: int | None = None, group: int | None = None
) -> Tags:
    """Return the directory at `offset`, by default the first, with its subdirectories nested."""
    tags: Tags = {}
    # Pillow's parser has no common exception type for malformed input.
    with suppress(Exception):
        directory = ImageFileDirectory_v2(tiff_header, group=group)
        file.seek(directory.next if offset is None else offset)
        directory.load(file)
        for tag in directory:
            with suppress(Exception):
                value = directory[tag]
                if isinstance(value, tuple) and len(value) == 1:
                    (value,) = value
                if tag in _SUBDIRECTORIES.get(group, ()):
                    value = read_tags(file, tiff_header, value, tag)
                tags[tag] = value
    return tags


def get_orientation(tags: Tags, xmp: bytes = b"") -> int:
    """Return the orientation in `tags`, or else in `xmp`. Some phones write 0 for upright."""
    orientation = tags.get(Base.Orientation)
    if orientation is None and (match := _XMP_ORIENTATION.search(xmp)):
        orientation = int(match[1])
    return orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1


def get_dpi(tags: Tags) -> tuple[float, float] | None:
    """Return the horizontal and vertical resolution in `tags`, in dots per inch."""
    with suppress(LookupError, TypeError, ValueError):
        scale = _UNITS_PER_INCH[tags.get(Base.ResolutionUnit, 2)]
        x_dpi, y_dpi = (scale * float(tags[tag]) for tag in (Base.XResolution, Base.YResolution))
        if x_dpi > 0 and y_dpi > 0:
            return x_dpi, y_dpi
    return None


def specifies_adobe_rgb(tags: Tags) -> bool:
    """Return whether `tags` have the flag that cameras write in place of an Adobe RGB profile."""
    capture_tags = tags.get(IFD.Exif, {})
    interop_index = capture_tags.get(IFD.Interop, {}).get(Interop.InteropIndex)
    return capture_tags.get(Base.ColorSpace) == 0xFFFF and interop_index == "R03"


def serialise_exif(tags: Tags) -> bytes:
    """Return `tags` as a little-endian TIFF structure.

    If they include `StripOffsets`, it is set to the end of the structure.
    """
    if not tags:
        return b""
    tiff_header = TIFF_HEADERS[b"II"]
    groups = [group for group in _SUBDIRECTORIES[None] if group in tags]
    main = _build_directory(tags | dict.fromkeys(groups, 0))
    end = len(tiff_header) + len(main.tobytes())
    nested = b""
    for group in groups:
        main[group] = end + len(nested)
        nested += _build_directory(tags[group], group).tobytes(main[group])
    if Base.StripOffsets in main:
        main[Base.StripOffsets] = len(nested)  # Pillow counts from the end of the main directory
    return tiff_header + main.tobytes(len(tiff_header)) + nested


def is_serialisable(tag: int, value: object, group: int | None) -> bool:
    """Return whether `value` fits the standard's type for `tag`. Cameras often violate it."""
    try:
        _build_directory({tag: value}, group).tobytes()
    except ArithmeticError, AttributeError, LookupError, TypeError, ValueError, struct.error:
        return False
    return True


def _build_directory(tags: Tags, group: int | None = None) -> ImageFileDirectory_v2:
    """Return a directory with the standard's types, which Pillow would infer incorrectly."""
    directory = ImageFileDirectory_v2(TIFF_HEADERS[b"II"], group=group)
    for tag, value in tags.items():
        if isinstance(value, str) and TiffTags.lookup(tag, group).type in (None, TiffTags.ASCII):
            directory.tagtype[tag] = TiffTags.ASCII
            value = value.rstrip("\0").encode("latin-1")  # as read; as text, "é" would become "?"
        elif group == IFD.Exif and isinstance(value, bytes):
            directory.tagtype[tag] = TiffTags.UNDEFINED
        elif group == IFD.Exif and tag in _SIGNED_TAGS:
            directory.tagtype[tag] = TiffTags.SIGNED_RATIONAL
        directory[tag] = value
    return directory
