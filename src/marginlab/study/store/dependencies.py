"""What a user's code imported and read, noted as a compiler's dependency file does.

A note maps a file, as seen from the study's folder, to its digest, or to None if it was absent.
"""

import os
import sys
import threading
from collections import defaultdict
from collections.abc import Iterable
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any

from marginlab._errors import InputError
from marginlab._files import file_digest, json_digest
from marginlab._user_code import is_library
from marginlab.study.planning.own_code import imports_of, module_file, syntax_digest

Note = dict[str, dict[str, Any]]

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/", "/run/")
_EVENTS, _LISTING = {"open", "os.listdir", "os.scandir"}, "*"
_SCRATCH = {".snakemake", ".marginlab"}


class _Watcher:
    """For the life of the process, since a module reads its files only when it is first imported."""

    def __init__(self) -> None:
        self.read: dict[str, dict[Path, str | None]] = defaultdict(dict)
        self.written: set[Path] = set()
        self.is_on = self.is_hooked = False
        self._inside = threading.local()

    def __call__(self, event: str, arguments: tuple[Any, ...]) -> None:
        if (
            event not in _EVENTS
            or not self.is_on
            or isinstance(arguments[0], int)
            or getattr(self._inside, "it", False)
        ):
            return
        self._inside.it = True
        try:
            file, frame = Path(os.path.abspath(os.fsdecode(arguments[0] or "."))), sys._getframe(1)  # noqa: PTH100
            if event == "open":
                self._note(file, arguments[2], frame)
            # Every import lists folders, and the study's own changes as it runs.
            elif file != Path.cwd() and not frame.f_code.co_filename.startswith("<frozen importlib"):
                self._note(file / _LISTING, os.O_RDONLY, frame)
        finally:
            self._inside.it = False

    def _note(self, file: Path, flags: int, frame: FrameType | None) -> None:
        if is_library(file) or str(file).startswith(_SYSTEM) or _SCRATCH & set(file.parts) or file.is_dir():
            return
        callers = set()
        while frame:
            if not frame.f_code.co_filename.startswith("<") and not is_library(
                Path(frame.f_code.co_filename)
            ):
                callers.add(frame.f_code.co_filename)
            frame = frame.f_back
        if flags & (os.O_WRONLY | os.O_RDWR):
            self.written.add(file)
        elif callers and (file.is_file() or not file.exists()):
            file = (
                Path(source_from_cache(file))
                if file.suffix == ".pyc" and file.parent.name == "__pycache__"
                else file
            )
            if unaware := [caller for caller in callers if file not in self.read[caller]]:
                found = digest(file)
                for caller in unaware:
                    self.read[caller][file] = found


_watcher = _Watcher()


def watch(on: bool) -> None:
    if on and not _watcher.is_hooked:
        sys.addaudithook(_watcher)  # it can never be taken off again
        _watcher.is_hooked = True
    _watcher.is_on = on


def files_seen() -> int:
    return sum(map(len, _watcher.read.values()))


def note_of(modules: Iterable[str], declared: Iterable[str]) -> Note:
    """Of these modules, all of the user's that they import, the files that any of those read, and
    `declared`.
    """
    loaded = {
        Path(file): name
        for name, module in list(sys.modules.items())
        if (file := getattr(module, "__dict__", {}).get("__file__"))
    }
    files = {name: file for file, name in loaded.items() if not is_library(file)}
    waiting, found = [files[name] for name in modules if name in files], dict[Path, str | None]()
    while waiting:
        if (file := waiting.pop()) not in found:
            found[file] = next(
                (read[file] for read in _watcher.read.values() if file in read), None
            ) or digest(file)
            read = {
                each: hashed
                for each, hashed in _watcher.read[str(file)].items()
                if each not in _watcher.written and not _was_written_to(each)
            }
            waiting += [each for each in read if each in loaded]
            waiting += [files[name] for name in imports_of(loaded[file], file) if name in files]
            found |= {each: hashed for each, hashed in read.items() if each not in loaded}
    for name in declared:
        if not Path(name).exists():
            raise InputError(f"depends_on: there is no file {name}.")
        found[Path(name).absolute()] = digest(Path(name))
    return {
        os.path.relpath(file): {
            "digest": hashed,
            "module": loaded.get(file),
            "place": None if file.is_relative_to(Path.cwd()) else str(file),
        }
        for file, hashed in sorted(found.items())
    }


def _was_written_to(listing: Path) -> bool:
    return listing.name == _LISTING and any(file.parent == listing.parent for file in _watcher.written)


def changed(note: Note, known: dict[Path, str | None]) -> list[str]:
    """The files that differ now. `known` keeps digests from one call to the next."""
    found = []
    for name, about in note.items():
        # A file outside the folder may have moved with it or stayed, and a module is where Python now finds
        # it.
        places = [about["module"] and module_file(about["module"]), about["place"] and Path(about["place"])]
        file = next((place for place in places if place and place.exists()), Path(name))
        if file not in known:
            known[file] = digest(file)
        if known[file] != about["digest"]:
            found.append(name)
    return found


def digest(file: Path) -> str | None:
    try:
        if file.name == _LISTING:
            return json_digest(
                sorted(
                    each.name
                    for each in file.parent.iterdir()
                    if not each.name.startswith((".", "__pycache__"))
                )
            )
        if file.is_dir():
            return json_digest(
                [
                    [str(each.relative_to(file)), digest(each)]
                    for each in sorted(file.rglob("[!.]*"))
                    if each.is_file()
                ]
            )
        return syntax_digest(file) if file.suffix == ".py" else file_digest(file)
    except (OSError, InputError):
        return None
