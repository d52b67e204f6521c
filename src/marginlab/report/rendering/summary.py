"""The machine-readable results: summary.csv, runs.csv and metrics.json."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from marginlab._files import write_json, write_text
from marginlab._words import say
from marginlab.report.analysis.comparison import compare
from marginlab.report.analysis.results import Result, Results
from marginlab.report.keeping import keep_fuller_report
from marginlab.report.rendering.markup import to_csv
from marginlab.study import paths

_PLACE = ("experiment", "dataset", "method", "setting")
_SUMMARY = (*_PLACE, "metric", "mean", "std", "n", "published_mean", "published_std", "verdict")
_RUN = (*_PLACE, "seed", "status", "seconds", "tuning_seconds", "chosen", "device", "hardware", "run")


def write_summary(results: Results, folder: Path | None = None) -> None:
    """The first step of writing a report, and so the one that saves a fuller report from being replaced."""
    folder = folder or paths.REPORTS / results.plan.study
    usable = {run_id for run_id, record in results.records.items() if record["status"] != "diverged"}
    if notice := keep_fuller_report(results.plan, usable, folder):
        say(notice)
    rows = [row for result in results.cells for row in _summary_rows(result)]
    write_text(folder / "summary.csv", to_csv([_SUMMARY, *rows]))
    write_text(folder / "runs.csv", to_csv(_run_rows(results)))
    write_json(folder / "metrics.json", _metrics(results))


def _place(result: Result) -> list[str]:
    return [result.experiment.name, result.cell.dataset, result.cell.method, result.cell.setting]


def _summary_rows(result: Result) -> Iterator[list[Any]]:
    """No timings, so that the same runs give the same bytes."""
    main = result.experiment.metric
    others = dict.fromkeys(name for record in result.records for name in record["metrics"])
    for metric in (main, *(name for name in others if name not in ("accuracy", "error"))):
        ours = result.spread(metric)
        if ours is None and metric != main:
            continue
        comparison = compare(result) if metric == main else None
        published = (comparison.published.mean, comparison.published.std) if comparison else (None, None)
        measured = (ours.mean, ours.std) if ours else (None, None)
        verdict = result.gap or (comparison.verdict if comparison else "")
        finished = len(result.records) - result.diverged
        yield [*_place(result), metric, *map(_number, measured), finished, *map(_number, published), verdict]


def _run_rows(results: Results) -> Iterator[list[Any]]:
    metrics = list(dict.fromkeys(name for record in results.records.values() for name in record["metrics"]))
    yield [*_RUN, *metrics]
    for result in results.cells:
        for run in result.runs:
            record = results.records.get(run.id)
            if record is None:
                yield [*_place(result), run.seed, "missing", *[""] * 5, run.id, *[""] * len(metrics)]
                continue
            yield [
                *_place(result),
                run.seed,
                record["status"],
                _number(record["seconds"]),
                _number(record["tuning_seconds"]),
                json.dumps(record["chosen"]) if record["chosen"] else "",
                record["context"]["device"],
                record["context"]["hardware"],
                run.id,
                *(_number(record["metrics"].get(name)) for name in metrics),
            ]


def _metrics(results: Results) -> dict[str, Any]:
    """Each cell's mean, nested as dataset, method, setting and metric for `dvc metrics diff`."""
    tree: dict[str, Any] = {}
    for result in results.cells:
        if ours := result.spread():
            node = tree
            for key in filter(None, _place(result)[1:]):
                node = node.setdefault(key, {})
            node[result.experiment.metric] = round(ours.mean, 4)
    return tree


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.6g}"
