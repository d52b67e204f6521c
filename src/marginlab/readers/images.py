"""Images of any size and colour as one uint8 array."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from marginlab._words import count_of
from marginlab.readers.request import Request
from marginlab.readers.schema import ImageLayout

# LeNet needs 12 pixels a side. Its training time grows with the area.
SHORTEST_SIDE, LONGEST_SIDE = 12, 64
_DIM, _BLANK_LEVELS, _SAMPLE_IMAGES = 1 / 8, 2, 200

# Channels, height and width.
Shape = tuple[int, int, int]


def layout_for(shapes: np.ndarray, side: int | None) -> ImageLayout:
    """The median size, within the sides allowed, unless a `side` is given. In colour if any image is."""
    size = np.median(shapes[:, 1:], axis=0)
    height, width = np.maximum(SHORTEST_SIDE, np.rint(size * min(1, LONGEST_SIDE / size.max()))).tolist()
    return ImageLayout(1 if shapes[:, 0].max() == 1 else 3, side or int(height), side or int(width))


def with_levels(layout: ImageLayout, low: float, high: float, request: Request) -> ImageLayout:
    """Dim images are scaled by their range, given in shares of full brightness. 8 bits would flatten them."""
    if not 0 < high - low < _DIM:
        return layout
    request.say(
        f"the images use {high - low:.2%} of the possible brightness, and are scaled by their own range."
    )
    return replace(layout, levels=(float(low), float(high)))


def as_bytes(shares: np.ndarray, layout: ImageLayout) -> np.ndarray:
    low, high = layout.levels
    if layout.levels != (0, 1):
        shares = np.clip((shares - low) / (high - low), 0, 1)
    return np.rint(shares * np.float32(255)).astype(np.uint8)


def checked(X: np.ndarray, request: Request) -> np.ndarray:
    sample = X[:: len(X) // _SAMPLE_IMAGES + 1]
    if len(X) > 1 and (sample == sample[0]).all() and all((image == X[0]).all() for image in X):
        request.warn(f"all {len(X):,} images come out alike. Check the files, or save them as 8-bit PNG.")
    elif len(X) > 1 and np.mean(np.ptp(sample, axis=(2, 3)).max(axis=1) <= _BLANK_LEVELS) > 0.5:
        request.warn("most images come out blank. Check the files, or save them with levels from 0 to 255.")
    return X


def stack(
    shapes: Sequence[Shape], image_at: Callable[[int], Image.Image], layout: ImageLayout, request: Request
) -> np.ndarray:
    size = (layout.height, layout.width)
    if not request.embed and (resized := sum(shape[1:] != size for shape in shapes)):
        request.say(f"{count_of(resized, 'image')} resized to {layout.width}×{layout.height} pixels.")
    if greyed := sum(shape[0] > layout.channels for shape in shapes):
        request.say(f"{count_of(greyed, 'colour image')} made grey, like the training images.")
    mode = "L" if layout.channels == 1 else "RGB"
    pictures = (opaque(image_at(index), layout.background).convert(mode) for index in range(len(shapes)))
    if request.embed:
        return request.embed(pictures, len(shapes))
    X = np.empty((len(shapes), layout.channels, *size), np.uint8)
    for index, image in enumerate(pictures):
        pixels = np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR))
        X[index] = np.atleast_3d(pixels).transpose(2, 0, 1)
    return checked(X, request)


def opaque(image: Image.Image, background: str) -> Image.Image:
    """As a viewer shows it. Without its alpha channel, a black drawing is a black square."""
    if not image.has_transparency_data:
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, background), image.convert("RGBA"))


@dataclass(frozen=True)
class ImageArray:
    pixels: np.ndarray  # (n, C, H, W) with 1, 3 or 4 channels: uint8, or shares of full brightness

    @classmethod
    def of(cls, X: np.ndarray, request: Request) -> "ImageArray":
        replace(request, label=None, ignore=()).refuse_column_options()
        request.layout(ImageLayout)
        if X.ndim == 3:
            X = X[:, None]
        elif X.shape[1] not in (1, 3, 4) or (X.shape[1] == 4 and X.shape[3] in (1, 3)):
            X = X.transpose(0, 3, 1, 2)
        if X.shape[1] not in (1, 3, 4):
            raise request.error("images must have 1, 3 or 4 channels, as the second or the last axis.")
        return cls(X if X.dtype == np.uint8 else _bytes_or_shares(X, request))

    def __len__(self) -> int:
        return len(self.pixels)

    def learn(self, rows: np.ndarray | slice, y: np.ndarray | None, request: Request) -> ImageLayout:
        layout = layout_for(np.array([self.pixels.shape[1:]]), request.image_size)
        if self.pixels.dtype.kind != "f":
            return layout
        low, high = (extreme(self.pixels, axis=(1, 2, 3))[rows] for extreme in (np.min, np.max))
        return with_levels(layout, low.min(), high.max(), request)

    def encode(self, layout: ImageLayout, request: Request) -> np.ndarray:
        X = self.pixels if self.pixels.dtype == np.uint8 else as_bytes(self.pixels, layout)
        count, channels, height, width = X.shape
        if not request.embed and (channels, height, width) == (layout.channels, layout.height, layout.width):
            return checked(np.require(X, requirements=["C", "W"]), request)
        return stack([(channels, height, width)] * count, lambda index: as_picture(X[index]), layout, request)


def as_picture(pixels: np.ndarray) -> Image.Image:
    """From bytes with the axes (C, H, W)."""
    return Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))


def _bytes_or_shares(X: np.ndarray, request: Request) -> np.ndarray:
    low, high = X.min(), X.max()
    if not (low >= 0 and high <= 255):
        raise request.error(
            f"pixels must lie from 0 to 255 or from 0 to 1, not from {low:g} to {high:g}. "
            "If these are not images, save them with the shape (rows, features)."
        )
    if high <= 1 and X.dtype.kind in "bf":
        request.say("pixels from 0 to 1 are scaled to 0 to 255.")
        return X
    return (np.rint(X) if X.dtype.kind == "f" else X).astype(np.uint8)
