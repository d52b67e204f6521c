"""Make a study folder, with settings that suit the user's data."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from marginlab._errors import InputError
from marginlab._files import write_text
from marginlab.backbones import SUGGESTION
from marginlab.datasets.catalogue import Shape
from marginlab.datasets.own import DEFAULTS, own_data
from marginlab.study.paths import workflow_root
from marginlab.study.planning.own_data import shape_of
from marginlab.study.requirements import requirements_text

_COPIED = ("dvc.yaml", ".dvcignore", "workflow/plots/curves.json")
_IGNORED = """/.snakemake/
/.marginlab/
/logs/
__pycache__/
# Tracked by DVC, apart from the two small files that belong in git.
/data/manifest.json
/data/prepared/
/data/raw/
/data/splits/
/results/
/reports/*/*
!/reports/*/summary.csv
!/reports/*/metrics.json
"""
_SNAKEFILE = '''"""The rules come with marginlab. Every setting is in params.yaml."""

import marginlab


include: marginlab.snakefile()


rule study:
    default_target: True
    input:
        rules.all.input,
'''
_LEAST_ROWS_PER_CLASS = 5
# Beyond these a first study would take hours on a laptop. The settings say how to go further.
_MOST_IMAGES, _MOST_ROWS = 5_000, 20_000
_MOST_DENSE_FEATURES = 5_000


@dataclass(frozen=True)
class OwnData:
    """`reading` holds the reader's options that the user gave, under their keys in `params.yaml`."""

    path: Path
    test_path: Path | None
    reading: dict[str, Any]
    balanced: bool = False
    backbone: str | None = None


def start_study(folder: Path, own: OwnData | None = None, tell: Callable[[str], None] = print) -> None:
    root = workflow_root()
    profiles = [file.relative_to(root).as_posix() for file in sorted(root.glob("profiles/*/config.yaml"))]
    files = {name: (root / name).read_text(encoding="utf-8") for name in (*_COPIED, *profiles)}
    files |= {"Snakefile": _SNAKEFILE, ".gitignore": _IGNORED, "requirements.txt": requirements_text()}
    for name in ("params.yaml", "Snakefile", "dvc.yaml"):
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists already. Choose another folder.")
    if own:
        files["params.yaml"] = _settings(folder, own, tell)
    else:
        files["params.yaml"] = (root / "params.yaml").read_text(encoding="utf-8")
    for name, text in files.items():
        if not (folder / name).exists():
            write_text(folder / name, text)


def training_sizes(shape: Shape, y: np.ndarray) -> list[int]:
    """Up to four sizes, each about a third of the next, and none too small to tune on."""
    largest = min(len(y), _MOST_IMAGES if shape.images else _MOST_ROWS)
    second_share = np.sort(np.bincount(y, minlength=2))[-2] / len(y)
    least = max(20, _LEAST_ROWS_PER_CLASS * max(shape.classes, 1 / max(second_share, 1e-9)))
    smaller = [int(float(f"{largest / 3**step:.1g}")) for step in (3, 2, 1)]
    return [*(count for count in smaller if count >= least), largest]


def _settings(folder: Path, own: OwnData, tell: Callable[[str], None]) -> str:
    data, test = own.path, own.test_path
    dataset = own_data(data, test, **own.reading)
    shape = shape_of(dataset)
    for notice in dataset.notices:
        tell(notice)
    kind = "images" if shape.images else f"rows of {shape.features:,} features"
    tell(f"Found {shape.rows[0]:,} training and {shape.rows[1]:,} test {kind}, in {shape.classes} classes.")
    if own.backbone and not shape.images:
        raise InputError(f"--backbone gives features of images, and {data} holds rows.")
    if not own.backbone and shape.images and dataset.train.X.shape[1] == 3:
        tell(SUGGESTION)
    # A backbone's features are a table. Its weights are fetched only when the study is planned.
    pixels = shape.images and not own.backbone
    environment = jinja2.Environment(
        trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )
    # JSON's strings are YAML's too.
    environment.filters["quoted"] = lambda value: json.dumps(value, ensure_ascii=False)
    template = environment.from_string(
        Path(__file__).with_name("own-params.yaml.jinja").read_text(encoding="utf-8")
    )
    return template.render(
        name=data.resolve().name.split(".")[0] or "data",
        path=_seen_from(folder, data),
        test_path=_seen_from(folder, test) if test else None,
        test_share=DEFAULTS["test_share"],
        reading=own.reading,
        balanced=own.balanced,
        backbone=own.backbone and _backbone(folder, own.backbone),
        images=pixels,
        sparse=shape.nonzeros is not None,
        with_nets=shape.images or shape.features <= _MOST_DENSE_FEATURES,
        sizes=training_sizes(replace(shape, images=pixels), dataset.train.y),
        available=shape.rows[0],
    )


def _backbone(folder: Path, name: str) -> str:
    """A model's name as it is, or a local folder as the study will find it."""
    return _seen_from(folder, Path(name)) if Path(name).is_dir() else name


def _seen_from(folder: Path, path: Path) -> str:
    """Relative if it lies in or beside the folder, so that the two can move together."""
    folder, path = folder.resolve(), path.resolve()
    beside = folder.parent != folder.parent.parent and path.is_relative_to(folder.parent)
    return os.path.relpath(path, folder) if beside or path.is_relative_to(folder) else str(path)
