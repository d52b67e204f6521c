"""The results as flat rows, which the CSV files and the data frames share."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from marginlab.report.analysis.cells import CellResult
from marginlab.report.analysis.comparison import Comparison
from marginlab.report.analysis.grids import Grid
from marginlab.report.analysis.results import Results
from marginlab.study.settings.evaluations import PLAIN

_PLACE = ("experiment", "dataset", "method", "setting")
# Programs read these files, so a new column goes at the end.
_SUMMARY = (*_PLACE, "metric", "mean", "std", "n", "published_mean", "published_std", "verdict")
_DIFFERENCE = ("difference", "difference_low", "difference_high", "p_value")
_RUN = (*_PLACE, "seed", "status", "seconds", "tuning_seconds", "chosen", "device", "hardware", "run")
_TESTS = (
    "metric",
    "against",
    "difference",
    "low",
    "high",
    "p_value",
    "p_holm",
    "test",
    "n",
    "against_setting",
    "family",
)
_RANKS = ("mean_rank", "friedman_p", "datasets", "wins", "ties", "losses")
_HISTORY = ("imported_from", "adopted_from")
_RESERVED = {*_HISTORY, *_SUMMARY, *_DIFFERENCE, *_RUN, "margin", "id", "epoch", "loss"}


@dataclass(frozen=True)
class FlatTable:
    """A row leaves out the columns that it has no value for."""

    columns: list[str]
    rows: list[dict[str, Any]]


def summary_rows(results: Results) -> FlatTable:
    """No timings, so that the same runs give the same rows."""
    rows = [
        place(result) | row
        for result in results.cells
        for row in (*_cell_rows(result, results.comparisons.get(result, {})), *_test_rows(result, results))
    ]
    return FlatTable([*_SUMMARY, *_DIFFERENCE, *swept_columns(results), "margin"], rows)


def run_rows(results: Results) -> FlatTable:
    shown = {record["id"] for result in results.cells for record in result.records}
    recorded = (name for run, record in results.records.items() if run in shown for name in record["metrics"])
    listed = (name for experiment in results.plan.experiments for name in experiment.metrics)
    metrics = list(dict.fromkeys([*recorded, *listed]))
    rows, tested = [], dict[str, None]()
    for result in results.cells:
        of_tests = {
            key: {record["id"]: view.value(record, name) for record in view.records}
            for key, name, view in results.tested_metrics(result)
        }
        tested |= dict.fromkeys(of_tests)
        for run in result.runs:
            row = place(result) | {"seed": run.seed, "status": "missing", "run": run.id}
            if record := results.records.get(run.id):
                row |= {key: record[key] for key in ("status", "seconds", "tuning_seconds")}
                row |= {key: record["context"][key] for key in ("device", "hardware")}
                row |= {"chosen": record["chosen"] or None} | {n: result.value(record, n) for n in metrics}
                row |= {
                    "imported_from": results.imported.get(run.id),
                    "adopted_from": record.get("adopted_from"),
                }
                row |= {key: values.get(run.id) for key, values in of_tests.items()}
            rows.append(row)
    return FlatTable([*_RUN, *metrics, *swept_columns(results), *_HISTORY, *tested], rows)


def comparison_rows(results: Results) -> FlatTable:
    """Each pair of methods on the same data, and then across the data sets, where `dataset` is empty."""
    rows = []
    for ending, grid in (pair for plain in results.grids() for pair in _with_tests(plain, results)):
        for contest in (contest for metric in grid.metrics for contest in grid.contests(metric)):
            for duel in contest.duels:
                found, rival = duel.difference, duel.against.cell
                ends = [None if math.isnan(end) else end for end in (found.low, found.high)]
                values: tuple[Any, ...] = (
                    contest.metric.name + ending,
                    rival.method,
                    found.mean,
                    *ends,
                    found.p,
                    duel.adjusted_p,
                    found.test,
                    found.n,
                    rival.setting,
                    "baseline" if duel.is_with_baseline else "all pairs",
                )
                rows.append(place(duel.method) | dict(zip(_TESTS, values, strict=True)))
    for ranks in results.ranks:
        for pair in ranks.pairs:
            first, rival = ranks.methods[pair.first], ranks.methods[pair.second].cell
            values = (
                ranks.metric.name,
                rival.method,
                pair.difference,
                None,
                None,
                pair.p,
                pair.adjusted_p,
                "Wilcoxon across data sets",
                len(ranks.table),
                rival.setting,
                "all pairs",
            )
            rows.append(place(first) | {"dataset": None} | dict(zip(_TESTS, values, strict=True)))
    return FlatTable([*_PLACE[:2], "setting", "metric", "method", *_TESTS[1:]], rows)


def _with_tests(grid: Grid, results: Results) -> list[tuple[str, Grid]]:
    """The grid and the same under each further test, each with the ending of its metrics' names."""
    return [
        ("", grid),
        *((f"@{name}", each) for name, each in results.tested_grids(grid).items() if name != PLAIN),
    ]


