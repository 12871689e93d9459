"""The public collection of sample files."""

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from refsep import InputError, read_image, write_image
from refsep.images import READABLE_SUFFIXES, get_output_suffix
from refsep.images.reading import ImageFile

pytest.importorskip("rawpy")
pytest.importorskip("pi_heif")


def test_every_sample_round_trips(formats_directory, tmp_path):
    photos = [
        path for path in formats_directory.rglob("*") if path.suffix.lower() in READABLE_SUFFIXES
    ]
    assert len(photos) > 30
    for photo in photos:
        image = read_image(photo)
        write_image(copy := tmp_path / f"copy{get_output_suffix(photo)}", image, like=photo)
        before, after = ImageFile(photo), ImageFile(copy)
        assert after.header.dtype == before.header.dtype, photo
        if before.header.is_lossless and before.format.writer:
            assert np.array_equal(after.read_pixels(), before.read_pixels()), photo
        else:
            assert np.abs(read_image(copy) - image).mean() < 0.002, photo


@pytest.mark.parametrize(
    "name", ["heic/RGB_10__128x128.heif", "raw/colorchart.dng", "raw/RAW_KODAK_DC50.KDC"]
)
def test_truncated_samples_are_refused(formats_directory, tmp_path, name):
    data = (formats_directory / name).read_bytes()
    (truncated := tmp_path / name.partition("/")[2]).write_bytes(data[: len(data) * 3 // 4])
    with pytest.raises(InputError, match="truncated"):
        read_image(truncated)


def test_png_gammas_give_equal_linear_values(formats_directory):
    steep, linear = (
        read_image(formats_directory / f"pngsuite/g{gamma}n2c08.png") for gamma in ("03", "10")
    )
    assert np.median(np.abs(steep - linear)) < 0.003


def test_a_phone_photo_is_upright_and_keeps_its_capture_date(formats_directory, tmp_path):
    photo = formats_directory / "heic/arrow.heic"
    image = read_image(photo)
    assert image.shape == (4032, 3024, 3)
    write_image(copy := tmp_path / "copy.png", image[::64, ::64], like=photo)
    with Image.open(copy) as pillow_image:
        assert Base.Orientation not in pillow_image.getexif()
        assert Base.DateTimeOriginal in pillow_image.getexif().get_ifd(IFD.Exif)
