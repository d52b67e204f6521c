"""Names that change whenever the settings, the data or the code behind a result change."""

import hashlib
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from marginlab._errors import InputError
from marginlab._files import json_digest
from marginlab.datasets._sources import SOURCES
from marginlab.study.own_code import own_files

_PACKAGE = Path(__file__).parents[1]
_RUNNER = ("study/runners/common.py",)
_HEADS = "study/runners/heads.py"
# Model files and streaming take no part in a study.
_LEFT_OUT = _PACKAGE / "svm/_io"
_CODE = {
    "nets": ("nn/**/*.py", "study/runners/net*.py", *_RUNNER),
    "svm": ("svm/**/*.py", "study/runners/svm.py", _HEADS, *_RUNNER),
    "baselines": (
        "study/runners/baselines.py",
        "study/runners/lvq.py",
        "datasets/_splits.py",
        _HEADS,
        *_RUNNER,
    ),
    "splits": ("datasets/_splits.py",),
    "report": ("report/**/*.py", "report/**/*.csv", "report/**/*.jinja"),
}
_READERS_USED_BY = {
    "_collection": ("datasets/_libsvm*.py",),
    "_own": (
        "datasets/_reading/**/*.py",
        "datasets/_libsvm*.py",
        "datasets/_idx.py",
        "datasets/_cifar.py",
        "datasets/_splits.py",
    ),
}


def hashed_name(words: Iterable[object], content: Any) -> str:
    """A readable prefix, then a hash of `content`."""
    prefix = "_".join(re.sub(r"[^A-Za-z0-9.+-]+", "-", str(word))[:40] for word in words if word != "")
    return f"{prefix}_{json_digest(content)[:12]}"


def code_digest(part: str, network: str = "") -> str:
    """The source of a part of the package, and of the files that define the user's own `network`."""
    return _digest(_CODE[part], network.split(":")[0] if ":" in network else "")


def loader_digest(source: str) -> str:
    module = SOURCES[source].load.__module__.rsplit(".", 1)[1]
    return _digest((f"datasets/{module}.py", "datasets/_dataset.py", *_READERS_USED_BY.get(module, ())))


def require_unchanged(planned: str, current: str, what: str) -> None:
    if planned != current:
        raise InputError(f"{what} changed after the study started. Start the study again.")


@cache
def _digest(patterns: tuple[str, ...], own_module: str = "") -> str:
    digest = hashlib.sha256()
    files = {file for pattern in patterns for file in _PACKAGE.glob(pattern) if file.parent != _LEFT_OUT}
    for file in (*sorted(files), *(own_files(own_module) if own_module else ())):
        # Line endings differ between checkouts of one commit.
        digest.update(file.name.encode() + b"\0" + file.read_bytes().replace(b"\r\n", b"\n") + b"\0")
    return digest.hexdigest()[:16]
