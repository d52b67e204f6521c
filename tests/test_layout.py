"""The package's imports: no circles, nothing private of another package, and data flowing one way."""

import ast
import graphlib
import re
from collections import Counter, defaultdict
from functools import cache

import pytest

from tests.support import ROOT

SOURCE = ROOT / "src"
# What each package may import, beside the private modules at the top, which serve all.
ALLOWED = {
    "nn": {"backbones"},
    "readers": set(),
    "svm": {"readers"},
    "splits": set(),
    "features": {"readers", "splits"},
    "datasets": {"readers", "features", "splits"},
    "methods": {"nn", "svm", "readers", "splits", "datasets"},
    "backbones": set(),
    "models": {"methods", "readers", "features", "splits", "datasets", "backbones"},
    "study": {"methods", "readers", "features", "splits", "datasets", "backbones"},
    "papers": {"study", "methods", "nn", "datasets"},
    "report": {"papers", "study", "methods", "readers", "features", "splits", "datasets"},
}


def is_module(parts):
    return SOURCE.joinpath(*parts).is_dir() or SOURCE.joinpath(*parts).with_suffix(".py").exists()


@cache
def imports():
    """(importer, imported module, imported name or None), with modules as tuples, inside functions too."""
    found = []
    for file in sorted((SOURCE / "marginlab").rglob("*.py")):
        *package, name = file.relative_to(SOURCE).with_suffix("").parts
        importer = (*package, name)
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                found += [(importer, tuple(alias.name.split(".")), None) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                parents = package[: len(package) - node.level + 1] if node.level else []
                base = (*parents, *(node.module.split(".") if node.module else ()))
                for alias in node.names:
                    whole = is_module((*base, alias.name))
                    found.append(
                        (importer, (*base, alias.name), None) if whole else (importer, base, alias.name)
                    )
    return [each for each in found if each[1][0] == "marginlab"]


@pytest.mark.slow
def test_no_private_module_or_name_of_another_package_is_imported():
    faults = []
    for importer, module, name in imports():
        parts = (*module, name or "")
        for depth, part in enumerate(parts):
            owner = parts[: min(depth, len(module) - (not SOURCE.joinpath(*module).is_dir()))]
            if part.startswith("_") and not part.endswith("__") and importer[: len(owner)] != owner:
                faults.append(f"{'.'.join(importer)} imports {'.'.join(parts)}")
    assert not faults


def test_no_modules_or_packages_import_each_other_in_a_circle():
    """Among the children of each package. Its `__init__` counts as one of them."""
    graph = defaultdict(set)
    for importer, module, name in imports():
        if name == "__version__":
            continue
        module = (*module, "__init__") if SOURCE.joinpath(*module).is_dir() else module
        shared = next(
            (at for at, pair in enumerate(zip(importer, module, strict=False)) if pair[0] != pair[1]), None
        )
        if shared is not None:
            graph[".".join(importer[: shared + 1])].add(".".join(module[: shared + 1]))
    assert len(graph) > 50
    graphlib.TopologicalSorter(graph).prepare()


def test_no_two_classes_share_a_name():
    sources = (file.read_text() for file in (SOURCE / "marginlab").rglob("*.py"))
    names = Counter(name for source in sources for name in re.findall(r"^class (\w+)", source, re.MULTILINE))
    assert len(names) > 100
    assert not [name for name, count in names.items() if count > 1]


@pytest.mark.parametrize("package", ALLOWED)
def test_a_package_imports_only_those_before_it(package):
    used = {module[1] for importer, module, _ in imports() if importer[1] == package and len(module) > 1}
    assert {name for name in used if not name.startswith("_")} <= ALLOWED[package] | {package}
