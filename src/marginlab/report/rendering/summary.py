"""The machine-readable results: the CSV files and metrics.json."""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from marginlab._files import write_json, write_text
from marginlab._words import say
from marginlab.report.analysis.cells import CellResult, metric_names, tuning_metric
from marginlab.report.analysis.curves import CURVES, by_epoch, first_nets
from marginlab.report.analysis.grids import Grid
from marginlab.report.analysis.labels import key_phrase
from marginlab.report.analysis.results import Results
from marginlab.report.analysis.rows import (
    FlatTable,
    comparison_rows,
    rank_rows,
    run_rows,
    summary_rows,
    swept_columns,
)
from marginlab.report.rendering.folder import require_room, staged
from marginlab.report.rendering.markup import to_csv
from marginlab.study import freshness, paths
from marginlab.study.earlier_reports import keep_fuller_report
from marginlab.study.metrics import measure
from marginlab.study.planning.entries import spell
from marginlab.study.store.records import VALIDATION_SCORES, Record
from marginlab.study.store.scores import read_scores

_MOST_EPOCHS = 100


def write_summary(results: Results, folder: Path | None = None) -> None:
    """The first step of writing a report, and so the one that saves a fuller report from being replaced."""
    folder = folder or paths.REPORTS / results.plan.study
    require_room(folder, (*paths.REPORT_FILES, paths.REPORT_PDF))
    usable = {run_id for run_id, record in results.records.items() if record["status"] != "diverged"}
    if notice := keep_fuller_report(results.plan, usable, folder):
        say(notice)
    tables = {"summary": summary_rows, "runs": run_rows, "comparisons": comparison_rows, "ranks": rank_rows}
    lines = (line for grid in results.grids() for line in (*_sweep_lines(grid), *_learning_lines(grid)))
    with staged(folder, is_whole=False) as stage:
        for name, rows_of in tables.items():
            write_text(stage / f"{name}.csv", _csv(rows_of(results), results))
        write_text(stage / "curves.csv", to_csv([("plot", "series", "x", "y"), *lines]))
        write_json(stage / "metrics.json", _metrics(results))
    if folder == paths.REPORTS / results.plan.study:
        freshness.summary(results.plan, results.records).stamp()
        results.cache.save()


def write_runs(results: Results, file: Path) -> None:
    """The rows of `runs.csv` for these results alone."""
    write_text(file, _csv(run_rows(results), results))
    results.cache.save()


def _csv(table: FlatTable, results: Results) -> str:
    # A swept value keeps all its digits, as in `setting`.
    swept = set(swept_columns(results))
    texts = (
        [
            spell(row[name]) if name in swept and name in row else _text(row.get(name))
            for name in table.columns
        ]
        for row in table.rows
    )
    return to_csv([table.columns, *texts])


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value) if isinstance(value, dict | list) else f"{value:.6g}"


def _sweep_lines(grid: Grid) -> Iterator[tuple[str, ...]]:
    """The first metric against the swept key. Without one, each data set gives a point at its size."""
    positions = grid.numbers or dict(zip(grid.columns, range(1, len(grid.columns) + 1), strict=True))
    across = key_phrase(grid.axis or "count")
    if grid.axis and not grid.numbers:
        across += f" (1 is {grid.columns[0]}, and {len(grid.columns)} is {grid.columns[-1]})"
    for (row, column), result in grid.cells.items():
        if found := result.spread():
            name, x = (grid.name, positions[column]) if grid.axis else (f"{grid.name}, {column}", result.rows)
            yield (
                f"{name}: test {grid.metric.label} against {across}",
                grid.label(row),
                _text(x),
                _text(found.mean),
            )


def _learning_lines(grid: Grid) -> Iterator[tuple[str, ...]]:
    _, nets = first_nets(grid)
    for curve, (label, _) in CURVES.items():
        for row, result in nets.items():
            for epoch, values in by_epoch(result, curve, _MOST_EPOCHS).items():
                plot = f"{grid.name}: {label} against epoch, on {result.rows:,} examples"
                yield plot, grid.label(row), str(epoch), _text(statistics.fmean(values))


def _metrics(results: Results) -> dict[str, Any]:
    """Each cell's means, nested as dataset, method, setting and metric for `dvc metrics diff`.

    Validation scores come first, since they are the ones to choose settings by.
    """
    tree: dict[str, Any] = {}
    for result in results.cells:
        names = (result.experiment.metric, *result.experiment.metrics)
        if means := {name: found.mean for name in names if (found := result.spread(name))}:
            tested = results.tested_metrics(result)
            means |= {key: found.mean for key, name, view in tested if (found := view.spread(name))}
            node = tree
            for key in filter(None, (result.cell.dataset, result.cell.method, result.cell.setting)):
                node = node.setdefault(key, {})
            node |= {name: round(mean, 4) for name, mean in (_validation(result, results) | means).items()}
    return tree


def _validation(result: CellResult, results: Results) -> dict[str, float]:
    """On the rows that the nets held out, at the epoch that they kept, and then by the tuning."""
    first, tuned = (
        results.output.metric(metric_names(result.experiment)[0]),
        tuning_metric(result, results.output),
    )
    sign = 1 if tuned.higher_is_better else -1
    by_tuning = [record["details"].get("validation_score") for record in result.records]
    by_metric: dict[str, list[Any]] = {
        first.name: [measure(first, read_scores(record, VALIDATION_SCORES)) for record in result.records],
        "accuracy": list(map(_kept_accuracy, result.records)),
    }
    if None not in by_tuning:
        by_metric[tuned.name] = [sign * score for score in by_tuning]
    return {
        f"validation_{name}": statistics.fmean(values)
        for name, values in by_metric.items()
        if all(isinstance(value, int | float) for value in values)
    }


def _kept_accuracy(record: Record) -> float | None:
    """A record of release 0.3.0 does not name its kept epoch, which was the most accurate one."""
    curve = record["curves"].get("validation_accuracy", [None])
    if epoch := record["details"].get("kept_epoch"):
        return curve[epoch - 1]
    return max(curve) if record["settings"].get("patience") and None not in curve else curve[-1]
