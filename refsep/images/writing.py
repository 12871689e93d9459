"""Writing linear values to files that inherit the properties of a photo."""

import functools
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from refsep.images.colour import can_encode, get_colour_encoding
from refsep.images.formats import RAW, Writer, get_format_for_suffix
from refsep.images.header import CHANNEL_COUNTS, UINT8, UINT16, ColourModel, Header, Metadata
from refsep.images.metadata.filtering import filter_metadata
from refsep.images.metadata.provenance import add_provenance
from refsep.images.options import DEFAULT_OPTIONS, WriteOptions
from refsep.images.permissions import get_common_mode, restrict_group_permissions
from refsep.images.reading import ImageFile
from refsep.images.samples import fill_in_chunks, normalise_samples, quantise_samples
from refsep.utils.arrays import check_finite
from refsep.utils.errors import InputError
from refsep.utils.failures import prefix_errors_with_path
from refsep.utils.files import PathLike, atomic_paths, check_replaceable
from refsep.utils.parallel import thread_map

DEFAULT_QUALITY = 95
_FLOAT32_TOLERANCE = 3e-7


def write_image(
    path: PathLike,
    image: ArrayLike,
    *,
    like: PathLike | None = None,
    linear: bool = False,
    dtype: DTypeLike | None = None,
    quality: int | None = None,
    keep_location: bool = True,
    private: bool = False,
) -> None:
    """Write an image such as `read_image` returns, in the format of `path`'s suffix.

    The file takes its bit depth, alpha, colour profile and metadata from the photo `like`, as far
    as the format allows, and is no more accessible than that. Without `like` it is sRGB, in 8 bits
    (TIFF: 16) unless `dtype` is given. With `linear`, the values are stored without a transfer
    curve. Integer files clip at 0 and 1. `quality` and `keep_location` are as in `WriteOptions`.
    With `private`, which is meant for reflections, the only metadata is camera settings and dates.
    """
    write_images(
        {path: image},
        like=like,
        linear=linear,
        dtype=dtype,
        options=WriteOptions(quality=quality, keep_location=keep_location),
        private=[path] if private else [],
    )


def write_images[Name: PathLike](
    images: Mapping[Name, ArrayLike],
    *,
    like: PathLike | None = None,
    linear: bool = False,
    dtype: DTypeLike | None = None,
    options: WriteOptions = DEFAULT_OPTIONS,
    private: Collection[PathLike] = (),
    provenance: str | None = None,
    sources: Iterable[PathLike] = (),
) -> None:
    """`write_image` for several files, of which all are written or none.

    `private` lists the paths that get private metadata. `provenance` is stored in each file for
    `read_image_info`. `sources` are further inputs that limit the permissions, as `like` does.
    """
    if not images:
        return
    source = None if like is None else _Source(like)
    inputs = [Path(path).expanduser() for path in (like, *sources) if path is not None]
    if options.bit_depth is not None:
        dtype = f"uint{options.bit_depth}"

    outputs = []
    for name, image in images.items():
        with prefix_errors_with_path(name):
            path = _validate_output_path(name, inputs)
            output_format = get_format_for_suffix(path.suffix)
            options.check_format(output_format)
            values = _validate_image(image)
            output_format.check_shape(values.shape)
            writer = output_format.get_writer()
            header = _build_header(values, writer, dtype, source, linear)
            is_private = Path(name) in map(Path, private)
            metadata = _build_metadata(source, writer, options, is_private, provenance)
            is_lossless = header.is_lossless and options.quality is None
            header = replace(header, metadata=metadata, is_lossless=is_lossless)
            pixels = _encode_pixels(values, header, source, linear, is_private)
        outputs.append(_Output(path, writer, header, pixels, options.quality or DEFAULT_QUALITY))

    paths = [output.path for output in outputs]
    with (
        _prefix_os_errors(paths[0]),
        atomic_paths(paths, mode=get_common_mode(inputs)) as temporary_paths,
    ):
        for temporary_path in temporary_paths:
            restrict_group_permissions(temporary_path, inputs)
        thread_map(lambda job: job[0].write(job[1]), zip(outputs, temporary_paths, strict=True))


class _Source(ImageFile):
    """The photo that outputs inherit from. Its pixels are decoded once, and only if needed."""

    def __init__(self, path: PathLike) -> None:
        with prefix_errors_with_path(path):
            super().__init__(path)

    @functools.cached_property
    def pixels(self) -> np.ndarray:
        with prefix_errors_with_path(self.path):
            return self.read_pixels()


class _Output(NamedTuple):
    path: Path
    writer: Writer
    header: Header
    pixels: np.ndarray
    quality: int

    def write(self, temporary_path: Path) -> None:
        with prefix_errors_with_path(self.path), temporary_path.open("wb") as file:
            try:
                self.writer.write(file, self.pixels, self.header, self.quality)
            except (RuntimeError, ValueError) as error:
                raise InputError(f"this format cannot hold the image ({error})") from error


