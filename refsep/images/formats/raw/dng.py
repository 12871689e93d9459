"""The parts of the DNG specification that LibRaw ignores or gets wrong.

Each is handled by giving LibRaw an equivalent DNG that it reads correctly.
"""

import io
import struct
from typing import BinaryIO

import numpy as np
import tifffile
from PIL.ExifTags import Base
from tifffile import COMPRESSION, DATATYPE, PHOTOMETRIC, SAMPLEFORMAT, TiffPage

from refsep.images.formats.raw.development import develop_raw
from refsep.images.formats.raw.white_balance import compute_camera_neutral
from refsep.images.formats.tiff import decode_page, read_page_tags
from refsep.images.header import UINT16, Tags
from refsep.images.metadata.exif import read_tags
from refsep.images.samples import get_white_level, quantise_samples
from refsep.utils.arrays import check_finite
from refsep.utils.errors import InputError

_ROW_INTERLEAVE_FACTOR, _COLUMN_INTERLEAVE_FACTOR = 50975, 52547
_BASELINE_EXPOSURE_OFFSET = 51109
_VALUE_MAPPING_OPCODES = {7, 8}  # MapTable and MapPolynomial
# The tags that LibRaw needs besides the pixels. The level tags apply to integer samples only.
_LEVEL_TAGS = (
    Base.BlackLevel,
    Base.BlackLevelDeltaH,
    Base.BlackLevelDeltaV,
    Base.BlackLevelRepeatDim,
    Base.LinearizationTable,
)
_DEVELOPMENT_TAGS = (
    0x828E,  # CFAPattern
    Base.ActiveArea,
    Base.AnalogBalance,
    Base.AsShotNeutral,
    Base.CalibrationIlluminant1,
    Base.CalibrationIlluminant2,
    Base.CameraCalibration1,
    Base.CameraCalibration2,
    Base.CFALayout,
    Base.CFAPlaneColor,
    Base.CFARepeatPatternDim,
    Base.ColorMatrix1,
    Base.ColorMatrix2,
    Base.DefaultScale,
    Base.DNGVersion,
    Base.Make,
    Base.Model,
    Base.UniqueCameraModel,
)
# Float samples are developed in 16 bits, once for each factor of this size above white.
_BRACKET_RATIO = 16


def has_float_samples(file: BinaryIO) -> bool:
    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        return _find_raw_page(tiff).sampleformat == SAMPLEFORMAT.IEEEFP


def develop_dng(file: BinaryIO) -> np.ndarray:
    """`develop_raw` for a DNG, with its baseline exposure applied."""
    file.seek(0)
    tags = read_tags(file, file.read(8))
    stops = (tags.get(tag, 0) for tag in (Base.BaselineExposure, _BASELINE_EXPOSURE_OFFSET))
    gain = 2 ** float(np.nansum([float(each) for each in stops]))  # Some cameras write 0/0.
    if Base.AsShotWhiteXY in tags and Base.AsShotNeutral not in tags and Base.ColorMatrix1 in tags:
        file = _replace_white_xy(file, compute_camera_neutral(tags))
    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        page = _find_raw_page(tiff)
        if page.sampleformat == SAMPLEFORMAT.IEEEFP:
            return _develop_floats(page, read_page_tags(file, page), gain)
        if page.compression == COMPRESSION.JPEGXL_DNG:
            white_level = page.tags.valueof(Base.WhiteLevel, 2**page.bitspersample - 1)
            file = _build_dng(page, _decode_samples(page), np.min(white_level), _LEVEL_TAGS)
    image = develop_raw(file)
    image *= gain
    return image


def _find_raw_page(tiff: tifffile.TiffFile) -> TiffPage:
    """Return the main image, which is in the first directory or one of its subdirectories."""
    first = tiff.pages.first
    pages = (page.aspage() for page in (first, *(first.pages or ())))
    return next((page for page in pages if page.subfiletype == 0), first)


def _replace_white_xy(file: BinaryIO, neutral: np.ndarray) -> BinaryIO:
    """Return a copy of `file` in which an `AsShotNeutral` entry replaces `AsShotWhiteXY`."""
    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        byte_order, entry_offset = tiff.byteorder, tiff.pages.first.tags[Base.AsShotWhiteXY].offset
    file.seek(0)
    data = bytearray(file.read())
    entry = (Base.AsShotNeutral, DATATYPE.DOUBLE, len(neutral), len(data))
    struct.pack_into(f"{byte_order}HHII", data, entry_offset, *entry)
    return io.BytesIO(data + neutral.astype(f"{byte_order}f8").tobytes())


