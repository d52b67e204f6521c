"""Run records: written once, when a run is complete, with a checksum of their own content."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from marginlab._errors import InputError
from marginlab._files import file_digest, json_digest, write_json
from marginlab.study import paths

FORMAT_VERSION = 1
_SMALL_FILE_BYTES = 100_000

Record = dict[str, Any]


class DamagedRecord(InputError):
    pass


@dataclass(frozen=True)
class Survey:
    """The whole records by run id, and a message for each damaged one."""

    finished: dict[str, Record]
    damaged: dict[str, str]


def write_record(content: Record) -> None:
    record = {"format": FORMAT_VERSION, **content}
    write_json(paths.record(content["id"]), {**record, "sha256": json_digest(record)})


def read_record(run_id: str, *, thorough: bool = False) -> Record | None:
    """The record, or None if the run has not finished. Only `thorough` hashes the large files beside it."""
    path = paths.record(run_id)
    try:
        record = json.loads(path.read_bytes())
        version = record["format"]
        newer = version > FORMAT_VERSION
        content = {key: value for key, value in record.items() if key != "sha256"}
        whole = newer or record["sha256"] == json_digest(content)
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        raise DamagedRecord(f"{path} is damaged: it is not a whole record") from None
    if newer:
        raise InputError(
            f"{path} has format {version}; this release reads {FORMAT_VERSION}. Upgrade marginlab."
        )
    if not whole:
        raise DamagedRecord(f"{path} is damaged: its content does not match its checksum")
    if record["id"] != run_id:
        raise DamagedRecord(f"{path} is damaged: it belongs to the run {record['id']}")
    for name, digest in record["files"].items():
        file = path.with_name(name)
        if not file.is_file():
            raise DamagedRecord(f"{path} is damaged: its {name} is missing")
        if (thorough or file.stat().st_size < _SMALL_FILE_BYTES) and file_digest(file) != digest:
            raise DamagedRecord(f"{path} is damaged: its {name} does not match its checksum")
    return record


def survey(run_ids: Iterable[str], *, thorough: bool = False) -> Survey:
    found = Survey({}, {})
    for run_id in run_ids:
        try:
            if record := read_record(run_id, thorough=thorough):
                found.finished[run_id] = record
        except DamagedRecord as error:
            found.damaged[run_id] = str(error)
    return found
