"""Several independent nets behind one forward pass."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from marginlab._seeding import seed_generators

from ._device import autocast
from ._graph import SideBySide
from ._networks import ForeignNetwork, Network, StackableNetwork, build
from ._random import Stream, generator, torch_seed
from ._settings import Member, Recipe

T = TypeVar("T")


class Stack:
    """Holds one network for each member. Small networks run as one; the others run side by side
    on a GPU, and otherwise in turn.

    Both building and running seed the global generators, which the caller restores.
    """

    def __init__(
        self,
        recipe: Recipe,
        members: Sequence[Member],
        shape: tuple[int, ...],
        classes: int,
        device: torch.device,
    ) -> None:
        self._members, self._device, self._precision = members, device, recipe.precision
        self._streams: list[np.random.Generator] = []
        self.networks: list[Network] = []
        for member in members:
            seed_generators(torch_seed(member.seed, Stream.WEIGHTS))
            network = build(recipe.network, recipe.network_args, shape, classes)
            if member.dropout or member.sets_dropout:
                network.set_dropout(member.dropout)
            self.networks.append(network.place(device))

        # Users' networks take turns, since they share torch's global generator.
        shares_gpu = device.type == "cuda" and len(members) > 1 and not self.networks[0].foreign
        self._run_all = SideBySide(len(members)) if shares_gpu else _in_turn

        self._weights: dict[str, Tensor] = {}
        if isinstance(self.networks[0], StackableNetwork) and not recipe.trains_alone:
            for name, _ in self.networks[0].named_parameters():
                parameters = [network.get_parameter(name) for network in self.networks]
                stacked = torch.stack([parameter.detach() for parameter in parameters])
                # Each network becomes a view of its slice, and so stays up to date.
                for parameter, view in zip(parameters, stacked, strict=True):
                    parameter.data = view
                self._weights[name] = stacked.requires_grad_()

    def parameters(self) -> list[tuple[Tensor, float]]:
        """What the optimiser updates, each with its factor on the learning rate."""
        named = list(self._weights.items()) or [p for net in self.networks for p in net.named_parameters()]
        scales = self.networks[0].rate_scales
        return [(parameter, scales.get(name, 1)) for name, parameter in named if parameter.requires_grad]

    def parameter_names(self) -> list[str]:
        """Those of a lone net's `parameters`, as its own author knows them."""
        network = self.networks[0]
        module = network.model if isinstance(network, ForeignNetwork) else network
        return [name for name, parameter in module.named_parameters() if parameter.requires_grad]

    def state(self) -> dict[str, Tensor]:
        """Every weight and buffer, sharing its memory."""
        return {
            f"net{index}.{name}": tensor
            for index, network in enumerate(self.networks)
            for name, tensor in network.state_dict().items()
            if isinstance(tensor, Tensor)
        }

    def start_epoch(self, epoch: int) -> None:
        if self.networks[0].foreign:
            self._streams = [generator(member.seed, Stream.DROPOUT, epoch) for member in self._members]
            for network in self.networks:
                network.train()

    def __call__(self, x: Tensor, masks: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Scores, features z and last-layer weights w, each with the stack as its first axis."""
        first = self.networks[0]
        outputs: tuple[Tensor, ...]
        with autocast(self._device, self._precision):
            if isinstance(first, StackableNetwork) and self._weights:
                outputs = *first.forward_stack(self._weights, x, masks), self._weights["head.weight"]
            else:
                each = self._run_all([partial(self._run_one, index, x, masks) for index in range(len(x))])
                outputs = tuple(torch.stack(parts) for parts in zip(*each, strict=True))
        # The loss's sums of squares need more digits than bfloat16 has.
        scores, features, weights = (
            part.float() if part.dtype == torch.bfloat16 else part for part in outputs
        )
        return scores, features, weights

    def _run_one(self, index: int, x: Tensor, masks: Sequence[Tensor]) -> tuple[Tensor, ...]:
        network = self.networks[index]
        if network.foreign:
            seed_generators(int(self._streams[index].integers(2**62)))
        # With a copy, all of the weight's gradient arrives on the net's own CUDA stream.
        return *network(x[index], [mask[index] for mask in masks]), network.head_weight().clone()


def _in_turn(works: Sequence[Callable[[], T]]) -> list[T]:
    return [work() for work in works]
