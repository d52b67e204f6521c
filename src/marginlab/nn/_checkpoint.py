"""Save a stack's training now and then, and take it up again."""

import hashlib
import json
import time
import uuid
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from marginlab._errors import InputError

from . import _archive
from ._settings import Member, Recipe

_KIND, _VERSION = "marginlab checkpoint", 1
_MOST_OVERHEAD = 0.05  # share of the time that writing may take

Curves = list[dict[str, list[Any]]]


class Checkpoint:
    """Ties the file at `path` to the live tensors in `state`, for one training only."""

    def __init__(
        self,
        path: Path,
        seconds: float,
        state: Mapping[str, Tensor],
        recipe: Recipe,
        members: Sequence[Member],
        arrays: Sequence[Any],
    ) -> None:
        self._path, self._seconds, self._state = path, seconds, state
        self._recipe, self._members, self._arrays = recipe, members, arrays
        self._due = time.monotonic() + seconds
        # Left by a process that was killed while it wrote.
        _archive.remove_leftovers(path)

    def restore(self) -> Curves | None:
        """Load the tensors and return the curves so far, or None if there is nothing to resume."""
        if not self._path.exists():
            return None
        try:
            header, arrays = _archive.read(self._path, _KIND, _VERSION)
            if header.get("fingerprint") != self._fingerprint or arrays.keys() != self._state.keys():
                raise InputError(f"{self._path} comes from other settings, data, hardware or torch version")
        except InputError as error:
            # The next save would overwrite it, and it may be of use to someone.
            kept = self._path.replace(self._path.with_name(f"{self._path.name}.{uuid.uuid4().hex[:8]}.old"))
            warnings.warn(f"training from the start: {error}; it is kept as {kept.name}", stacklevel=2)
            return None
        for name, tensor in self._state.items():
            tensor.copy_(torch.from_numpy(arrays[name]))
        return header["curves"]

    def save_if_due(self, curves: Curves) -> None:
        start = time.monotonic()
        if start < self._due:
            return
        arrays = {name: tensor.cpu().numpy() for name, tensor in self._state.items()}
        _archive.write(
            self._path, _KIND, _VERSION, {"fingerprint": self._fingerprint, "curves": curves}, arrays
        )
        end = time.monotonic()
        self._due = end + (max(self._seconds, (end - start) / _MOST_OVERHEAD) if self._seconds else 0)

    @cached_property
    def _fingerprint(self) -> str:
        """Of all that decides the result. Most short runs never need it."""
        description = [
            vars(self._recipe) | {"network_args": dict(self._recipe.network_args)},
            [vars(member) | {"rows": None, "test_rows": None} for member in self._members],
            [(name, tensor.shape, tensor.device.type) for name, tensor in self._state.items()],
            [array.shape for array in self._arrays],
            torch.__version__,
        ]
        digest = hashlib.sha256(json.dumps(description, sort_keys=True, default=str).encode())
        for array in self._arrays:
            digest.update(array.ravel())
        return digest.hexdigest()
