"""Do the bounds predict anything? Their rank correlation with the test error, across runs."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from marginlab.report.analysis.cells import CellResult
from marginlab.report.analysis.grids import SIZES
from marginlab.report.analysis.labels import value_label
from marginlab.report.analysis.results import Results
from marginlab.report.analysis.statistics import jackknife, rank_correlation
from marginlab.report.rendering.document import Chapter, Table
from marginlab.report.rendering.phrases import NOTHING, with_interval
from marginlab.study.store.records import Record

_FEWEST_SEEDS, _FEWEST_CELLS = 5, 3
_NETS = {
    "radius2": "R²",
    "weight_norm2": "‖w‖²",
    "support_vectors": "Support vectors K",
    "capacity": "Capacity D²‖w‖²",
    "novikoff_bound": "Novikoff R²‖w‖²",
    "vc_dimension": "VC dimension h",
    "vc_error_bound": "VC bound",
    "loo_error_bound": "Leave-one-out bound",
}
_MACHINES = {"risk_bound": "Risk bound", "regret_bound": "Regret bound", "empirical_risk": "Training loss"}


def bounds_section(results: Results) -> Iterator[Chapter]:
    if not results.output.claims:
        return
    nets, machines = defaultdict(list), defaultdict(list)
    for result in results.cells:
        is_aside = result.is_head or result.experiment.control
        if result.gap or is_aside or len(result.records) < _FEWEST_SEEDS:
            continue
        cell, axes = result.cell, set(result.experiment.axes)
        place = ", ".join(dict.fromkeys([result.experiment.name, result.dataset]))
        if "pattern" in axes:
            place += f" {value_label('pattern', cell.values['pattern'])}"
        # More rows lower both the bounds and the error, which would pass for a prediction.
        if axes & set(SIZES):
            place += f", {result.rows:,} examples"
        if result.has("radius2"):
            nets[place].append(result)
        elif "bounds" in result.records[0]["details"] and not axes & {"noise", "features", "weights"}:
            machines[place].append(result)
    tables = [
        *_table("nets", nets, _NETS, lambda record: record["metrics"]),
        *_table("machines", machines, _MACHINES, lambda record: record["details"]["bounds"]),
    ]
    if tables:
        paragraph = (
            "A bound that predicts the test error has a rank correlation near 1 with it. Across methods, "
            "that would let it choose a method. Within one, it would pick the better of two runs. The "
            "intervals hold for these few cells alone, and other methods could rank quite differently."
        )
        yield Chapter("Do the bounds predict the error?", [paragraph], exhibits=[*tables])


def _table(
    family: str,
    groups: dict[str, list[CellResult]],
    bounds: dict[str, str],
    figures: Callable[[Record], Record],
) -> Iterator[Table]:
    rows = []
    for place, cells in groups.items():
        # A run may fill several cells.
        runs = {
            record["id"]: (number, record) for number, cell in enumerate(cells) for record in cell.records
        }
        if (count := len({number for number, _ in runs.values()})) < _FEWEST_CELLS:
            continue
        for bound, label in bounds.items():
            points = [
                (value, record["metrics"]["error"], number, record["seed"])
                for number, record in runs.values()
                if (value := figures(record).get(bound)) is not None
            ]
            rows.append([place, label, f"{len(points)} in {count}", *_correlations(np.array(points))])
    if rows:
        caption = (
            f"The {family}' bounds against their test error: Spearman's ρ over all runs on one data set of "
            "one size, and with ranks taken within each cell. Runs that share a seed are not independent, "
            "so the 95% intervals come from a jackknife over the seeds."
        )
        notes = ["A dash marks a bound that is undefined or does not vary."]
        header = ["Experiment", "Bound", "Runs in cells", "Across methods", "Within a method"]
        yield Table(f"_bounds.{family}", caption, "llrrr", header, rows, grouped=True, notes=notes)


def _correlations(points: np.ndarray) -> list[str]:
    if not len(points) or len(set(points[:, 3])) < _FEWEST_SEEDS:
        return [NOTHING] * 2
    bound, error, cells, seeds = points.T

    def text(groups: np.ndarray) -> str:
        found = jackknife(lambda rows: rank_correlation(bound[rows], error[rows], groups[rows]), seeds)
        return with_interval(found and replace(found, low=max(found.low, -1), high=min(found.high, 1)), 2)

    return [text(np.zeros_like(cells)), text(cells)]
