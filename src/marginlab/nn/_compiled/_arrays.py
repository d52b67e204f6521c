"""float32 arrays that start on a cache line, as torch's do and NumPy's do not."""

import numpy as np
import torch

Array = np.ndarray


def empty(*shape: int) -> Array:
    return torch.empty(shape, dtype=torch.float32, device="cpu").numpy()


def zeros(*shape: int) -> Array:
    array = empty(*shape)
    array.fill(0)
    return array


def in_lanes(values: Array, lanes: int) -> Array:
    """The same values, contiguous, with the last axis filled up with zeros to `lanes`."""
    filled = values.shape[-1]
    if filled == lanes and values.flags.c_contiguous:
        return values
    array = (empty if filled == lanes else zeros)(*values.shape[:-1], lanes)
    array[..., :filled] = values
    return array
