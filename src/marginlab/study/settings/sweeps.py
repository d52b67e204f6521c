"""Validates an experiment's `sweep`, which lists several values for each of some settings.

A key is either a short key, which is a field of `Sweep`, or a dotted path such as `nets.epochs`. `schema`
calls this, and `planning.entries` later forms every combination of the values.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError

from marginlab._user_code import storable
from marginlab.methods.schema import (
    NUMBER,
    SEVERAL,
    Count,
    Positive,
    Section,
    Share,
    as_list,
    refuse,
    unknown,
)


def _pattern(value: Any) -> str:
    sides = re.fullmatch(r"\s*([1-9]\d{0,2})\s*[xX×]\s*([1-9]\d{0,2})\s*", str(value))
    if not sides or sides.groups() == ("1", "1"):
        raise refuse(f"expected rows x columns with at least two squares, such as 4x4, not '{value}'.")
    return f"{sides[1]}x{sides[2]}"


Percent = Annotated[float, Field(gt=0, le=100), NUMBER]
Pattern = Annotated[str, BeforeValidator(_pattern)]
ARGUMENTS = "args"
# These dotted keys must be written in their short form.
_SHORT = {"split.percent": "percent", "split.count": "count"}
# These keys cannot be swept, as they name a data set, list candidates, or do not affect a run's result.
_NOT_SWEPT = (
    "dataset.source",
    "dataset.title",
    "dataset.path",
    "dataset.test_path",
    "nets.stack",
    "nets.tune",
    "svm.device",
)


class Sweep(Section):
    percent: Annotated[list[Percent], *SEVERAL] | None = None
    """Training sizes, in percent of the training rows."""
    count: Annotated[list[Count], *SEVERAL] | None = None
    """Training sizes, in rows."""
    pattern: Annotated[list[Pattern], *SEVERAL] | None = None
    """Checkerboard patterns."""
    noise: Annotated[list[Share], *SEVERAL] | None = None
    """Levels of label noise, as fractions of the training rows."""
    features: Annotated[list[Count], *SEVERAL] | None = None
    """Numbers of features of the source `weights`."""
    weights: Annotated[list[Count], *SEVERAL] | None = None
    """Numbers of generating planes of the source `weights`."""
    alpha: Annotated[list[Positive], *SEVERAL] | None = None
    """Regularisation strengths: α for `+lm` without a value, and λ for `linear-svm`, `mm`, `amm` and `gamm`.
    """


def checked_sweep(given: Any, sections: Mapping[str, type[Section]]) -> dict[str, list[Any]]:
    """Return each key's validated values, in the order in which they were written."""
    if not isinstance(given, dict):
        raise refuse(f"expected 'key: [values]' settings, not {given!r}.")
    flat = dict(_flattened(given))
    paths = [f"{name}.{key}" for name, section in sections.items() for key in section.model_fields]
    valid = [*Sweep.model_fields, *(path for path in paths if path not in (*_SHORT, *_NOT_SWEPT))]
    for key in flat:
        section, *inner = key.split(".")
        if key in _SHORT:
            raise refuse(f"write this one as '{_SHORT[key]}'.", key)
        if ".".join([section, *inner[:1]]) not in valid and not (section == ARGUMENTS and inner):
            meant = next((path for path in valid if path.endswith(f".{key}")), None)
            raise refuse(f"write this one as '{meant}'." if meant else unknown("key", key, valid), key)
    short = Sweep.model_validate({key: values for key, values in flat.items() if "." not in key})
    if not flat:
        raise refuse("a sweep varies at least one setting.")
    if short.percent and short.count:
        raise refuse("give percent or count, not both.", "count")
    return {key: _values(key, flat[key], sections) if "." in key else getattr(short, key) for key in flat}


def _flattened(given: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Turn `nets: {epochs: [1, 2]}` into `nets.epochs: [1, 2]`. DVC's --set-param writes only the first."""
    for key, value in given.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", value


def _values(key: str, given: Any, sections: Mapping[str, type[Section]]) -> list[Any]:
    """Validate a dotted key's values, each as that key's own section would."""
    name, field, *deeper = key.split(".")
    values: list[Any] = []
    for index, value in enumerate(as_list(given)):
        if name != ARGUMENTS:
            nested = value
            for part in reversed(deeper):
                nested = {part: nested}
            try:
                checked = sections[name].checked(field, nested)
            except ValidationError as error:
                cause = error.errors()[0]["msg"].replace("Input should", "must")
                raise refuse(f"{cause.rstrip('.')}, not {value!r}.", key, index) from None
            value = value if deeper else checked
        else:
            try:
                json.dumps(value := storable(value))
            except (TypeError, ValueError):
                raise refuse(f"must be a number, a text or a list, not {value}.", key, index) from None
        if value in values:
            raise refuse(f"'{value}' is listed twice.", key, index)
        values.append(value)
    if not values:
        raise refuse("needs at least one entry.", key)
    return values
