"""Weights other than the latest: their moving average, and the best so far."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


class KeptWeights:
    """A copy of a network's weights and buffers."""

    def __init__(self, network: nn.Module) -> None:
        # Layers may share a tensor, which must be averaged only once.
        state = {name: each for name, each in network.state_dict().items() if isinstance(each, Tensor)}
        self._names = list({each.data_ptr(): name for name, each in state.items()}.values())
        self._network, self._kept = network, [state[name].clone() for name in self._names]
        self._updates = torch.zeros((), dtype=torch.int64)

    def state(self, name: str) -> dict[str, Tensor]:
        return {f"{name}.{at}": each for at, each in enumerate([self._updates, *self._kept])}

    def update(self, decay: float = 0.0) -> None:
        """As in Adam, the average is corrected for its start, so it weighs the steps so far and no others."""
        self._updates += 1
        share = (1 - decay) / (1 - decay ** int(self._updates))
        for kept, live in zip(self._kept, self._live(), strict=True):
            if share < 1 and kept.is_floating_point():
                kept.lerp_(live, share)
            else:
                kept.copy_(live)

    def put_in_place(self) -> None:
        for kept, live in zip(self._kept, self._live(), strict=True):
            live.copy_(kept)

    @contextmanager
    def in_place(self) -> Iterator[None]:
        latest = [each.clone() for each in self._live()]
        self.put_in_place()
        yield
        for live, each in zip(self._live(), latest, strict=True):
            live.copy_(each)

    def _live(self) -> list[Tensor]:
        """Looked up each time, since a network may replace a buffer rather than change it."""
        state = self._network.state_dict()
        return [state[name] for name in self._names]
