"""Selecting the metadata that an output inherits from its photo."""

import re
import struct
from collections.abc import Container
from dataclasses import replace

from PIL.ExifTags import IFD, Base

from refsep.images.header import Header, Metadata, Tags
from refsep.images.metadata import xmp
from refsep.images.metadata.exif import get_dpi, is_serialisable
from refsep.images.metadata.regions import orient_regions

_RESOLUTION_TAGS = {Base.ResolutionUnit, Base.XResolution, Base.YResolution}
# An allow-list for private outputs: camera settings and dates. It has no free text, no identifier
# and no time zone.
_PRIVATE_TAGS = _RESOLUTION_TAGS | {
    Base.ApertureValue,
    Base.ColorSpace,
    Base.DateTime,
    Base.DateTimeDigitized,
    Base.DateTimeOriginal,
    Base.ExifVersion,
    Base.ExposureBiasValue,
    Base.ExposureMode,
    Base.ExposureProgram,
    Base.ExposureTime,
    Base.Flash,
    Base.FNumber,
    Base.FocalLength,
    Base.FocalLengthIn35mmFilm,
    Base.ISOSpeedRatings,
    Base.LensMake,
    Base.LensModel,
    Base.Make,
    Base.MeteringMode,
    Base.Model,
    Base.ShutterSpeedValue,
    Base.SubsecTimeOriginal,
    Base.WhiteBalance,
}
# The main directory also describes how pixels are stored, so only these tags are copied from it.
_DESCRIPTIVE_TAGS = _RESOLUTION_TAGS | {
    Base.Artist,
    Base.Copyright,
    Base.DateTime,
    Base.DocumentName,
    Base.HostComputer,
    Base.ImageDescription,
    Base.Make,
    Base.Model,
    Base.Rating,
    Base.RatingPercent,
    Base.Software,
    Base.XPAuthor,
    Base.XPComment,
    Base.XPKeywords,
    Base.XPSubject,
    Base.XPTitle,
}
# Maker notes hold previews, and offsets that are invalid after a move. The other tags describe the
# source's pixel layout, or coordinates before orientation.
_STALE_CAPTURE_TAGS = {
    Base.CFAPattern,
    Base.ComponentsConfiguration,
    Base.CompressedBitsPerPixel,
    Base.ExifImageHeight,
    Base.ExifImageWidth,
    Base.MakerNote,
    0x9214,  # SubjectArea
    0xA214,  # SubjectLocation
    IFD.Interop,
}
_STALE_XMP_NAMES = {
    "HasExtendedXMP",
    "ImageLength",
    "ImageWidth",
    "Orientation",
    "PixelXDimension",
    "PixelYDimension",
    "SubjectArea",
    "SubjectLocation",
    "Thumbnails",
}
_STALE_XMP_NAMESPACES = (
    xmp.REFSEP,
    "http://ns.adobe.com/camera-raw-settings/",  # edits that an editor would apply again
    "http://ns.adobe.com/hdr-gain-map/",
    "http://ns.google.com/photos/1.0/camera/",  # these four refer to attached images and video
    "http://ns.google.com/photos/1.0/container/",
    "http://ns.google.com/photos/1.0/depthmap/",
    "http://ns.google.com/photos/1.0/image/",
)
# Matches names, not namespaces, because each drone and phone maker has its own namespace.
_LOCATION_NAME = re.compile(
    "gps|latitude|longt?itude|altitude|location|geotag|country|province|(?<!opa)city|^state$",
    re.IGNORECASE,
)
# Datasets of IPTC record 2: content location code and name, city, sublocation, state, country.
_IPTC_LOCATION_DATASETS = {26, 27, 90, 92, 95, 100, 101}


def filter_metadata(source: Header, *, private: bool, keep_location: bool) -> Metadata:
    """Return the metadata of `source` that is valid for new, upright pixels.

    If `private`, only allow-listed EXIF tags and the resolution remain.
    """
    metadata = replace(source.metadata, dpi=source.metadata.dpi or get_dpi(source.metadata.tags))
    tags = _filter_exif_tags(metadata.tags)
    if private:
        capture_tags = _select_tags(tags.get(IFD.Exif, {}), _PRIVATE_TAGS)
        nested: Tags = {IFD.Exif: capture_tags} if capture_tags else {}
        return Metadata(_select_tags(tags, _PRIVATE_TAGS) | nested, dpi=metadata.dpi)

    document = xmp.parse_xmp(metadata.xmp, metadata.extended_xmp)
    xmp.remove_properties(document, _is_stale)
    orient_regions(document, source)
    if not keep_location:
        tags.pop(IFD.GPSInfo, None)
        xmp.remove_properties(document, lambda _, name: bool(_LOCATION_NAME.search(name)))
        # A PNG text chunk starts with its keyword.
        native = tuple(
            (name, data)
            for name, data in metadata.native
            if not _LOCATION_NAME.search(data.partition(b"\0")[0].decode("latin-1"))
        )
        metadata = replace(metadata, iptc=_remove_iptc_location(metadata.iptc), native=native)
    return replace(metadata, tags=tags, xmp=xmp.serialise_xmp(document), extended_xmp=b"")


def _select_tags(tags: Tags, allowed: Container[int], group: int | None = None) -> Tags:
    return {
        tag: value
        for tag, value in tags.items()
        if tag in allowed and is_serialisable(tag, value, group)
    }


def _filter_exif_tags(tags: Tags) -> Tags:
    """Return `tags` without orientation, thumbnail, maker notes and pixel layout."""
    result = _select_tags(tags, _DESCRIPTIVE_TAGS)
    for group in (IFD.Exif, IFD.GPSInfo):
        directory = tags.get(group, {})
        if selected := _select_tags(directory, directory.keys() - _STALE_CAPTURE_TAGS, group):
            result[group] = selected
    return result


def _is_stale(namespace: str, name: str) -> bool:
    return name in _STALE_XMP_NAMES or namespace.startswith(_STALE_XMP_NAMESPACES)


def _remove_iptc_location(iptc: bytes) -> bytes:
    """Return the IIM datasets that are not locations, up to the first that cannot be parsed."""
    datasets, start = [], 0
    while start + 5 <= len(iptc):
        marker, record, number, size = struct.unpack_from(">BBBH", iptc, start)
        if marker != 0x1C or size & 0x8000:  # Extended sizes are for binary objects.
            break
        if record != 2 or number not in _IPTC_LOCATION_DATASETS:
            datasets.append(iptc[start : start + 5 + size])
        start += 5 + size
    return b"".join(datasets)