def rank_rows(results: Results) -> FlatTable:
    """Wins, ties and losses are over every other method on every data set."""
    rows = []
    for ranks in results.ranks:
        for column in ranks.order:
            leads = np.sign(np.delete(ranks.ranks, column, 1) - ranks.ranks[:, [column]]).ravel().tolist()
            values = (
                ranks.mean_ranks[column],
                ranks.friedman_p,
                len(ranks.table),
                *map(leads.count, (1, 0, -1)),
            )
            rows.append(
                place(ranks.methods[column])
                | {"metric": ranks.metric.name}
                | dict(zip(_RANKS, values, strict=True))
            )
    return FlatTable(["experiment", "setting", "metric", "method", *_RANKS], rows)


def place(result: CellResult) -> dict[str, Any]:
    cell = result.cell
    names = (result.experiment.name, cell.dataset, cell.method, cell.setting)
    return dict(zip(_PLACE, names, strict=True)) | {_column(key): value for key, value in cell.values.items()}


def swept_columns(results: Results) -> list[str]:
    return list(dict.fromkeys(_column(key) for each in results.plan.experiments for key in each.axes))


def _column(key: str) -> str:
    return f"sweep.{key}" if key in _RESERVED else key


def _cell_rows(result: CellResult, comparisons: dict[str, Comparison]) -> Iterator[dict[str, Any]]:
    listed = dict.fromkeys([result.experiment.metric, *result.experiment.metrics])
    recorded = (name for record in result.records for name in record["metrics"])
    for metric in listed | dict.fromkeys(name for name in recorded if name not in ("accuracy", "error")):
        if metric in listed or result.spread(metric):
            yield _metric_row(result, metric, comparisons.get(metric))


def _test_rows(result: CellResult, results: Results) -> Iterator[dict[str, Any]]:
    for key, metric, view in results.tested_metrics(result):
        yield _metric_row(view, metric, None) | {"metric": key}


def _metric_row(result: CellResult, metric: str, comparison: Comparison | None) -> dict[str, Any]:
    row: dict[str, Any] = {"metric": metric, "n": len(result.records) - result.diverged}
    if ours := result.spread(metric):
        row |= {"mean": ours.mean, "std": ours.std}
    if comparison:
        row |= _against_published(comparison)
    if result.gap:
        row["verdict"] = "failed" if result.failure is not None else result.gap
    elif result.unavailable(metric):
        having = sum(result.value(record, metric) is not None for record in result.records)
        row |= {"verdict": "unavailable", "n": having}
    return row


def _against_published(comparison: Comparison) -> dict[str, Any]:
    row = {
        "published_mean": comparison.published.mean,
        "published_std": comparison.published.std,
        "verdict": comparison.verdict,
        "margin": comparison.margin,
    }
    if (found := comparison.difference()) is None:
        return row
    return row | dict(zip(_DIFFERENCE, (found.mean, found.low, found.high, found.p), strict=True))
