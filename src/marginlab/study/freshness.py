"""Whether the files derived from a plan still match it. Modification times cannot tell: a setting may
go from A to B and back, and a clone gives old files new times."""

import json
import shutil
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from marginlab._files import file_digest, json_digest, write_json
from marginlab._source import source_digest
from marginlab.study import paths
from marginlab.study.planning.plan import Plan
from marginlab.study.store.export_file import portable_pins
from marginlab.study.store.failures import failures
from marginlab.study.store.records import SCORES, Record, lacks


def manifest_is_current(plan: Plan) -> bool:
    return paths.SPLITS.is_dir() and _read(paths.DATA_MANIFEST) == _manifest(plan)


def write_manifest(plan: Plan, path: Path) -> None:
    # DVC requires every declared output, even of a study that has no splits.
    paths.SPLITS.mkdir(parents=True, exist_ok=True)
    write_json(path, _manifest(plan))


def report_is_current(plan: Plan, records: dict[str, Record]) -> bool:
    stamp = _read(paths.stamp(plan.study))
    if not isinstance(stamp, dict) or stamp.get("inputs") != _report_inputs(plan, records):
        return False
    now = _report_outputs(plan)
    return all(now.get(name) == digest for name, digest in stamp.get("outputs", {}).items())


def stamp_report(plan: Plan, records: dict[str, Record]) -> None:
    stamp = {"inputs": _report_inputs(plan, records), "outputs": _report_outputs(plan)}
    write_json(paths.stamp(plan.study), stamp)


def _manifest(plan: Plan) -> dict[str, Any]:
    chosen = sorted(run.id for task in plan.jobs.values() for run in task.runs)
    digest = json_digest([_plan_digest(plan), chosen])
    # With the pins, a clone can report without the raw files.
    pins = json.loads(json.dumps(asdict(portable_pins(plan))))
    return {"data": sorted(plan.data), "splits": sorted(plan.splits), "plan": digest, "pins": pins}


def _plan_digest(plan: Plan) -> str:
    experiments = [asdict(experiment) for experiment in plan.experiments]
    return json_digest(
        [
            plan.study,
            plan.title,
            plan.settings,
            experiments,
            plan.report,
            plan.metric_code,
            source_digest("report", "papers", "methods", "study"),
            {name: [data.classes, data.notices, data.telling] for name, data in plan.data.items()},
        ]
    )


def _report_inputs(plan: Plan, records: dict[str, Record]) -> str:
    # An import can bring a record's scores later.
    checksums = {key: (record["sha256"], lacks(record, SCORES)) for key, record in records.items()}
    failed = failures(name for name in plan.runs if name not in records)
    # Installing LaTeX should bring the PDF.
    return json_digest([_plan_digest(plan), checksums, failed, bool(shutil.which("pdflatex"))])


def _report_outputs(plan: Plan) -> dict[str, str]:
    folder = paths.REPORTS / plan.study
    files = [folder / name for name in (*paths.REPORT_FILES, paths.REPORT_PDF)]
    files += [file for name in paths.REPORT_FOLDERS for file in (folder / name).glob("[!.]*")]
    return {file.as_posix(): file_digest(file) for file in files if file.is_file()}


def _read(path: Path) -> Any:
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    return None
