"""Batch norm cannot train on a batch of one row, unless that row is a map of several pixels."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm


def needs_two_rows(network: nn.Module, example: Tensor) -> bool:
    """Whether a batch norm layer sees one value for each row and channel, in a pass over `example`."""
    layers = [layer for layer in network.modules() if isinstance(layer, _BatchNorm)]
    if not layers:
        return False
    values: list[int] = []
    with ExitStack() as hooks, torch.no_grad():
        for layer in layers:
            hook = layer.register_forward_hook(lambda _, __, out: values.append(out[:, 0].numel()))
            hooks.callback(hook.remove)
        network.eval()(example)
    network.train()
    return len(example) in values


def join_lone_row(batches: Iterable[tuple[Tensor, ...]]) -> Iterator[tuple[Tensor, ...]]:
    """The batches of shape (stack, batch, ...), with a last one of one row joined to the one before."""
    rest = iter(batches)
    previous = next(rest)
    for batch in rest:
        if batch[0].shape[1] == 1:
            previous = tuple(torch.cat(pair, dim=1) for pair in zip(previous, batch, strict=True))
        else:
            yield previous
            previous = batch
    yield previous
