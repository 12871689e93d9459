"""TIFF. tifffile reads every bit depth but cannot write EXIF, so Pillow writes the directory."""

from typing import BinaryIO

import numpy as np
import tifffile
from PIL.ExifTags import Base
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, SAMPLEFORMAT

from refsep.images.header import (
    CHANNEL_COUNTS,
    UINT8,
    UINT16,
    ColourModel,
    Header,
    Metadata,
    Tags,
    check_single_image,
)
from refsep.images.metadata.exif import get_orientation, read_tags, serialise_exif
from refsep.images.samples import expand_bit_depth, get_white_level, unpremultiply_alpha
from refsep.utils.errors import InputError
from refsep.utils.parallel import get_thread_count

_PHOTOMETRICS: dict[ColourModel, int] = {
    "GRAY": PHOTOMETRIC.MINISBLACK,
    "RGB": PHOTOMETRIC.RGB,
    "CMYK": PHOTOMETRIC.SEPARATED,
}
_MODELS: dict[int, ColourModel] = {
    **{photometric: model for model, photometric in _PHOTOMETRICS.items()},
    PHOTOMETRIC.MINISWHITE: "GRAY",
    PHOTOMETRIC.PALETTE: "RGB",
}
_ALPHA_TYPES = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_INCH = 2


def read_header(file: BinaryIO) -> Header:
    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages.first
        if page.is_reduced or page.is_dng:
            raise InputError(
                "this TIFF starts with a thumbnail, as camera raw files do: "
                "if it is one, restore its suffix, such as .dng or .nef"
            )
        check_single_image(_count_pages(tiff), "pages")
        tags = read_page_tags(file, page)
        if page.is_shaped or page.is_imagej or page.is_ome:
            tags.pop(Base.ImageDescription, None)  # It describes this file's array layout.
        xmp, iptc = (_read_tag_bytes(file, page, tag) for tag in (Base.XMLPacket, Base.IPTCNAA))
        return Header(
            page.imagelength,
            page.imagewidth,
            _get_model(page),
            _get_dtype(page),
            has_alpha=_get_alpha_type(page) is not None,
            orientation=get_orientation(tags),
            icc=page.iccprofile,
            metadata=Metadata(tags, xmp, iptc=iptc),
        )


def read_pixels(file: BinaryIO) -> np.ndarray:
    with tifffile.TiffFile(file) as tiff:
        return _convert_channels(decode_page(tiff.pages.first), tiff.pages.first)


def read_page_tags(file: BinaryIO, page: tifffile.TiffPage) -> Tags:
    """Return the tags of `page`, which is in `file`, in the form that `read_tags` gives."""
    file.seek(0)
    return read_tags(file, file.read(16 if page.parent.is_bigtiff else 8), page.offset)


def decode_page(page: tifffile.TiffPage) -> np.ndarray:
    """Return the samples of `page` as `(rows, cols, channels)`."""
    if np.add(page.dataoffsets, page.databytecounts).max() > page.parent.filehandle.size:
        raise EOFError("the data ends before the image is complete")
    planes = page.asarray(squeeze=False, maxworkers=get_thread_count())[:, 0]
    return planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)


def write_file(file: BinaryIO, pixels: np.ndarray, header: Header, quality: int) -> None:
    channel_count, metadata = pixels.shape[2], header.metadata
    sample_format = SAMPLEFORMAT.IEEEFP if header.dtype.kind == "f" else SAMPLEFORMAT.UINT
    x_resolution, y_resolution = metadata.dpi or (72, 72)
    tags = {
        Base.XResolution: x_resolution,
        Base.YResolution: y_resolution,
        Base.ResolutionUnit: _INCH,
        **metadata.tags,
        Base.ImageWidth: header.cols,
        Base.ImageLength: header.rows,
        Base.PhotometricInterpretation: _PHOTOMETRICS[header.model],
        Base.SamplesPerPixel: channel_count,
        Base.BitsPerSample: (8 * header.dtype.itemsize,) * channel_count,
        Base.SampleFormat: (sample_format,) * channel_count,
        Base.Compression: COMPRESSION.NONE,
        Base.RowsPerStrip: header.rows,
        Base.StripOffsets: 0,  # set by serialise_exif
        Base.StripByteCounts: pixels.nbytes,
    }
    optional_tags = {
        Base.ExtraSamples: header.has_alpha and EXTRASAMPLE.UNASSALPHA,
        Base.InterColorProfile: header.icc,
        Base.XMLPacket: metadata.xmp,
        Base.IPTCNAA: metadata.iptc,
    }
    file.write(serialise_exif(tags | {tag: value for tag, value in optional_tags.items() if value}))
    file.write(pixels.astype(header.dtype.newbyteorder("<"), copy=False).data)


