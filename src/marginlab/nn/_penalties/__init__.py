"""The built-in penalties. A new one is a file in this folder and a line in `catalogue.PENALTIES`."""

import inspect
import pkgutil
from collections.abc import Mapping
from typing import Any

from marginlab._errors import InputError

from ..catalogue import PENALTIES
from ._base import Batch, Penalty

__all__ = ["Batch", "Penalty", "build"]


def build(name: str, args: Mapping[str, Any]) -> Penalty:
    kind = pkgutil.resolve_name(f"{__name__}.{PENALTIES[name]}")
    known = list(inspect.signature(kind).parameters)
    if unknown := sorted(set(args) - set(known)):
        raise InputError(f"{name} has no penalty_args {unknown}; it takes {', '.join(known)}")
    return kind(**args)
