"""The state of a user's objects as JSON and arrays, since a checkpoint holds no pickle.

It is found by walking their attributes, because a `state_dict` often leaves some out.
"""

import dis
import inspect
import logging
import re
from collections.abc import Sequence
from enum import Enum
from pathlib import Path, PurePath
from types import CellType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marginlab._user_code import is_library

from ._attributes import attributes, is_code

_PLAIN = (type(None), bool, int, float, str)
_CONSTANT = (
    *(torch.dtype, torch.device, torch.memory_format, np.dtype, np.ufunc),
    *(frozenset, range, slice, bytes, PurePath, re.Pattern, Enum, logging.Logger),
    *(property, staticmethod, classmethod),
)


class CannotKeep(Exception):
    """Training must then start again after a kill, which gives the same result."""


def capture(roots: Any, parameters: Sequence[Tensor]) -> tuple[Any, dict[str, np.ndarray]]:
    """`parameters` are saved elsewhere, and may be keys, as they are in an optimiser's state."""
    arrays: dict[str, np.ndarray] = {}
    numbers, seen = {id(each): at for at, each in enumerate(parameters)}, dict[int, Any]()

    def walk(value: Any) -> Any:
        if isinstance(value, _CONSTANT):
            return {}
        if isinstance(value, _PLAIN):
            return value
        if id(value) in numbers:
            return {"parameter": numbers[id(value)]}
        if isinstance(value, Tensor | np.ndarray | np.generic):
            array = value.detach().cpu().numpy() if isinstance(value, Tensor) else np.asarray(value)
            if array.dtype.hasobject:
                raise CannotKeep("an array of objects")
            arrays[name := f"own.{len(arrays)}"] = array
            return (
                {"tensor": name, "device": str(value.device)}
                if isinstance(value, Tensor)
                else {"array": name}
            )
        if isinstance(value, _Globals):
            return walk(value.named())
        if isinstance(value, tuple):
            return {"tuple": list(map(walk, value))}
        if id(value) in seen:
            return {}
        # Holding it keeps its id from passing to another object.
        seen[id(value)] = value
        if is_code(value):
            return {"code": walk(_state_of_code(value))} if _is_users(value) else {}
        if isinstance(value, list):
            return {"list": list(map(walk, value))}
        if isinstance(value, set) and all(isinstance(each, _PLAIN) for each in value):
            return {"set": list(value)}
        if isinstance(value, CellType):
            return {"cell": walk(value.cell_contents)}
        if isinstance(value, dict):
            pairs = ((key, inner) for key, inner in value.items() if not str(key).startswith("__"))
            return {"dict": [[walk(key), walk(inner)] for key, inner in pairs]}
        if callable(value) and not hasattr(value, "__dict__"):
            return {}
        if type(value).__module__.partition(".")[0] == "random" or not hasattr(value, "__dict__"):
            raise CannotKeep(f"a {type(value).__name__}")
        return {"object": walk(attributes(value)), "class": walk(type(value))}

    try:
        return walk(roots), arrays
    except (TypeError, ValueError) as error:  # a tensor that NumPy cannot hold, or an empty cell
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
                return getattr(current, "_make", tuple)(values)
            current = current if isinstance(current, list) else []
            current[:] = values
        case {"set": values}:
            return set(values)
        case {"cell": branch} if isinstance(current, CellType):
            current.cell_contents = inner(current.cell_contents, branch)
        case {"dict": pairs}:
            current = current.all if isinstance(current, _Globals) else current
            current = current if isinstance(current, dict) else {}
            for branch, value in pairs:
                key = inner(None, branch)
                current[key] = inner(current.get(key), value)
        case {"object": branch} if hasattr(current, "__dict__"):
            inner(vars(current), branch)
            inner(type(current), tree.get("class"))
        case {"code": branch} if inspect.isclass(current):
            for name, value in inner(_state_of_code(current), branch)[0].items():
                if vars(current).get(name) is not value:
                    setattr(current, name, value)
        case {"code": branch} if is_code(current):
            inner(_state_of_code(current), branch)
        case _ if current is None:
            raise CannotKeep("an object that training made")
    return current


def state_of(function: Any) -> list[Any]:
    """Where a function or an object can keep something between calls."""
    if inspect.isfunction(function):
        return _state_of_code(function) if _is_users(function) else []
    methods = filter(inspect.isfunction, vars(type(function)).values())
    return [function, *(_Globals(inspect.unwrap(each)) for each in methods if _is_users(each))]


class _Globals:
    """The variables of a function's module that it names. The others are none of the training's business."""

    def __init__(self, function: Any) -> None:
        self.all, self._code = function.__globals__, function.__code__

    def named(self) -> dict[str, Any]:
        codes, names = [self._code], set()
        for code in codes:
            codes += filter(inspect.iscode, code.co_consts)
            names |= {each.argval for each in dis.get_instructions(code) if each.opname.endswith("_GLOBAL")}
        return {name: self.all[name] for name in sorted(names & self.all.keys())}


def _state_of_code(code: Any) -> list[Any]:
    if inspect.isclass(code):
        own = {name: value for name, value in vars(code).items() if not name.startswith(("__", "_abc"))}
        return [own, [each for each in vars(code).values() if inspect.isfunction(each)], list(code.__bases__)]
    function = inspect.unwrap(code)
    cells = list(function.__closure__ or ())
    return [_Globals(function), vars(function), function.__defaults__, function.__kwdefaults__, cells]


def _is_users(code: Any) -> bool:
    if inspect.isclass(code):
        return any(map(_is_users, filter(inspect.isfunction, vars(code).values())))
    if not inspect.isfunction(code) or not inspect.isfunction(function := inspect.unwrap(code)):
        return False
    file = function.__code__.co_filename
    return not (file.startswith(("<frozen", "<string")) or is_library(Path(file)))
