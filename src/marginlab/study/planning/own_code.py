"""The source files behind a user's own network, found without importing it, since it imports torch."""

import ast
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path

from marginlab._errors import InputError


def own_files(module: str) -> tuple[Path, ...]:
    """The module, and what it imports from the study's folder, however indirectly."""
    first = _find(module, [str(Path.cwd()), *sys.path])
    if first is None:
        raise InputError(f"network: cannot find the module '{module}' in {Path.cwd()} or on Python's path.")
    found, waiting = {first}, [(module, first)]
    while waiting:
        for name in _imports(*waiting.pop()):
            if (file := _find(name, [str(Path.cwd())])) and file not in found:
                found.add(file)
                waiting.append((name, file))
    return (first, *sorted(found - {first}))


def _imports(module: str, file: Path) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes(), str(file)) if file.suffix == ".py" else ast.Module([], [])
    except SyntaxError as error:
        raise InputError(f"network: {file}, line {error.lineno}: {error.msg}.") from None
    package = module.split(".")[: None if file.name == "__init__.py" else -1]
    yield ".".join(package)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package[: len(package) - node.level + 1] if node.level else []
            base = [*parents, *filter(None, [node.module])]
            yield ".".join(base)
            yield from (".".join([*base, alias.name]) for alias in node.names)


def _find(module: str, search: list[str]) -> Path | None:
    origin = None
    for name in module.split("."):
        spec = PathFinder.find_spec(name, search) if name and search else None
        origin = spec.origin if spec else None
        # A namespace package's own list recomputes itself from sys.path when it is iterated.
        locations = spec.submodule_search_locations if spec else None
        search = list(getattr(locations, "_path", locations) or [])
    return Path(origin) if origin else None
