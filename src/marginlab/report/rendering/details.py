"""An experiment's further tables: gains by size, the nets' bounds, rejection and cost."""

import statistics
from collections.abc import Iterator

from marginlab.report.analysis.cells import CellResult
from marginlab.report.analysis.claims import gains
from marginlab.report.analysis.grids import SIZES, Grid
from marginlab.report.rendering.document import Table
from marginlab.report.rendering.phrases import (
    NOTHING,
    as_means,
    cell_text,
    heading,
    improvement,
    listed,
    percent_decimals,
    plus_minus,
    run_counts,
    significant,
    with_interval,
)
from marginlab.report.rendering.tables import cell_table

_FEW_SETTINGS = 2
_BOUNDS = {
    "radius2": "R²",
    "support_radius2": "D²",
    "weight_norm2": "‖w‖²",
    "support_vectors": "K",
    "capacity": "D²‖w‖²",
    "novikoff_bound": "R²‖w‖²",
    "vc_dimension": "h",
}


def detail_tables(grid: Grid) -> Iterator[Table]:
    finished = [result for result in grid.results if result.records]
    if grid.axis in SIZES and len(grid.columns) > 1 and not grid.row_keys:
        yield from _gains(grid)
    if any(result.has("radius2") for result in finished):
        yield from _net_bounds(grid)
        yield from _rejection(grid)
    few_settings = grid.axis in (None, *SIZES) or len(grid.columns) <= _FEW_SETTINGS
    if any(not result.has("radius2") for result in finished) and few_settings:
        yield _cost(grid)


def _gains(grid: Grid) -> Iterator[Table]:
    results = {column: [grid.cells[row, column] for row in grid.rows] for column in grid.columns}
    by_size = {column: found for column in grid.columns if (found := gains(results[column], grid.metric))}
    names = list(dict.fromkeys(name for found in by_size.values() for name in found))
    rows = []
    counts = {column: min(each.n for each in found.values()) for column, found in by_size.items()}
    varies = len(set(counts.values())) > 1
    for column, found in by_size.items():
        texts = [with_interval(found.get(name), grid.metric.decimals) for name in names]
        if varies:
            texts.append(str(counts[column]))
        rows.append([grid.column_label(column), *texts])
    if names:
        caption = f"{grid.title}: {improvement(grid.metric)}, at each size, with 95% intervals from "
        caption += "n pairs of runs." if varies else f"n = {min(counts.values())} pairs of runs."
        if varies:
            names.append("n")
        if partial := [grid.column_label(c) for c in by_size if any(r.gap and r.runs for r in results[c])]:
            caption += f" At {listed(partial)}, the mean covers only the methods that are finished there."
        yield Table(f"{grid.name}.gains", caption, "l" + "r" * len(names), ["Size", *names], rows)


def _mean(result: CellResult, metric: str, decimals: int | None = None) -> str:
    if found := result.spread(metric):
        return significant(found.mean) if decimals is None else f"{found.mean:,.{decimals}f}"
    return NOTHING


def _seconds(result: CellResult, kind: str) -> str:
    found = result.spread(kind)
    return _mean(result, kind) if found and found.mean >= 0.001 else "<0.001"


def _error_bound(result: CellResult, metric: str) -> str:
    """A mean over the classes is informative only if every class's bound is."""
    classes = [entry for record in result.records for entry in record["details"].get("classes", ())]
    if not classes or any(entry[metric] is None or entry[metric] > 1 for entry in classes):
        return "vacuous"
    return _mean(result, metric)


def _net_bounds(grid: Grid) -> Iterator[Table]:
    nets = {key: result for key, result in grid.cells.items() if result.has("radius2") and not result.gap}
    if not nets:
        return
    rows = {
        key: [
            *(_mean(result, metric) for metric in _BOUNDS),
            *(_error_bound(result, metric) for metric in ("vc_error_bound", "loo_error_bound")),
        ]
        for key, result in nets.items()
    }
    details = next(iter(nets.values())).records[0]["details"]
    caption = f"{grid.title}: bounds, as means of {run_counts(nets.values())}."
    symbols = (
        "R² is the largest ‖z‖² on the training set, and "
        "‖w‖² is of the whole last layer. The rest are means over the classes' own planes: the number K of "
        f"support vectors (margin at most {1 + details['tolerance']:g}, or else the nearest point), their "
        "largest ‖z‖² (D²), the capacity, Novikoff's bound, the VC dimension h, and the VC "
        f"(η = {details['eta']:g}) and leave-one-out bounds on the error rate. "
        "The last is proved only for a fixed feature map, so here it is a diagnostic."
    )
    yield cell_table(grid, "bounds", caption, [*_BOUNDS.values(), "VC", "LOO"], rows, [symbols])


def _rejection(grid: Grid) -> Iterator[Table]:
    metrics = ("accuracy", "rejection_rate", "accepted_accuracy")
    rows = {
        key: [plus_minus(result.spread(metric), percent_decimals(grid)) for metric in metrics]
        for key, result in grid.cells.items()
        if result.spread("rejection_rate")
    }
    if rows:
        caption = f"{grid.title}: rejecting test inputs whose scores are all negative, in percent"
        header = ["Accuracy on all", "Rejected", "Accuracy on the rest"]
        yield cell_table(grid, "rejection", f"{caption}, {as_means(grid)}.", header, rows)


def _cost(grid: Grid) -> Table:
    rows = {}
    for key, result in grid.cells.items():
        if result.gap:
            rows[key] = [cell_text(result, grid.metric), *[NOTHING] * 5]
            continue
        size = next(filter(result.has, ("planes", "support_vectors")), None)
        # Another method's alpha is not the machines' λ.
        machines = result.records if size == "planes" else []
        alphas = sorted({record["chosen"]["alpha"] for record in machines if "alpha" in record["chosen"]})
        rows[key] = [
            cell_text(result, grid.metric),
            _seconds(result, "seconds"),
            _seconds(result, "tuning_seconds"),
            _mean(result, size, 0) if size else NOTHING,
            " to ".join(f"{alpha:g}" for alpha in dict.fromkeys(alphas[:1] + alphas[-1:])) or NOTHING,
            _risk_bound(result),
        ]
    caption = (
        f"{grid.title}: cost, as means over the runs. Seconds are for one training, and tuning comes on top: "
        "processor time on a CPU, and a share of the elapsed time on a GPU."
    )
    header = [heading(grid.metric), "Seconds", "Tuning", "Size", "λ", "Bound"]
    # Other people's classifiers have none of the last three.
    if all(text == NOTHING for row in rows.values() for text in row[3:]):
        return cell_table(grid, "cost", caption, header[:3], {key: row[:3] for key, row in rows.items()})
    note = (
        "Size counts planes or support vectors. λ is chosen on held-out training rows. "
        "The bound is on the risk, with δ = 0.05."
    )
    return cell_table(grid, "cost", caption, header, rows, [note])


def _risk_bound(result: CellResult) -> str:
    if "bounds" not in result.records[0]["details"]:
        return NOTHING
    bounds = [record["details"]["bounds"]["risk_bound"] for record in result.records]
    return "vacuous" if None in bounds or max(bounds) > 1 else f"{statistics.fmean(bounds):.3f}"
