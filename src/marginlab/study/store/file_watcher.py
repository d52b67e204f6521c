"""Sees which files this process reads and writes, through an audit hook. `dependencies` makes use of it."""

import os
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from marginlab._user_code import is_library
from marginlab.study import paths

# The path `folder/*` stands for the names in a folder, on which code that lists the folder depends.
FOLDER_CONTENTS = "*"

_EVENTS = {"open", "os.listdir", "os.scandir"}
_SYSTEM = (
    *("/proc", "/sys", "/dev", "/etc", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/share"),
    *("/usr/local/bin", "/usr/local/cuda", "/usr/local/lib", "/usr/local/share"),
    *(sysconfig.get_path("scripts"), "~/.cache", "~/.config"),
)
_OUTPUTS = (
    *(paths.PREPARED, paths.SPLITS, paths.RUNS, paths.IMPORTS, paths.FORGOTTEN, paths.JOBS),
    *(paths.EXPERIMENTS, paths.LOGS, paths.REPORTS, paths.SCRATCH, Path(".snakemake")),
)
# Numba's cache of our own kernels may be anywhere.
_KERNELS = (".nbi", ".nbc")
# Every import lists folders, and every warning reads the line that it is about.
_LISTING_FOR_PYTHON = ("importlib", "_frozen_importlib")
_READING_FOR_PYTHON = ("tokenize", "linecache")


@dataclass
class Accesses:
    """`read` has each file's hash when it was first opened. `updatable` are those opened with `r+`."""

    read: dict[Path, str | None] = field(default_factory=dict)
    written: set[Path] = field(default_factory=set)
    updatable: set[Path] = field(default_factory=set)


class FileWatcher:
    """An audit hook cannot be removed, so there is one for the process. It sees all its threads."""

    def __init__(self, digest: Callable[[Path], str | None]) -> None:
        self._digest, self._is_hooked = digest, False
        self._noting: list[Accesses] = []
        self._inside = threading.local()

    @contextmanager
    def noting(self, accesses: Accesses) -> Iterator[Accesses]:
        if not self._is_hooked:
            sys.addaudithook(self._audit)
            self._is_hooked = True
        before, self._noting = self._noting, [*self._noting, accesses]
        try:
            yield accesses
        finally:
            self._noting = before

    @contextmanager
    def paused(self) -> Iterator[None]:
        before, self._noting = self._noting, []
        try:
            yield
        finally:
            self._noting = before

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or not self._noting or isinstance(arguments[0], int):
            return
        if getattr(self._inside, "it", False):
            return
        self._inside.it = True
        try:
            file = Path(os.path.abspath(os.fsdecode(arguments[0] or ".")))  # noqa: PTH100
            caller = sys._getframe(1).f_globals.get("__name__", "")
            if event == "open":
                if caller not in _READING_FOR_PYTHON:
                    self._note(file, arguments[2])
            # The study's own folder changes as it runs.
            elif file != Path.cwd() and not caller.startswith(_LISTING_FOR_PYTHON):
                self._note(file / FOLDER_CONTENTS, os.O_RDONLY)
        finally:
            self._inside.it = False

    def _note(self, file: Path, flags: int) -> None:
        if not _is_users(file):
            return
        if flags & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC):
            for accesses in self._noting:
                accesses.written.add(file)
            return
        if file.suffix == ".pyc" and file.parent.name == "__pycache__":
            file = Path(source_from_cache(file))
        if file.exists() and not file.is_file():
            return
        for accesses in self._noting:
            if file not in accesses.read:
                accesses.read[file] = self._digest(file)
            if flags & os.O_RDWR:
                accesses.updatable.add(file)


def _is_users(file: Path) -> bool:
    """The study may itself lie in a folder of the system's, as it often does in a container."""
    if is_library(file) or file.suffix in _KERNELS:
        return False
    study = Path.cwd()
    if any(
        file.is_relative_to(root / output) for root in (study, study / paths.home()) for output in _OUTPUTS
    ):
        return False
    system = (Path(folder).expanduser() for folder in _SYSTEM)
    return not any(file.is_relative_to(folder) and not study.is_relative_to(folder) for folder in system)
