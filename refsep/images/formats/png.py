"""PNG, through libpng. Pillow reduces 16-bit colour to 8 bits, and refuses over 1 MB of text."""

import struct
import zlib
from collections.abc import Container, Iterator
from contextlib import suppress
from typing import BinaryIO

import imagecodecs
import numpy as np

from refsep.images.header import (
    UINT8,
    UINT16,
    ColourModel,
    Header,
    Metadata,
    check_single_image,
)
from refsep.images.metadata.exif import get_orientation, parse_exif, serialise_exif
from refsep.images.profiles import REC709, build_cicp_profile, build_profile
from refsep.images.samples import get_white_level, quantise_samples
from refsep.utils.errors import InputError

type Chunk = tuple[bytes, bytes]

SIGNATURE = b"\x89PNG\r\n\x1a\n"
MAX_SIDE = 1_000_000  # libpng's limit
_END_OF_IHDR = 33
_COLOUR_CHUNKS = {b"cHRM", b"cICP", b"gAMA", b"iCCP", b"sRGB"}
_TEXT_CHUNKS = {b"iTXt", b"tEXt", b"zTXt"}
_HEADER_CHUNKS = {b"IHDR", b"acTL", b"eXIf", b"pHYs", b"tRNS"} | _COLOUR_CHUNKS | _TEXT_CHUNKS
_PIXEL_CHUNKS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT"}
_XMP_KEYWORD = b"XML:com.adobe.xmp"
_HEX_KEYWORD_PREFIX = b"Raw profile type "  # ImageMagick's, followed by "exif", "xmp" and so on
# Keywords of text that encodes EXIF, XMP or IPTC, and so cannot be copied unfiltered.
_METADATA_KEYWORDS = (_XMP_KEYWORD, _HEX_KEYWORD_PREFIX, b"exif")
_MAX_INFLATED_SIZE = 64 << 20
_METRES_PER_INCH = 0.0254
_COLOUR_BIT, _ALPHA_BIT = 2, 4


def read_header(file: BinaryIO) -> Header:
    chunks = [(name, chunk[8:-4]) for name, chunk in _read_chunks(file, _HEADER_CHUNKS)]
    by_name = dict(chunks)
    cols, rows, bit_depth, colour_type = struct.unpack_from(">IIBB", by_name[b"IHDR"])
    if max(rows, cols) > MAX_SIDE:
        raise InputError(f"the PNG has {cols}×{rows} pixels, and the limit is {MAX_SIDE} per side")
    check_single_image(int.from_bytes(by_name.get(b"acTL", b"")[:4]), "frames")
    model: ColourModel = "RGB" if colour_type & _COLOUR_BIT else "GRAY"
    metadata = _parse_metadata(chunks)
    return Header(
        rows,
        cols,
        model,
        UINT16 if bit_depth == 16 or _is_narrow_range(by_name) else UINT8,
        has_alpha=bool(colour_type & _ALPHA_BIT) or b"tRNS" in by_name,
        orientation=get_orientation(metadata.tags, metadata.xmp),
        icc=_build_profile(model, by_name),
        metadata=metadata,
    )


def read_pixels(file: BinaryIO) -> np.ndarray:
    # libpng limits the size of other chunks, and needs an end chunk even after a complete image.
    chunks = (chunk for _, chunk in _read_chunks(file, _PIXEL_CHUNKS))
    data = b"".join([SIGNATURE, *chunks, _pack_chunks([(b"IEND", b"")])])
    pixels = np.atleast_3d(imagecodecs.png_decode(data))
    by_name = {name: chunk[8:-4] for name, chunk in _read_chunks(file, {b"cICP"})}
    return _expand_narrow_range(pixels) if _is_narrow_range(by_name) else pixels


def write_file(file: BinaryIO, pixels: np.ndarray, header: Header, quality: int) -> None:
    # On photos, a search for repeated strings takes several times as long and saves little.
    encoded = imagecodecs.png_encode(
        pixels,
        level=1,
        strategy=imagecodecs.PNG.STRATEGY.RLE,
        filter=imagecodecs.PNG.FILTER.UP,
    )
    view = memoryview(encoded)
    metadata = _pack_chunks(_build_metadata_chunks(header))
    file.writelines([view[:_END_OF_IHDR], metadata, view[_END_OF_IHDR:]])


def _read_chunks(file: BinaryIO, names: Container[bytes]) -> Iterator[Chunk]:
    """Yield the name and all bytes, from length to checksum, of each chunk in `names`."""
    file.seek(len(SIGNATURE))
    while len(prefix := file.read(8)) == 8:
        size, name = struct.unpack(">I4s", prefix)
        if name == b"IEND":
            return
        end = file.tell() + size + 4
        if name in names:
            chunk = prefix + file.read(size + 4)
            if name in _COLOUR_CHUNKS and zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]):
                raise ValueError(f"the {name.decode()} chunk has a wrong checksum")
            yield name, chunk
        file.seek(end)


