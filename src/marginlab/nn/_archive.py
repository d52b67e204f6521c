"""Versioned npz files: named arrays and a JSON header, written atomically and read without pickle."""

import glob
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from marginlab._archives import naming_damage, read_arrays, require_version
from marginlab._errors import InputError
from marginlab._files import PARTIAL_SUFFIX, writing

_HEADER = "__header__"


def write(path: Path, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    text = json.dumps({"format": kind, "version": version, **header})
    with writing(path) as file:
        np.savez(file, **{_HEADER: np.array(text), **arrays})


def remove_leftovers(path: Path) -> None:
    """Delete the temporary files of unfinished writes to `path`."""
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.????????{PARTIAL_SUFFIX}"):
        leftover.unlink(missing_ok=True)


def read(path: Path, kind: str, version: int) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the arrays. Raises InputError for a damaged, foreign or newer file."""
    with naming_damage(path):
        arrays = read_arrays(path)
        header = json.loads(str(arrays.pop(_HEADER)))
        if header["format"] != kind:
            raise InputError(f"{path} is a {header['format']} file, not a {kind} file")
        require_version(path, header["version"], version)
    return header, arrays
