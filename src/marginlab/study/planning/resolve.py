"""Turn a method's entry into exactly the settings that decide its result."""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from marginlab._errors import InputError
from marginlab.methods.nets import names as methods
from marginlab.study.settings.schema import ExperimentSettings, MethodSettings

_MOST_CANDIDATES = 1_000


@dataclass(frozen=True)
class Method:
    """`settings` go into the runs' ids. The fields after it only steer how they are run."""

    name: str
    method: str
    family: methods.Family
    settings: dict[str, Any]
    repeats: int
    stack: int | None = None
    wants_gpu: bool = False
    max_rows: int | None = None
    head_on: str | None = None


def resolve_method(entry: MethodSettings, experiment: ExperimentSettings, alpha: float | None) -> Method:
    """`alpha` is the swept value, if that is what the experiment sweeps."""
    family = methods.family_of(entry.method)
    assert family is not None
    settings = dict(getattr(experiment, family)) | getattr(entry, family).given()
    name = entry.name or " on ".join(filter(None, (entry.method, entry.head_on)))
    repeats = entry.repeats or experiment.repeats
    common = Method(name, entry.method, family, settings, repeats, head_on=entry.head_on)
    if family == "nets":
        stack = settings.pop("stack")
        method, label, settings = _net(entry.method, settings, alpha)
        name = entry.name or label
        return replace(common, name=name, method=method, settings=settings, stack=stack, wants_gpu=True)
    if family == "svm":
        used = _machine(entry.method, settings | ({"alpha": [alpha]} if alpha else {}))
        return replace(
            common,
            settings=used,
            wants_gpu=settings["device"] == "cuda" and entry.method != methods.TUNED_GAMM,
        )
    return replace(common, max_rows=settings.pop("max_rows"))


def _net(name: str, settings: dict[str, Any], swept: float | None) -> tuple[str, str, dict[str, Any]]:
    """The method in the paper's spelling, its name in tables, and its settings. A tuned one is None."""
    method = methods.parse_net_method(name)
    assert method is not None
    grid, folds = settings.pop("tune").model_dump(exclude_none=True), settings.pop("folds")
    if swept:
        grid["alpha"] = [swept]
    if (count := math.prod(map(len, grid.values()))) > _MOST_CANDIDATES:
        raise InputError(f"tune has {count:,} combinations for '{name}'; the limit is {_MOST_CANDIDATES:,}.")
    candidates: list[dict[str, Any]] = []
    for values in product(*grid.values()):
        # Candidates for a key that this method does not read come out the same.
        if (candidate := _one_net(method, settings | dict(zip(grid, values, strict=True)))) not in candidates:
            candidates.append(candidate)
    first = candidates[0]
    tuned = [key for key in first if any(candidate[key] != first[key] for candidate in candidates)]
    used = first | dict.fromkeys(tuned)
    if tuned:
        used |= {"candidates": [{key: each[key] for key in tuned} for each in candidates], "folds": folds}
    spelt = methods.net_method_name(method, used["alpha"], used["beta"])
    label = methods.net_method_name(method, None, None) if swept and method.alpha is None else spelt
    return spelt, label + " (tuned)" * bool(tuned), used


def _one_net(method: methods.NetMethod, settings: dict[str, Any]) -> dict[str, Any]:
    alpha = beta = 0.0
    if method.margin:
        alpha = next(value for value in (method.alpha, settings["alpha"]) if value is not None)
        beta = next(value for value in (method.beta, settings["beta"], alpha) if value is not None)
    used = settings | {
        "loss": method.loss,
        "augment": method.augment,
        "alpha": alpha,
        "beta": beta,
        "dropout": settings["dropout"] if method.dropout else 0.0,
        "elastic": settings["elastic"] if method.augment else 0.0,
        "label_smoothing": settings["label_smoothing"] if method.loss == "ce" else 0.0,
    }
    if used["schedule"] == "cosine":
        del used["decay_every"], used["decay_factor"]
    return used


def _machine(name: str, settings: dict[str, Any]) -> dict[str, Any]:
    used = {key: settings[key] for key in methods.MACHINES[name] if settings[key] is not None}
    if "alpha" in used:
        used["alpha"] = sorted(used["alpha"], reverse=True)
        if len(used["alpha"]) == 1:
            del used["folds"]
    if used.get("assignment") == "online":
        del used["reassign_every"]
    return methods.MACHINE_DEFAULTS.get(name, {}) | used
