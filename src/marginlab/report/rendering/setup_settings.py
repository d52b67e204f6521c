"""The settings that a method's runs and a data set really have, as text for the setup's tables."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from marginlab._user_code import is_import_path
from marginlab._words import without_folders
from marginlab.datasets.catalogue import OWN, SOURCES
from marginlab.report.analysis.cells import CellResult
from marginlab.report.rendering.phrases import listed_numbers
from marginlab.study.planning.entries import spell
from marginlab.study.planning.plan import DataTask
from marginlab.study.store.records import Record

# Ids, and what the table of searches shows.
_NOT_SETTINGS = {
    "candidates",
    "tune",
    "tuning_metric",
    "mends",
    "raw_columns",
    "head_on",
    "outliers",
    "save_weights",
    "sets_dropout",
}
# An own optimiser's arguments override these settings.
_OPTIMIZER_ARGUMENTS = {"lr": "learning_rate", "weight_decay": "weight_decay"}
MOST_VALUES = 6


def spelt(value: Any) -> str:
    return without_folders(spell(value))


def method_settings(cells: list[CellResult]) -> dict[str, str]:
    """A setting that differs between the cells has all its values, even one that turns it off."""
    assert cells[0].method
    neutral = cells[0].method.presets.NEUTRAL
    return {
        key: _alternatives(values, is_swept=bool(cells[0].experiment.axes))
        for key, values in _by_key(map(_cell_settings, cells)).items()
        if key not in _NOT_SETTINGS and not all(_is_off(value, neutral.get(key, value)) for value in values)
    }


def data_settings(tasks: list[DataTask]) -> dict[str, str]:
    """Of every version of one data set that a run uses."""
    return {
        key: listed_numbers(set(values)) if key == "seed" else _alternatives(values, is_swept=False)
        for key, values in _by_key(map(_task_settings, tasks)).items()
    }


def _by_key(settings: Iterable[dict[str, Any]]) -> dict[str, list[Any]]:
    values = defaultdict(list)
    for key, value in (item for each in settings for item in each.items()):
        values[key].append(value)
    return values


def _alternatives(values: list[Any], *, is_swept: bool) -> str:
    texts = dict.fromkeys(map(spelt, values))
    return "as swept" if is_swept and len(texts) > MOST_VALUES else " or ".join(texts)


def _is_off(value: Any, neutral: Any) -> bool:
    """A 0 that replaces another default is a choice, which a reader could not guess."""
    return value in (None, {}, []) or (value == 0 and neutral == 0)


def _cell_settings(cell: CellResult) -> dict[str, Any]:
    run, method = cell.runs[0], cell.method
    assert method
    tuned = method.search_space(run.settings)
    settings = {"method": run.method, "runs": len(cell.runs)} | method.shown_settings(run.settings)
    if not tuned:
        settings.pop("folds", None)
    if run.family == "nets":
        settings = _as_the_net_reads(settings, cell.records)
    recorded = _by_key(record["details"].get("parameters", {}) for record in cell.records)
    for key, values in recorded.items():
        settings.setdefault(key, values[0] if values.count(values[0]) == len(values) else "varies by run")
    return {key: "tuned" if key in tuned else value for key, value in settings.items()}


def _as_the_net_reads(settings: dict[str, Any], records: list[Record]) -> dict[str, Any]:
    unread = () if settings["schedule"] == "steps" else ("decay_every", "decay_factor")
    read = {key: value for key, value in settings.items() if key not in unread}
    if not is_import_path(settings["optimizer"]):
        return read
    if read["weight_decay"] is None:
        used = {record["details"].get("weight_decay") for record in records}
        read["weight_decay"] = "the optimiser's default" if len(used) != 1 or None in used else used.pop()
    candidates = [settings | each for each in settings.get("candidates") or [{}]]
    arguments = _by_key(each.get("optimizer_args") or {} for each in candidates)
    for argument, key in _OPTIMIZER_ARGUMENTS.items():
        if values := arguments.get(argument):
            read[key] = values[0] if values.count(values[0]) == len(values) else "tuned"
    return read


def _task_settings(task: DataTask) -> dict[str, Any]:
    source, backbone = SOURCES[task.source], {"backbone": task.backbone.name} if task.backbone else {}
    noise = {"noise": task.noise} if task.noise else {}
    if task.source != OWN:
        return {"source": task.source} | task.parameters | backbone | noise
    files = dict(zip(("path", "test_path"), (file.path for file in task.files), strict=False))
    changed = {key: value for key, value in task.parameters.items() if value != source.parameters.get(key)}
    if not task.shape.rows[1]:
        # Cross-validation holds out no share, whatever the settings ask for.
        changed.pop("test_share", None)
    return files | changed | backbone | noise
