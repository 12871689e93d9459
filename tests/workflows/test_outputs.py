from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import numpy as np
import pytest

from refsep import read_image, write_image
from refsep.workflows import OutputConflictError, SeparationBatch

pytestmark = pytest.mark.usefixtures("separation_calls")


def assert_layers_sum_to(photo, paths):
    np.testing.assert_allclose(sum(map(read_image, paths)), read_image(photo), atol=0.01)


def test_result_of_another_photo_is_replaced_only_with_overwrite(
    run_command, run_failing, write_photo
):
    run_command("separate", write_photo("monday/a.png"), "-o", "out")
    command = "separate", write_photo("tuesday/a.png", 1), "-o", "out"
    assert "result of another photo" in run_failing(*command)
    assert_layers_sum_to("tuesday/a.png", run_command(*command, "--overwrite").output.split())


def test_identical_photo_with_other_annotations_is_another_job(
    run_command, run_failing, write_photo
):
    run_command("separate", write_photo("monday/a.png", annotated=True), "-o", "out")
    assert "another photo" in run_failing("separate", write_photo("tuesday/a.png"), "-o", "out")


def test_same_path_is_the_same_job_only_for_the_same_picture(run_command, run_failing, write_photo):
    command = "separate", (photo := write_photo("card/a.png")), "-o", "out"
    run_command(*command)
    write_image(photo, np.rot90(read_image(photo)))
    assert_layers_sum_to(photo, run_command(*command).output.split())
    write_photo("card/a.png", 1)
    assert "another photo" in run_failing(*command)


@pytest.mark.parametrize("second", ["tuesday/a.png", "tuesday/A.PNG"])
def test_two_photos_of_a_batch_never_share_an_output(run_command, write_photo, second):
    write_photo("monday/a.png"), write_photo(second, 1)
    status, _, errors = run_command("separate", "monday/a.png", second, "-o", "out", "--overwrite")
    assert status == 1 and "which was made from monday/a.png" in errors[0]
    assert_layers_sum_to("monday/a.png", Path("out").iterdir())


def test_photos_with_one_stem_get_distinct_outputs(run_command, write_photo, separation_calls):
    write_photo("c.png"), write_photo("c.tif", 1)
    for _ in range(2):
        for name, base in (("c.png", "c"), ("c.tif", "c.tif")):
            paths = run_command("separate", name, "-o", "out", "--format", "png").output.split()
            assert paths == [f"out/{base}.transmission.png", f"out/{base}.reflection.png"]
            assert_layers_sum_to(name, paths)
    assert len(separation_calls) == 2


def test_file_without_provenance_is_not_replaced(run_failing, write_photo):
    write_photo("out/a.reflection.png")
    assert "no record" in run_failing("separate", write_photo("a.png"), "-o", "out")


def test_output_never_replaces_an_input(run_command, write_photo):
    expected = write_photo("a.reflection.png").read_bytes()
    write_photo("a.png")
    status, _, errors = run_command("separate", ".", "-o", ".", "--overwrite")
    assert status == 1 and "one of the inputs" in errors[0]
    assert Path("a.reflection.png").read_bytes() == expected
    assert not Path("a.transmission.png").exists()


def test_layer_file_named_alone_is_separated(run_command, write_photo):
    path = run_command("separate", write_photo("a.png"), "-o", ".").output.split()[0]
    assert "a.transmission.transmission.png" in run_command("separate", path).output


def test_both_layers_are_written_or_neither(run_failing, write_photo):
    Path("out/a.reflection.png").mkdir(parents=True)
    assert "is a directory" in run_failing("separate", write_photo("a.png"), "-o", "out")


def test_simultaneous_writers_leave_both_layers_of_one(write_photo, tmp_path, monkeypatch):
    photos = [write_photo(f"{index}/a.png", index) for index in range(2)]
    barrier = Barrier(2, timeout=60)

    def render_after_barrier(layers, annotations):
        barrier.wait()  # Both have passed the check that precedes the separation.
        return layers.transmission

    monkeypatch.setattr("refsep.render_transmission", render_after_barrier)
    with ThreadPoolExecutor() as executor:
        futures = [
            executor.submit(SeparationBatch([photo], tmp_path / "out").separate, photo)
            for photo in photos
        ]
    has_conflict = [isinstance(future.exception(), OutputConflictError) for future in futures]
    assert sorted(has_conflict) == [False, True]
    assert_layers_sum_to(photos[has_conflict.index(False)], (tmp_path / "out").iterdir())
