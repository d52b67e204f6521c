"""Decides whether the CSV files, the report and the data manifest still match the plan and its records.

Modification times cannot tell: a setting may go from A to B and back, and a clone gives old files new times.
So the job that writes such files also writes a *stamp*, which holds a hash of its inputs and the checksums of
its outputs. The workflow's input functions check the stamps to decide which of those jobs must run again.
"""

import json
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from marginlab._files import file_digest, json_digest, write_json
from marginlab._source import source_digest
from marginlab.study import paths
from marginlab.study.planning.plan import Plan
from marginlab.study.store.evaluations import stored_results
from marginlab.study.store.failures import failures
from marginlab.study.store.portable import portable_pins
from marginlab.study.store.records import SCORES, Record, lacks

# A change in the source of these subpackages can change a report.
_REPORTING_PACKAGES = ("report", "papers", "methods", "study")


@dataclass(frozen=True)
class Product:
    """The files that one job writes. `made_from` is a hash of everything that decides their content."""

    stamp_file: Path
    made_from: str
    files: list[Path]

    def is_current(self) -> bool:
        """Return whether the files were made from the same inputs, and have not changed since."""
        stamp = _read(self.stamp_file)
        if not isinstance(stamp, dict) or stamp.get("inputs") != self.made_from:
            return False
        return _checksums(map(Path, stamp["outputs"])) == stamp["outputs"]

    def stamp(self) -> None:
        """Record that the files have just been made."""
        write_json(self.stamp_file, {"inputs": self.made_from, "outputs": _checksums(self.files)})


def experiment_runs(plan: Plan, name: str, records: Mapping[str, Record]) -> Product:
    """Describe one experiment's CSV file. It depends neither on other experiments nor on any title."""
    part = plan.of_experiment(name)
    (experiment,) = part.experiments
    metrics = {metric: plan.metric_code.get(metric) for metric in experiment.metrics}
    cells = [[cell.dataset, cell.method, cell.setting, cell.runs, cell.tests] for cell in experiment.cells]
    content = [
        cells,
        experiment.axes,
        list(metrics.items()),
        plan.report.get("metrics"),
        source_digest(*_REPORTING_PACKAGES),
    ]
    made_from = json_digest([content, _record_checksums(part, records)])
    file = paths.experiment_runs(plan.study, name)
    return Product(paths.stamp(plan.study, f"experiments/{name}"), made_from, [file])


def summary(plan: Plan, records: Mapping[str, Record]) -> Product:
    files = [paths.REPORTS / plan.study / name for name in paths.SUMMARY_FILES]
    return Product(paths.stamp(plan.study, "summary"), _results_digest(plan, records), files)


def report(plan: Plan, records: Mapping[str, Record]) -> Product:
    folder = paths.REPORTS / plan.study
    files = [folder / name for name in (*paths.REPORT_FILES, paths.REPORT_PDF)]
    files += [file for name in paths.REPORT_FOLDERS for file in (folder / name).glob("[!.]*")]
    # Installing LaTeX should bring the PDF.
    made_from = json_digest([_results_digest(plan, records), bool(shutil.which("pdflatex"))])
    return Product(paths.stamp(plan.study, "report"), made_from, files)


def figures_digest(plan: Plan, records: Mapping[str, Record]) -> str:
    """Return a hash of all in the plan and its records that a figure shows, which is no title or note."""
    untitled = [replace(each, title="", note="") for each in plan.experiments]
    tests = [plan.settings["experiments"][each.name].get("tests") for each in plan.experiments]
    settings = {"datasets": plan.settings["datasets"], "tests": tests}
    return _results_digest(replace(plan, title="", settings=settings, experiments=untitled), records)


def manifest_is_current(plan: Plan) -> bool:
    return paths.SPLITS.is_dir() and _read(paths.DATA_MANIFEST) == _manifest(plan)


def write_manifest(plan: Plan, path: Path) -> None:
    """Write `data/manifest.json`, by which DVC sees whether the plan has changed."""
    # DVC requires every declared output, even of a study that has no splits.
    paths.SPLITS.mkdir(parents=True, exist_ok=True)
    write_json(path, _manifest(plan))


def _manifest(plan: Plan) -> dict[str, Any]:
    digest = json_digest([_plan_digest(plan), sorted(plan.chosen)])
    # The pins let a clone make the report without the raw data files.
    pins = json.loads(json.dumps(asdict(portable_pins(plan))))
    return {"data": sorted(plan.data), "splits": sorted(plan.splits), "plan": digest, "pins": pins}


def _plan_digest(plan: Plan) -> str:
    # The cells hold the figures of any `published` table, so an edit of that file counts too.
    experiments = [vars(each) | {"cells": list(map(vars, each.cells))} for each in plan.experiments]
    about_data = {
        name: [data.classes, data.notices, data.telling, data.by_heart] for name, data in plan.data.items()
    }
    settings = [plan.study, plan.title, plan.settings, plan.report]
    return json_digest(
        [*settings, experiments, plan.metric_code, source_digest(*_REPORTING_PACKAGES), about_data]
    )


def _results_digest(plan: Plan, records: Mapping[str, Record]) -> str:
    failed = failures(name for name in plan.runs if name not in records)
    return json_digest([_plan_digest(plan), _record_checksums(plan, records), failed])


def _record_checksums(plan: Plan, records: Mapping[str, Record]) -> dict[str, Any]:
    # An import can add a run's test scores later, without changing its record.
    tested = stored_results(plan, records)
    return {
        name: [
            [
                each["sha256"],
                [lacks(each, file) for file in each["files"]] if "test" in each else lacks(each, SCORES),
            ]
            for each in (records[name], *tested.get(name, {}).values())
        ]
        for name in plan.runs
        if name in records
    }


def _checksums(files: Iterable[Path]) -> dict[str, str]:
    return {file.as_posix(): file_digest(file) for file in files if file.is_file()}


def _read(path: Path) -> Any:
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    return None
