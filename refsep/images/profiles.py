"""ICC profiles for the colour spaces that files specify without embedding a profile."""

from collections.abc import Sequence

import imagecodecs
import numpy as np

from refsep.images.header import ColourModel
from refsep.utils.errors import InputError

# The x and y chromaticities of white, red, green and blue.
REC709 = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
_SMPTE_170 = (0.3127, 0.329, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07)

# Coding-independent code points (CICP) of ITU-T H.273, which AVIF, HEIC, JPEG XL and PNG share.
_UNSPECIFIED = 2
_PRIMARIES = {
    1: REC709,
    _UNSPECIFIED: REC709,
    4: (0.31, 0.316, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),  # NTSC 1953
    5: (0.3127, 0.329, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),  # Rec. 601, 625 lines
    6: _SMPTE_170,  # Rec. 601, 525 lines
    7: _SMPTE_170,
    8: (0.31, 0.316, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),  # film
    9: (0.3127, 0.329, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),  # Rec. 2020
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),  # DCI P3
    12: (0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),  # Display P3
    22: (0.3127, 0.329, 0.63, 0.34, 0.295, 0.605, 0.155, 0.077),  # EBU 3213
}
# None selects the sRGB curve, which viewers also apply to the video curves.
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0} | dict.fromkeys((1, _UNSPECIFIED, 6, 7, 11, 12, 13, 14, 15))
_HDR_CURVES = {16: "PQ", 18: "HLG"}


def build_profile(
    model: ColourModel, chromaticities: Sequence[float] = REC709, gamma: float | None = None
) -> bytes | None:
    """Return a profile with the exponent `gamma`, or else the sRGB curve. None stands for sRGB."""
    if gamma is None and np.allclose(chromaticities, REC709, atol=1e-3):
        return None
    return imagecodecs.cms_profile(
        "gray" if model == "GRAY" else "rgb",
        whitepoint=chromaticities[:2],
        primaries=None if model == "GRAY" else chromaticities[2:],
        gamma=gamma,
        transferfunction="srgb" if gamma is None else None,
    )


def build_cicp_profile(model: ColourModel, primaries: int, transfer: int) -> bytes | None:
    """Return the profile for the H.273 code points `primaries` and `transfer`."""
    check_transfer_curve(transfer)
    # Encoders that leave a code point unset write the reserved value 0.
    primaries, transfer = primaries or _UNSPECIFIED, transfer or _UNSPECIFIED
    if primaries not in _PRIMARIES or transfer not in _GAMMAS:
        raise InputError(
            f"the colour space with H.273 primaries {primaries} and transfer {transfer} "
            "is not supported: export the photo as a 16-bit or float TIFF"
        )
    return build_profile(model, _PRIMARIES[primaries], _GAMMAS[transfer])


def check_transfer_curve(transfer: int | None) -> None:
    """Raise `InputError` if the H.273 code point `transfer` is an HDR curve."""
    if transfer in _HDR_CURVES:
        raise InputError(
            f"the photo has the HDR tone curve {_HDR_CURVES[transfer]}, which is not supported: "
            "export it as a 16-bit or float TIFF"
        )


def matches_colour_model(icc: bytes, model: ColourModel) -> bool:
    """Return whether `icc` is for `model`. Editors leave RGB profiles on grey images."""
    if not imagecodecs.cms_check(icc):
        raise InputError("the colour profile is damaged")
    return icc[16:20].rstrip() == model.encode()


LINEAR_REC709 = imagecodecs.cms_profile("linearrgb")
ADOBE_RGB = imagecodecs.cms_profile("adobergb")
