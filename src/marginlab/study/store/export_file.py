"""Writes and reads an export, which is one zip archive of a study's records.

`marginlab export` writes it, and `import`, `report --from` and `diff` read it. In the archive, `export.json`
describes the study, `records.jsonl` has a record on each line, `tests.jsonl` has the results of any further
tests, and `files/RUN/NAME` are the files that lie beside them. The records are compressed as one text,
which keeps the archive small.
"""

import json
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from marginlab import __version__
from marginlab._archives import naming_damage, require_replaceable, require_version, starts_with
from marginlab._errors import InputError
from marginlab._files import replacing
from marginlab.study import paths
from marginlab.study.planning.plan import Pins, Plan, SplitTask
from marginlab.study.settings.output import METRICS
from marginlab.study.store.evaluations import Result, is_intact, model_name, stored_results
from marginlab.study.store.failures import failures
from marginlab.study.store.portable import portable_pins, portable_record, portable_result
from marginlab.study.store.records import SCORES, VALIDATION_SCORES, WEIGHTS, Record, lacks, parse_record

FORMAT, VERSION = "marginlab export", 1

_DESCRIPTION, _RECORDS, _TESTS = "export.json", "records.jsonl", "tests.jsonl"
_MOST_TEXT_BYTES = 2**31
_ADVICE = "Copy it or export it again."


@dataclass(frozen=True)
class Export:
    study: str
    pins: Pins
    records: list[Record]
    failed: list[str]
    archive: zipfile.ZipFile
    cells: list[dict[str, Any]]
    shown: dict[str, Any] | None
    splits: dict[str, SplitTask]
    tests: list[Result]

    def open(self, record: Record, name: str) -> Any:
        """Open one of a record's files, or return None if the export leaves it out."""
        try:
            return self.archive.open(_member(record, name))
        except KeyError:
            return None


def write_export(
    plan: Plan, records: dict[str, Record], path: Path, *, scores: bool, weights: bool, shown: Any = None
) -> None:
    """Write the archive. The same runs always give the same bytes.

    `shown` holds what the report says about the runs, which `marginlab diff` compares.
    """
    require_replaceable(path, _DESCRIPTION, "an export")
    description = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "study": plan.study,
        "pins": asdict(portable_pins(plan)),
        # The causes of the failures are left out, since they may name private folders.
        "failed": list(failures(name for name in plan.runs if name not in records)),
        "cells": [
            {
                "experiment": each.name,
                "dataset": cell.dataset,
                "method": cell.method,
                "setting": cell.setting,
                "runs": cell.runs,
            }
            for each in plan.experiments
            for cell in each.cells
        ],
        "splits": {name: asdict(split) for name, split in plan.splits.items()},
        "shown": shown,
    }
    ordered = [portable_record(records[name], plan) for name in plan.runs if name in records]
    tests = [portable_result(each) for own in stored_results(plan, records).values() for each in own.values()]
    wanted = {SCORES: scores, VALIDATION_SCORES: scores, WEIGHTS: weights}
    for result in tests:
        wanted |= {
            name: weights if name == model_name(result["test"]) else scores for name in result["files"]
        }
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DESCRIPTION), json.dumps(description), zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo(_RECORDS), _lines(ordered), zipfile.ZIP_LZMA)
        if tests:
            archive.writestr(zipfile.ZipInfo(_TESTS), _lines(tests), zipfile.ZIP_LZMA)
        for record in (*ordered, *tests):
            for name in record["files"]:
                if wanted.get(name, True) and not lacks(record, name):
                    content = paths.record(record["id"]).with_name(name).read_bytes()
                    archive.writestr(zipfile.ZipInfo(_member(record, name)), content)


def _lines(records: list[Record]) -> str:
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)


def omissions(plan: Plan, records: dict[str, Record], *, scores: bool, weights: bool) -> Iterator[str]:
    """Yield a warning for each thing that the receiver would miss in an export with these options."""
    metrics = {name for each in plan.experiments for name in each.metrics}
    metrics |= {"ece" for test in plan.evaluations.values() if test.kind == "temperature"}
    if not scores and any(name not in METRICS or METRICS[name].reads != "record" for name in metrics):
        yield "The study's metrics need test scores, so a report from this file lacks them. Add --scores."
    if not weights and any(run.net in records and run.id not in records for run in plan.runs.values()):
        yield "Some heads are still to be trained, and need their nets' weights. Add --weights."


@contextmanager
def opened_export(path: Path) -> Iterator[Export]:
    """Open an export, and check each of its records against its checksum."""
    if not starts_with(path, _DESCRIPTION):
        raise InputError(f"{path} is not a file written by marginlab export.")
    with ExitStack() as held:
        with naming_damage(path, _ADVICE):
            archive = held.enter_context(zipfile.ZipFile(path))
            description = json.loads(_text(archive, _DESCRIPTION))
            require_version(path, description["version"], VERSION)
            lines = enumerate(_text(archive, _RECORDS).splitlines(), 1)
            records = [parse_record(line, f"record {number} of {path}") for number, line in lines]
            failed = TypeAdapter(list[str]).validate_python(description.get("failed", []))
            pins, shown = pins_from(description["pins"]), description.get("shown")
            splits = TypeAdapter(dict[str, SplitTask]).validate_python(description.get("splits", {}))
            study, cells = description["study"], description["cells"]
            tests = (
                list(map(json.loads, _text(archive, _TESTS).splitlines()))
                if _TESTS in archive.namelist()
                else []
            )
            if not all(is_intact(result, path) for result in tests):
                raise ValueError("the result of a test does not match its checksum")
            export = Export(study, pins, records, failed, archive, cells, shown, splits, tests)
        # An OSError in the caller, such as a full disk, does not mean that the export is damaged.
        with naming_damage(path, _ADVICE, passing=OSError):
            yield export


def pins_from(fields: Any) -> Pins:
    return TypeAdapter(Pins).validate_python(fields)


def _member(record: Record, name: str) -> str:
    return f"files/{record['id']}/{name}"


def _text(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > _MOST_TEXT_BYTES:
        raise ValueError(f"{name} is too large")
    return archive.read(name)
