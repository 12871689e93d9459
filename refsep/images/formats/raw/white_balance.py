"""Converting a DNG's white chromaticity to camera values, as in chapter 6 of its specification."""

import numpy as np
from PIL.ExifTags import Base

from refsep.images.header import Tags

# Correlated colour temperatures in kelvin, by EXIF light source.
_TEMPERATURES = {
    **dict.fromkeys((3, 17), 2856),  # tungsten, standard light A
    **dict.fromkeys((1, 4, 9, 20), 5503),  # daylight, flash, fine weather, D55
    **dict.fromkeys((10, 21), 6504),  # cloudy, D65
    **dict.fromkeys((11, 22), 7504),  # shade, D75
    **{2: 4150, 12: 6400, 13: 5050, 14: 4150, 15: 3525, 16: 2925},  # fluorescent lamps
    **{18: 4874, 19: 6774, 23: 5003, 24: 3200},  # standard lights B and C, D50, studio tungsten
}
_CALIBRATIONS = (
    (Base.CalibrationIlluminant1, Base.ColorMatrix1, Base.CameraCalibration1),
    (Base.CalibrationIlluminant2, Base.ColorMatrix2, Base.CameraCalibration2),
)


def compute_camera_neutral(tags: Tags) -> np.ndarray:
    """Return the `AsShotNeutral` that corresponds to the `AsShotWhiteXY` in `tags`."""
    x, y = map(float, tags[Base.AsShotWhiteXY])
    colour_matrices, calibrations, temperatures = [], [], []
    for illuminant_tag, matrix_tag, calibration_tag in _CALIBRATIONS:
        if matrix_tag in tags:
            colour_matrices.append(np.array(tags[matrix_tag], float).reshape(-1, 3))
            identity = np.eye(len(colour_matrices[-1]))
            calibration = np.array(tags.get(calibration_tag, identity), float)
            calibrations.append(calibration.reshape(identity.shape))
            temperatures.append(_TEMPERATURES.get(tags.get(illuminant_tag, 0), 0))

    # Two calibrations are interpolated linearly in inverse temperature.
    weights = [1.0, 0.0][: len(temperatures)]
    if len(set(temperatures)) == 2 and all(temperatures):
        first, second, white = 1 / np.array([*temperatures, _estimate_temperature(x, y)])
        weight = np.clip((white - second) / (first - second), 0, 1)
        weights = [weight, 1 - weight]
    calibration, colour_matrix = (
        np.average(matrices, axis=0, weights=weights)
        for matrices in (calibrations, colour_matrices)
    )
    analog_balance = np.array(tags.get(Base.AnalogBalance, 1), float)
    neutral = analog_balance * (calibration @ colour_matrix @ [x / y, 1, (1 - x - y) / y])
    return neutral / neutral.max()


def _estimate_temperature(x: float, y: float) -> float:
    """Return the correlated colour temperature in kelvin, by McCamy's cubic."""
    n = (x - 0.332) / (y - 0.1858)
    return float(np.polyval([-449, 3525, -6823.3, 5520.33], n))
