"""Writes and reads run records, which are the files `results/runs/RUN_ID/record.json`.

A record holds a run's settings, results and provenance, with a checksum of its own content. It is written
once, when the run is complete, so its presence marks the run as finished.
"""

from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from marginlab._archives import require_version
from marginlab._errors import InputError
from marginlab._files import file_digest, json_digest, write_json
from marginlab.study import paths

# Format 1 lacks `version`, `own_code` and `place`. `release_0_1` copies such records, and never rewrites
# them.
FORMAT_VERSION = 2
# A record is still valid if these files are missing.
SCORES, VALIDATION_SCORES, WEIGHTS = OPTIONAL_FILES = "scores.npz", "validation.npz", "weights.npz"
# This file lies beside an imported record, and holds the name of the export that it came from.
IMPORTED = "imported.txt"
_SMALL_FILE_BYTES = 100_000

Record = dict[str, Any]


class DamagedRecord(InputError):
    pass


@dataclass(frozen=True)
class Survey:
    """The intact records and a message for each damaged one, both by run id."""

    finished: dict[str, Record]
    damaged: dict[str, str]


def write_record(content: Record) -> Record:
    record = with_checksum({"format": FORMAT_VERSION, **content})
    write_json(paths.record(content["id"]), record)
    return record


def with_checksum(record: Record) -> Record:
    content = {key: value for key, value in record.items() if key != "sha256"}
    return content | {"sha256": json_digest(content)}


def parse_record(text: bytes, where: object) -> Record:
    """Parse a record, and check it against its own checksum. `where` names it in error messages."""
    try:
        # This parser is twice as fast as `json`, which matters since every command reads all the records.
        record = from_json(text)
        version = record["format"]
        newer = version > FORMAT_VERSION
        content = {key: value for key, value in record.items() if key != "sha256"}
        is_intact = newer or record["sha256"] == json_digest(content)
    except (ValueError, KeyError, TypeError):
        raise DamagedRecord(f"{where} is damaged: it is not a whole record") from None
    if newer:
        require_version(where, version, FORMAT_VERSION)
    if not is_intact:
        raise DamagedRecord(f"{where} is damaged: its content does not match its checksum")
    return record


def read_record(run_id: str, *, thorough: bool = False) -> Record | None:
    """Return the record, or None if the run has not finished.

    Small files beside it are checked against their checksums. `thorough` checks all the others too.
    """
    path = paths.record(run_id)
    try:
        record = parse_record(path.read_bytes(), path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if record["id"] != run_id:
        raise DamagedRecord(f"{path} is damaged: it belongs to the run {record['id']}")
    has_heads = record["settings"].get("save_weights")
    for name, digest in record["files"].items():
        if name in OPTIONAL_FILES and not (thorough or (name == WEIGHTS and has_heads)):
            continue
        file = path.with_name(name)
        if not file.is_file():
            if name not in OPTIONAL_FILES:
                raise DamagedRecord(f"{path} is damaged: its {name} is missing")
        elif (thorough or file.stat().st_size < _SMALL_FILE_BYTES) and file_digest(file) != digest:
            raise DamagedRecord(f"{path} is damaged: its {name} does not match its checksum")
    return record


def lacks(record: Record, name: str) -> bool:
    """Return whether the run wrote a file of this name that is now missing."""
    return name in record["files"] and not paths.record(record["id"]).with_name(name).is_file()


def imported_from(run_id: str) -> str | None:
    try:
        return paths.record(run_id).with_name(IMPORTED).read_text(encoding="utf-8").strip()
    except FileNotFoundError:
        return None


def stored_records(*, excluding: Container[str] = ()) -> dict[str, Record]:
    """Return every intact record that this release can read, whichever study it belongs to."""
    found = {}
    for folder in sorted(paths.RUNS.iterdir()) if paths.RUNS.is_dir() else ():
        with suppress(InputError):
            if folder.name not in excluding and (record := read_record(folder.name)):
                found[folder.name] = record
    return found


def survey(run_ids: Iterable[str], *, thorough: bool = False) -> Survey:
    """Read the records of these runs. A run without one appears in neither part of the result."""
    found = Survey({}, {})
    for run_id in run_ids:
        try:
            if record := read_record(run_id, thorough=thorough):
                found.finished[run_id] = record
        except DamagedRecord as error:
            found.damaged[run_id] = str(error)
    return found
