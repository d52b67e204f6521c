"""Merge an export into the study's results, and plan a report that shows its runs."""

import hashlib
import json
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from marginlab._errors import InputError
from marginlab._files import json_digest, replacing, write_json, write_text
from marginlab.study import paths
from marginlab.study.planning.plan import Pins, Plan, Run
from marginlab.study.planning.planner import make_plan
from marginlab.study.settings.schema import Settings
from marginlab.study.store.backups import keep_backup
from marginlab.study.store.export_file import VERSION, Export, opened_export, pins_from
from marginlab.study.store.failures import clear_failure, note_failure
from marginlab.study.store.records import IMPORTED, SCORES, WEIGHTS, DamagedRecord, Record, read_record
from marginlab.study.store.states import run_states

# No separators and no leading dot, so that a name cannot leave its folder.
_RUN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,200}_[0-9a-f]{12}")
_FILE_NAME = re.compile(r"[a-z0-9_-]{1,40}\.npz")
_RUN = TypeAdapter(Run)


class _Results(BaseModel):
    """What a report reads of a record, beyond the fields of its run."""

    model_config = ConfigDict(strict=True)

    status: str
    metrics: dict[str, float | None]
    chosen: dict[str, Any]
    curves: dict[str, Any]
    seconds: float
    tuning_seconds: float
    files: dict[str, str]
    origin: list[dict[str, str]]
    notices: list[str]
    context: dict[str, Any]


@dataclass
class Merged:
    """`differing` counts the runs that were here already with other results.

    `damaged` counts those whose record here is damaged, which are left alone too.
    """

    study: str
    pins: Pins
    added: int = 0
    present: int = 0
    differing: int = 0
    damaged: int = 0


def import_runs(path: Path) -> Merged:
    """Nothing is written unless every record is sound, and nothing that is here is replaced."""
    with opened_export(path) as export:
        for record in export.records:
            _check(export, record, path)
        merged = Merged(export.study, export.pins)
        for record in export.records:
            try:
                stored = read_record(record["id"])
            except DamagedRecord:
                merged.damaged += 1
                continue
            if stored is None or stored["sha256"] == record["sha256"]:
                _add(export, record, path.name, is_new=stored is None)
            merged.added += stored is None
            merged.present += stored is not None
            merged.differing += stored is not None and stored["metrics"] != record["metrics"]
        failed = filter(_RUN_ID.fullmatch, export.failed)
        note_failure(
            (name for name in failed if not paths.record(name).parent.exists()),
            f"it had failed where {path.name} was made",
        )
        pins = asdict(export.pins)
        write_json(paths.IMPORTS / f"{json_digest(pins)[:12]}.json", {"version": VERSION, "pins": pins})
    return merged


def plan_for_report(settings: Settings, tell: Callable[[str], object]) -> Plan:
    """On this folder's data and code. Only for what it lacks, the copy with the most finished runs stands
    in.
    """
    plans, refusal = [], None
    for pins in (None, *_known_pins()):
        try:
            plans.append(make_plan(settings, pins=pins, own_first=True))
        except InputError as error:
            refusal = refusal or error
    if refusal and not plans:
        raise refusal
    plans = [
        plans[0],
        *(plan for plan in plans[1:] if plan.borrowed and plan.runs.keys() != plans[0].runs.keys()),
    ]
    best = plans[0] if len(plans) == 1 else max(plans, key=lambda plan: len(run_states(plan).with_results))
    if best.borrowed:
        tell(f"This folder lacks {', '.join(best.borrowed)}, so the results on it are those of another copy.")
    return best


def _known_pins() -> list[Pins]:
    """Those of the manifest that DVC pulls, each export's, and all of them together, for a study whose parts
    came in several.
    """
    each = []
    for file in (paths.DATA_MANIFEST, *sorted(paths.IMPORTS.glob("*.json"))):
        with suppress(OSError, ValueError, KeyError):
            each.append(pins_from(json.loads(file.read_bytes())["pins"]))
    joined = Pins()
    for pins in each:
        joined = Pins(
            joined.data | pins.data, joined.own_code | pins.own_code, joined.versions | pins.versions
        )
    return [*each, joined] if len(each) > 1 else each


def _check(export: Export, record: Record, path: Path) -> None:
    try:
        _RUN.validate_python(record)
        _Results.model_validate(record)
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(
            f"{path} holds a record whose {key} is missing or wrong. Nothing was imported."
        ) from None
    if not (_RUN_ID.fullmatch(record["id"]) and all(map(_FILE_NAME.fullmatch, record["files"]))):
        raise InputError(
            f"{path} holds a run or a file with a name that marginlab never gives: {record['id']!r}."
        )
    for name, digest in record["files"].items():
        file = export.open(record, name)
        found = file and hashlib.file_digest(file, "sha256").hexdigest()
        if found != digest and (file or name not in (SCORES, WEIGHTS)):
            raise InputError(
                f"{path} is damaged: {name} of {record['id']} is missing or does not match its checksum."
            )


def _add(export: Export, record: Record, source: str, *, is_new: bool) -> None:
    """A record that is here already gains the scores or weights that it lacks."""
    target = paths.record(record["id"])
    if target.parent.is_symlink():
        raise InputError(f"{target.parent} is a link, and an import writes only inside {paths.RUNS}.")
    for name in record["files"]:
        if (is_new or not target.with_name(name).exists()) and (file := export.open(record, name)):
            with file, replacing(target.with_name(name)) as temporary, temporary.open("wb") as copy:
                shutil.copyfileobj(file, copy)
    if is_new:
        write_text(target.with_name(IMPORTED), source + "\n")
        write_json(target, record)
        clear_failure(record["id"])
        keep_backup(record["id"])
