"""Each cell's results under its experiment's further tests.

Under one test, a cell is again a `CellResult`, whose records hold that test's metrics and name its scores.
The marks, gains and intervals of the plain test therefore serve every other one too.
"""

from collections.abc import Mapping
from dataclasses import replace

from marginlab.report.analysis.cells import CellResult, measured_from_scores, metric_names
from marginlab.study.metrics import Unavailable
from marginlab.study.planning.plan import Evaluation
from marginlab.study.settings.evaluations import PLAIN
from marginlab.study.settings.output import ReportSettings
from marginlab.study.store.evaluations import Result, scores_name
from marginlab.study.store.records import Record

CALIBRATION_METRICS = ("ece", "log_loss")


def reported_metrics(result: CellResult, test: Evaluation | None) -> list[str]:
    """Temperature scaling changes no prediction, so it is always measured by its probabilities too."""
    more = CALIBRATION_METRICS if test and test.kind == "temperature" else ()
    return list(
        dict.fromkeys([*metric_names(result.experiment), result.experiment.metric, "accuracy", *more])
    )


def under_each_test(
    result: CellResult,
    evaluations: Mapping[str, Evaluation],
    stored: Mapping[str, Mapping[str, Result]],
    output: ReportSettings,
) -> dict[str, CellResult]:
    """By the tests' names, starting with the plain test of the models that took them."""
    tests = {name: evaluations[test] for name, test in result.cell.tests.items()}
    names = {name for test in tests.values() for name in reported_metrics(result, test)}
    plain = [_as_record(record, _retrained(stored.get(record["id"], {}))) for record in result.records]
    views = {PLAIN: _view(result, plain, sorted(names), output)}
    for name, test in tests.items():
        if result.runs and not test.suits(result.runs[0]):
            why = Unavailable.NO_GRADIENT if test.kind == "attack" else Unavailable.NO_VALIDATION_ROWS
            measured = {
                (record["id"], metric): why for record in result.records for metric in {*names, "error"}
            }
            views[name] = replace(result, measured=measured, _scored={})
            continue
        records = [
            _as_record(record, found)
            for record in result.records
            if (found := stored.get(record["id"], {}).get(test.id)) or record["status"] == "diverged"
        ]
        views[name] = replace(
            _view(result, records, reported_metrics(result, test), output), tested_on=test.data
        )
    return views


def count_retrained(plain: CellResult) -> int:
    return sum("scores" in record for record in plain.records)


def _retrained(results: Mapping[str, Result]) -> Result | None:
    return next((results[each["retrained"]] for each in results.values() if each.get("retrained")), None)


def _as_record(record: Record, result: Result | None) -> Record:
    if result is None:
        return record
    metrics = result["metrics"]
    return record | {
        "status": "diverged" if metrics.get("accuracy") is None else "finished",
        "metrics": metrics | {"temperature": result.get("temperature")},
        "files": result["files"],
        "scores": scores_name(result["test"]),
    }


def _view(result: CellResult, records: list[Record], names: list[str], output: ReportSettings) -> CellResult:
    metrics = [metric for metric in map(output.metric, names) if metric.reads != "record"]
    measured = {
        key: value
        for record in records
        for key, value in measured_from_scores(record, metrics, result.cache).items()
    }
    return replace(result, records=records, measured=measured, _scored={})
