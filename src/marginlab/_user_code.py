"""Import and call a user's own code, so that a fault in it is shown with its file and line."""

import importlib.util
import inspect
import math
import pkgutil
import re
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from operator import attrgetter
from pathlib import Path
from typing import Any

from marginlab._errors import InputError

_LIBRARIES = (Path(__file__).parent, Path(sysconfig.get_path("stdlib")))
# A cluster's modules put other installations' folders on the path, so these are known by their names.
_PACKAGE_FOLDERS = frozenset({"site-packages", "dist-packages"})
_PAIRS, _NUMBER = "$pairs", "$number"
# Each is entered, with the module's name, while one of the user's modules is first imported.
import_watchers: list[Callable[[str], AbstractContextManager[None]]] = []


def is_import_path(text: object) -> bool:
    """Whether it has the form "package.module:name"."""
    return isinstance(text, str) and re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", text) is not None


def allow_own_code() -> None:
    """The user's modules may lie in the working directory."""
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))


def import_callable(path: str, role: str) -> Callable[..., Any]:
    """The function or class at `path`. `role` says what it is for, such as "loss"."""
    with blaming(f"cannot import the {role} {path!r}"):
        if (module := path.partition(":")[0]) not in sys.modules:
            _import_for_the_first_time(module)
        found = pkgutil.resolve_name(path)
    if not callable(found):
        raise InputError(f"the {role} {path!r} must be a function, not {type(found).__name__}")
    return found


def _import_for_the_first_time(name: str) -> None:
    """What a module draws at random as it is imported is then the same in every process."""
    from marginlab._seeding import call_seeded

    def load() -> None:
        if name not in sys.modules:
            importlib.import_module(name)
        elif (file := getattr(sys.modules[name], "__file__", None)) and not is_library(Path(file)):
            importlib.reload(sys.modules[name])

    with ExitStack() as watching:
        for watcher in import_watchers:
            watching.enter_context(watcher(name))
        call_seeded(0, load)


def fresh_callable(path: str, role: str) -> Callable[..., Any]:
    """As `import_callable`, from a new copy of the user's module, so that no state passes between runs."""
    found, (name, _, attribute) = import_callable(path, role), path.partition(":")
    spec = getattr(sys.modules.get(name), "__spec__", None)
    if name == "__main__" or not (spec and spec.loader and spec.origin) or is_library(Path(spec.origin)):
        return found
    with blaming(f"cannot import the {role} {path!r}"):
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return attrgetter(attribute)(module)


def is_library(file: Path) -> bool:
    return not _PACKAGE_FOLDERS.isdisjoint(file.parts) or any(map(file.is_relative_to, _LIBRARIES))


def storable(value: Any) -> Any:
    """Arguments as JSON can hold them, which has no infinity, and only text as keys."""
    if isinstance(value, dict):
        if all(isinstance(key, str) for key in value):
            return {key: storable(inner) for key, inner in value.items()}
        return {_PAIRS: [[key, storable(inner)] for key, inner in value.items()]}
    if isinstance(value, list):
        return list(map(storable, value))
    return {_NUMBER: str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def as_given(value: Any) -> Any:
    """Undoes `storable`."""
    if isinstance(value, dict):
        if _NUMBER in value:
            return float(value[_NUMBER])
        return {key: as_given(inner) for key, inner in value.get(_PAIRS) or value.items()}
    return list(map(as_given, value)) if isinstance(value, list) else value


@contextmanager
def blaming(what: str, function: Callable[..., Any] | None = None) -> Iterator[None]:
    """Turn an exception into an InputError that starts with `what` and names the user's line that raised it.

    Where no line of the user's is in the traceback, it names the definition of `function`.
    """
    try:
        yield
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, SyntaxError):
            place, message = f" ({error.filename}, line {error.lineno})", error.msg
        else:
            place, message = _last_own_line(error) or defined_at(function), str(error)
        raise InputError(f"{what}{place}: {type(error).__name__}: {message}") from error


def defined_at(function: Callable[..., Any] | None) -> str:
    """Its place as " (FILE, line N)", or nothing for a callable without Python source."""
    code = function and getattr(inspect.unwrap(function), "__code__", None)
    return f" ({code.co_filename}, line {code.co_firstlineno})" if code else ""


def _last_own_line(error: BaseException) -> str:
    # The first two frames are those of `blaming` and of its caller.
    for frame in reversed(traceback.extract_tb(error.__traceback__)[2:]):
        file = Path(frame.filename)
        if not frame.filename.startswith("<frozen") and not is_library(file):
            return f" ({file}, line {frame.lineno})"
    return ""
