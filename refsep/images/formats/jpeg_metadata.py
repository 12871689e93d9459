"""Metadata in JPEG segments. A block that exceeds a segment's 64 kB continues in further ones."""

import struct
from collections.abc import Iterator

from refsep.images.header import Metadata
from refsep.images.metadata.exif import EXIF_PREFIX, parse_exif, serialise_exif
from refsep.images.metadata.xmp import split_xmp

_MAX_PAYLOAD_SIZE = 65533
_MAX_STANDARD_XMP_SIZE = 65502
_APP0, _APP1, _APP13, _COMMENT = b"\xff\xe0", b"\xff\xe1", b"\xff\xed", b"\xff\xfe"
_XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/\0"
_EXTENDED_XMP_PREFIX = b"http://ns.adobe.com/xmp/extension/\0"
_EXTENDED_XMP_FIELDS = struct.Struct(">32sII")  # GUID, total size, offset
_PHOTOSHOP_PREFIX = b"Photoshop 3.0\0"
_IPTC_RESOURCE = b"8BIM\x04\x04"
_JFIF_UNITS_PER_INCH = {1: 1, 2: 2.54}


def parse_metadata(segments: list[tuple[bytes, bytes]]) -> Metadata:
    """Return the metadata in `(marker, payload)` pairs."""

    def find_payloads(marker: bytes, prefix: bytes) -> list[bytes]:
        return [
            payload.removeprefix(prefix)
            for name, payload in segments
            if name == marker and payload.startswith(prefix)
        ]

    xmp = next(iter(find_payloads(_APP1, _XMP_PREFIX)), b"")
    # The standard packet names its extension's GUID. Editors leave older extensions in the file.
    parts = [part for part in find_payloads(_APP1, _EXTENDED_XMP_PREFIX) if part[:32] in xmp]
    parts.sort(key=lambda part: part[: _EXTENDED_XMP_FIELDS.size])
    return Metadata(
        parse_exif(b"".join(find_payloads(_APP1, EXIF_PREFIX))),
        xmp,
        b"".join(part[_EXTENDED_XMP_FIELDS.size :] for part in parts),
        _find_iptc(b"".join(find_payloads(_APP13, _PHOTOSHOP_PREFIX))),
        _parse_dpi(b"".join(find_payloads(_APP0, b"JFIF\0"))),
        tuple((_COMMENT, comment) for comment in find_payloads(_COMMENT, b"")),
    )


def pack_metadata(metadata: Metadata) -> bytes:
    """Return `metadata`, except its resolution, as a sequence of segments."""
    return b"".join(
        marker + struct.pack(">H", len(payload) + 2) + payload
        for marker, payload in (*_build_segments(metadata), *metadata.native)
    )


def _build_segments(metadata: Metadata) -> Iterator[tuple[bytes, bytes]]:
    for _, part in _split_block(serialise_exif(metadata.tags), len(EXIF_PREFIX)):
        yield _APP1, EXIF_PREFIX + part
    standard, extended, guid = split_xmp(metadata.xmp, _MAX_STANDARD_XMP_SIZE)
    if standard:
        yield _APP1, _XMP_PREFIX + standard
    for offset, part in _split_block(
        extended, len(_EXTENDED_XMP_PREFIX) + _EXTENDED_XMP_FIELDS.size
    ):
        fields = _EXTENDED_XMP_FIELDS.pack(guid, len(extended), offset)
        yield _APP1, _EXTENDED_XMP_PREFIX + fields + part
    if iptc := metadata.iptc:
        resource = _IPTC_RESOURCE + struct.pack(">HI", 0, len(iptc)) + iptc + bytes(len(iptc) % 2)
        for _, part in _split_block(resource, len(_PHOTOSHOP_PREFIX)):
            yield _APP13, _PHOTOSHOP_PREFIX + part


def _split_block(block: bytes, prefix_size: int) -> list[tuple[int, bytes]]:
    size = _MAX_PAYLOAD_SIZE - prefix_size
    return [(offset, block[offset : offset + size]) for offset in range(0, len(block), size)]


def _find_iptc(resources: bytes) -> bytes:
    """Return the IPTC record among Photoshop's resources. The others include a thumbnail."""
    start = 0
    while start + 12 <= len(resources):
        size_offset = start + 6 + (resources[start + 6] + 2) // 2 * 2  # after the padded name
        size = int.from_bytes(resources[size_offset : size_offset + 4])
        if resources.startswith(_IPTC_RESOURCE, start):
            return resources[size_offset + 4 : size_offset + 4 + size]
        start = size_offset + 4 + size + size % 2
    return b""


def _parse_dpi(jfif: bytes) -> tuple[float, float] | None:
    if len(jfif) < 7 or jfif[2] not in _JFIF_UNITS_PER_INCH:
        return None
    x_density, y_density = struct.unpack_from(">HH", jfif, 3)
    return x_density * _JFIF_UNITS_PER_INCH[jfif[2]], y_density * _JFIF_UNITS_PER_INCH[jfif[2]]
