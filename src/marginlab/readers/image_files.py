"""Folders of images, with a subfolder for each class, and single images."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from marginlab.readers import images, limits
from marginlab.readers.files import is_image_name, visible_entries, visible_files
from marginlab.readers.labels import Labels
from marginlab.readers.request import Request, counted, listing, quote
from marginlab.readers.schema import ImageLayout
from marginlab.readers.source import Source

# Pillow hands some other formats, such as EPS, to outside programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_PART_NAMES = {"train", "training", "test", "testing", "val", "valid", "validation"}
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class ImageFiles:
    """Only the headers are read at first, since the size to decode to is not yet known."""

    def __init__(self, files: Sequence[tuple[Path, bytes | None]], request: Request) -> None:
        request.refuse_column_options()
        request.layout(ImageLayout)
        self._files, self._request = files, request
        self._shapes = [self._shape(index) for index in range(len(files))]
        self._decoded: dict[ImageLayout, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self._files)

    def learn(self, rows: np.ndarray, request: Request) -> ImageLayout:
        return images.layout_for(np.array(self._shapes)[rows])

    def encode(self, layout: ImageLayout, request: Request) -> np.ndarray:
        if layout not in self._decoded:
            self._decoded = {layout: images.stack(self._shapes, self._decode, layout, request)}
        return self._decoded[layout]

    def _shape(self, index: int) -> images.Shape:
        with self._open(index) as image:
            # A TIFF's reader turns the image itself, and reports the turned size.
            sideways = image.format != "TIFF" and _orientation(image) in (5, 6, 7, 8)
            height, width = image.size if sideways else image.size[::-1]
            return 1 if Image.getmodebase(image.mode) == "L" else 3, height, width

    def _decode(self, index: int) -> Image.Image:
        with self._open(index) as image:
            # A large JPEG decodes many times faster at a fraction of its size.
            image.draft(None, (4 * images.LONGEST_SIDE, 4 * images.LONGEST_SIDE))
            image.load()
            turn = _UPRIGHT.get(_orientation(image))
            upright = image.copy() if turn is None else image.transpose(turn)
            if not image.mode.startswith(("I", "F")):
                return upright.convert("RGBA" if upright.has_transparency_data else "RGB")
            levels = np.asarray(upright) / (1 if image.mode == "F" else 65_535)
            if not (levels.min() >= 0 and levels.max() <= 1):
                raise self._about(index).error("the pixels' range is unclear. Save it with 8 or 16 bits.")
            return Image.fromarray(np.rint(255 * levels).astype(np.uint8))

    def _about(self, index: int) -> Request:
        return replace(self._request, path=self._files[index][0])

    @contextmanager
    def _open(self, index: int) -> Iterator[Image.Image]:
        (path, content), request = self._files[index], self._about(index)
        if content is None and not path.is_file():
            raise request.error("this is a broken link, or not a file.")
        too_large = f"this image has more pixels than the limit of {limits.IMAGE_PIXELS:,}. Shrink it."
        stream = path.open("rb") if content is None else io.BytesIO(content)
        # Pillow warns of large images and odd metadata. Sizes have their own limit here.
        with stream, request.decoding("image"), warnings.catch_warnings(action="ignore"):
            try:
                image = Image.open(stream, formats=_FORMATS)
            except Image.DecompressionBombError:
                raise request.error(too_large) from None
            except UnidentifiedImageError:
                cause = "this is not an image that can be read. Save it as PNG or JPEG, or delete it."
                raise request.error(cause) from None
            if image.width * image.height > limits.IMAGE_PIXELS:
                raise request.error(too_large)
            if image.format != "MPO" and getattr(image, "is_animated", False):
                raise request.error("this holds several frames. Save the one that you mean as an image.")
            yield image


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def read_image(file: Path, request: Request) -> Source:
    return Source(ImageFiles([(request.path, file.read_bytes())], request), None, names=[request.path.name])


def read_folder(request: Request) -> Source:
    subfolders = {entry.name.casefold(): entry for entry in visible_entries(request.path) if entry.is_dir()}
    if ("train" not in subfolders and "training" not in subfolders) or not set(subfolders) <= _PART_NAMES:
        return _read_classes(request)
    if set(subfolders) != {"train", "test"} or any(map(is_image_name, visible_entries(request.path))):
        names = listing(folder.name for folder in subfolders.values())
        raise request.error(f"{names} look like parts of a data set, not classes. Name one of them.")
    train, test = (_read_classes(replace(request, path=subfolders[name])) for name in ("train", "test"))
    return replace(train, test=test)


def _read_classes(request: Request) -> Source:
    found = [file.relative_to(request.path) for file in visible_files(request.path)]
    files = [file for file in found if is_image_name(file)]
    others = [file.as_posix() for file in found if not is_image_name(file)]
    if not files:
        advice = f" To read a file such as {quote(others[0])}, name it." if others else ""
        raise request.error(f"this folder holds no images.{advice}")
    if others:
        request.warn(
            f"passed over {counted(len(others), 'file')} not named like an image: {listing(others, 3)}."
        )
    names = [file.as_posix() for file in files]
    loose = [file.name for file in files if len(file.parts) == 1]
    labels = None
    if len(loose) < len(files):
        if loose and request.like is None:
            raise request.error(
                f"{listing(loose, 3)} lies in no class's folder. Move it into one, or delete it."
            )
        classes = [_printable(file.parts[0]) if len(file.parts) > 1 else "" for file in files]
        labels = Labels.of(np.array(classes), names.__getitem__)
        folders = {_printable(entry.name) for entry in visible_entries(request.path) if entry.is_dir()}
        if empty := sorted(folders - set(classes)):
            request.warn(f"there are no images in {listing(empty)}.")
    features = ImageFiles([(request.path / file, None) for file in files], request)
    return Source(features, labels, names=list(map(_printable, names)))


def _printable(name: str) -> str:
    """A file name as UTF-8, whatever the locale made of it."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
