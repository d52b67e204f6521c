"""Our results against the published ones."""

import csv
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from marginlab.datasets.catalogue import SOURCES
from marginlab.report.analysis.results import Result
from marginlab.report.analysis.statistics import Spread

WIDE_SPREAD = 3

_SAMPLE_OF = {"mnist-5k": "mnist", "cifar10-sample": "cifar10"}
_ADAMW = {"epochs": 201, "batch_size": 32, "weight_decay": 0.1, "decay_every": 50, "decay_factor": 0.1}
_NOT_IN_THE_PAPER = {"schedule": "steps", "elastic": 0, "label_smoothing": 0, "logit_penalty": 0}
_NETS = {
    "mnist": {"network": "lenet", "learning_rate": 1e-3, "mean": 0.1307, "std": 0.3081},
    "cifar10": {"network": "vgg19", "learning_rate": 1e-4, "mean": 0.5, "std": 0.5},
}
_MACHINES = {
    "alpha": [1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7],
    "average": 0,
    "scale": False,
    "max_planes": 500,
    "prune_every": 10_000,
    "clone_prob": 0.2,
    "clone_decay": 0.99,
    "assignment": "online",
}
_EPOCHS = {"rcv1": 5, "mnist8m": 1}
_PRUNE_STRENGTH = {"amm": 10, "gamm": 50}


@dataclass(frozen=True)
class Comparison:
    """`differences` lists where our protocol departs from the paper's. `wide`: our spread is far larger."""

    published: Spread
    verdict: str
    differences: list[str]
    wide: bool


def compare(result: Result) -> Comparison | None:
    """None where the papers give no figure."""
    published = _published().get(_key(result))
    if published is None or result.is_head:
        return None
    ours, differences = result.spread(), _differences(result)
    if ours is None:
        return Comparison(published, result.gap or "incomplete", differences, False)
    if ours.std is None and published.std is None:
        differences.append("neither figure has a spread")
    wide = bool(ours.std and published.std and ours.std > WIDE_SPREAD * published.std)
    if differences:
        return Comparison(published, "not comparable", differences, wide)
    return Comparison(published, verdict(ours, published, result.experiment.metric), [], wide)


def verdict(ours: Spread, published: Spread, metric: str) -> str:
    if abs(ours.mean - published.mean) <= 2 * math.hypot(ours.std or 0, published.std or 0):
        return "agrees"
    return "better" if (ours.mean > published.mean) == (metric == "accuracy") else "worse"


def _key(result: Result) -> tuple[str, ...]:
    if result.data is None:
        return result.experiment.metric, result.cell.dataset, result.cell.method, ""
    source, setting = _SAMPLE_OF.get(result.data.source, result.data.source), ""
    if result.is_net and source in _NETS:
        setting = f"{100 * result.cell.rows / SOURCES[source].shape.rows[0]:g}"
    elif (
        source == "checkerboard" and result.experiment.axis != "noise" and not result.data.parameters["noise"]
    ):
        setting = result.data.parameters["pattern"]
    method = result.runs[0].method
    return result.experiment.metric, source, "gamm" if method == "gamm-tuned" else method, setting


def _differences(result: Result) -> list[str]:
    if result.data is None:
        return []
    source, split = result.data.source, result.split
    settings, found = result.runs[0].settings, []
    if source in _SAMPLE_OF:
        found.append("a sample of the data set")
    if result.resized:
        found.append("local files of another size")
    if source == "mnist8m":
        found.append("the paper does not give its test rows")
    if source == "checkerboard" and result.data.shape.rows != (15_000, 5_000):
        found.append("other numbers of points")
    if split and result.is_net and split.kind != "first":
        found.append("a stratified subset, not the first rows")
    if split and not result.is_net:
        found.append("a part of the training rows")
    if result.candidates or result.runs[0].method == "gamm-tuned":
        return [*found, "tuned settings"]
    changed = [key for key, value in _protocol(result, source).items() if settings.get(key, value) != value]
    return found + [
        f"{key}: {'from the data' if settings[key] is None else settings[key]}" for key in changed
    ]


def _protocol(result: Result, source: str) -> dict[str, Any]:
    run = result.runs[0]
    if result.is_net:
        dropout = 0.5 if run.settings["dropout"] else 0
        shared = _ADAMW | _NOT_IN_THE_PAPER | {"dropout": dropout, "network_args": {}}
        return shared | _NETS[_SAMPLE_OF.get(source, source)]
    return _MACHINES | {"epochs": _EPOCHS.get(source, 15), "prune_strength": _PRUNE_STRENGTH.get(run.method)}


@cache
def _published() -> dict[tuple[str, ...], Spread]:
    """By metric, source, method and setting."""
    table: dict[tuple[str, ...], Spread] = {}
    files = (("margin_nets", "accuracy", 5), ("gamm_checkerboard", "error", 10), ("gamm_real", "error", 10))
    for name, metric, runs in files:
        text = (Path(__file__).with_name("published") / f"{name}.csv").read_text()
        for row in csv.DictReader(text.splitlines()):
            setting = f"{row['rows']}x{row['columns']}" if "rows" in row else row.get("percent", "")
            mean, std = float(row[f"{metric}_mean"]), float(row[f"{metric}_std"] or 0) or None
            key = (row.get("dataset", "checkerboard"), row["method"], setting)
            table[metric, *key] = Spread(mean, std, runs)
            # An experiment that mixes nets with other methods reports errors.
            table.setdefault(("error", *key), Spread(100 - mean, std, runs))
    return table