def _decode_samples(page: TiffPage) -> np.ndarray:
    if _VALUE_MAPPING_OPCODES & _list_opcodes(page):
        raise InputError(
            "the DNG has JPEG XL or float samples with a tone curve opcode, which is not "
            "supported: export it as a lossless DNG or a 16-bit TIFF"
        )
    samples = decode_page(page)
    for axis, tag in enumerate((_ROW_INTERLEAVE_FACTOR, _COLUMN_INTERLEAVE_FACTOR)):
        if (factor := page.tags.valueof(tag, 1)) > 1:
            stored_order = np.argsort(np.arange(samples.shape[axis]) % factor, stable=True)
            samples = samples.take(np.argsort(stored_order), axis)
    return samples


def _list_opcodes(page: TiffPage) -> set[int]:
    """Return the identifiers of the opcodes that apply before demosaicing."""
    opcodes = set()
    for tag in (Base.OpcodeList1, Base.OpcodeList2):
        data, offset = page.tags.valueof(tag, b""), 4
        while offset + 16 <= len(data):
            opcode, _, _, size = struct.unpack_from(">IIII", data, offset)
            opcodes.add(opcode)
            offset += 16 + size
    return opcodes


def _develop_floats(page: TiffPage, tags: Tags, gain: float) -> np.ndarray:
    """Develop float samples, which may exceed white, as a bracket of integer exposures."""
    samples = _decode_samples(page).astype(np.float32)
    check_finite(samples)
    black_level, white_level = (
        np.mean(np.array(tags.get(tag, default), float))
        for tag, default in ((Base.BlackLevel, 0), (Base.WhiteLevel, 1))
    )
    samples -= black_level
    samples *= gain / (white_level - black_level)
    peak = max(gain, float(samples.max()))

    def develop_up_to(level: float) -> np.ndarray:
        integers = quantise_samples(samples / level, UINT16)
        exposure = _build_dng(page, integers, get_white_level(UINT16))
        return level * develop_raw(exposure, detect_clipping=level == peak)

    level, image = peak, develop_up_to(peak)
    while level > _BRACKET_RATIO:
        level = max(level / _BRACKET_RATIO, 4)
        # White balance and the colour matrix clip a pixel well before its samples reach `level`.
        is_unclipped = image.max(axis=2, keepdims=True) < level / 2
        np.copyto(image, develop_up_to(level), where=is_unclipped)
    return image


def _copy_tag(tag: tifffile.TiffTag, byte_order: str) -> tuple:
    """Return `tag` for `extratags`. Given bytes, tifffile doubles the count of a rational."""
    code, dtype, count, value, _ = tag.astuple()
    if dtype in (DATATYPE.RATIONAL, DATATYPE.SRATIONAL):
        integer_type = "u4" if dtype == DATATYPE.RATIONAL else "i4"
        value = np.frombuffer(value, byte_order + integer_type).tolist()
    return code, dtype, count, value, True


def _build_dng(
    page: TiffPage, samples: np.ndarray, white_level: int, level_tags: tuple[int, ...] = ()
) -> BinaryIO:
    """Return an uncompressed 16-bit DNG of `samples`, with the development tags of `page`."""
    tiff = page.parent
    tags = {
        tag.code: _copy_tag(tag, tiff.byteorder)
        for tag in (*tiff.pages.first.tags, *page.tags)
        if tag.code in (*_DEVELOPMENT_TAGS, *level_tags)
    }
    channel_count = samples.shape[2]
    levels = (Base.WhiteLevel, "I", channel_count, (int(white_level),) * channel_count, True)
    file = io.BytesIO()
    tifffile.imwrite(
        file,
        (samples if channel_count > 1 else samples[..., 0]).astype(UINT16, copy=False),
        byteorder=tiff.byteorder,
        photometric=PHOTOMETRIC(page.photometric),
        planarconfig="contig" if channel_count > 1 else None,
        metadata=None,
        extratags=[*tags.values(), levels],
    )
    return file
