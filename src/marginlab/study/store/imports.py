"""Merges an export into the study's results for `marginlab import`, and plans reports that show such runs."""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Callable, Container, Iterator
from contextlib import chdir, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from marginlab._errors import InputError
from marginlab._files import json_digest, replacing, write_json, write_text
from marginlab.study import paths
from marginlab.study.planning.plan import Pins, Plan, Run
from marginlab.study.planning.planner import make_plan
from marginlab.study.settings.schema import Settings
from marginlab.study.store.archive_changes import why_trained_again
from marginlab.study.store.archive_plan import ArchivePlan, archive_plan
from marginlab.study.store.backups import keep_backup
from marginlab.study.store.evaluations import Result, model_name, read_result, result_file, scores_name
from marginlab.study.store.export_file import VERSION, Export, opened_export, pins_from
from marginlab.study.store.failures import clear_failure, note_failure
from marginlab.study.store.records import IMPORTED, OPTIONAL_FILES, DamagedRecord, Record, read_record
from marginlab.study.store.states import run_states

# These patterns allow no separator and no leading dot, so that a name cannot lead out of its folder.
_RUN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,200}_[0-9a-f]{12}")
_FILE_NAME = re.compile(r"[a-z0-9_-]{1,40}\.npz")
_TEST_ID = re.compile(r"[a-z]{1,20}_[0-9a-f]{12}")
_RUN = TypeAdapter(Run)


class _RecordResults(BaseModel):
    """The fields that a report reads from a record, besides those of `Run`. An import validates them."""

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


class _ResultFields(BaseModel):
    """The fields that are read from the result of a further test."""

    model_config = ConfigDict(strict=True)

    id: str
    test: str
    metrics: dict[str, float | None]
    files: dict[str, str]
    dependencies: dict[str, dict[str, Any]]


@dataclass
class ImportCounts:
    """The counts of an import's runs.

    Attributes:
        added: The runs that were new here.
        present: The runs that were here already.
        differing: Those of the present runs whose results here differ from the export's.
        damaged: The runs whose record here is damaged. These are left alone too.
    """

    study: str
    added: int = 0
    present: int = 0
    differing: int = 0
    damaged: int = 0


def import_runs(path: Path) -> ImportCounts:
    """Add an export's runs. Nothing is written unless all its records are valid, and nothing is replaced."""
    with opened_export(path) as export:
        for record in export.records:
            _check(export, record, path)
        for result in export.tests:
            _check_result(export, result, path)
        counts, same = ImportCounts(export.study), set()
        for record in export.records:
            try:
                stored = read_record(record["id"])
            except DamagedRecord:
                counts.damaged += 1
                continue
            if stored is None or stored["files"] == record["files"]:
                _add(export, record, path.name, is_new=stored is None)
                same |= {record["id"]} if stored is None or stored["metrics"] == record["metrics"] else set()
            counts.added += stored is None
            counts.present += stored is not None
            counts.differing += stored is not None and stored["metrics"] != record["metrics"]
        for result in export.tests:
            if result["id"] in same:
                _add_result(export, result)
        failed = filter(_RUN_ID.fullmatch, export.failed)
        note_failure(
            (name for name in failed if not paths.record(name).parent.exists()),
            f"it had failed where {path.name} was made",
        )
        pins = asdict(export.pins)
        write_json(paths.IMPORTS / f"{json_digest(pins)[:12]}.json", {"version": VERSION, "pins": pins})
    return counts


@contextmanager
def imported_aside(path: Path, settings: Settings, study: str | None) -> Iterator[ArchivePlan]:
    """Work in a temporary folder that holds only the export's runs, and yield the plan that shows them."""
    home, file = Path.cwd(), path.resolve()
    with tempfile.TemporaryDirectory() as aside, chdir(aside):
        import_runs(file)
        with opened_export(file) as export:
            settings = settings.model_copy(update={"study": study or export.study, "data_dir": None})
        if settings.study not in settings.studies:
            raise InputError(f"{path} holds the study '{export.study}', which params.yaml lacks.")
        # The settings may name files in the study's folder, such as a table of published figures.
        with chdir(home):
            plan = archive_plan(make_plan(settings, pins=export.pins), export)
            why_again = why_trained_again(plan, export, settings)
        yield replace(plan, why_again=why_again)


def plan_for_report(settings: Settings, tell: Callable[[str], object]) -> Plan:
    """Plan the study on this folder's data and code, and fill in what is missing from stored pins.

    If several sets of pins could fill the gap, the one that gives the most finished runs is used.
    """
    plans, refusal = [], None
    for pins in (None, *_known_pins()):
        try:
            plans.append(make_plan(settings, pins=pins, prefer_local=True))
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
    """Return the pins of the data manifest, which DVC pulls, and of each imported export.

    Their union is returned too, for a study whose parts came in several exports.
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
        _RecordResults.model_validate(record)
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(
            f"{path} holds a record whose {key} is missing or wrong. Nothing was imported."
        ) from None
    if not (_RUN_ID.fullmatch(record["id"]) and all(map(_FILE_NAME.fullmatch, record["files"]))):
        raise InputError(
            f"{path} holds a run or a file with a name that marginlab never gives: {record['id']!r}."
        )
    _check_files(export, record, path, OPTIONAL_FILES)


def _check_result(export: Export, result: Result, path: Path) -> None:
    with suppress(ValidationError):
        test = _ResultFields.model_validate(result).test
        if _TEST_ID.fullmatch(test) and result["files"].keys() <= {scores_name(test), model_name(test)}:
            _check_files(export, result, path, result["files"])
            return
    raise InputError(f"{path} holds a test's result that marginlab never writes. Nothing was imported.")


def _check_files(export: Export, record: Record, path: Path, optional: Container[str]) -> None:
    for name, digest in record["files"].items():
        file = export.open(record, name)
        found = file and hashlib.file_digest(file, "sha256").hexdigest()
        if found != digest and (file or name not in optional):
            raise InputError(
                f"{path} is damaged: {name} of {record['id']} is missing or does not match its checksum."
            )


def _add(export: Export, record: Record, source: str, *, is_new: bool) -> None:
    """Store a new run, or give an existing one the scores or weights that it lacks."""
    target = paths.record(record["id"])
    if target.parent.is_symlink():
        raise InputError(f"{target.parent} is a link, and an import writes only inside {paths.RUNS}.")
    _add_files(export, record, is_new=is_new)
    if is_new:
        write_text(target.with_name(IMPORTED), source + "\n")
        write_json(target, record)
        clear_failure(record["id"])
        keep_backup(record["id"])


def _add_result(export: Export, result: Result) -> None:
    stored = read_result(result["id"], result["test"])
    if stored is None or stored["files"] == result["files"]:
        _add_files(export, result, is_new=stored is None)
    if stored is None:
        write_json(result_file(result["id"], result["test"]), result)
    keep_backup(result["id"])


def _add_files(export: Export, record: Record | Result, *, is_new: bool) -> None:
    for name in record["files"]:
        target = paths.record(record["id"]).with_name(name)
        if (is_new or not target.exists()) and (file := export.open(record, name)):
            with file, replacing(target) as temporary, temporary.open("wb") as copy:
                shutil.copyfileobj(file, copy)
