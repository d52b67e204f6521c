"""Finds the files that a user's code imports and reads, much like a compiler's dependency file.

`running.own_files` collects them during training, and `outdated` later asks whether any has changed.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from marginlab._errors import InputError
from marginlab._files import file_digest, json_digest
from marginlab._user_code import allow_own_code, import_watchers, is_library
from marginlab.study.planning.own_code import imports_of, module_file, syntax_digest
from marginlab.study.store.file_watcher import FOLDER_CONTENTS, Accesses, FileWatcher

# Maps a file's path from the study's folder to its `digest` (None if it was missing), and to its `module`
# name if it is one.
Dependencies = dict[str, dict[str, Any]]
Reads = dict[Path, str | None]

# In an export, this stands for the folder of a file outside the study's.
ELSEWHERE = ".../"

_watcher = FileWatcher(lambda file: digest(file))
# A module may read a file only once in a process, when it is imported or first called.
_read_by: WeakKeyDictionary[ModuleType, Reads] = WeakKeyDictionary()
_imported_by: WeakKeyDictionary[ModuleType, list[str]] = WeakKeyDictionary()


def allow_watched_code() -> None:
    """Let the user's modules be imported, and note what each reads as that happens."""
    allow_own_code()
    if _first_import not in import_watchers:
        import_watchers.append(_first_import)


@contextmanager
def _first_import(name: str) -> Iterator[None]:
    with watched(Accesses()) as accesses:
        yield
    remember([name], accesses)


def watched(accesses: Accesses) -> AbstractContextManager[Accesses]:
    return _watcher.noting(accesses)


def unwatched() -> AbstractContextManager[None]:
    return _watcher.paused()


def remember(modules: Iterable[str], accesses: Accesses) -> None:
    """Count these reads for later runs in this process that use any of the modules, or their helpers."""
    with unwatched():
        for module in _own_modules(modules).values():
            _read_by.setdefault(module, {}).update(_inputs(accesses))


def collect(modules: Iterable[str], accesses: Accesses) -> Dependencies:
    """Return these modules, the user's modules that they import, and the files that any has read."""
    with unwatched():
        own = _own_modules(modules)
        names = {_file_of(module): name for name, module in own.items()}
        earlier = {file: found for module in own.values() for file, found in _read_by.get(module, {}).items()}
        read = {file: found for file, found in earlier.items() if file not in accesses.written}
        # A module stays as it was imported, even if its file is read again.
        read |= {file: found for file, found in _inputs(accesses).items() if file not in names.keys() & read}
        read |= {file: digest(file) for file in names if file not in read}
    return {os.path.relpath(file): {"digest": read[file], "module": names.get(file)} for file in sorted(read)}


def declared(names: Iterable[str]) -> Dependencies:
    """Return the files and folders of a method's `depends_on`."""
    for name in (name for name in names if not Path(name).exists()):
        raise InputError(f"depends_on: there is no file {name}.")
    return {os.path.relpath(name): {"digest": digest(Path(name)), "module": None} for name in names}


def _file_of(module: ModuleType) -> Path:
    return Path(vars(module)["__file__"]).absolute()


def _own_modules(names: Iterable[str]) -> dict[str, ModuleType]:
    """Follow the import statements, through those of the user's modules that have been imported."""
    found, waiting = {}, list(names)
    for name in waiting:
        module = sys.modules.get(name)
        if name in found or not isinstance(module, ModuleType) or not vars(module).get("__file__"):
            continue
        if not is_library(file := _file_of(module)):
            found[name] = module
            if module not in _imported_by:
                _imported_by[module] = list(imports_of(name, file)) if file.suffix == ".py" else []
            waiting += _imported_by[module]
    return found


def _inputs(accesses: Accesses) -> Reads:
    """Leave out what the code itself wrote, changed or deleted, and the folders that it wrote to."""
    outputs = accesses.written | {file.parent / FOLDER_CONTENTS for file in accesses.written}
    outputs |= {file for file in accesses.updatable if digest(file) != accesses.read[file]}
    return {
        file: found
        for file, found in dict(accesses.read).items()
        if file not in outputs
        and (found is None or (file.parent if file.name == FOLDER_CONTENTS else file).exists())
    }


def changed(dependencies: Dependencies, known: dict[Path, str | None]) -> list[str]:
    """Return the files whose content has changed. `known` caches their hashes between calls."""
    found = []
    for name, about in dependencies.items():
        # A module is looked up where Python now finds it.
        file = (about["module"] and module_file(about["module"])) or Path(name)
        if str(file).startswith(ELSEWHERE):
            continue
        if file not in known:
            known[file] = digest(file)
        if known[file] != about["digest"]:
            found.append(name)
    return found


def digest(file: Path) -> str | None:
    """Hash a file or a folder, or return None if it cannot be read. Python files are hashed by syntax."""
    try:
        if file.name == FOLDER_CONTENTS:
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
