"""The paper's augmentation, elastic distortion, and flips and crops, with a draw for each image."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

DEGREES, SHIFT, SCALE, JITTER = 20.0, 0.1, 0.1, 0.2
CROP_SHIFT = 1 / 8  # of a side: the usual 4 pixels for CIFAR-10
_LUMA = (0.2989, 0.587, 0.114)
_PAPER_DRAWS = 7
# A distortion is smoothed noise, as in Simard, Steinkraus and Platt (2003). Noise on a coarse lattice gives
# nearly the same field as noise at every pixel, for far fewer draws.
_KNOTS, _SMOOTHING = 7, 1 / 7


def draw(rng: np.random.Generator, count: int, height: int, width: int, elastic: float = 0.0) -> np.ndarray:
    """Per image: degrees, x shift, y shift, scale, brightness, contrast, and 1 if brightness comes first.

    The distributions are those of torchvision's RandomAffine and ColorJitter, which shift by whole
    pixels and apply their two adjustments in a random order. With `elastic`, the lattice's shifts follow.
    """
    draws = 2 * rng.random((count, _PAPER_DRAWS), dtype=np.float32) - 1
    draws *= np.array([DEGREES, SHIFT * width, SHIFT * height, SCALE, JITTER, JITTER, 1], dtype=np.float32)
    draws[:, 1:3] = draws[:, 1:3].round()
    draws[:, 3:6] += 1
    draws[:, 6] = draws[:, 6] >= 0
    if not elastic:
        return draws
    return np.hstack([draws, np.float32(elastic) * rng.standard_normal((count, 2 * _KNOTS**2), np.float32)])


def augment(images: Tensor, draws: Tensor) -> Tensor:
    """Apply `draws` to (n, C, H, W) images with values in [0, 1]."""
    *affine, brightness, contrast, brightness_first = draws.T[:_PAPER_DRAWS, :, None, None]
    grid, bent = _affine_grid(images, *affine), draws.shape[1] > _PAPER_DRAWS
    if bent:
        knots = draws[:, _PAPER_DRAWS:].view(-1, 2, _KNOTS, _KNOTS)
        down, across = (_smoothing(size, images.device) for size in images.shape[2:])
        grid.add_(down @ (knots @ across.T), alpha=2)  # the grid spans 2 a side
    # Rounding to the nearest pixel would tear a bent stroke.
    mode = "bilinear" if bent else "nearest"
    images = F.grid_sample(images, grid.permute(0, 2, 3, 1), mode=mode, align_corners=False)

    # A factor of 1 changes nothing, so brightness is applied on both sides of the contrast.
    first = brightness_first.bool()
    images.mul_(brightness.where(first, 1.0)[:, None]).clamp_(max=1)
    means = images.mean((2, 3), keepdim=True).unbind(1)
    grey = sum(weight * mean for weight, mean in zip(grey_weights(len(means)), means, strict=True))
    images.mul_(contrast[:, None]).add_(((1 - contrast) * grey)[:, None]).clamp_(0, 1)
    return images.mul_(brightness.where(~first, 1.0)[:, None]).clamp_(max=1)


def draw_flip_crop(rng: np.random.Generator, count: int, height: int, width: int) -> np.ndarray:
    """Per image: 1 if it is mirrored, and how far down and to the right its crop lies, in pixels."""
    down, across = round(CROP_SHIFT * height), round(CROP_SHIFT * width)
    return rng.integers([0, -down, -across], [1, down, across], (count, 3), endpoint=True)


def flip_crop(images: Tensor, draws: Tensor) -> Tensor:
    """As torchvision's RandomCrop of an image padded with black, and then RandomHorizontalFlip."""
    height, width = images.shape[2:]
    mirrored, down, across = draws.T[:, :, None, None, None]
    rows, columns = (torch.arange(size, device=images.device) for size in (height, width))
    rows, columns = rows[:, None] + down, columns.flip(0).where(mirrored.bool(), columns) + across
    # Whatever lies outside is read from a black border.
    rows, columns = rows.clamp(-1, height) + 1, columns.clamp(-1, width) + 1
    return F.pad(images, (1, 1, 1, 1)).take_along_dim(rows, 2).take_along_dim(columns, 3)


def grey_weights(channels: int) -> tuple[float, ...]:
    return _LUMA if channels == 3 else (1 / channels,) * channels


def rotation(degrees: Tensor, scale: Tensor) -> tuple[Tensor, Tensor]:
    """The cosine and sine of the map from an output pixel back to its source."""
    angle = degrees.deg2rad()
    return angle.cos() / scale, angle.sin() / scale


def _affine_grid(images: Tensor, degrees: Tensor, shift_x: Tensor, shift_y: Tensor, scale: Tensor) -> Tensor:
    count, _, height, width = images.shape
    cos, sin = rotation(degrees, scale)
    x = torch.arange(width, device=images.device) - (width - 1) / 2 - shift_x
    y = torch.arange(height, device=images.device)[:, None] - (height - 1) / 2 - shift_y
    # Where each output pixel comes from. It is a row term plus a column term, so one pass fills it.
    grid = images.new_empty(count, 2, height, width)
    torch.add(cos * x * (2 / width), sin * y * (2 / width), out=grid[:, 0])
    torch.sub(cos * y * (2 / height), sin * x * (2 / height), out=grid[:, 1])
    return grid


def _smoothing(size: int, device: torch.device) -> Tensor:
    """Each pixel's weights on the knots. They have unit length, so every pixel moves equally far."""
    pixels, knots = (torch.linspace(0, 1, count, device=device) for count in (size, _KNOTS))
    return F.normalize(((pixels[:, None] - knots) / _SMOOTHING).square().div(-2).exp(), dim=1)
