"""The state of a user's objects as JSON and arrays, since a checkpoint holds no pickle.

It is found by walking their attributes, because a `state_dict` often leaves some out.
"""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marginlab._user_code import is_library

_PLAIN = (type(None), bool, int, float, str)
_CONSTANT = (torch.dtype, torch.device, set, frozenset, range, bytes)


class CannotKeep(Exception):
    """Training must then start again after a kill, which gives the same result."""


def capture(roots: Any, parameters: Sequence[Tensor]) -> tuple[Any, dict[str, np.ndarray]]:
    """`parameters` are saved elsewhere, and may be keys, as they are in an optimiser's state."""
    arrays: dict[str, np.ndarray] = {}
    numbers, seen = {id(each): at for at, each in enumerate(parameters)}, set[int]()

    def walk(value: Any) -> Any:
        if isinstance(value, _PLAIN):
            return value
        if id(value) in numbers:
            return {"parameter": numbers[id(value)]}
        if isinstance(value, Tensor | np.ndarray | np.generic):
            array = value.detach().cpu().numpy() if isinstance(value, Tensor) else np.asarray(value)
            arrays[name := f"own.{len(arrays)}"] = array
            return (
                {"tensor": name, "device": str(value.device)}
                if isinstance(value, Tensor)
                else {"array": name}
            )
        if isinstance(value, tuple):
            return {"tuple": list(map(walk, value))}
        if id(value) in seen or isinstance(value, _CONSTANT) or _is_code(value):
            return {}
        seen.add(id(value))
        if isinstance(value, list):
            return {"list": list(map(walk, value))}
        if isinstance(value, dict):
            return {
                "dict": [
                    [walk(key), walk(inner)] for key, inner in value.items() if not str(key).startswith("__")
                ]
            }
        if type(value).__module__.partition(".")[0] == "random" or not hasattr(value, "__dict__"):
            raise CannotKeep(type(value).__name__)
        return {"object": walk(vars(value))}

    try:
        return walk(roots), arrays
    except TypeError as error:  # a tensor that NumPy cannot hold
        raise CannotKeep(str(error)) from None


def restore(current: Any, tree: Any, arrays: dict[str, np.ndarray], parameters: Sequence[Tensor]) -> Any:
    """Changes `current` in place where it can, and returns the value that it had."""
    if not isinstance(tree, dict):
        return tree

    def inner(value: Any, branch: Any) -> Any:
        return restore(value, branch, arrays, parameters)

    match tree:
        case {"parameter": number}:
            return parameters[number]
        case {"tensor": name, "device": device}:
            saved = torch.from_numpy(arrays[name]).to(device)
            if isinstance(current, Tensor) and (current.shape, current.dtype) == (saved.shape, saved.dtype):
                current.detach().copy_(saved)
                return current
            return saved
        case {"array": name}:
            return arrays[name][()]
        case {"tuple": branches} | {"list": branches}:
            known = list(current) if isinstance(current, list | tuple) else []
            values = list(map(inner, known + [None] * len(branches), branches))
            if "tuple" in tree:
                return tuple(values)
            current = current if isinstance(current, list) else []
            current[:] = values
        case {"dict": pairs}:
            current = current if isinstance(current, dict) else {}
            for branch, value in pairs:
                key = inner(None, branch)
                current[key] = inner(current.get(key), value)
        case {"object": branch} if hasattr(current, "__dict__"):
            inner(vars(current), branch)
        case _ if current is None:
            raise CannotKeep("an object that training made")
    return current


def state_of(function: Any) -> list[Any]:
    """Where a function or an object can keep something between calls."""
    if not inspect.isfunction(function):
        methods = map(inspect.unwrap, filter(inspect.isfunction, vars(type(function)).values()))
        return [
            function,
            *(each.__globals__ for each in methods if not is_library(Path(each.__code__.co_filename))),
        ]
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    return [function.__globals__, vars(function), function.__defaults__, function.__kwdefaults__, cells]


def _is_code(value: Any) -> bool:
    return inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value)
