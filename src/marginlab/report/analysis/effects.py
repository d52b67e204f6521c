"""What each factor of a factorial experiment adds, as a mean over the other factors."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

from marginlab.methods.nets.names import parse_net_name
from marginlab.papers.base import mean_difference, minus
from marginlab.report.analysis.baseline import Lead
from marginlab.report.analysis.cells import CellResult
from marginlab.report.analysis.estimates import Estimate, gain
from marginlab.report.analysis.grids import Grid
from marginlab.report.analysis.labels import short_key, value_label
from marginlab.report.analysis.statistics import LEVEL, holm
from marginlab.study.planning.entries import spell

# An interaction is strong if it changes an effect by this share of the larger of the two mean effects.
_STRONG = 0.5
_OFF = ""

Pair = tuple[CellResult, CellResult]


class Change(NamedTuple):
    """One factor, moved from its first level to another. Both levels are spelt for a sentence."""

    factor: str
    level: str
    first: str

    @property
    def is_switch(self) -> bool:
        return self.first == _OFF

    @property
    def name(self) -> str:
        return self.level if self.is_switch else f"{self.level} over {self.first}"


class Interaction(NamedTuple):
    """The effect of `change` in one column, `without` the `other` change and `beside` it."""

    column: str
    change: Change
    other: Change
    without: Estimate
    beside: Estimate


@dataclass(frozen=True)
class Effects:
    """`columns` are the grid's, if those differ in their data. Otherwise there is one, with an empty name."""

    changes: list[Change]
    columns: dict[str, dict[Change, Lead]]
    interaction: Interaction | None


def effects_of(grid: Grid) -> Effects | None:
    """None unless the experiment is factorial, and some effect can be estimated."""
    by_data = grid.axis is None or grid.axis in grid.data_keys
    if not (levels := _levels(grid, by_data=by_data)):
        return None
    changes = [
        Change(factor, level, first)
        for factor, (first, *others) in _distinct(levels).items()
        for level in others
    ]
    by_column: dict[str, dict[CellResult, dict[str, str]]] = defaultdict(dict)
    for result, own in levels.items():
        by_column[grid.column_of(result) if by_data else ""][result] = own
    columns, interactions = {}, list[tuple[Estimate, float, Interaction]]()
    for column, cells in by_column.items():
        pairs = {change: _pairs(change, cells) for change in changes}
        found = {c: each for c in changes if (each := gain(mean_difference(pairs[c]), grid.metric))}
        adjusted = holm([each.p for each in found.values()])
        if found:
            columns[column] = {c: Lead(found[c], p) for c, p in zip(found, adjusted, strict=True)}
        interactions += _interactions(grid, column, cells, pairs, found)
    adjusted = holm([found.p for found, *_ in interactions])
    strong = [
        (abs(found.mean), interaction)
        for (found, least, interaction), p in zip(interactions, adjusted, strict=True)
        if p < LEVEL and abs(found.mean) >= least
    ]
    strongest = max(strong, key=lambda each: each[0])[1] if strong else None
    shown = [change for change in changes if any(change in found for found in columns.values())]
    return Effects(shown, columns, strongest) if columns else None


def _levels(grid: Grid, *, by_data: bool) -> dict[CellResult, dict[str, str]]:
    """The level of each factor, for each cell that is part of the design."""
    axes = grid.experiment.axes
    labels = {result.cell.method: result.label for result in grid.results}
    methods = _ingredients(list(labels))
    if not methods and len(axes) < 2:
        return {}
    if not methods or (len(axes) > 1 and len(methods) < len(labels)):
        methods = {name: {"Method": label} for name, label in labels.items()}
    keys = [key for key in axes if not (by_data and key == grid.axis)]
    return {
        result: methods[result.cell.method]
        | {
            key: f"{short_key(key, axes)} = {value_label(key, spell(result.cell.values[key]))}"
            for key in keys
        }
        for result in grid.results
        if result.cell.method in methods
    }


def _ingredients(names: list[str]) -> dict[str, dict[str, str]]:
    """Those of the nets with built-in names, if they hold every combination of two or more."""
    nets = {
        name: {
            "Loss": net.loss,
            "Augmentation": "aug" if net.augment else _OFF,
            "Margin term": next((part for part in name.split("+") if part.startswith("lm")), _OFF),
            "Dropout": "do" if net.dropout else _OFF,
        }
        for name in names
        if (net := parse_net_name(name))
    }
    counts = [len(levels) for levels in _distinct(nets).values() if len(levels) > 1]
    return nets if len(counts) > 1 and math.prod(counts) == len(nets) else {}


def _distinct(levels: dict[CellResult, dict[str, str]] | dict[str, dict[str, str]]) -> dict[str, list[str]]:
    """Each factor's levels in the table's order, except that being off comes first."""
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for factor, level in (item for own in levels.values() for item in own.items()):
        found[factor][level] = None
    return {factor: sorted(own, key=lambda level: level != _OFF) for factor, own in found.items()}


def _pairs(change: Change, cells: dict[CellResult, dict[str, str]]) -> list[Pair]:
    """Cells that differ in this change alone. A method that it does not affect would only dilute it."""
    by_levels = {tuple(own.values()): result for result, own in cells.items()}
    pairs = (
        (result, by_levels[tuple((own | {change.factor: change.first}).values())])
        for result, own in cells.items()
        if own[change.factor] == change.level
    )
    return list(
        {(*a.cell.runs, *b.cell.runs): (a, b) for a, b in pairs if a.cell.runs != b.cell.runs}.values()
    )


def _interactions(
    grid: Grid,
    column: str,
    cells: dict[CellResult, dict[str, str]],
    pairs: dict[Change, list[Pair]],
    effects: dict[Change, Estimate],
) -> Iterator[tuple[Estimate, float, Interaction]]:
    """Each with its test, and the least size at which it is strong."""
    order = list(effects)
    for change, other in permutations(order, 2):
        if change.factor == other.factor or order.index(change) < order.index(other):
            continue
        without, beside = (
            mean_difference(pair for pair in pairs[change] if cells[pair[0]][other.factor] == level)
            for level in (other.first, other.level)
        )
        found, first, second = (
            gain(terms, grid.metric) for terms in (minus(beside, without), without, beside)
        )
        if found and first and second:
            least = _STRONG * max(abs(effects[change].mean), abs(effects[other].mean))
            yield found, least, Interaction(column, change, other, first, second)
