import gzip
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from marginlab.datasets import read
from marginlab.readers.files import files_of
from tests.reading.samples import idx, noise, noted, npz, picture, read_quietly, refusal


def test_mixed_sizes_and_colours(write, tmp_path):
    write(picture(np.full((20, 30), 50, np.uint8)), "cat/a.png")
    write(picture(Image.new("RGB", (30, 20), (1, 2, 3)), "BMP"), "cat/deeper/b.BMP")
    write(picture(Image.new("RGB", (500, 400), (255, 0, 0)).convert("P"), "GIF"), "dog/c.gif")
    data = read_quietly(tmp_path)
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


@pytest.mark.parametrize("kind", ["png", "float tiff", "npz"])
def test_dim_images_are_scaled_by_the_training_range(write, tmp_path, kind):
    def save(name, levels):
        pixels = np.tile(np.uint16(levels), (12, 4))
        if kind == "npz":
            return write(npz(X=pixels[None] / 65_535), name)
        return write(picture(pixels) if kind == "png" else picture(np.float32(pixels / 65_535), "TIFF"), name)

    train = read(save("train", [100, 151, 355]))
    assert train.X[0, 0, 0, :3].tolist() == [0, 51, 255] and noted(train, "scaled by their own range")
    assert read(save("test", [0, 200, 9000]), like=train).X[0, 0, 0, :3].tolist() == [0, 100, 255]


def test_white_drawings_are_laid_on_black(write):
    image = Image.new("RGBA", (12, 12))
    image.putpixel((0, 0), (255, 255, 255, 255))
    assert read(write(picture(image))).X[0, 0, 0, :2].tolist() == [255, 0]


@pytest.mark.parametrize(
    ("pixels", "warning"),
    [(noise(4, 12, 12) % 2, "come out blank"), (noise(1, 12, 12)[[0] * 4], "come out alike")],
)
def test_images_that_show_nothing_draw_a_warning(write, pixels, warning):
    with pytest.warns(UserWarning, match=warning):
        read(write(npz(X=pixels)))


def test_a_chosen_image_size(write):
    pixels = noise(100, 100)
    train = read(write(picture(pixels)), image_size=100)
    assert np.array_equal(train.X[0, 0], pixels)
    assert read(write(picture(noise(20, 30))), like=train).X.shape == (1, 1, 100, 100)
    assert "takes no image size" in refusal(write("a,label\n1,2\n"), image_size=100)


def lay_out(write, *folders):
    for seed, folder in enumerate(folders):
        write(picture(noise(12, 12, seed=seed)), f"{folder}/{seed}.png")


def test_parts_under_any_names_are_not_taken_for_classes(write, tmp_path):
    lay_out(write, "lernen/ant", "lernen/bee", "prüfen/ant", "prüfen/bee")
    assert "'lernen', 'prüfen' each hold 'ant', 'bee'" in refusal(tmp_path)
    assert read(tmp_path, label=1).classes.tolist() == ["lernen", "prüfen"]
    train = read(tmp_path, label=2)
    assert train.y.tolist() == read(tmp_path, like=train).y.tolist() == ["ant", "bee", "ant", "bee"]


@pytest.mark.parametrize(
    ("folders", "labels"),
    [
        (["seg_train/ant", "seg_train/bee", "seg_test/ant"], ["ant", "bee"]),
        (["Training Set/ant", "Training Set/bee", "Testing/bee"], ["ant", "bee"]),
        (["ant/train", "ant/test", "bee/train", "bee/test"], ["ant", "ant", "bee", "bee"]),
        (["ant/images", "bee/images"], ["ant", "bee"]),
        (["plane", "train"], ["plane", "train"]),
    ],
)
def test_layouts_that_leave_no_doubt(write, tmp_path, folders, labels):
    lay_out(write, *folders)
    assert read(tmp_path).y.tolist() == labels


@pytest.mark.parametrize("folders", [["val", "test"], ["fold1/ant", "fold2/bee"], ["train/ant", "dev/bee"]])
def test_folders_named_like_parts_are_refused(write, tmp_path, folders):
    lay_out(write, *folders)
    assert "parts of a data set" in refusal(tmp_path)


def test_transparent_pixels_are_white(write):
    image = Image.new("RGBA", (12, 12))
    image.putpixel((0, 0), (0, 0, 0, 255))
    assert read(write(picture(image))).X[0, 0, 0, :2].tolist() == [0, 255]


def test_a_test_folder_follows_the_training_folder(write, tmp_path):
    for seed, name in enumerate(["train/ant/a.png", "train/bee/b.png"]):
        write(picture(noise(16, 16, seed=seed)), name)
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
