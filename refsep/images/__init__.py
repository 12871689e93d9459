"""Conversion between image files and arrays of linear values."""

from refsep.images.colour import encode_for_display
from refsep.images.formats import OUTPUT_FORMATS, READABLE_SUFFIXES
from refsep.images.info import ImageInfo, read_image_info
from refsep.images.memory import check_memory
from refsep.images.metadata.exposure import CaptureExposure
from refsep.images.options import WriteOptions, get_output_suffix
from refsep.images.orientation import apply_orientation
from refsep.images.reading import read_image, read_thumbnail
from refsep.images.writing import write_image, write_images

__all__ = [
    "OUTPUT_FORMATS",
    "READABLE_SUFFIXES",
    "CaptureExposure",
    "ImageInfo",
    "WriteOptions",
    "apply_orientation",
    "check_memory",
    "encode_for_display",
    "get_output_suffix",
    "read_image",
    "read_image_info",
    "read_thumbnail",
    "write_image",
    "write_images",
]
