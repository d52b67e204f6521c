"""Loads `params.yaml` with any overrides, and reports each mistake with its line and its key.

The workflow and every command get their `Settings` from `load_settings`.
"""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML

from marginlab._errors import InputError
from marginlab._yaml import load_yaml
from marginlab.methods.schema import unknown
from marginlab.readers.text import read_text
from marginlab.study import paths
from marginlab.study.settings.schema import Settings

_MOST_PROBLEMS = 10


class MistakeAtKey(InputError):
    """Its message already says where the mistake is."""


def load_settings(path: Path, overrides: Mapping[str, Any] | None = None) -> Settings:
    """Read and validate the settings.

    `overrides` (Snakemake's `--config`) win over `MARGINLAB_DATA`, which wins over the file. An override
    whose key is in the file's `user` section sets that key.
    """
    if not path.exists():
        raise InputError(f"there is no {path} in {Path.cwd()}. Run this in the study's folder.")
    text = read_text(path)
    _refuse_pasted_spaces(text, path)
    document = _parse(text, path)
    given = document
    if data_dir := os.environ.get("MARGINLAB_DATA"):
        given = _merge(given, {"data_dir": data_dir})
    overrides = _with_user_keys_nested(overrides or {}, document.get("user"))
    given = _merge(given, overrides)
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        # The file is parsed again, since only the slower round-trip parser keeps line numbers.
        located = YAML().load(text)
        problems = [_describe(problem, path, located, overrides) for problem in error.errors()]
        raise InputError("\n".join(problems[:_MOST_PROBLEMS])) from None


def at_key(key: Sequence[str], cause: str) -> MistakeAtKey:
    """Return the error for a mistake that only planning can find, with its line."""
    document = YAML().load(read_text(paths.SETTINGS)) if paths.SETTINGS.exists() else None
    return MistakeAtKey(f"{paths.SETTINGS}{_line(document, key)}: {'.'.join(key)}: {cause}")


def _with_user_keys_nested(overrides: Mapping[str, Any], user: Any) -> dict[str, Any]:
    known, own = dict[str, Any](), dict[str, Any]()
    for key, value in overrides.items():
        if key in Settings.model_fields:
            known[key] = value
        elif isinstance(user, dict) and key in user:
            own[key] = value
        else:
            valid = [*Settings.model_fields, *map(str, user if isinstance(user, dict) else ())]
            raise InputError(
                f"command line: {unknown('key', key, valid)} A setting for your own rules needs a default "
                f"under 'user:' in params.yaml."
            )
    return _merge(known, {"user": own}) if own else known


def _refuse_pasted_spaces(text: str, path: Path) -> None:
    """Refuse no-break spaces. They look like spaces, but YAML, and so DVC, reads them as part of a key."""
    for number, line in enumerate(text.splitlines(), 1):
        if re.match(r"[ -]*\u00a0|[ -]*[\w-]+:?\u00a0", line):
            raise InputError(f"{path}, line {number}: a no-break space stands where YAML needs a plain one.")


def _parse(text: str, path: Path) -> dict[str, Any]:
    document = load_yaml(text, path)
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected 'key: value' settings, with 'study:' and 'studies:' at the top.")
    return document


def _merge(base: Any, changes: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(changes, Mapping)):
        return changes
    return {**base, **{key: _merge(base.get(key), value) for key, value in changes.items()}}


def _describe(problem: ErrorDetails, path: Path, document: Any, overrides: Mapping[str, Any]) -> str:
    """Turn one of pydantic's errors into a message that gives the line, the key and the cause."""
    context = problem.get("ctx", {})
    key = [part for part in (*problem["loc"], *context.get("key", ())) if part != "[key]"]
    key = _as_written(document, key)
    where = "command line" if _has_key(overrides, key) else f"{path}{_line(document, key)}"
    dotted = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).lstrip(".")
    match problem["type"]:
        case "setting":
            cause = problem["msg"]
        case "missing":
            cause = "this key is required."
        case "literal_error" if context["expected"] == "True":
            cause = "write true here, or leave the entry out."
        case "literal_error":
            cause = unknown("value", problem["input"], re.findall(r"'([^']*)'", context["expected"]))
        case "model_type" | "dict_type":
            cause = f"expected 'key: value' settings, not {problem['input']!r}."
        case "string_type" if isinstance(problem["input"], int | float):
            cause = f"YAML reads this as {problem['input']!r}. Put it in quotes to make it text."
        case "too_short":
            cause = "needs at least one entry."
        case _:
            cause = f"{problem['msg'].replace('Input should', 'must')}, not {problem['input']!r}."
    return f"{where}: {dotted}: {cause}"


def _as_written(node: Any, key: Sequence[str | int]) -> list[str | int]:
    """Return the key's path as the file has it. Pydantic numbers the methods even if the file names them."""
    written: list[str | int] = []
    for part in key:
        if (
            written[-1:] == ["methods"]
            and isinstance(node, Mapping)
            and isinstance(part, int)
            and "method" not in node
        ):
            part = list(node)[min(part, len(node) - 1)]
        written.append(part)
        node = node.get(part) if isinstance(node, Mapping) else None
    return written


def _has_key(node: Any, key: Sequence[str | int]) -> bool:
    for part in key:
        if not isinstance(node, Mapping):
            break
        if part not in node:
            return False
        node = node[part]
    return True


def _line(node: Any, key: Sequence[str | int]) -> str:
    """Return the line of the deepest part of `key` that the file has, as text for a message."""
    line = ""
    for part in key:
        positions = getattr(getattr(node, "lc", None), "data", None) or {}
        if part not in positions:
            break
        line = f", line {positions[part][0] + 1}"
        node = node[part]
    return line
