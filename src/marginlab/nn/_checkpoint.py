"""Save a stack's training now and then, and take it up again."""

import hashlib
import json
import math
import time
import uuid
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from marginlab._errors import InputError

from . import _archive, _own_state
from ._settings import Member, Recipe

_KIND, _VERSION = "marginlab checkpoint", 1
_MOST_OVERHEAD = 0.05  # share of the time that writing may take
# How many fields the first checkpoints knew. A later one counts only where it is not at its default.
_FIRST_RECIPE_FIELDS, _FIRST_MEMBER_FIELDS = 14, 10
_NO_ROWS: dict[str, Any] = dict.fromkeys(("rows", "test_rows", "validation_rows"))  # they count as arrays

Curves = list[dict[str, list[Any]]]


class Checkpoint:
    """Ties the file at `path` to the live tensors that `state` gives, for one training only."""

    def __init__(
        self,
        path: Path,
        seconds: float,
        state: Callable[[], Mapping[str, Tensor]],
        recipe: Recipe,
        members: Sequence[Member],
        arrays: Sequence[Any],
        own_code: Sequence[str],
        own_objects: list[Any],
        parameters: Sequence[Tensor],
    ) -> None:
        self._path, self._seconds, self._state = path, seconds, state
        self._recipe, self._members, self._arrays = recipe, members, arrays
        self._own_code, self._own_objects, self._parameters = own_code, own_objects, parameters
        self._due = time.monotonic() + seconds
        # Left by a process that was killed while it wrote.
        _archive.remove_leftovers(path)

    def restore(self) -> Curves | None:
        """Load the tensors and return the curves so far, or None if there is nothing to resume."""
        if not self._path.exists():
            return None
        try:
            header, arrays = _archive.read(self._path, _KIND, _VERSION)
            names = {name for name in arrays if not name.startswith("own.")}
            is_ours = names == self._state().keys() and ("own" in header) == bool(self._own_objects)
            if header.get("fingerprint") != self._fingerprint or not is_ours:
                raise InputError(
                    f"{self._path} comes from other settings, code, data, hardware or torch version"
                )
        except InputError as error:
            # The next save would overwrite it, and it may be of use to someone.
            kept = self._path.replace(self._path.with_name(f"{self._path.name}.{uuid.uuid4().hex[:8]}.old"))
            warnings.warn(f"training from the start: {error}; it is kept as {kept.name}", stacklevel=2)
            return None
        if self._own_objects:
            _own_state.restore(self._own_objects, header["own"], arrays, self._parameters)
        for name, tensor in self._state().items():
            tensor.copy_(torch.from_numpy(arrays[name]))
        return header["curves"]

    def save_if_due(self, curves: Curves) -> None:
        start = time.monotonic()
        if start < self._due:
            return
        arrays = {name: tensor.cpu().numpy() for name, tensor in self._state().items()}
        header = {"fingerprint": self._fingerprint, "curves": curves}
        if self._own_objects:
            try:
                header["own"], own = _own_state.capture(self._own_objects, self._parameters)
            except _own_state.CannotKeep as cause:
                warnings.warn(
                    f"a checkpoint cannot hold {cause}, so this net cannot be resumed", stacklevel=2
                )
                self._due = math.inf
                return
            arrays |= own
        _archive.write(self._path, _KIND, _VERSION, header, arrays)
        end = time.monotonic()
        self._due = end + (max(self._seconds, (end - start) / _MOST_OVERHEAD) if self._seconds else 0)

    @cached_property
    def _fingerprint(self) -> str:
        """Of all that decides the result. Most short runs never need it."""
        description = [
            _settings(self._recipe),
            [_settings(replace(member, **_NO_ROWS)) for member in self._members],
            [(name, tensor.shape, tensor.device.type) for name, tensor in self._state().items()],
            [array.shape for array in self._arrays],
            torch.__version__,
            *self._own_code,
        ]
        digest = hashlib.sha256(json.dumps(description, sort_keys=True, default=str).encode())
        for array in self._arrays:
            digest.update(array.ravel())
        return digest.hexdigest()


def _settings(settings: Recipe | Member) -> dict[str, Any]:
    values = {name: dict(v) if isinstance(v, Mapping) else v for name, v in vars(settings).items()}
    first = _FIRST_RECIPE_FIELDS if isinstance(settings, Recipe) else _FIRST_MEMBER_FIELDS
    for field in fields(settings)[first:]:
        default = field.default if field.default_factory is MISSING else field.default_factory()
        if values[field.name] == default:
            del values[field.name]
    return values
