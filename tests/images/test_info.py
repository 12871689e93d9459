"""Headers, thumbnails and stored orientation."""

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import IFDRational

from refsep import read_image
from refsep.images import (
    CaptureExposure,
    apply_orientation,
    encode_for_display,
    read_image_info,
    read_thumbnail,
)
from refsep.images.metadata.exposure import parse_exposure
from refsep.images.orientation import undo_orientation
from refsep.images.profiles import ADOBE_RGB


@pytest.fixture(params=[".jpg", ".png"])
def photo(request, tmp_path):
    exif = Image.Exif()
    exif[Base.Orientation] = 6
    exif[IFD.Exif] = {
        Base.ExposureTime: IFDRational(1, 100),
        Base.FNumber: IFDRational(2),
        Base.ISOSpeedRatings: 800,
        Base.WhiteBalance: 0,
    }
    ramps = np.indices((200, 250)).transpose(1, 2, 0)[..., [0, 1, 0]].astype(np.uint8)
    path = tmp_path / f"photo{request.param}"
    Image.fromarray(ramps).save(path, exif=exif, icc_profile=ADOBE_RGB)
    return path


def test_info_describes_the_result_of_read_image(photo):
    info, image = read_image_info(photo), read_image(photo)
    assert (*info.shape, info.channel_count) == image.shape
    assert info.byte_count == image.nbytes
    assert info.exposure == CaptureExposure(0.01, 2, 800, auto_white_balance=True)
    assert info.exposure.relative_exposure == pytest.approx(2)
    stored = read_image(photo, upright=False)
    assert stored.shape[:2] == info.stored_shape == (200, 250)
    np.testing.assert_allclose(apply_orientation(stored, info.orientation), image, atol=1e-6)


def test_thumbnail_matches_the_downsampled_image(photo):
    expected = Image.fromarray(encode_for_display(read_image(photo))).resize((16, 20))
    assert np.abs(read_thumbnail(photo, 20) - np.asarray(expected, int)).mean() < 3


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({}, None),
        ({Base.ExposureTime: IFDRational(0, 0)}, None),
        ({Base.ExposureTime: "fast"}, None),
        ({Base.ExposureTime: 0, Base.ShutterSpeedValue: 0}, None),
        ({Base.ExposureTime: 0.5, Base.ISOSpeedRatings: (100, 0)}, 50),
        ({IFD.Exif: {Base.ShutterSpeedValue: 3, Base.ApertureValue: 2}}, 1 / 32),
    ],
)
def test_relative_exposure(tags, expected):
    assert parse_exposure(tags).relative_exposure == expected


@pytest.mark.parametrize("orientation", range(1, 9))
def test_undo_orientation_inverts_apply_orientation(orientation):
    pixels = np.arange(6).reshape(2, 3)
    actual = undo_orientation(apply_orientation(pixels, orientation), orientation)
    np.testing.assert_array_equal(actual, pixels)
