"""A study's results as data frames and arrays."""

import contextlib
import json
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from marginlab._errors import InputError
from marginlab.report.analysis.curves import CURVES
from marginlab.report.analysis.results import Results, load_results
from marginlab.report.analysis.rows import (
    FlatTable,
    comparison_rows,
    place,
    rank_rows,
    run_rows,
    summary_rows,
    swept_columns,
)
from marginlab.study import paths
from marginlab.study.built_in_metrics import probabilities
from marginlab.study.metrics import HOW_TO_GET_SCORES, class_names
from marginlab.study.settings.params_file import load_settings
from marginlab.study.store.imports import plan_for_report
from marginlab.study.store.scores import read_scores

_WORDS = {"verdict", "chosen", "device", "hardware", "imported_from", "adopted_from"}


@dataclass(frozen=True)
class Predictions:
    """What one run said about its test rows.

    Attributes:
        scores: Test rows × classes, as the method gave them.
        y_true: Each row's true class, as an index into the columns of `scores`.
        predicted: Each row's predicted class, likewise.
        kind: Whether the scores are "probabilities", "logits" or "margins".
        probabilities: The scores as probabilities, or None for margins.
        classes: A name for each column.
    """

    scores: np.ndarray
    y_true: np.ndarray
    predicted: np.ndarray
    kind: str
    probabilities: np.ndarray | None
    classes: list[str]


class Study:
    """A study's results, as they were when `marginlab.load_study` was called."""

    def __init__(self, folder: Path, results: Results) -> None:
        self._folder, self._results = folder, results

    def __repr__(self) -> str:
        plan = self._results.plan
        return f"<Study {plan.study!r}: {len(self._results.records):,} of {len(plan.runs):,} runs finished>"

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each cell and metric, with the columns of `summary.csv`."""
        return _frame(summary_rows(self._results))

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """A row for each test between two methods, with the columns of `comparisons.csv`."""
        with contextlib.chdir(self._folder), _importing_afresh():
            return _frame(comparison_rows(self._results))

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """A row for each method of an experiment with three or more data sets, as in `ranks.csv`."""
        return _frame(rank_rows(self._results))

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run of each cell, with its `id`, its metrics and every setting that varies."""
        table, varying = run_rows(self._results), self._varying_settings()
        rows = [{"id": row["run"]} | varying.get(row["run"], {}) | row for row in table.rows]
        settings = sorted({key for each in varying.values() for key in each} - set(table.columns))
        return _frame(FlatTable(["id", *(name for name in table.columns if name != "run"), *settings], rows))

    @cached_property
    def curves(self) -> pd.DataFrame:
        """A row for each epoch of each net."""
        names = ["id", "experiment", "dataset", "method", "setting", *swept_columns(self._results), "seed"]
        rows = [
            place(result) | {"id": record["id"], "seed": record["seed"], "epoch": epoch} | point
            for result in self._results.cells
            for record in result.records
            for epoch, point in enumerate(_epochs(record["curves"]), 1)
        ]
        return _frame(FlatTable([*names, "epoch", *CURVES], rows))

    def predictions(self, run_id: str) -> Predictions:
        """The stored test scores of a run in `runs.id`. Raises ValueError if it has none."""
        plan, record = self._results.plan, self._results.records.get(run_id)
        if run_id not in plan.runs:
            raise InputError(f"the study '{plan.study}' has no run {run_id!r}. Its runs are in .runs.id.")
        if record is None or record["status"] == "diverged":
            raise InputError(f"the run {run_id} {'diverged' if record else 'is not finished'}.")
        with contextlib.chdir(self._folder):
            stored = read_scores(record)
        if stored is None:
            raise InputError(f"the run {run_id} has no stored scores. {HOW_TO_GET_SCORES}")
        classes = class_names(plan.data[plan.runs[run_id].data], stored.scores.shape[1])
        y_true, predicted = stored.y_true.astype(np.int64), stored.predicted.astype(np.int64)
        return Predictions(stored.scores, y_true, predicted, stored.kind, probabilities(stored), classes)

    def _varying_settings(self) -> dict[str, dict[str, Any]]:
        """By run, those settings on which two runs that both have them differ."""
        runs = self._results.plan.runs.values()
        settings = {run.id: dict(_dotted(run.family, run.settings)) for run in runs}
        values = defaultdict(set)
        for each in settings.values():
            for key, value in each.items():
                values[key].add(json.dumps(value))
        return {
            run_id: {key: value for key, value in each.items() if len(values[key]) > 1}
            for run_id, each in settings.items()
        }


def open_study(folder: Path, study: str | None) -> Study:
    folder = folder.expanduser().resolve()
    if not (folder / paths.SETTINGS).is_file():
        raise InputError(f"{folder} is not a study folder: it has no {paths.SETTINGS}.")
    with contextlib.chdir(folder):
        settings = load_settings(paths.SETTINGS, {"study": study} if study else None)
        plan = plan_for_report(settings, warnings.warn)
        with _importing_afresh():
            return Study(folder, load_results(plan))


@contextlib.contextmanager
def _importing_afresh() -> Iterator[None]:
    """Forget the folder's modules afterwards: the next call may find them edited, or be for another."""
    path, known = list(sys.path), set(sys.modules)
    try:
        yield
    finally:
        sys.path[:] = path
        for name in set(sys.modules) - known:
            file, top = getattr(sys.modules[name], "__file__", None), name.partition(".")[0]
            if file and (
                Path(file) == Path.cwd() / f"{top}.py" or Path(file).is_relative_to(Path.cwd() / top)
            ):
                del sys.modules[name]


def _dotted(prefix: str, settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _dotted(f"{prefix}.{key}", value)
        else:
            yield f"{prefix}.{key}", value


def _epochs(curves: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    names = [name for name in CURVES if name in curves]
    return (dict(zip(names, values, strict=True)) for values in zip(*(curves[n] for n in names), strict=True))


def _hashable(value: Any) -> Any:
    """A list, such as a network's widths, becomes text, so that a frame can be grouped by it."""
    if not isinstance(value, list):
        return value
    return value[0] if len(value) == 1 and not isinstance(value[0], list | dict) else json.dumps(value)


def _frame(table: FlatTable) -> pd.DataFrame:
    rows = [{k: _hashable(v) for k, v in row.items()} for row in table.rows]
    frame = pd.DataFrame(rows, columns=table.columns)
    empty = [name for name in table.columns if name not in _WORDS and frame[name].isna().all()]
    return frame.astype(dict.fromkeys(empty, float)) if rows else frame
