"""The tables of one experiment."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import replace

from marginlab.report.analysis.claims import gains
from marginlab.report.analysis.comparison import WIDE_SPREAD, compare
from marginlab.report.analysis.labels import method_label
from marginlab.report.analysis.results import Grid, Result
from marginlab.report.analysis.statistics import seed_interval
from marginlab.report.rendering.document import Bold, Table
from marginlab.report.rendering.wording import (
    AXES,
    NOTHING,
    column_label,
    plus_minus,
    repeats_note,
    run_counts,
    significant,
    with_interval,
)

_MOST_COLUMNS, _FEW_SETTINGS = 8, 2
_BOUNDS = {
    "radius2": "R²",
    "support_radius2": "D²",
    "weight_norm2": "‖w‖²",
    "support_vectors": "K",
    "capacity": "D²‖w‖²",
    "novikoff_bound": "R²‖w‖²",
    "vc_dimension": "h",
}


def main_tables(grid: Grid) -> Iterator[Table]:
    best = {column: _shown_mean(grid.ranked(column)[:1]) for column in grid.columns}

    def text(column: str, result: Result) -> str:
        shown = _gap_text(result) or plus_minus(result.spread())
        leads = len(grid.methods) > 1 and not result.gap and _shown_mean([result]) == best[column]
        return Bold(shown) if leads else shown

    reasons = dict.fromkeys(result.cell.not_run for result in grid.cells.values() if result.cell.not_run)
    caption = f"{grid.title}: test {grid.experiment.metric} in percent. {repeats_note(grid)}"
    caption += " The best mean is bold." * (len(grid.methods) > 1)
    caption += "".join(f" Not run: {reason}." for reason in reasons)
    yield from _crossed(grid, grid.name, caption, text)


def detail_tables(grid: Grid) -> Iterator[Table]:
    finished = [result for result in grid.cells.values() if result.records]
    yield from _comparison(grid)
    if grid.experiment.axis in ("percent", "count") and len(grid.columns) > 1:
        yield from _gains(grid)
    if any(result.is_net for result in finished):
        yield from _net_bounds(grid)
        yield from _rejection(grid)
    few_settings = grid.experiment.axis in (None, "percent", "count") or len(grid.columns) <= _FEW_SETTINGS
    if any(not result.is_net for result in finished) and few_settings:
        yield _cost(grid)


def _shown_mean(results: list[Result]) -> list[str]:
    return [f"{found.mean:.2f}" for result in results if (found := result.spread())]


def _gap_text(result: Result) -> str | None:
    if result.gap == "diverged":
        return f"diverged {result.diverged}/{len(result.runs)}"
    if result.gap == "incomplete":
        return f"missing {len(result.runs) - len(result.records)}/{len(result.runs)}"
    return result.gap


def _crossed(grid: Grid, name: str, caption: str, text: Callable[[str, Result], str]) -> Iterator[Table]:
    """Methods against settings, with the longer side down the page."""
    axis = grid.experiment.axis
    methods = [method_label(method) for method in grid.methods]
    columns = [column_label(axis, column) for column in grid.columns]
    body = [[text(column, grid.cells[method, column]) for column in grid.columns] for method in grid.methods]
    corner, down, across = "Method", methods, columns
    if len(columns) > max(len(methods), 3):
        corner, down, across = AXES[axis] if axis else "Data set", columns, methods
        body = [list(row) for row in zip(*body, strict=True)]
    elif axis:
        caption += f" Columns: {AXES[axis][0].lower()}{AXES[axis][1:]}."
    for start in range(0, len(across), _MOST_COLUMNS):
        part = slice(start, start + _MOST_COLUMNS)
        rows = [[label, *row[part]] for label, row in zip(down, body, strict=True)]
        table = Table(name, caption, "l" + "r" * len(across[part]), [corner, *across[part]], rows)
        yield replace(table, name=f"{name}.{start // _MOST_COLUMNS + 1}") if start else table


def cell_table(
    grid: Grid, kind: str, caption: str, header: list[str], rows: dict[tuple[str, str], list[str]]
) -> Table:
    """A row for each cell. The setting is named only where there are several."""
    axis = grid.experiment.axis
    if len(grid.columns) == 1:
        body = [[method_label(method), *row] for (method, _), row in rows.items()]
        return Table(f"{grid.name}.{kind}", caption, "l" + "r" * len(header), ["Method", *header], body)
    body = [
        [column_label(axis, column), method_label(method), *row] for (method, column), row in rows.items()
    ]
    corner = "Size" if axis in ("percent", "count") else AXES[axis] if axis else "Data set"
    return Table(f"{grid.name}.{kind}", caption, "ll" + "r" * len(header), [corner, "Method", *header], body)


def _comparison(grid: Grid) -> Iterator[Table]:
    compared = {key: found for key, result in grid.cells.items() if (found := compare(result))}
    if not compared:
        return
    rows = {}
    for key, comparison in compared.items():
        ours = _gap_text(grid.cells[key]) or plus_minus(grid.cells[key].spread())
        rows[key] = [ours, plus_minus(comparison.published), comparison.verdict + "†" * comparison.wide]
    caption = (
        f"{grid.title}: test {grid.experiment.metric} in percent, beside the published figure. "
        f"{repeats_note(grid)} A result agrees when the means lie within 2√(s₁² + s₂²)."
    )
    if any(comparison.wide for comparison in compared.values()):
        caption += f" †: our spread is over {WIDE_SPREAD} times the published one."
    if differences := dict.fromkeys(text for found in compared.values() for text in found.differences):
        caption += f" Where not comparable: {'; '.join(differences)}."
    yield cell_table(grid, "published", caption, ["Ours", "Published", "Verdict"], rows)


def _gains(grid: Grid) -> Iterator[Table]:
    by_size = {
        column: gains([grid.cells[method, column] for method in grid.methods]) for column in grid.columns
    }
    names = list(dict.fromkeys(name for found in by_size.values() for name in found))
    rows = []
    for column, found in by_size.items():
        texts = [with_interval(seed_interval(found.get(name, {}))) for name in names]
        rows.append([column_label(grid.experiment.axis, column), *texts])
    if names:
        n = min(len(values) for found in by_size.values() for values in found.values())
        caption = f"{grid.title}: accuracy gained at each size, in points, "
        caption += f"with 95% intervals from n = {n} pairs of runs."
        yield Table(f"{grid.name}.gains", caption, "l" + "r" * len(names), ["Size", *names], rows)


def _mean(result: Result, metric: str, decimals: int | None = None) -> str:
    if found := result.spread(metric):
        return significant(found.mean) if decimals is None else f"{found.mean:,.{decimals}f}"
    return NOTHING


def _error_bound(result: Result, metric: str) -> str:
    """A mean over the classes is informative only if every class's bound is."""
    classes = [entry for record in result.records for entry in record["details"].get("classes", ())]
    if not classes or any(entry[metric] is None or entry[metric] > 1 for entry in classes):
        return "vacuous"
    return _mean(result, metric)


