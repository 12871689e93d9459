"""Conversion between encoded values and linear values with Rec. 709 primaries.

Colours outside that gamut are kept, as values below 0 or above 1.
"""

import functools
from dataclasses import dataclass
from typing import Protocol

import imagecodecs
import numpy as np

from refsep.images.curves import LINEAR, SRGB, Curve, interpolate_curve
from refsep.images.header import CHANNEL_COUNTS, UINT8, ColourModel, Header
from refsep.images.profiles import LINEAR_REC709, matches_colour_model
from refsep.images.samples import (
    fill_in_chunks,
    get_white_level,
    normalise_samples,
    quantise_samples,
)
from refsep.utils.errors import InputError


class ColourEncoding(Protocol):
    """A file's colour encoding. Arrays are `(rows, cols, channels)`, without alpha."""

    @property
    def is_invertible(self) -> bool:
        """Whether `encode(decode(encoded_values))` is always `encoded_values`."""

    def decode(self, encoded_values: np.ndarray) -> np.ndarray: ...

    def encode(self, linear_values: np.ndarray) -> np.ndarray: ...


def get_colour_encoding(header: Header, *, linear: bool) -> ColourEncoding:
    """Return the file's encoding. Without a profile, integers are sRGB and floats are linear."""
    if header.icc and not linear and matches_colour_model(header.icc, header.model):
        return _fit_profile_encoding(header.icc, header.model, header.dtype)
    curve = LINEAR if linear or header.dtype.kind == "f" else SRGB
    encoding = CurveEncoding(curve, header.dtype)
    return CmykEncoding(encoding) if header.model == "CMYK" else encoding


def can_encode(header: Header) -> bool:
    """Return whether `header.icc` is usable for output. Scanner profiles may be input-only."""
    if not header.icc or not matches_colour_model(header.icc, header.model):
        return False
    black = np.zeros((1, 1, 1 if header.model == "GRAY" else 3), np.float32)
    try:
        get_colour_encoding(header, linear=False).encode(black)
    except InputError:
        return False
    return True


def encode_for_display(image: np.ndarray, *, linear: bool = False) -> np.ndarray:
    """Return `image` as 8-bit sRGB or, if `linear`, quantised to 8 bits. The shape is kept."""
    encode = CurveEncoding(LINEAR if linear else SRGB, UINT8).encode
    return fill_in_chunks(np.empty(image.shape, UINT8), lambda rows: encode(image[rows]))


@dataclass(frozen=True, eq=False)
class CurveEncoding:
    """One transfer curve, then the matrix `primaries` (one row per primary)."""

    curve: Curve
    dtype: np.dtype
    primaries: np.ndarray | None = None

    @property
    def is_invertible(self) -> bool:
        if self.dtype.kind == "f":
            return self.curve is LINEAR and self.primaries is None and self.dtype.itemsize <= 4
        # Smaller steps are below the float32 rounding error of the matrix product.
        return bool(np.diff(_build_decoding_table(self.curve, self.dtype)).min() > 1e-6)

    def decode(self, encoded_values: np.ndarray) -> np.ndarray:
        if self.dtype.kind == "f":
            linear_values = self.curve.decode(encoded_values).astype(np.float32)
        else:
            linear_values = _build_decoding_table(self.curve, self.dtype).take(encoded_values)
        return (
            linear_values
            if self.primaries is None
            else linear_values @ self.primaries.astype(np.float32)
        )

    def encode(self, linear_values: np.ndarray) -> np.ndarray:
        if self.primaries is not None:
            linear_values = linear_values @ np.linalg.inv(self.primaries).astype(np.float32)
        if self.dtype.kind == "f" or self.curve is LINEAR:
            return quantise_samples(self.curve.encode(linear_values), self.dtype)
        table = _build_encoding_table(self.curve, self.dtype)
        index = linear_values.astype(np.float32).clip(0, 1)
        np.sqrt(index, out=index)
        index *= len(table) - 1
        return table.take(index.astype(np.int32), mode="clip")


@functools.lru_cache(maxsize=8)
def _build_decoding_table(curve: Curve, dtype: np.dtype) -> np.ndarray:
    return curve.decode(np.linspace(0, 1, get_white_level(dtype) + 1)).astype(np.float32)


