"""Images in an array."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from marginlab.readers.images.files import Shape
from marginlab.readers.request import Request
from marginlab.readers.schema import ImageLayout


@dataclass(frozen=True)
class ImageArray:
    request: Request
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
        return cls(request, X if X.dtype == np.uint8 else _bytes_or_shares(X, request))

    def __len__(self) -> int:
        return len(self.pixels)

    def take(self, rows: np.ndarray) -> "ImageArray":
        return replace(self, pixels=self.pixels[rows])

    @property
    def shapes(self) -> list[Shape]:
        channels, height, width = self.pixels.shape[1:]
        return [(channels, height, width)] * len(self)

    def levels(self) -> tuple[float, float] | None:
        """The least and the greatest share of full brightness, if there are more than 8 bits."""
        return (self.pixels.min(), self.pixels.max()) if self.pixels.dtype.kind == "f" else None

    def picture(self, index: int, side: int) -> Image.Image | np.ndarray:
        """Or with more than 8 bits, its shares of full brightness."""
        return as_picture(self.pixels[index]) if self.pixels.dtype == np.uint8 else self.pixels[index]


def as_picture(pixels: np.ndarray) -> Image.Image:
    """From bytes with the axes (C, H, W)."""
    return Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))


def _bytes_or_shares(X: np.ndarray, request: Request) -> np.ndarray:
    low, high = X.min(), X.max()
    # Resampling and noise push a few shares past their ends.
    if X.dtype.kind == "f" and low > -0.5 and high < 2 and np.mean((X < 0) | (X > 1)) < 0.25:
        X = X.clip(low := 0, high := 1)
    if not (low >= 0 and high <= 255):
        raise request.error(
            f"pixels must lie from 0 to 255 or from 0 to 1, not from {low:g} to {high:g}. "
            "If these are not images, save them with the shape (rows, features)."
        )
    if high <= 1 and X.dtype.kind in "bf":
        request.say("pixels from 0 to 1 are scaled to 0 to 255.")
        return X
    return (np.rint(X) if X.dtype.kind == "f" else X).astype(np.uint8)
