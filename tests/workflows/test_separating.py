import json
import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import refsep
from refsep import Exposure, Haze, load_annotations, load_prior, read_image, save_annotations
from refsep.guided.photo import Photo
from refsep.images import read_image_info
from refsep.utils.paths import PRETRAINED_DIRECTORY
from refsep.workflows import (
    AnnotationStore,
    ExportOptions,
    PhotoStatus,
    SeparationBatch,
    export_photo,
    separate_photos,
)

GPS_TAG = 0x8825


def list_names(directory="out"):
    return sorted(path.name for path in Path(directory).iterdir())


@pytest.mark.parametrize("linear", [False, True])
def test_files_hold_the_rendered_transmission_and_the_reflection(run_command, write_photo, linear):
    image = read_image(photo := write_photo("café 1.TIF"), linear=linear)
    annotations = [refsep.Stroke([(10, 30), (40, 60)], "reflection", 10), Exposure(1)]
    save_annotations("café 1.refsep.json", annotations, image)
    status, output, errors = run_command("separate", photo, "-o", "new/out", *["--linear"] * linear)
    assert (status, errors) == (0, [])
    paths = output.splitlines()
    assert paths == ["new/out/café 1.transmission.TIF", "new/out/café 1.reflection.TIF"]
    layers = refsep.separate(image, annotations)
    expected_layers = refsep.render_transmission(layers, annotations), layers.reflection
    for path, expected in zip(paths, expected_layers, strict=True):
        np.testing.assert_allclose(read_image(path, linear=linear), expected, atol=5e-5)


def test_photo_without_annotations_gets_the_automatic_result(run_command, write_photo):
    photo = write_photo("a.tif", dtype=np.float32)
    assert run_command("separate", photo).status == 0
    expected = refsep.separate(read_image(photo)).transmission
    np.testing.assert_allclose(read_image("separated/a.transmission.tif"), expected, atol=1e-6)
    assert list_names(".") == ["a.tif", "separated"]


def test_options_reach_the_separation(run_command, write_photo):
    photo = write_photo("a.tif", annotated=True, dtype=np.float32)
    Path("a.refsep.json").rename("marks.json")
    prior_path = PRETRAINED_DIRECTORY / "gmm50.npz"
    options = "--method", "gmm-c", "--reflection-share", 0.5, "--prior", prior_path
    assert run_command("separate", photo, "-a", "marks.json", "-o", "out", *options).status == 0
    expected = refsep.separate(
        read_image(photo),
        load_annotations("marks.json"),
        method="gmm-c",
        reflection_share=0.5,
        prior=load_prior(50),
    )
    np.testing.assert_allclose(read_image("out/a.reflection.tif"), expected.reflection, atol=1e-6)


def test_batch_continues_and_lists_its_failures(run_command, write_photo, separation_calls):
    write_photo("a.jpg"), write_photo("c.png")
    Path("b.jpg").write_text("no photo")
    paths = "a.jpg", "b.jpg", "c.png", "d.jpg", "a.jpg"
    status, _, errors = run_command("separate", *paths, "-o", "out", "--scene-only")
    assert status == 1
    assert len(errors) == 3 and errors[2] == "refsep: 2 of 4 photos failed: b.jpg, d.jpg"
    assert list_names() == ["a.transmission.jpg", "c.transmission.png"]


@pytest.mark.parametrize("argument", [".", "*.png"])
def test_second_run_skips_results_and_ignores_its_own_outputs(
    run_command, write_photo, separation_calls, argument
):
    write_photo("a.png"), write_photo("b.png", 1, annotated=True)
    run_command("separate", argument, "-o", ".")
    names = list_names(".")
    status, output, errors = run_command("separate", argument, "-o", ".")
    assert (status, errors) == (0, ["refsep: skipped 2 of 2: already up to date"])
    assert len(output.splitlines()) == (0 if argument == "." else 4)
    assert len(separation_calls) == 2 and list_names(".") == names


def test_only_a_changed_input_or_option_is_separated_again(
    run_command, write_photo, separation_calls
):
    def count_separations(*options):
        separation_calls.clear()
        assert run_command("separate", "trip", *options).status == 0
        return len(separation_calls)

    photo, _ = write_photo("old/a.png"), write_photo("old/b.png", 1)
    run_command("separate", "old")
    photo = Path("old").rename("trip") / photo.name
    os.utime(photo, (0, 0))
    assert count_separations() == count_separations("--scene-only") == 0
    refsep.write_image(photo, read_image(photo) / 2)
    assert count_separations() == 1
    save_annotations("trip/a.refsep.json", [Haze(0.1)], read_image(photo))
    assert count_separations() == 1
    Path("trip/separated/b.reflection.png").unlink()
    assert count_separations() == 1
    assert count_separations("--overwrite") == count_separations("--bit-depth", 16) == 2


def test_up_to_date_batch_decodes_no_photo(write_photo, separation_calls, monkeypatch):
    expected = separate_photos(write_photo("a.png", annotated=True).parent)
    monkeypatch.setattr("refsep.workflows.separating.read_image", None)
    assert separate_photos(list(expected)) == expected


