import imagecodecs
import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from PIL.ExifTags import Base

from refsep import InputError, read_image
from refsep.images.profiles import ADOBE_RGB


def save_png(path, pixels, chunks):
    """Write `pixels` with the `(name, data)` pairs in `chunks` after the header chunk."""
    data = imagecodecs.png_encode(pixels)
    with path.open("wb") as file:
        file.write(data[:33])
        for name, contents in chunks:
            PngImagePlugin.putchunk(file, name, contents)
        file.write(data[33:])
    return path


@pytest.mark.parametrize("channel_count", [1, 2])
def test_grey_png_uses_its_gamma(tmp_path, channel_count):
    pixels = np.full((8, 8, channel_count), 51, np.uint8)
    photo = save_png(tmp_path / "photo.png", pixels, [(b"gAMA", (50_000).to_bytes(4))])
    np.testing.assert_allclose(read_image(photo), 0.04, atol=1e-4)


@pytest.mark.parametrize(("transfer", "expected"), [(8, 0.2), (13, 0.0331)])
@pytest.mark.parametrize("private", [False, True])
def test_cicp_overrides_iccp(tmp_path, write_copy, transfer, expected, private):
    profile = (b"iCCP", b"Adobe\0\0" + imagecodecs.zlib_encode(ADOBE_RGB))
    chunks = [profile, (b"cICP", bytes([1, transfer, 0, 1]))]
    photo = save_png(tmp_path / "photo.png", np.full((8, 8, 3), 51, np.uint8), chunks)
    for path in (photo, write_copy(photo, private=private)):
        np.testing.assert_allclose(read_image(path), expected, atol=1e-4)


@pytest.mark.parametrize(("dtype", "scale"), [(np.uint8, 1), (np.uint16, 256)])
def test_narrow_range_is_expanded_once(tmp_path, write_copy, dtype, scale):
    grey = scale * np.array([[16, 89, 235]], dtype)
    pixels = np.dstack([grey, grey, grey, np.full_like(grey, np.iinfo(dtype).max // 5)])
    photo = save_png(tmp_path / "photo.png", pixels, [(b"cICP", bytes([1, 8, 0, 0]))])
    copy = write_copy(photo)
    for path in (photo, copy):
        np.testing.assert_allclose(read_image(path)[0, :, 1], [0, 1 / 3, 1], atol=1e-4)
    assert (imagecodecs.imread(copy)[..., 3] == 65535 // 5).all()


@pytest.mark.parametrize("is_compressed", [False, True])
def test_large_text_is_accepted_and_kept(tmp_path, write_copy, is_compressed):
    info = PngImagePlugin.PngInfo()
    info.add_text("workflow", "x" * 9_000_000, zip=is_compressed)
    Image.new("L", (8, 8), 255).save(photo := tmp_path / "photo.png", pnginfo=info)
    np.testing.assert_array_equal(read_image(photo), 1)
    assert info.chunks[0][1] in write_copy(photo).read_bytes()


def test_corrupt_colour_chunk_is_refused(tmp_path):
    photo = save_png(tmp_path / "photo.png", np.zeros((8, 8), np.uint8), [(b"gAMA", b"\0\0ab")])
    photo.write_bytes(photo.read_bytes().replace(b"gAMA\0\0a", b"gAMA\0\0z"))
    with pytest.raises(InputError, match="gAMA chunk has a wrong checksum"):
        read_image(photo)


def test_complete_png_without_end_chunk_is_read(tmp_path):
    (photo := tmp_path / "photo.png").write_bytes(
        imagecodecs.png_encode(np.full((8, 8), 255, np.uint8))[:-12]
    )
    np.testing.assert_array_equal(read_image(photo), 1)


def test_hexadecimal_exif_text_is_decoded(tmp_path):
    exif = Image.Exif()
    exif[Base.Orientation] = 6
    text = f"Raw profile type exif\0\nexif\n{len(exif.tobytes())}\n{exif.tobytes().hex()}\n"
    photo = save_png(tmp_path / "photo.png", np.zeros((2, 3), np.uint8), [(b"tEXt", text.encode())])
    assert read_image(photo).shape == (3, 2)
