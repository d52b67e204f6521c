"""Names that change whenever the settings, the data or the code behind a result change."""

import hashlib
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from marginlab._errors import InputError
from marginlab._files import json_digest
from marginlab.study.store import released_ids
from marginlab.study.planning.own_code import own_files

_PACKAGE = Path(__file__).parents[2]


def hashed_name(words: Iterable[object], content: Any) -> str:
    """A readable prefix, then a hash of `content`."""
    prefix = "_".join(re.sub(r"[^A-Za-z0-9.+-]+", "-", str(word))[:40] for word in words if word != "")
    return f"{prefix}_{json_digest(content)[:12]}"


def code_digest(part: str, network: str = "") -> str:
    """Frozen for the parts that train, apart from the files that define the user's own `network`."""
    if part == "report":
        return _digest(("report/**/*.py", "report/**/*.csv", "report/**/*.jinja"))
    return _digest((), network.split(":")[0]) if ":" in network else released_ids.CODE[part]


def loader_digest(source: str) -> str:
    return released_ids.LOADERS[source]


def require_unchanged(planned: str, current: str, what: str) -> None:
    if planned != current:
        raise InputError(f"{what} changed after the study started. Start the study again.")


@cache
def _digest(patterns: tuple[str, ...], own_module: str = "") -> str:
    digest = hashlib.sha256()
    files = {file for pattern in patterns for file in _PACKAGE.glob(pattern)}
    for file in (*sorted(files), *(own_files(own_module) if own_module else ())):
        # Line endings differ between checkouts of one commit.
        digest.update(file.name.encode() + b"\0" + file.read_bytes().replace(b"\r\n", b"\n") + b"\0")
    return digest.hexdigest()[:16]
