"""Versioned npz files: named arrays and a JSON header, written atomically and read without pickle."""

import glob
import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from marginlab._errors import InputError
from marginlab._files import PARTIAL_SUFFIX, writing

_HEADER = "__header__"
# What zipfile and NumPy raise, depending on which bytes are wrong.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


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
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            header = json.loads(str(arrays.pop(_HEADER)))
            found_kind, found_version = header["format"], int(header["version"])
        except _DAMAGE as error:
            raise InputError(f"{path} is damaged, or is not a {kind} file ({error})") from error
    if found_kind != kind:
        raise InputError(f"{path} is a {found_kind} file, not a {kind} file")
    if found_version > version:
        raise InputError(
            f"{path} has format version {found_version}, and this release reads up to {version}: "
            "upgrade marginlab"
        )
    return header, arrays
