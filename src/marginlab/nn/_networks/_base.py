"""What the training loop asks of a network."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from marginlab._errors import InputError

Shape = tuple[int, ...]
Masks = Sequence[Tensor]
Weights = Mapping[str, Tensor]


class Network(nn.Module):
    """A feature map z and a last linear layer, called `head`.

    Dropout comes as masks, already scaled, so that a forward pass draws no random number. Without
    masks there is no dropout.
    """

    head: nn.Linear
    dropout_widths: tuple[int, ...] = ()  # one (batch, width) mask for each
    rate_scales: Mapping[str, float] = {}  # learning rate × and weight decay ÷, by parameter name
    compiled = False  # on a CPU it runs numba's kernels, so its batches and loss may as well
    foreign = False  # if so it may draw from torch's global generator, and may not be capturable
    has_head = True  # whether it ends in a linear layer, and so has z and w
    # The normalisation that it was designed for, if any.
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None

    def forward(self, x: Tensor, masks: Masks = ()) -> tuple[Tensor, Tensor]:
        """Scores (batch, classes) and features z (batch, n) of normalised inputs."""
        raise NotImplementedError

    def plain_forward(self, x: Tensor, masks: Masks = ()) -> tuple[Tensor, Tensor]:
        """The same in torch's own operations, which have second derivatives and work with `torch.func`."""
        return self(x, masks)

    @staticmethod
    def saved_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
        return dict(arguments)

    def place(self, device: torch.device) -> "Network":
        """Moves it to the device, with its weights laid out as suits that."""
        return self.to(device)

    def head_weight(self) -> Tensor:
        return self.head.weight

    def set_dropout(self, probability: float) -> None:
        """For a network that does its own dropout."""


class StackableNetwork(Network):
    """A network small enough to gain from computing many copies in each operation."""

    def forward_stack(self, weights: Weights, x: Tensor, masks: Masks) -> tuple[Tensor, Tensor]:
        """As `forward`, with the stack as an extra first axis of every tensor."""
        raise NotImplementedError

    def forward(self, x: Tensor, masks: Masks = ()) -> tuple[Tensor, Tensor]:
        weights = {name: parameter[None] for name, parameter in self.named_parameters()}
        scores, features = self.forward_stack(weights, x[None], [mask[None] for mask in masks])
        return scores[0], features[0]


def drop(x: Tensor, masks: Masks, index: int) -> Tensor:
    return x * masks[index] if masks else x


def linear(weights: Weights, layer: str, x: Tensor) -> Tensor:
    """A stack of linear layers on (stack, batch, inputs)."""
    weight, bias = weights[f"{layer}.weight"], weights.get(f"{layer}.bias")
    if not x.is_cpu and 1 in (x.shape[1], *weight.shape[1:]):
        # This product or one of its gradients would be an outer one: see `product`.
        outputs = (x[:, :, None] * weight[:, None]).sum(3)
        return outputs if bias is None else outputs + bias[:, None]
    # As W·xᵀ, so that the weight's gradient comes out in the weight's own layout.
    return (torch.bmm(weight, x.mT) if bias is None else torch.baddbmm(bias[..., None], weight, x.mT)).mT


def product(a: Tensor, b: Tensor) -> Tensor:
    """torch.bmm, which on CUDA hands an inner size of 1 to Triton, and so would need a C compiler."""
    return a * b if a.shape[2] == 1 else torch.bmm(a, b)


def check_images(network: str, shape: Shape, smallest: int, largest: int | None = None) -> None:
    if len(shape) != 3:
        raise InputError(f"{network} takes images of shape (n, C, H, W); for rows of numbers use 'mlp'")
    if min(shape[1:]) < smallest or (largest is not None and max(shape[1:]) > largest):
        sides = f"at least {smallest}" if largest is None else f"{smallest} to {largest}"
        raise InputError(f"{network} takes images of {sides} pixels a side, not {shape[1]}×{shape[2]}")
