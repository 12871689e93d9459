from refsep.workflows import list_photos


def test_directory_lists_each_visible_photo_once_in_natural_order(tmp_path):
    names = ["a10.jpg", "A2.JPG", "b.dng", "._a.jpg", "notes.txt"]
    for name in (*names, "c.transmission.jpg", "c.reflection.jpg"):
        (tmp_path / name).touch()
    (tmp_path / "album.jpg").mkdir()
    actual = list_photos([tmp_path, tmp_path / "album.jpg" / ".." / "b.dng"])
    assert [path.name for path in actual] == ["A2.JPG", "a10.jpg", "b.dng"]
