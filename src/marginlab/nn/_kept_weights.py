"""Weights other than the latest: their moving average, and the best so far."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


class KeptWeights:
    """A copy of a network's weights and buffers."""

    def __init__(self, network: nn.Module) -> None:
        # Layers may share a tensor, which must be averaged only once.
        self._live = list({each.data_ptr(): each for each in network.state_dict().values()}.values())
        self._kept = [each.clone() for each in self._live]
        self._updates = torch.zeros((), dtype=torch.int64)

    def state(self, name: str) -> dict[str, Tensor]:
        return {f"{name}.{at}": each for at, each in enumerate([self._updates, *self._kept])}

    def update(self, decay: float = 0.0) -> None:
        """As in torch's AveragedModel, the first update is a copy."""
        for kept, live in zip(self._kept, self._live, strict=True):
            if decay and self._updates and kept.is_floating_point():
                kept.lerp_(live, 1 - decay)
            else:
                kept.copy_(live)
        self._updates += 1

    def put_in_place(self) -> None:
        for kept, live in zip(self._kept, self._live, strict=True):
            live.copy_(kept)

    @contextmanager
    def in_place(self) -> Iterator[None]:
        latest = [each.clone() for each in self._live]
        self.put_in_place()
        yield
        for live, each in zip(self._live, latest, strict=True):
            live.copy_(each)