def _count_pages(tiff: tifffile.TiffFile) -> int:
    """Count the images in `tiff`, except masks, thumbnails and pyramid levels of the first."""
    first = tiff.pages.first
    # ImageJ writes a single directory for a large stack.
    count = max(first.imagedepth, (tiff.imagej_metadata or {}).get("images", 1))
    further_pages = (page.aspage() for page in tiff.pages[1:])
    return max(count, 1 + sum(not _is_derived(page, first) for page in further_pages))


def _is_derived(page: tifffile.TiffPage, first: tifffile.TiffPage) -> bool:
    """Some programs do not flag a thumbnail, which then has the same aspect ratio at half size."""
    scale = page.imagewidth / first.imagewidth
    is_thumbnail = scale <= 0.51 and abs(page.imagelength - scale * first.imagelength) <= 1
    return page.is_reduced or page.is_mask or is_thumbnail


def _read_tag_bytes(file: BinaryIO, page: tifffile.TiffPage, code: int) -> bytes:
    """Return a tag's bytes. Programs declare XMP and IPTC with several different types."""
    if (tag := page.tags.get(code)) is None:
        return b""
    file.seek(tag.valueoffset)
    return file.read(tag.valuebytecount)


def _get_model(page: tifffile.TiffPage) -> ColourModel:
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG:
        return "RGB"  # The JPEG decoder converts it.
    if page.photometric not in _MODELS:
        name = PHOTOMETRIC(page.photometric).name
        raise InputError(f"TIFF files in {name} colour are not supported: save it as RGB")
    model = _MODELS[page.photometric]
    if model == "GRAY" and page.samplesperpixel > 2:
        raise InputError(f"the TIFF has {page.samplesperpixel} channels but is not marked as RGB")
    return model


def _get_dtype(page: tifffile.TiffPage) -> np.dtype:
    if page.sampleformat == SAMPLEFORMAT.IEEEFP:
        return np.dtype(page.dtype)
    if page.sampleformat != SAMPLEFORMAT.UINT or page.bitspersample > 16:
        raise InputError(f"{page.dtype} pixels have no white level: save them as 16-bit or float")
    return UINT8 if page.bitspersample <= 8 else UINT16


def _get_alpha_type(page: tifffile.TiffPage) -> int | None:
    """Return the type of the alpha channel, if any. Other extra channels are saved selections."""
    return next((each for each in page.extrasamples[:1] if each in _ALPHA_TYPES), None)


def _convert_channels(pixels: np.ndarray, page: tifffile.TiffPage) -> np.ndarray:
    """Convert to full-range samples with black at 0, no palette, and straight alpha."""
    dtype, alpha_type = _get_dtype(page), _get_alpha_type(page)
    if page.photometric == PHOTOMETRIC.PALETTE:
        palette = np.asarray(page.colormap).T >> (16 - 8 * dtype.itemsize)
        colours = palette.astype(dtype)[pixels[..., 0].astype(dtype)]
        pixels = np.dstack([colours, pixels[..., 1:]])
    else:
        pixels = expand_bit_depth(pixels, page.bitspersample, dtype)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        pixels[..., 0] = get_white_level(dtype) - pixels[..., 0]
    pixels = pixels[..., : CHANNEL_COUNTS[_get_model(page)] + (alpha_type is not None)]
    return unpremultiply_alpha(pixels) if alpha_type == EXTRASAMPLE.ASSOCALPHA else pixels
