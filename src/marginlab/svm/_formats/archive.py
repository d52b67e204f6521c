"""What our model files share: an .npz archive of plain arrays, one of which is a JSON header."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from marginlab._archives import naming_damage, read_arrays, require_version
from marginlab._errors import InputError
from marginlab._files import writing

T = TypeVar("T")
Header = dict[str, Any]
Arrays = dict[str, NDArray[Any]]


def recognises(start: bytes) -> bool:
    return start.startswith(b"PK\x03\x04")


def write(path: str | os.PathLike[str], arrays: Mapping[str, Any]) -> None:
    with writing(Path(path)) as file:
        np.savez(file, **arrays)


def read(path: Path, formats: Mapping[str, tuple[int, Callable[[Header, Arrays], T]]]) -> T:
    """`formats` gives each known format's latest version, and the function that builds its model."""
    with naming_damage(path):
        arrays = read_arrays(path)
        header = decoded(arrays["header"]) if "header" in arrays else {}
        if not isinstance(header, dict) or header.get("format") not in formats:
            raise InputError(f"{path}: this archive is not a marginlab SVM model.")
        latest, build = formats[header["format"]]
        require_version(path, header["version"], latest)
        return build(header, arrays)


def encoded(header: Header) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(header, default=lambda value: value.tolist()).encode(), np.uint8)


def decoded(array: NDArray[np.uint8]) -> Any:
    return json.loads(array.tobytes())


def prefixed(prefix: object, arrays: Arrays) -> Arrays:
    """One part's arrays, named so that they can lie beside another's."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(prefix: object, arrays: Arrays) -> Arrays:
    return {key.split(".")[1]: array for key, array in arrays.items() if key.startswith(f"{prefix}.")}


def storable(parameters: dict[str, Any]) -> dict[str, Any]:
    stored = dict(parameters)
    if isinstance(stored.get("class_weight"), dict):  # JSON would turn its keys into text
        stored["class_weight"] = list(stored["class_weight"].items())
    if isinstance(stored.get("random_state"), np.random.RandomState):
        stored["random_state"] = None
    return stored


def restored(stored: dict[str, Any]) -> dict[str, Any]:
    weights = stored.get("class_weight")
    return stored | {"class_weight": dict(weights)} if isinstance(weights, list) else stored


def plain_labels(classes: NDArray[Any]) -> NDArray[Any]:
    """An array of objects would need a pickle."""
    return np.array(classes.tolist()) if classes.dtype == object else classes


def positions(array: NDArray[Any], count: int) -> NDArray[np.int64]:
    """The array, if it names some of `count` things in ascending order."""
    array = array.astype(np.int64, casting="same_kind")
    if array.ndim != 1 or not len(array) or (np.diff(array, prepend=-1, append=count) <= 0).any():
        raise ValueError("its arrays do not fit together")
    return array
