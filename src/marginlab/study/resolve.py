"""Turn a method's entry into exactly the settings that decide its result."""

from dataclasses import dataclass
from typing import Any

from marginlab.study import methods
from marginlab.study.settings import ExperimentSettings, MethodSettings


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


def resolve_method(entry: MethodSettings, experiment: ExperimentSettings) -> Method:
    family = methods.family_of(entry.method)
    assert family is not None
    settings = getattr(experiment, family).model_dump() | getattr(entry, family).given()
    repeats = entry.repeats or experiment.repeats
    name = entry.name or entry.method
    if family == "nets":
        stack = settings.pop("stack")
        method, settings = _net(entry.method, settings)
        return Method(entry.name or method, method, family, settings, repeats, stack, wants_gpu=True)
    if family == "svm":
        wants_gpu = settings["device"] == "cuda"
        return Method(name, entry.method, family, _machine(entry.method, settings), repeats, None, wants_gpu)
    max_rows = settings.pop("max_rows")
    return Method(name, entry.method, family, settings, repeats, max_rows=max_rows)


def _net(name: str, settings: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    method = methods.parse_net_method(name)
    assert method is not None
    alpha = beta = 0.0
    if method.margin:
        alpha = next(value for value in (method.alpha, settings["alpha"]) if value is not None)
        beta = next(value for value in (method.beta, settings["beta"], alpha) if value is not None)
    member = {
        "loss": method.loss,
        "augment": method.augment,
        "alpha": alpha,
        "beta": beta,
        "dropout": settings["dropout"] if method.dropout else 0.0,
    }
    return methods.net_method_name(method, alpha, beta), settings | member


def _machine(name: str, settings: dict[str, Any]) -> dict[str, Any]:
    used = {key: settings[key] for key in methods.MACHINES[name] if settings[key] is not None}
    used["alpha"] = sorted(used["alpha"], reverse=True)
    if len(used["alpha"]) == 1:
        del used["folds"]
    if used.get("assignment") == "online":
        del used["reassign_every"]
    return methods.MACHINE_DEFAULTS.get(name, {}) | used
