"""Images of any size and colour as one uint8 array."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from marginlab.readers.request import Request, counted
from marginlab.readers.schema import ImageLayout

# LeNet needs 12 pixels a side. Its training time grows with the area.
SHORTEST_SIDE, LONGEST_SIDE = 12, 64

# Channels, height and width.
Shape = tuple[int, int, int]


def layout_for(shapes: np.ndarray) -> ImageLayout:
    """The median size, within the sides allowed, and in colour if any image is."""
    size = np.median(shapes[:, 1:], axis=0)
    height, width = np.maximum(SHORTEST_SIDE, np.rint(size * min(1, LONGEST_SIDE / size.max()))).tolist()
    return ImageLayout(1 if shapes[:, 0].max() == 1 else 3, int(height), int(width))


def stack(
    shapes: Sequence[Shape], image_at: Callable[[int], Image.Image], layout: ImageLayout, request: Request
) -> np.ndarray:
    size = (layout.height, layout.width)
    if resized := sum(shape[1:] != size for shape in shapes):
        request.say(f"{counted(resized, 'image')} resized to {layout.width}×{layout.height} pixels.")
    if greyed := sum(shape[0] > layout.channels for shape in shapes):
        request.say(f"{counted(greyed, 'colour image')} made grey, like the training images.")
    X = np.empty((len(shapes), layout.channels, *size), np.uint8)
    for index in range(len(shapes)):
        image = _opaque(image_at(index)).convert("L" if layout.channels == 1 else "RGB")
        pixels = np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR))
        X[index] = np.atleast_3d(pixels).transpose(2, 0, 1)
    return X


def _opaque(image: Image.Image) -> Image.Image:
    """On white, as a viewer shows it. Without its alpha channel, a black drawing is a black square."""
    if not image.has_transparency_data:
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))


@dataclass(frozen=True)
class ImageArray:
    pixels: np.ndarray  # uint8 (n, C, H, W), with 1, 3 or 4 channels

    @classmethod
    def of(cls, X: np.ndarray, request: Request) -> "ImageArray":
        request.layout(ImageLayout)
        if X.ndim == 3:
            X = X[:, None]
        elif X.shape[1] not in (1, 3, 4) or (X.shape[1] == 4 and X.shape[3] in (1, 3)):
            X = X.transpose(0, 3, 1, 2)
        if X.shape[1] not in (1, 3, 4):
            raise request.error("images must have 1, 3 or 4 channels, as the second or the last axis.")
        return cls(X if X.dtype == np.uint8 else _as_bytes(X, request))

    def __len__(self) -> int:
        return len(self.pixels)

    def learn(self, rows: np.ndarray, request: Request) -> ImageLayout:
        return layout_for(np.array([self.pixels.shape[1:]]))

    def encode(self, layout: ImageLayout, request: Request) -> np.ndarray:
        count, channels, height, width = self.pixels.shape
        if (channels, height, width) == (layout.channels, layout.height, layout.width):
            return np.require(self.pixels, requirements=["C", "W"])
        return stack([(channels, height, width)] * count, self._image, layout, request)

    def _image(self, index: int) -> Image.Image:
        pixels = self.pixels[index]
        return Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))


def _as_bytes(X: np.ndarray, request: Request) -> np.ndarray:
    low, high = X.min(), X.max()
    if not (low >= 0 and high <= 255):
        raise request.error(
            f"pixels must lie from 0 to 255 or from 0 to 1, not from {low:g} to {high:g}. "
            "If these are not images, save them with the shape (rows, features)."
        )
    if high <= 1 and X.dtype.kind in "bf":
        request.say("pixels from 0 to 1 are scaled to 0 to 255.")
        X = X * np.float32(255)
    return (np.rint(X) if X.dtype.kind == "f" else X).astype(np.uint8)
