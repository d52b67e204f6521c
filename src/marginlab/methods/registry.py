"""Find a method by its name. A class joins by `@register`, in any module of this package."""

import importlib
import pkgutil
from functools import cache
from typing import TypeVar

from marginlab._errors import InputError
from marginlab.methods.base import Method
from marginlab.methods.schema import unknown

Registered = TypeVar("Registered", bound=type[Method])

_classes: list[type[Method]] = []


def register(kind: Registered) -> Registered:
    _classes.append(kind)
    return kind


@cache
def registered() -> list[type[Method]]:
    package = importlib.import_module(__package__)
    for module in pkgutil.walk_packages(package.__path__, f"{__package__}."):
        if "._" not in module.name:
            importlib.import_module(module.name)
    return sorted(_classes, key=lambda kind: (kind.section, kind.__name__))


@cache
def find(name: str) -> Method | None:
    return next((kind(name) for kind in registered() if kind.answers_to(name)), None)


def get(name: str) -> Method:
    if method := find(name):
        return method
    raise InputError(unknown("method", name, example_names()))


def example_names() -> list[str]:
    return [name for kind in registered() for name in kind.examples()]