@contextmanager
def _prefix_os_errors(path: Path) -> Iterator[None]:
    """`prefix_errors_with_path` for `OSError` alone: an `InputError` names its file already."""
    try:
        yield
    except OSError:
        with prefix_errors_with_path(path):
            raise


def _validate_output_path(name: PathLike, inputs: list[Path]) -> Path:
    path = Path(name).expanduser()
    if not path.parent.is_dir():
        raise InputError("there is no such directory")
    if path.exists() and any(map(path.samefile, inputs)):
        raise InputError("this is the original photo, which is never overwritten")
    check_replaceable(path)
    return path


def _validate_image(image: ArrayLike) -> np.ndarray:
    values = np.asarray(image)
    if values.ndim < 2 or values.shape[2:] not in ((), (3,)) or not values.size:
        raise InputError(f"image must have shape (rows, cols[, 3]), got {values.shape}")
    if values.dtype.kind != "f":
        raise InputError(f"image must contain floats with white = 1, got {values.dtype}")
    return np.atleast_3d(values)


def _build_header(
    values: np.ndarray,
    writer: Writer,
    dtype: DTypeLike | None,
    source: _Source | None,
    linear: bool,
) -> Header:
    """Return as much of `source`'s header, except metadata, as `values` and `writer` allow."""
    rows, cols, channel_count = values.shape
    model: ColourModel = "GRAY" if channel_count == 1 and "GRAY" in writer.models else "RGB"
    candidates = (source.header.dtype, UINT16, UINT8) if source else (writer.default_dtype,)
    if dtype is None:
        dtype = next(candidate for candidate in candidates if candidate in writer.dtypes)
    dtype = np.dtype(dtype)
    if dtype not in writer.dtypes:
        choices = " or ".join(map(str, writer.dtypes))
        raise InputError(f"dtype must be {choices} for this format, got {dtype}")
    if source is None:
        return Header(rows, cols, model, dtype)

    original = source.header
    if original.model == "CMYK" and model == "RGB" and "CMYK" in writer.models:
        model = "CMYK"
    # Viewers that ignore profiles would show a raw photo's linear values far too dark.
    keeps_profile = model == original.model and (
        linear or (source.format is not RAW and can_encode(original))
    )
    return Header(
        rows,
        cols,
        model,
        dtype,
        has_alpha=original.has_alpha
        and writer.has_alpha
        and original.upright_shape == (rows, cols),
        icc=original.icc if keeps_profile else None,
        is_lossless=original.is_lossless,
    )


def _build_metadata(
    source: _Source | None,
    writer: Writer,
    options: WriteOptions,
    is_private: bool,
    provenance: str | None,
) -> Metadata:
    metadata = Metadata()
    if source:
        keep_location = options.keep_location
        metadata = filter_metadata(source.header, private=is_private, keep_location=keep_location)
        if source.format.writer is not writer:
            metadata = replace(metadata, native=())
    return metadata if provenance is None else add_provenance(metadata, provenance)


def _encode_pixels(
    values: np.ndarray, header: Header, source: _Source | None, linear: bool, is_private: bool
) -> np.ndarray:
    encoding = get_colour_encoding(header, linear=linear)
    channel_count = CHANNEL_COUNTS[header.model]
    values = np.broadcast_to(values, (header.rows, header.cols, header.channel_count))
    has_same_encoding = source is not None and _has_same_encoding(source.header, header)
    # If encoding does not invert decoding, unchanged pixels are copied from the source.
    copies_unchanged = has_same_encoding and not encoding.is_invertible
    original = source.pixels if source and (copies_unchanged or header.has_alpha) else None

    def encode_chunk(rows: slice) -> np.ndarray:
        check_finite(values[rows])
        encoded = encoding.encode(values[rows])
        if original is None:
            return encoded
        original_colours = original[rows, :, :channel_count]
        if copies_unchanged:
            difference = np.abs(encoding.decode(original_colours) - values[rows])
            is_unchanged = (difference <= _FLOAT32_TOLERANCE).all(axis=2, keepdims=True)
            encoded = np.where(is_unchanged, original_colours, encoded)
        if not header.has_alpha:
            return encoded
        alpha = original[rows, :, -1:]
        if has_same_encoding and not is_private:
            # `read_image` replaced the colours under alpha 0, and a lossless copy restores them.
            encoded = np.where(alpha > 0, encoded, original_colours)
        if alpha.dtype != header.dtype:
            alpha = quantise_samples(normalise_samples(alpha), header.dtype)
        return np.dstack([encoded, alpha])

    shape = header.rows, header.cols, channel_count + header.has_alpha
    return fill_in_chunks(np.empty(shape, header.dtype), encode_chunk)


def _has_same_encoding(original: Header, header: Header) -> bool:
    """Return whether `original` is lossless and its samples mean the same under `header`."""
    layouts = [
        (each.upright_shape, each.model, each.dtype, each.icc) for each in (original, header)
    ]
    return original.is_lossless and layouts[0] == layouts[1]
