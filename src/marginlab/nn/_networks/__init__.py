"""The networks by name. A new one is a file in this folder and a line in `catalogue.NETWORKS`."""

import inspect
import pkgutil
from collections.abc import Mapping
from typing import Any

from marginlab._errors import InputError

from ..catalogue import NETWORKS
from ._base import Network, Shape, StackableNetwork
from ._imported import ForeignNetwork, imported_network

__all__ = ["ForeignNetwork", "Network", "StackableNetwork", "build", "saved_arguments"]


def build(name: str, args: Mapping[str, Any], shape: Shape, classes: int) -> Network:
    """A fresh network on the CPU, initialised from the global random generators."""
    if ":" in name:
        return imported_network(name, args, shape, classes)
    kind = _built_in(name)
    known = list(inspect.signature(kind).parameters)[2:]
    if "options" not in known and (unknown := sorted(set(args) - set(known))):
        raise InputError(f"{name} has no network_args {unknown}; it takes {', '.join(known) or 'none'}")
    return kind(shape, classes, **args)


def saved_arguments(name: str, args: Mapping[str, Any]) -> dict[str, Any]:
    """Those that build the network again for its saved weights."""
    return dict(args) if ":" in name else _built_in(name).saved_arguments(args)


def _built_in(name: str) -> Any:
    if name not in NETWORKS:
        raise InputError(f"unknown network {name!r}: use {', '.join(NETWORKS)} or 'package.module:factory'")
    return pkgutil.resolve_name(f"{__name__}.{NETWORKS[name].source}")