def _net_bounds(grid: Grid) -> Iterator[Table]:
    nets = {key: result for key, result in grid.cells.items() if result.is_net and not result.gap}
    if not nets:
        return
    rows = {
        key: [
            *(_mean(result, metric) for metric in _BOUNDS),
            *(_error_bound(result, metric) for metric in ("vc_error_bound", "loo_error_bound")),
        ]
        for key, result in nets.items()
    }
    details, n = next(iter(nets.values())).records[0]["details"], run_counts(nets.values())
    caption = (
        f"{grid.title}: bounds, as means of {n}. R² is the largest ‖z‖² on the training set, and "
        "‖w‖² is of the whole last layer. The rest are means over the classes' own planes: the number K of "
        f"support vectors (margin at most {1 + details['tolerance']:g}, or else the nearest point), their "
        "largest ‖z‖² (D²), the capacity, Novikoff's bound, the VC dimension h, and the VC "
        f"(η = {details['eta']:g}) and leave-one-out bounds on the error rate. "
        "The last is proved only for a fixed feature map, so here it is a diagnostic."
    )
    yield cell_table(grid, "bounds", caption, [*_BOUNDS.values(), "VC", "LOO"], rows)


def _rejection(grid: Grid) -> Iterator[Table]:
    metrics = ("accuracy", "rejection_rate", "accepted_accuracy")
    rows = {
        key: [plus_minus(result.spread(metric)) for metric in metrics]
        for key, result in grid.cells.items()
        if result.spread("rejection_rate")
    }
    if rows:
        caption = f"{grid.title}: rejecting test inputs whose scores are all negative, in percent. "
        header = ["Accuracy on all", "Rejected", "Accuracy on the rest"]
        yield cell_table(grid, "rejection", caption + repeats_note(grid), header, rows)


def _cost(grid: Grid) -> Table:
    rows = {}
    for key, result in grid.cells.items():
        if result.gap:
            rows[key] = [_gap_text(result) or "", *[NOTHING] * 5]
            continue
        size = "planes" if result.spread("planes") else "support_vectors"
        alphas = sorted(
            {record["chosen"]["alpha"] for record in result.records if "alpha" in record["chosen"]}
        )
        rows[key] = [
            plus_minus(result.spread()),
            _mean(result, "seconds"),
            _mean(result, "tuning_seconds"),
            NOTHING if result.is_net else _mean(result, size, 0),
            " to ".join(f"{alpha:g}" for alpha in dict.fromkeys(alphas[:1] + alphas[-1:])) or NOTHING,
            _risk_bound(result),
        ]
    caption = (
        f"{grid.title}: cost. {repeats_note(grid)} Seconds are for one training, and tuning comes on top: "
        "processor time on a CPU, and a share of the elapsed time on a GPU. Size counts planes or support "
        "vectors. λ is chosen on held-out training rows. "
        "The bound is on the risk, with δ = 0.05."
    )
    header = [f"{grid.experiment.metric.capitalize()}, %", "Seconds", "Tuning", "Size", "λ", "Bound"]
    return cell_table(grid, "cost", caption, header, rows)


def _risk_bound(result: Result) -> str:
    if "bounds" not in result.records[0]["details"]:
        return NOTHING
    bounds = [record["details"]["bounds"]["risk_bound"] for record in result.records]
    return "vacuous" if None in bounds or max(bounds) > 1 else f"{statistics.fmean(bounds):.3f}"
