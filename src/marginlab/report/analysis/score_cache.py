"""Remembers what was computed from runs' stored scores, so that a later report need not read them again."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from marginlab._files import json_digest, write_text
from marginlab._source import source_digest
from marginlab.study.settings.output import METRICS, Metric
from marginlab.study.store.records import Record
from marginlab.study.store.scores import scores_checksum

_MOST_ENTRIES = 200_000


class ScoreCache:
    """Each entry is named by a hash of all that it was computed from, so none can be out of date."""

    def __init__(self, file: Path | None = None) -> None:
        self._file, self._stored = file, _read(file)
        self._used: dict[str, Any] = {}
        self._checksums: dict[tuple[str, str | None], str | None] = {}

    def checksum(self, record: Record) -> str | None:
        """Of the run's scores as they are on disk. None if they are missing or damaged."""
        if (key := (record["id"], record.get("scores"))) not in self._checksums:
            self._checksums[key] = scores_checksum(record)
        return self._checksums[key]

    def get(self, metric: Metric, inputs: Any, compute: Callable[[], Any]) -> Any:
        """`inputs` and the result are JSON. A user's metric may read anything, so it is always computed."""
        if metric.name not in METRICS:
            return compute()
        code = [source_digest("report", "study"), np.__version__]
        key = json_digest([code, metric.name, metric.reads, metric.in_percent, inputs])[:24]
        if key not in self._used:
            self._used[key] = self._stored[key] if key in self._stored else compute()
        return self._used[key]

    def save(self) -> None:
        """Other jobs may have added entries meanwhile. Losing some of them costs only time."""
        if self._file and self._used.keys() - self._stored.keys():
            earlier = {key: value for key, value in _read(self._file).items() if key not in self._used}
            self._stored = dict(list((earlier | self._used).items())[-_MOST_ENTRIES:])
            write_text(self._file, json.dumps(self._stored))


def _read(file: Path | None) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        if file and isinstance(stored := json.loads(file.read_bytes()), dict):
            return stored
    return {}