@functools.lru_cache(maxsize=8)
def _build_encoding_table(curve: Curve, dtype: np.dtype) -> np.ndarray:
    """Return encoded values indexed by the square root of the linear value."""
    bin_count = 1 << (16 if dtype == UINT8 else 20)
    bin_centres = (np.arange(bin_count + 1) + 0.5) / bin_count
    return quantise_samples(curve.encode(bin_centres**2), dtype)


@dataclass(frozen=True)
class CmykEncoding:
    """CMYK without a profile: R = (1 - C)(1 - K), and likewise for G and B."""

    rgb: CurveEncoding
    is_invertible = False

    def decode(self, encoded_values: np.ndarray) -> np.ndarray:
        complement = 1 - normalise_samples(encoded_values)
        return self.rgb.curve.decode(complement[..., :3] * complement[..., 3:])

    def encode(self, linear_values: np.ndarray) -> np.ndarray:
        rgb = self.rgb.curve.encode(linear_values.clip(0, 1))
        brightest = rgb.max(axis=2, keepdims=True)
        fractions = np.divide(rgb, brightest, out=np.ones_like(rgb), where=brightest > 0)
        return quantise_samples(1 - np.dstack([fractions, brightest]), self.rgb.dtype)


@dataclass(frozen=True)
class ProfileEncoding:
    """Any ICC profile, evaluated per pixel by Little CMS. Slower than `CurveEncoding`."""

    icc: bytes
    model: ColourModel
    dtype: np.dtype
    is_invertible = False

    @property
    def _full_scale(self) -> int:
        return 100 if self.model == "CMYK" else 1  # Little CMS counts ink in percent

    def decode(self, encoded_values: np.ndarray) -> np.ndarray:
        values = normalise_samples(encoded_values) * self._full_scale
        return _transform_colours(values, self.icc, self.model, LINEAR_REC709, "RGB")

    def encode(self, linear_values: np.ndarray) -> np.ndarray:
        values = _transform_colours(linear_values, LINEAR_REC709, "RGB", self.icc, self.model)
        return quantise_samples(values / self._full_scale, self.dtype)


def _transform_colours(
    values: np.ndarray, icc: bytes, model: ColourModel, new_icc: bytes, new_model: ColourModel
) -> np.ndarray:
    # Paper has no true black: without compensation a print's shadows would read as haze.
    is_cmyk = "CMYK" in (model, new_model)
    try:
        return imagecodecs.cms_transform(
            (values[..., 0] if model == "GRAY" else values).astype(np.float32),
            icc,
            new_icc,
            colorspace=model.lower(),
            outcolorspace=new_model.lower(),
            planar=False,
            outplanar=False,
            intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC,
            flags=imagecodecs.CMS.FLAGS.BLACKPOINTCOMPENSATION if is_cmyk else 0,
        )
    except imagecodecs.CmsError:
        raise InputError("the colour profile is damaged or incomplete") from None


@functools.lru_cache(maxsize=8)
def _fit_profile_encoding(icc: bytes, model: ColourModel, dtype: np.dtype) -> ColourEncoding:
    """Return a `CurveEncoding` if it matches `icc` on test colours, else a `ProfileEncoding`."""
    general = ProfileEncoding(icc, model, dtype)
    if model == "CMYK":
        return general
    ramp = np.linspace(0, 1, 1024)
    greys = general.decode(np.tile(ramp[:, None], (1, 1, CHANNEL_COUNTS[model])))[0, :, 1]
    curve = interpolate_curve(ramp, greys / greys[-1])
    if model == "GRAY":
        return CurveEncoding(curve, dtype)

    primaries = general.decode(np.eye(3)[None])[0].astype(np.float64)
    test_colours = np.random.default_rng(0).random((1, 256, 3))
    if not np.allclose(
        curve.decode(test_colours) @ primaries, general.decode(test_colours), atol=5e-4
    ):
        return general
    # Profiles round their numbers, which must neither tint white nor push sRGB out of [0, 1].
    if np.allclose(primaries, np.eye(3), atol=2e-3):
        return CurveEncoding(curve, dtype)
    return CurveEncoding(curve, dtype, primaries / primaries.sum(axis=0))
