"""Computes the ids of data sets, splits and runs, each of which is a readable prefix and a hash.

Stored files are found by these ids, so a run is trained again when its id changes. No id depends on
marginlab's source code, so results outlive an upgrade.
"""

import re
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from marginlab._errors import InputError
from marginlab._files import json_digest
from marginlab.datasets.catalogue import SOURCES
from marginlab.study.planning.plan import DataTask, Fold, SplitTask

# Increase this if a change makes the same settings choose other rows.
SPLITS_VERSION = 1


def file_word(word: object) -> str:
    """Shorten a word, and replace the characters that are unsafe in a file name."""
    return re.sub(r"[^A-Za-z0-9.+-]+", "-", str(word))[:40]


def hashed_name(words: Iterable[object], content: Any) -> str:
    """Join the `words` into a readable prefix, and append a hash of `content`."""
    prefix = "_".join(file_word(word) for word in words if word != "")
    return f"{prefix}_{json_digest(content)[:12]}"


def distinctive_parameters(source: str, parameters: dict[str, Any]) -> dict[str, Any]:
    """Return the parameters that differ from the source's defaults, so that adding one changes no id."""
    defaults = SOURCES[source].parameters
    return {key: value for key, value in parameters.items() if value != defaults.get(key)}


def data_id(source: str, parameters: dict[str, Any], content: list[str], version: int | None = None) -> str:
    """Return a data set's id. `content` identifies its files, or the arrays read from a user's own data."""
    words, version = [source, parameters.get("pattern", "")], version or SOURCES[source].version
    return hashed_name(words, [source, version, distinctive_parameters(source, parameters), content])


def earlier_version(name: str, data: DataTask) -> int | None:
    """Return the earlier version of the source under which this data set had the id `name`, if any."""
    content, versions = [file.identity for file in data.files], range(1, SOURCES[data.source].version)
    return next(
        (each for each in versions if data_id(data.source, data.parameters, content, each) == name), None
    )


def size_word(percent: float | None, count: int | None) -> str:
    return str(count) if count else f"{percent:g}pc"


def split_task(
    data: DataTask, kind: str, percent: float | None, count: int | None, seed: int, fold: Fold | None = None
) -> SplitTask:
    content = (data.id, kind, percent, count, seed)
    words = [data.source, f"fold{fold.index + 1}" if fold else kind, size_word(percent, count)]
    return SplitTask(
        hashed_name(words, [*content, SPLITS_VERSION, *([asdict(fold)] if fold else [])]), *content, fold
    )


def run_words(method: str, seed: int, data: DataTask, split: SplitTask | None) -> list[str]:
    size = size_word(split.percent, split.count) if split else data.parameters.get("pattern", "")
    return [data.source, method, size, f"s{seed}"]


def run_id(
    method: str,
    version: int,
    distinctive: dict[str, Any],
    seed: int,
    data: DataTask,
    split: SplitTask | None,
    own_code: dict[str, str],
) -> str:
    """Return a run's id.

    `distinctive` holds the settings that differ from their neutral values, which are frozen so that a new
    default renames no run (see `Presets.NEUTRAL`). They include the id of a net whose features the run
    trains on, and that of a data set of outliers which it is scored on rejecting.
    """
    content = [method, version, distinctive, seed, data.id, split and split.id, own_code]
    return hashed_name(run_words(method, seed, data, split), content)


def require_unchanged(planned: object, current: object, what: str) -> None:
    """Raise an error if a job finds something other than what was planned, since the id would be wrong."""
    if planned != current:
        raise InputError(f"{what} changed after the study started. Start the study again.")