def test_status_follows_annotations_and_exports(write_photo, separation_calls):
    photo = Photo(read_image(path := write_photo("a.png")))
    store, batch = AnnotationStore(path, photo.image), SeparationBatch([path])
    assert batch.get_status(path) == PhotoStatus(False, False, False)
    batch.separate(path)
    assert batch.get_status(path) == PhotoStatus(False, True, True)
    annotations = store.update(lambda _: [Haze(0.1)])
    assert batch.get_status(path) == PhotoStatus(True, True, False)
    export_photo(store, photo, annotations)
    assert batch.get_status(path) == PhotoStatus(True, True, True)
    export_photo(store, photo, [Haze(0.2)])  # Not the saved annotations.
    assert batch.get_status(path) == PhotoStatus(True, True, False)


def test_array_photo_is_exported_as_tiff(tmp_path, demo_photo, separation_calls):
    photo = Photo(demo_photo.image[:40, :40])
    store = AnnotationStore(tmp_path / "array-0", photo.image)
    for annotations in ([], [Haze(0.1)]):
        paths = export_photo(store, photo, annotations)
    assert [path.name for path in paths] == ["array-0.transmission.tif", "array-0.reflection.tif"]


def test_command_and_python_export_options_give_the_same_file(
    run_command, write_photo, separation_calls
):
    exif = Image.Exif()
    exif[GPS_TAG] = {1: "N"}
    with Image.open(write_photo("a.png")) as image:
        image.save("b.jpg", exif=exif)
    run_command("separate", "b.jpg", "-o", "default")
    flags = "--scene-only", "--format", "JPG", "--quality", 60, "--no-location"
    run_command("separate", "b.jpg", "-o", "cli", *flags)
    options = ExportOptions(scene_only=True, format="jpeg", quality=60, keep_location=False)
    ((path,),) = separate_photos("b.jpg", "python", options=options).values()
    assert path.read_bytes() == Path("cli/b.transmission.jpg").read_bytes()
    for name, has_location in [
        ("default/b.transmission.jpg", True),
        ("default/b.reflection.jpg", False),
        (path, False),
    ]:
        with Image.open(name) as image:
            assert bool(image.getexif().get_ifd(GPS_TAG)) == has_location
    output = run_command("separate", "b.jpg", "--bit-depth", 16).output
    assert read_image_info(output.splitlines()[0]).dtype == np.uint16


def test_home_directory_is_expanded(run_command, write_photo, separation_calls, monkeypatch):
    home = write_photo("home/a [1].png").parent
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(home))
    assert run_command("separate", "~/a [1]*", "--output=~/out").status == 0
    assert list_names(home / "out") == ["a [1].reflection.png", "a [1].transmission.png"]


def test_explicit_annotation_file_applies_to_a_series(run_command, demo_photo):
    for index in range(2):
        frame = demo_photo.image[200 + 2 * index :, 300 + 2 * index :][:160, :240]
        refsep.write_image(f"frame{index}.png", frame)
    image = read_image("frame0.png")
    save_annotations("marks.json", refsep.candidates(image, 100, 40, n=1), image)
    assert run_command("separate", ".", "-a", "marks.json").status == 0
    root = json.loads(Path("marks.json").read_text())
    root |= {"version": 1, "image": {"rows": 160, "cols": 240}}
    Path("marks.json").write_text(json.dumps(root))
    assert run_command("separate", ".", "-a", "marks.json").status == 0


def test_invalid_photo_is_rejected(run_failing, write_photo):
    assert "a.tif: no such file" in run_failing("separate", "a.tif")
    assert "there are no photos in ." in run_failing("separate", ".")
    photo = write_photo("a.tif")
    photo.write_bytes(photo.read_bytes()[:-100])
    assert "truncated" in run_failing("separate", photo)
    tifffile.imwrite(photo, np.full((48, 64), np.nan, np.float32))
    assert "NaN" in run_failing("separate", photo)
    Image.new("L", (64, 7)).save(photo)
    assert "too small" in run_failing("separate", photo)


def test_invalid_annotations_are_rejected(run_failing, write_photo):
    photo, path = write_photo("a.png", annotated=True), Path("a.refsep.json")
    text = path.read_text()
    assert "made without --linear" in run_failing("separate", photo, "--linear")
    write_photo("a.png", 1)
    assert "another picture" in run_failing("separate", photo)
    path.write_text(text.replace('"version": 2', '"version": 3'))
    assert "newer" in run_failing("separate", photo)
    path.write_text(text[:-20])
    assert "damaged" in run_failing("separate", photo)
    path.unlink()
    path.symlink_to("unmounted/a.json")
    assert "a.refsep.json: no such file" in run_failing("separate", photo)
    path.unlink()
    assert "annotations" in run_failing("separate", photo, "--method", "lw")
    assert "b.json: no such file" in run_failing("separate", photo, "-a", "b.json")


def test_invalid_options_are_rejected(run_failing, write_photo):
    command = "separate", (photo := write_photo("a.png"))
    assert "not a directory" in run_failing(*command, "-o", photo / "out")
    assert "not a refsep prior" in run_failing(*command, "--prior", photo)
    assert "gmm-c" in run_failing(*command, "--prior", PRETRAINED_DIRECTORY / "gmm50.npz")
    assert "between 0 and 1" in run_failing(*command, "--reflection-share", "nan")
    assert "invalid choice" in run_failing(*command, "--method", "magic")
    assert "format" in run_failing(*command, "--format", "gif")
