"""The exposure settings that EXIF records."""

import math
from contextlib import suppress
from dataclasses import dataclass

from PIL.ExifTags import IFD, Base

from refsep.images.header import Tags


@dataclass(frozen=True)
class CaptureExposure:
    """A photo's exposure settings, with `time` in seconds. A setting not recorded is None."""

    time: float | None = None
    f_number: float | None = None
    iso: float | None = None
    auto_white_balance: bool | None = None
    auto_exposure: bool | None = None

    @property
    def relative_exposure(self) -> float | None:
        """`time * iso / f_number**2`, or None without `time`. Other missing settings count as 1."""
        return self.time and self.time * (self.iso or 1) / (self.f_number or 1) ** 2


def parse_exposure(tags: Tags) -> CaptureExposure:
    """Return the settings in the Exif directory or, failing that, in the main directory."""
    tags = tags | tags.get(IFD.Exif, {})
    return CaptureExposure(
        _get_setting(tags, Base.ExposureTime, Base.ShutterSpeedValue, apex_exponent=-1),
        _get_setting(tags, Base.FNumber, Base.ApertureValue, apex_exponent=0.5),
        _get_setting(tags, Base.ISOSpeedRatings),
        tags[Base.WhiteBalance] == 0 if Base.WhiteBalance in tags else None,
        tags[Base.ExposureMode] != 1 if Base.ExposureMode in tags else None,
    )


def _get_setting(
    tags: Tags, tag: int, apex_tag: int | None = None, apex_exponent: float = 1
) -> float | None:
    """Return the positive value of `tag` or, if it is absent, of its logarithmic `apex_tag`."""
    with suppress(ArithmeticError, LookupError, TypeError, ValueError):
        if tag in tags or apex_tag is None:
            value = float(tags[tag][0] if isinstance(tags[tag], tuple) else tags[tag])
        else:
            value = 2 ** (apex_exponent * float(tags[apex_tag]))
        if 0 < value < math.inf:
            return value
    return None