def _pack_chunks(chunks: list[Chunk]) -> bytes:
    return b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks
    )


def _is_narrow_range(by_name: dict[bytes, bytes]) -> bool:
    return by_name.get(b"cICP", b"")[3:] == b"\0"


def _expand_narrow_range(pixels: np.ndarray) -> np.ndarray:
    """Map video levels, 16 to 235 in 8 bits, to the full 16-bit range. Alpha is full range."""
    samples = np.arange(get_white_level(pixels.dtype) + 1)
    result = quantise_samples((samples * 256 / len(samples) - 16) / 219, UINT16)[pixels]
    if pixels.shape[2] in (2, 4):
        result[..., -1] = quantise_samples(samples / samples[-1], UINT16)[pixels[..., -1]]
    return result


def _build_profile(model: ColourModel, by_name: dict[bytes, bytes]) -> bytes | None:
    """Return the profile by the specification's precedence: cICP, iCCP, sRGB, cHRM and gAMA."""
    if code_points := by_name.get(b"cICP"):
        return build_cicp_profile(model, code_points[0], code_points[1])
    if b"iCCP" in by_name:
        return _inflate(by_name[b"iCCP"].partition(b"\0")[2][1:])
    if b"sRGB" in by_name:
        return None
    encoding_exponent = int.from_bytes(by_name.get(b"gAMA", b"")) / 1e5
    gamma = 1 / encoding_exponent if encoding_exponent else 2.2
    chromaticities = np.frombuffer(by_name.get(b"cHRM", b""), ">u4") / 1e5
    # Programs write a gamma of 2.2 when they mean sRGB.
    return build_profile(
        model, chromaticities.tolist() or REC709, None if abs(gamma - 2.2) < 0.03 else gamma
    )


def _parse_metadata(chunks: list[Chunk]) -> Metadata:
    by_name = dict(chunks)
    native = [(name, data) for name, data in chunks if name in _COLOUR_CHUNKS]
    if b"cICP" in by_name:  # It overrides the other colour chunks, and outputs are full range.
        native = [(b"cICP", by_name[b"cICP"][:3] + b"\1")]
    blocks: dict[bytes, bytes] = {}
    for name, data in chunks:
        if name in _TEXT_CHUNKS and data.startswith(_METADATA_KEYWORDS):
            with suppress(LookupError, ValueError, zlib.error):
                blocks.update([_decode_text(name, data)])
        elif name in _TEXT_CHUNKS:
            native.append((name, data))
    dpi = None
    if by_name.get(b"pHYs", b"")[8:] == b"\1":
        x_density, y_density = struct.unpack_from(">II", by_name[b"pHYs"])
        dpi = x_density * _METRES_PER_INCH, y_density * _METRES_PER_INCH
    return Metadata(
        parse_exif(by_name.get(b"eXIf") or blocks.get(b"exif") or blocks.get(b"APP1")),
        blocks.get(_XMP_KEYWORD) or blocks.get(b"xmp", b""),
        dpi=dpi,
        native=tuple(native),
    )


def _decode_text(name: bytes, data: bytes) -> tuple[bytes, bytes]:
    """Return the keyword and contents of a text chunk, with hexadecimal profiles decoded."""
    keyword, _, text = data.partition(b"\0")
    if name == b"zTXt":
        text = _inflate(text[1:])
    elif name == b"iTXt":
        is_compressed, text = text[0], text[2:].split(b"\0", 2)[2]
        text = _inflate(text) if is_compressed else text
    if keyword.startswith(_HEX_KEYWORD_PREFIX):
        return keyword.removeprefix(_HEX_KEYWORD_PREFIX), bytes.fromhex(text.split(b"\n", 3)[3])
    return keyword, text


def _inflate(data: bytes) -> bytes:
    return zlib.decompressobj().decompress(data, _MAX_INFLATED_SIZE)


def _build_metadata_chunks(header: Header) -> list[Chunk]:
    metadata = header.metadata
    # Without a profile the pixels are sRGB, whatever the source's colour space was.
    invalid_names = set() if header.icc else _COLOUR_CHUNKS - {b"sRGB"}
    chunks = [(name, data) for name, data in metadata.native if name not in invalid_names]
    # Many viewers ignore cICP, so it is written together with an equivalent profile.
    if header.icc and not any(name in _COLOUR_CHUNKS - {b"cICP"} for name, _ in chunks):
        chunks.append((b"iCCP", b"ICC profile\0\0" + zlib.compress(header.icc)))
    if metadata.dpi:
        densities = (round(min(dpi / _METRES_PER_INCH, 2**31 - 1)) for dpi in metadata.dpi)
        chunks.append((b"pHYs", struct.pack(">IIB", *densities, 1)))
    if metadata.tags:
        chunks.append((b"eXIf", serialise_exif(metadata.tags)))
    if metadata.xmp:
        chunks.append((b"iTXt", _XMP_KEYWORD + bytes(5) + metadata.xmp))
    return chunks
