import pytest

from refsep import read_image, write_image


@pytest.fixture
def formats_directory(outside_data):
    return outside_data / "formats"


@pytest.fixture
def write_copy():
    """Return a function that writes `gain` times a photo beside it, with `like` set to it."""

    def write_copy(photo, suffix=None, *, gain=1, linear=False, **options):
        path = photo.with_name(f"{photo.stem}.copy{suffix or photo.suffix}")
        image = gain * read_image(photo, linear=linear)
        write_image(path, image, like=photo, linear=linear, **options)
        return path

    return write_copy
