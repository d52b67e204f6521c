"""Adversarial training (Madry et al., 2018), as a training step for the setting `step`."""

from collections.abc import Callable

import torch
from torch import Tensor, nn


def adversarial_step(
    model: nn.Module,
    inputs: Tensor,
    targets: Tensor,
    loss: Callable[[Tensor, Tensor], Tensor],
    epsilon: float = 0.1,
    steps: int = 7,
) -> Tensor:
    """The method's loss on images whose pixels PGD has moved by at most `epsilon`, from a random start."""
    if inputs.ndim != 4:
        raise ValueError("adversarial_step is for images, and this data set is a table")
    low, high = (inputs - epsilon).clamp(min=0), (inputs + epsilon).clamp(max=1)
    point = (inputs + torch.empty_like(inputs).uniform_(-epsilon, epsilon)).clamp(low, high)
    for _ in range(steps):
        (slope,) = torch.autograd.grad(
            nn.functional.cross_entropy(model(point.requires_grad_()), targets), point
        )
        point = point.detach().add(slope.sign(), alpha=2.5 * epsilon / steps).clamp(low, high)
    return loss(point, targets)
