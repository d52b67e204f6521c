"""Jimeno Yepes, Hyperplane bounds for neural feature mappings, arXiv:2201.05799."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from marginlab._files import json_digest
from marginlab.datasets.catalogue import SOURCES
from marginlab.methods.nets.settings import NetSettings
from marginlab.nn.catalogue import LOSSES
from marginlab.papers.base import Ours, Paper, Terms, Test, changed_from, mean_difference, minus

# The paper gives no numbers for "near" and "little", so these limits are ours.
NEAR_FACTOR, LITTLE_POINTS = 3, 0.5

_PROTOCOLS: dict[str, dict[str, Any]] = {
    "mnist": {"network": "lenet", "learning_rate": 1e-3, "mean": 0.1307, "std": 0.3081},
    "cifar10": {"network": "vgg19", "learning_rate": 1e-4, "mean": 0.5, "std": 0.5},
}
_FREE = ("loss", "augment", "alpha", "beta", "eval_every", "precision", "save_weights")
_LM = ("alpha", "beta")

Pair = tuple[Ours, Ours]


class NetsPaper(Paper):
    name, subject, sections = "nets", "margin-bound nets", ("nets",)
    files, metric, repeats = ("margin_nets.csv",), "accuracy", 5
    claims = {  # noqa: RUF012
        "lm-helps": "lm helps at the smallest size",
        "lm-most": "lm helps most on little data",
        "lm-near-1": "lm brings D² near 1",
        "lm-steadies": "lm steadies D² and ‖w‖²",
        "dropout-alone": "Dropout alone helps",
        "dropout": "Dropout adds little beside lm or aug",
    }
    legend = (
        "A built-in net's name gives its loss, ce (cross-entropy) or mh (modified Huber), and what is added: "
        "aug (augmentation), lm-α (the margin term α‖w‖² + α‖z‖²) and do (dropout)."
    )

    def key(self, row: Mapping[str, str]) -> tuple[str, str, str]:
        return row["dataset"], row["method"], row["percent"]

    def place(self, ours: Ours, source: str) -> tuple[str, str]:
        percent = f"{100 * ours.cell.rows / SOURCES[source].shape.rows[0]:g}" if source in _PROTOCOLS else ""
        return ours.runs[0].method, percent

    def departures(self, ours: Ours, source: str) -> Iterator[str]:
        settings = ours.runs[0].settings
        if ours.split and ours.split.kind != "first":
            yield "a stratified subset, not the first rows"
        if settings.get("candidates"):
            yield "tuned settings"
        elif settings["loss"] not in LOSSES:
            yield f"loss: {settings['loss']}"
        else:
            fixed = {key: value for key, value in NetSettings.NEUTRAL.items() if key not in _FREE}
            fixed |= {"dropout": 0.5 if settings["dropout"] else 0}
            yield from changed_from(fixed | _PROTOCOLS.get(source, {}), settings)

    def tests(self, cells: Sequence[Ours]) -> Iterator[Test]:
        by_dataset = defaultdict(list)
        for ours in cells:
            # The paper claims nothing for strengths of lm that were swept past the useful ones.
            if {key.rpartition(".")[2] for key in ours.experiment.axes}.isdisjoint(_LM):
                by_dataset[ours.dataset].append(ours)
        for dataset, nets in by_dataset.items():
            if pairs := _with_and_without(nets, _LM):
                yield from _size_tests(dataset, pairs)
            # D² and ‖w‖² follow α, so runs that each chose their own would look unsteady for that alone.
            if pairs := [pair for pair in pairs if not pair[0].runs[0].settings.get("candidates")]:
                yield from _bound_tests(dataset, pairs)
            yield from _dropout_tests(dataset, _with_and_without(nets, ("dropout",)))

    def proposes(self, ours: Ours) -> bool:
        return all(_switches(ours, _LM))

    def gains(self, cells: Sequence[Ours]) -> dict[str, Terms]:
        return {"lm over no lm": mean_difference(_with_and_without(cells, _LM))}


def _size_tests(dataset: str, pairs: list[Pair]) -> Iterator[Test]:
    by_size: dict[int, dict[str, Pair]] = defaultdict(dict)
    for pair in pairs:
        by_size[pair[0].rows][_rest(pair[0], ()) + pair[0].runs[0].data] = pair
    few, many = min(by_size), max(by_size)
    gain = mean_difference(by_size[few].values())
    yield Test("lm-helps", f"{dataset}: accuracy gained by lm at {few:,} examples", gain)
    common = [key for key in by_size[few] if key in by_size[many]]
    if few < many and common:
        gains = (mean_difference(by_size[size][key] for key in common) for size in (few, many))
        yield Test("lm-most", f"{dataset}: gain at {few:,} minus the same nets' at {many:,}", minus(*gains))


def _bound_tests(dataset: str, pairs: list[Pair]) -> Iterator[Test]:
    # A D² of 0 has no logarithm. It comes from an input whose features are all 0, as the only support vector.
    kept = [pair for pair in pairs if all(all(net.by_seed("support_radius2").values()) for net in pair)]
    aside = (
        f" (not the {len(pairs) - len(kept)} of {len(pairs)} nets in which a D² is 0)"
        if kept != pairs
        else ""
    )
    with_lm, change = [(1 / len(kept), net) for net, _ in kept], mean_difference(pairs)
    quantity = f"{dataset}: factor between D² and 1, with lm{aside}"
    yield Test("lm-near-1", quantity, with_lm, "support_radius2", "distance", False, math.log(NEAR_FACTOR))
    quantity = f"{dataset}: D² with lm over D² without{aside}"
    yield Test("lm-near-1", quantity, mean_difference(kept), "support_radius2", "logarithm", above=False)
    # Relative, since lm also changes the scale.
    for metric, symbol in (("support_radius2", "D²"), ("weight_norm2", "‖w‖²")):
        quantity = f"{dataset}: relative deviation of {symbol} between runs, with lm minus without"
        yield Test("lm-steadies", quantity, change, metric, "deviation", above=False)


def _dropout_tests(dataset: str, pairs: list[Pair]) -> Iterator[Test]:
    alone = mean_difference(pair for pair in pairs if not any(_switches(pair[0], (*_LM, "augment"))))
    yield Test("dropout-alone", f"{dataset}: accuracy gained by do, without lm or aug", alone)
    for key, name in (("alpha", "lm"), ("augment", "aug")):
        gain = mean_difference(pair for pair in pairs if all(_switches(pair[0], (key,))))
        quantity = f"{dataset}: accuracy gained by do, beside {name}"
        yield Test("dropout", quantity, gain, above=False, limit=LITTLE_POINTS)


def _with_and_without(cells: Sequence[Ours], keys: tuple[str, ...]) -> list[Pair]:
    """Cells that differ only in that the first has these settings switched on."""

    def context(ours: Ours) -> tuple[Any, ...]:
        return _rest(ours, keys), ours.runs[0].data, ours.runs[0].split

    without = {context(ours): ours for ours in cells if not any(_switches(ours, keys))}
    switched = [ours for ours in cells if all(_switches(ours, keys))]
    return [(ours, without[context(ours)]) for ours in switched if context(ours) in without]


def _rest(ours: Ours, without: tuple[str, ...]) -> str:
    """The other settings that decide the training, whether or not these were tuned."""
    ignored = (*without, "candidates", "folds", "outliers", "save_weights")
    kept = ({k: v for k, v in each.items() if k not in ignored} for each in _possible_settings(ours))
    return "".join(sorted(set(map(json_digest, kept))))


def _possible_settings(ours: Ours) -> list[dict[str, Any]]:
    settings = ours.runs[0].settings
    return [settings | candidate for candidate in settings.get("candidates") or [{}]]


def _switches(ours: Ours, keys: tuple[str, ...]) -> list[bool]:
    return [bool(each[key]) for each in _possible_settings(ours) for key in keys]
