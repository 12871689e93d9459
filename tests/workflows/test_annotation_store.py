import json
import subprocess
import sys

import numpy as np
import pytest

from refsep import Clear, InputError, Pick, load_annotations, read_image, save_annotations
from refsep.workflows import AnnotationStore

FIRST, SECOND = Clear([(1, 1)], 1), Clear([(2, 2)], 1)
APPEND_SCRIPT = """
import sys, refsep, refsep.workflows
store = refsep.workflows.AnnotationStore(sys.argv[1], refsep.read_image(sys.argv[1]))
print(flush=True), input()
for col in range(30):
    store.update(lambda saved: [*saved, refsep.Clear([(int(sys.argv[2]), col)], 1)])
"""


def open_store(path, **options):
    return AnnotationStore(path, read_image(path), **options)


def append_annotation(store, annotation):
    return store.update(lambda saved: [*saved, annotation])


def write_version_1(path, **fields):
    entry = {"type": "clear", "points": [[1, 1]], "radius": 1}
    header = {"format": "refsep-annotations", "version": 1, "image": {"rows": 48, "cols": 64}}
    path.write_text(json.dumps(header | {"annotations": [entry]} | fields))


def test_single_photo_uses_its_stem(write_photo, tmp_path):
    append_annotation(open_store(write_photo("IMG 1.v2.JPG")), FIRST)
    assert load_annotations(tmp_path / "IMG 1.v2.refsep.json") == [FIRST]


@pytest.mark.parametrize("name", ["a.png", "a.TIF", "a.jpg.png"])
def test_photos_with_one_stem_keep_their_own_annotations(write_photo, name):
    paths = write_photo("a.jpg"), write_photo(name, 1), write_photo("a.webp")
    append_annotation(open_store(paths[0]), FIRST)
    append_annotation(open_store(paths[1]), SECOND)
    assert [open_store(path).load() for path in paths] == [(FIRST,), (SECOND,), ()]


@pytest.mark.parametrize(("picture_index", "inherited"), [(0, (FIRST,)), (1, ())])
def test_later_photo_with_the_same_stem_inherits_only_if_it_is_a_copy(
    write_photo, picture_index, inherited
):
    append_annotation(store := open_store(write_photo("a.jpg")), FIRST)
    later_store = open_store(write_photo("a.png", picture_index))
    assert append_annotation(later_store, SECOND) == (*inherited, SECOND)
    assert store.load() == (FIRST,)
    assert append_annotation(store, FIRST) == (FIRST, FIRST)
    assert later_store.load() == (*inherited, SECOND)


def test_shared_stem_does_not_hide_a_replaced_photo(write_photo):
    append_annotation(open_store(write_photo("a.jpg")), FIRST)
    write_photo("a.png", 1)
    with pytest.raises(InputError, match="another picture"):
        open_store(write_photo("a.jpg", 2)).load()


def test_version_1_file_with_a_shared_stem_loads_unless_it_is_ambiguous(write_photo, tmp_path):
    write_version_1(tmp_path / "a.refsep.json")
    paths = write_photo("a.jpg"), write_photo("a.png")
    assert [open_store(path).load() for path in paths] == [(FIRST,), (FIRST,)]
    write_photo("a.png", 1)
    with pytest.raises(InputError, match=r"rename it to a\.jpg\.refsep\.json or a\.png"):
        open_store(paths[0]).load()


def test_renamed_photo_finds_its_annotations_and_another_photo_does_not(write_photo):
    append_annotation(open_store(path := write_photo("a.png")), FIRST)
    renamed_path = path.rename(path.with_stem("b"))
    assert open_store(write_photo("c.png", 1)).load() == ()
    assert append_annotation(open_store(renamed_path), SECOND) == (FIRST, SECOND)
    assert load_annotations(path.with_name("b.refsep.json")) == [FIRST, SECOND]


def test_update_migrates_version_1_and_preserves_unknown_fields(write_photo, tmp_path):
    write_version_1(path := tmp_path / "a.refsep.json", client="museum")
    assert append_annotation(open_store(write_photo("a.png")), SECOND) == (FIRST, SECOND)
    actual = json.loads(path.read_text())
    assert (actual["version"], actual["client"], actual["image"]["linear"]) == (2, "museum", False)


def test_version_1_pick_follows_a_raw_file_that_now_reads_brighter(tmp_path):
    image = np.tile(np.arange(64) / 256, (48, 1))
    patch = image[:8, :8] - image[:8, :8].mean()
    entry = {"type": "pick", "row": 3, "col": 3, "size": 8}
    entry |= {"transmission": (0.75 * patch).tolist(), "reflection": (0.25 * patch).tolist()}
    write_version_1(tmp_path / "a.refsep.json", annotations=[entry])
    (pick,) = AnnotationStore(tmp_path / "a.dng", 3 * image).load()
    np.testing.assert_allclose(pick.reflection, 0.75 * patch)


def test_load_returns_the_identical_tuple_until_the_file_changes(write_photo):
    store = open_store(path := write_photo("a.png"))
    assert append_annotation(store, FIRST) is store.load()
    save_annotations(store.path, [SECOND], read_image(path))
    assert store.load() == (SECOND,)


def test_update_rejects_an_impossible_pick_and_a_read_only_file(write_photo):
    append_annotation(store := open_store(write_photo("a.png")), FIRST)
    with pytest.raises(InputError, match="must sum to its patch"):
        append_annotation(store, Pick(9, 9, 8, np.eye(8), np.eye(8)))
    store.path.chmod(0o444)
    for operation in (store.check_writable, lambda: append_annotation(store, SECOND)):
        with pytest.raises(InputError, match="read-only"):
            operation()
    assert store.load() == (FIRST,)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no permission bits")
def test_file_is_no_more_accessible_than_its_photo(write_photo):
    (path := write_photo("a.png")).chmod(0o600)
    append_annotation(store := open_store(path), FIRST)
    assert store.path.stat().st_mode & 0o077 == 0


def test_concurrent_processes_lose_no_annotation(write_photo, tmp_path):
    command = [sys.executable, "-c", APPEND_SCRIPT, path := write_photo("a.png")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    processes = [subprocess.Popen([*command, str(row)], **pipes) for row in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
    for process in processes:
        process.communicate(timeout=120)
    expected = {Clear([point], 1) for point in np.ndindex(3, 30)}
    assert set(open_store(path).load()) == expected
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.png", "a.refsep.json"]
