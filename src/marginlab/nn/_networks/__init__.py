"""The networks by name. A new one is a file in this folder and a line in `NETWORKS`."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from marginlab._errors import InputError

from ._base import Network, Shape, StackableNetwork
from ._imported import Imported
from ._lenet import LeNet
from ._mlp import MLP
from ._vgg import FoldedVGG19

__all__ = ["NETWORKS", "Network", "StackableNetwork", "build"]

NETWORKS: dict[str, Callable[..., Network]] = {
    "lenet": LeNet,
    "mlp": MLP,
    "vgg19": FoldedVGG19,
}


def build(name: str, args: Mapping[str, Any], shape: Shape, classes: int) -> Network:
    """A fresh network on the CPU, initialised from torch's global generator."""
    if ":" in name:
        return Imported(name, args, shape, classes)
    if name not in NETWORKS:
        raise InputError(f"unknown network {name!r}: use {', '.join(NETWORKS)} or 'package.module:factory'")
    known = list(inspect.signature(NETWORKS[name]).parameters)[2:]
    if unknown := sorted(set(args) - set(known)):
        raise InputError(f"{name} has no network_args {unknown}; it takes {', '.join(known) or 'none'}")
    return NETWORKS[name](shape, classes, **args)
