"""A padded 3×3 convolution of small maps by Winograd's F(2×2, 3×3): 16 products in place of 36.

Its constants are 0, ±1 and ±½, so it rounds about as well as the direct sum (Lavin and Gray, 2016).
"""

from functools import cache

import torch
from torch import Tensor

LARGEST_MAP = 64  # pixels; the transforms are dense matrices, whose cost grows with its square
STORED_AXES = (2, 3, 1, 0)  # of a weight, from the outermost

_INPUT = ((1, 0, -1, 0), (0, 1, 1, 0), (0, -1, 1, 0), (0, 1, 0, -1))
_KERNEL = ((1, 0, 0), (0.5, 0.5, 0.5), (0.5, -0.5, 0.5), (0, 0, 1))
_OUTPUT = ((1, 1, 1, 0), (0, 1, -1, -1))


def conv3x3(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """The same as ``F.conv2d(x, weight, bias, padding=1)``, on the CPU."""
    batch, channels, height, width = x.shape
    to_tiles, to_kernels, to_pixels = _transforms(height, width, x.dtype)
    tiles = to_tiles @ x.permute(2, 3, 0, 1).reshape(height * width, -1)
    kernels = to_kernels @ weight.permute(STORED_AXES).reshape(9, -1)
    products = torch.bmm(tiles.view(16, -1, channels), kernels.view(16, channels, -1))
    pixels = to_pixels @ products.view(len(to_tiles), -1)
    return (pixels.view(height, width, batch, -1) + bias).permute(2, 3, 0, 1)


def lay_out(weight: Tensor) -> Tensor:
    """The same values, stored so that `conv3x3` copies neither them nor their gradient."""
    return weight.permute(STORED_AXES).contiguous().permute(3, 2, 0, 1)


@cache
@torch.inference_mode(False)  # cached tensors must serve a later training too
def _transforms(height: int, width: int, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    def both_axes(rows: Tensor, columns: Tensor) -> Tensor:
        return torch.einsum("ath,buw->abtuhw", rows, columns).flatten(4).flatten(0, 3).to(dtype)

    (rows_in, rows_out), (columns_in, columns_out) = _along_axis(height), _along_axis(width)
    kernel = torch.tensor(_KERNEL, dtype=dtype)
    return both_axes(rows_in, columns_in), kernel.kron(kernel), both_axes(rows_out, columns_out).T


def _along_axis(size: int) -> tuple[Tensor, Tensor]:
    """The input and output transforms, each indexed by product, tile and pixel."""
    tiles = (size + 1) // 2
    inward, outward = torch.zeros(4, tiles, 2 * tiles + 2), torch.zeros(4, tiles, 2 * tiles)
    for tile in range(tiles):
        inward[:, tile, 2 * tile : 2 * tile + 4] = torch.tensor(_INPUT)
        outward[:, tile, 2 * tile : 2 * tile + 2] = torch.tensor(_OUTPUT).T
    return inward[..., 1 : size + 1], outward[..., :size]
