"""The tensors and numbers that a user's object holds as plain attributes, where torch does not look."""

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

# What every module has. Its hooks are numbered anew in each process.
_BOOKKEEPING = frozenset(vars(nn.Module())) - {"_parameters", "_buffers", "_modules"}


def attributes(value: Any) -> dict[str, Any]:
    ignored = _BOOKKEEPING if isinstance(value, nn.Module) else ()
    return {name: inner for name, inner in vars(value).items() if name not in ignored}


def is_code(value: Any) -> bool:
    return inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value)


def moved(value: Any, device: torch.device, seen: dict[int, tuple[Any, Any]] | None = None) -> Any:
    """`value` with every tensor in it on the device. Lists, mappings and objects are changed in place."""
    seen = {} if seen is None else seen
    if id(value) in seen:
        return seen[id(value)][1]
    result = value
    seen[id(value)] = value, value
    if isinstance(value, nn.Module):
        value.to(device)
    if isinstance(value, Tensor) and value.device != device:
        result = value.detach().to(device).requires_grad_(value.requires_grad)
        result = nn.Parameter(result, value.requires_grad) if isinstance(value, nn.Parameter) else result
    elif type(value) is tuple:
        result = tuple(moved(inner, device, seen) for inner in value)
    elif isinstance(value, list):
        value[:] = [moved(inner, device, seen) for inner in value]
    elif isinstance(value, dict):
        value.update({key: moved(inner, device, seen) for key, inner in value.items()})
    elif hasattr(value, "__dict__") and not (is_code(value) or isinstance(value, Tensor)):
        vars(value).update(moved(attributes(value), device, seen))
    seen[id(value)] = value, result
    return result


def differing(first: Any, second: Any, name: str = "", seen: set[int] | None = None) -> Iterator[str]:
    """The names of the tensors, arrays and numbers in which two objects of the same build differ."""
    seen = set() if seen is None else seen
    if isinstance(first, Tensor | np.ndarray | int | float):
        ours, theirs = (each.detach().cpu() if isinstance(each, Tensor) else each for each in (first, second))
        if not np.array_equal(ours, theirs):
            yield name
    elif id(first) not in seen and not is_code(first):
        seen.add(id(first))
        ours, theirs = _parts(first), _parts(second)
        for key, inner in ours.items():
            yield from differing(inner, theirs.get(key), f"{name}.{key}".lstrip("."), seen)


def _parts(value: Any) -> dict[Any, Any]:
    if isinstance(value, nn.Module):
        own = attributes(value)
        return own.pop("_parameters") | own.pop("_buffers") | own.pop("_modules") | own
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return value if isinstance(value, dict) else getattr(value, "__dict__", {})
