"""Export options, and the output format that they select for a photo."""

from dataclasses import dataclass

import numpy as np

from refsep.images.formats import JPEG, OUTPUT_FORMATS, PNG, RAW, TIFF, WRITABLE_FORMATS, Format
from refsep.images.header import UINT8, UINT16
from refsep.images.reading import ImageFile
from refsep.utils.errors import InputError
from refsep.utils.failures import prefix_errors_with_path
from refsep.utils.files import PathLike


@dataclass(frozen=True)
class WriteOptions:
    """How outputs differ from their photo. None keeps the photo's property.

    `format` is one of `OUTPUT_FORMATS`. `quality`, from 1 to 100, applies to the formats with lossy
    compression. `bit_depth` is 8 or 16. If `keep_location` is false, GPS coordinates and place
    names are removed from the metadata.
    """

    format: str | None = None
    quality: int | None = None
    bit_depth: int | None = None
    keep_location: bool = True

    def __post_init__(self) -> None:
        if self.format not in (None, *OUTPUT_FORMATS):
            choices = ", ".join(OUTPUT_FORMATS)
            raise InputError(f"format must be one of {choices}, got {self.format!r}")
        if self.quality not in (None, *range(1, 101)) or isinstance(self.quality, bool):
            raise InputError(f"quality must be an integer from 1 to 100, got {self.quality!r}")
        if self.bit_depth not in (None, 8, 16):
            raise InputError(f"bit_depth must be 8 or 16, got {self.bit_depth!r}")
        if self.format is not None:
            self.check_format(WRITABLE_FORMATS[self.format])

    def check_format(self, output_format: Format) -> None:
        """Raise `InputError` if `output_format` cannot store `quality` or `bit_depth`."""
        writer, name = output_format.get_writer(), output_format.name
        if self.quality is not None and not writer.has_quality:
            raise InputError(f"quality does not apply to {name}, which is lossless")
        if self.bit_depth == 16 and UINT16 not in writer.dtypes:
            raise InputError(f"{name} cannot store a bit depth of 16: use PNG or TIFF")


DEFAULT_OPTIONS = WriteOptions()


def get_output_suffix(photo: PathLike | None, options: WriteOptions = DEFAULT_OPTIONS) -> str:
    """Return the suffix for the layers of `photo`. Raise `InputError` if `options` cannot be met.

    Without `options.format`, it is the photo's own suffix, if that format supports the bit depth
    and `options.quality`. `photo` is None for an image that has no file.
    """
    if photo is None:
        return _select_format(TIFF, UINT16, options).suffixes[0]
    with prefix_errors_with_path(photo):
        source = ImageFile(photo)
        own_format = TIFF if source.format is RAW else source.format
        output_format = _select_format(own_format, source.header.dtype, options)
        output_format.check_shape(source.header.upright_shape)
    suffix = source.path.suffix
    return suffix if suffix.lower() in output_format.suffixes else output_format.suffixes[0]


def _select_format(own_format: Format, dtype: np.dtype, options: WriteOptions) -> Format:
    if options.format is not None:
        return WRITABLE_FORMATS[options.format]
    writer = own_format.writer
    if options.quality is not None:
        output_format = own_format if writer and writer.has_quality else JPEG
        options.check_format(output_format)
        return output_format
    if options.bit_depth is not None:
        dtype = UINT16 if options.bit_depth == 16 else UINT8
    if writer and dtype in writer.dtypes:
        return own_format
    return PNG if options.bit_depth != 16 and dtype in PNG.get_writer().dtypes else TIFF
