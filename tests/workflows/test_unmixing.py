from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import ExifTags, Image

from refsep import read_image, unmix, write_image
from refsep.images import encode_for_display
from refsep.workflows import read_captures

TRANSMISSION = skimage.data.camera()[100:260, 150:350] / 255
REFLECTION = skimage.data.coins()[:160, :200] / 255


def make_capture(reflection_gain):
    return 0.5 * TRANSMISSION**2.2 + reflection_gain * REFLECTION**2.2


def make_exposure_tags(exposure_time):
    tags = ExifTags.Base
    return {tags.ExposureTime: exposure_time, tags.FNumber: 2.0, tags.ISOSpeedRatings: 100}


@pytest.fixture
def pair(tmp_path):
    write_image(tmp_path / "a.tif", make_capture(0.1))
    write_image(tmp_path / "b.tif", make_capture(0.4))
    return "a.tif", "b.tif"


@pytest.mark.parametrize(
    ("method", "is_encoded"), [("gradient", False), ("ica", True), ("kica", True)]
)
def test_published_methods_get_encoded_values(run_command, pair, method, is_encoded):
    status, output, _ = run_command("unmix", *pair, "--method", method, "-o", "out")
    assert status == 0 and output.split() == ["out/a.transmission.tif", "out/a.reflection.tif"]
    expected = unmix([read_image(path, linear=is_encoded) for path in pair], method=method)
    for path, layer in zip(output.split(), expected.in_shot_units(), strict=True):
        np.testing.assert_allclose(read_image(path, linear=is_encoded), layer.clip(0, 1), atol=5e-5)


def test_a_mosaic_gives_layers_of_half_its_size(run_command):
    mosaic = np.empty((320, 400))
    for (row, col), reflection_gain in zip(np.ndindex(2, 2), (0.05, 0.25, 0.25, 0.45), strict=True):
        mosaic[row::2, col::2] = make_capture(reflection_gain)
    write_image("m.tif", mosaic, linear=True)
    assert run_command("unmix", "m.tif", "--mosaic", "--linear", "-o", "out").status == 0
    transmission = read_image("out/m.transmission.tif", linear=True)
    assert np.corrcoef(transmission.ravel(), TRANSMISSION.ravel() ** 2.2)[0, 1] > 0.98


def test_note_is_printed(run_command, pair, monkeypatch):
    def unmix_with_note(*captures, **options):
        return replace(unmix(*captures, **options), note="the model does not fit")

    monkeypatch.setattr("refsep.workflows.unmixing.unmix", unmix_with_note)
    status, _, errors = run_command("unmix", *pair, "-o", "out")
    assert (status, errors) == (0, ["refsep: the model does not fit"])


def test_invalid_capture_sets_are_rejected(run_failing, pair):
    write_image("small.tif", TRANSMISSION[:100])
    assert "two" in run_failing("unmix", "a.tif", "-o", "out")
    assert "size" in run_failing("unmix", "a.tif", "small.tif", "-o", "out")
    assert "c.tif: no such file" in run_failing("unmix", "a.tif", "c.tif", "-o", "out")
    assert "give one photo" in run_failing("unmix", *pair, "--mosaic", "-o", "out")
    Path("b.tif").rename("a.reflection.tif")
    assert "one of the inputs" in run_failing("unmix", "a.tif", "a.reflection.tif", "-o", ".")


def test_capture_count_is_checked_before_decoding(run_failing, pair, monkeypatch):
    monkeypatch.setattr("refsep.workflows.unmixing.read_image", None)
    assert "64" in run_failing("unmix", *pair * 35)


def test_result_is_replaced_only_by_the_same_captures(
    run_command, run_failing, pair, separation_calls
):
    write_image("c.tif", make_capture(0.3))
    assert run_command("unmix", *pair, "-o", "out").status == 0
    assert "another photo or command" in run_failing("unmix", "a.tif", "c.tif", "-o", "out")
    assert "another photo or command" in run_failing("separate", "a.tif", "-o", "out")
    assert run_command("unmix", *pair, "-o", "out", "--method", "ica").status == 0


def test_wildcard_ignores_the_layers_of_an_earlier_run(run_command, pair):
    first_result = run_command("unmix", "*.tif", "-o", ".")
    assert first_result.status == 0 and run_command("unmix", "*.tif", "-o", ".") == first_result


def test_exposures_are_read_only_if_every_capture_has_one(pair, tmp_path):
    paths = [tmp_path / "a.jpg", tmp_path / "b.jpg"]
    for path, exposure_time in zip(paths, (0.01, 0.02), strict=True):
        exif = Image.Exif()
        exif[ExifTags.IFD.Exif] = make_exposure_tags(exposure_time)
        Image.new("L", (16, 16)).save(path, exif=exif)
    first, second = read_captures(paths).exposures
    assert second == pytest.approx(2 * first)
    assert read_captures([paths[0], tmp_path / pair[0]]).exposures is None


def test_annotate_option_opens_the_transmission(run_command, pair, monkeypatch):
    calls = []
    monkeypatch.setattr("refsep.widgets.annotator.server.serve", lambda p, **_: calls.append(p))
    assert run_command("unmix", *pair, "--annotate").status == 0
    assert calls == [(Path("separated/a.transmission.tif"),)]


@pytest.mark.parametrize("orientation", [3, 6])
def test_tags_and_exif_exposure_do_not_change_the_transmission(run_command, orientation):
    # The camera gave the less reflective capture twice the exposure, so it is the brighter.
    for name, gain, exposure_time, tag in (("a", 0.1, 1.6, 1), ("b", 0.4, 0.8, orientation)):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = tag
        exif[ExifTags.IFD.Exif] = make_exposure_tags(exposure_time)
        pixels = encode_for_display(exposure_time * make_capture(gain))
        Image.fromarray(pixels).save(f"{name}.png", exif=exif)
    status, output, errors = run_command("unmix", "a.png", "b.png")
    assert (status, errors) == (0, [])
    actual = np.atleast_3d(read_image(output.split()[0]))[..., 0]
    assert np.corrcoef(actual.ravel(), TRANSMISSION.ravel() ** 2.2)[0, 1] > 0.99


def test_grey_file_of_a_colour_mosaic_gives_colour_layers(run_command):
    transmission = (skimage.data.coffee()[:320, :400] / 255) ** 2.2
    reflection = (skimage.data.astronaut()[:320, :400] / 255) ** 2.2
    rows, cols = np.indices((320, 400))
    gains = np.array([[0.05, 0.25], [0.25, 0.45]])[rows % 2, cols % 2, None]
    mosaic = (0.5 * transmission + gains * reflection)[rows, cols, rows // 2 % 2 + cols // 2 % 2]
    write_image("m.tif", mosaic, linear=True)
    assert run_command("unmix", "m.tif", "--mosaic", "--linear").status == 0
    actual = read_image("separated/m.transmission.tif", linear=True)
    expected = transmission.reshape(160, 2, 200, 2, 3).mean(axis=(1, 3))
    assert np.corrcoef(actual.ravel(), expected.ravel())[0, 1] > 0.97
