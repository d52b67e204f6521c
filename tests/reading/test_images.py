import gzip
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from marginlab.datasets import read
from marginlab.readers import files_of
from tests.reading.samples import idx, noise, noted, picture, read_quietly, refusal


def test_mixed_sizes_and_colours(write, tmp_path):
    write(picture(np.full((20, 30), 50, np.uint8)), "cat/a.png")
    write(picture(Image.new("RGB", (30, 20), (1, 2, 3)), "BMP"), "cat/deeper/b.BMP")
    write(picture(Image.new("RGB", (500, 400), (255, 0, 0)).convert("P"), "GIF"), "dog/c.gif")
    data = read(tmp_path)
    assert (data.X.shape, data.X.dtype) == ((3, 3, 20, 30), np.uint8)
    assert data.X[:, :, 5, 5].tolist() == [[50, 50, 50], [1, 2, 3], [255, 0, 0]]
    assert data.y.tolist() == ["cat", "cat", "dog"] and noted(data, "1 image resized")


@pytest.mark.parametrize(
    ("size", "expected"), [((4, 4), (12, 12)), ((28, 28), (28, 28)), ((300, 400), (48, 64))]
)
def test_sizes_suit_lenet(write, size, expected):
    assert read(write(picture(noise(*size)))).X.shape == (1, 1, *expected)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP", "JPEG"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (2, np.fliplr),
        (3, lambda pixels: np.rot90(pixels, 2)),
        (4, np.flipud),
        (5, np.transpose),
        (6, np.rot90),
        (7, lambda pixels: np.rot90(pixels, 2).T),
        (8, lambda pixels: np.rot90(pixels, -1)),
    ],
)
def test_exif_orientation(write, format, orientation, stored):
    upright = np.kron(np.uint8([[0, 50, 100], [150, 200, 250]]), np.ones((8, 8), np.uint8))
    exif = Image.Exif()
    exif[0x0112] = orientation
    X = read(write(picture(stored(upright), format, exif=exif, lossless=True))).X
    assert X.shape[2:] == upright.shape
    assert np.abs(X[0, 0].astype(int) - upright).max() <= (2 if format == "JPEG" else 0)


def test_sixteen_bits_are_scaled_and_not_clipped(write):
    assert read(write(picture(np.full((12, 12), 257 * 100, np.uint16)))).X.max() == 100


def test_transparent_pixels_are_white(write):
    image = Image.new("RGBA", (12, 12))
    image.putpixel((0, 0), (0, 0, 0, 255))
    assert read(write(picture(image))).X[0, 0, 0, :2].tolist() == [0, 255]


def test_a_test_folder_follows_the_training_folder(write, tmp_path):
    for name in ("train/ant/a.png", "train/bee/b.png"):
        write(picture(noise(16, 16)), name)
    write(picture(Image.new("RGB", (40, 30), (9, 9, 9))), "test/bee/c.png")
    train = read(tmp_path)
    for test in (read(tmp_path / "test", like=train), read(tmp_path, like=train)):
        assert np.array_equal(test.X, np.full((1, 1, 16, 16), 9))
        assert (test.y.tolist(), test.classes.tolist()) == (["bee"], ["ant", "bee"])
    assert read(tmp_path / "test/bee", like=train).y is None
    (tmp_path / "val").mkdir()
    assert "parts of a data set" in refusal(tmp_path)


def test_nothing_in_a_folder_is_passed_over_silently(write, tmp_path):
    write(picture(noise(12, 12)), "ant/a.png")
    write("hello", "bee/notes.txt")
    data = read_quietly(tmp_path)
    assert noted(data, "'bee/notes.txt'") and noted(data, "no images in 'bee'")
    write(picture(noise(12, 12)), "loose.png")
    assert "'loose.png' lies in no class's folder" in refusal(tmp_path)


def _png_claiming(side):
    content = bytearray(picture(noise(4, 4)))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return bytes(content)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (picture(noise(40, 40))[:500], "cut short"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n", "not an image"),
        (_png_claiming(13_000), "more pixels than the limit"),
        (_png_claiming(100_000), "more pixels than the limit"),
        (
            picture(noise(9, 9), "TIFF", save_all=True, append_images=[Image.new("L", (9, 9))]),
            "several frames",
        ),
        (picture(np.full((9, 9), 7.5, np.float32), "TIFF"), "range is unclear"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_image_is_named(write, tmp_path, content, cause):
    write(content, "ant/bad.png")
    message = refusal(tmp_path)
    assert "bad.png: " in message and cause in message


def test_files_of(write, tmp_path):
    images = [write(picture(noise(12, 12)), name) for name in ("set/a/1.png", "set/b/1.JPG")]
    write("", "set/a/.hidden.png"), write("", "set/a/notes.txt")
    (tmp_path / "set/b/loop").symlink_to(tmp_path / "set")
    assert files_of(tmp_path / "set") == images
    pair = [
        write(idx(noise(1, 12, 12)), "t-images-idx3-ubyte"),
        write(gzip.compress(idx([1])), "t-labels-idx1-ubyte.gz"),
    ]
    assert files_of(pair[0]) == pair
    assert files_of(pair[1]) == pair[1:]
