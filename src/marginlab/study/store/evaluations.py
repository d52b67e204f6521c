"""Writes and reads the results of a run's further tests, which lie beside its record and never change it.

`test-ID.json` holds one test's result, and `test-ID.npz` its scores. A model that had to be trained again has
a result of its own on the plain test rows, under an id that starts with `retrained`, and each of its tests
names that id. `test-ID-model.npz` is that model, if it is small.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from marginlab._archives import require_version
from marginlab._files import file_digest, replacing, write_json
from marginlab.study import paths
from marginlab.study.planning.plan import Evaluation, Plan
from marginlab.study.store import dependencies
from marginlab.study.store.records import Record, imported_from, with_checksum
from marginlab.study.store.scores import Scores, write_scores

FORMAT_VERSION = 1
PREFIX, RETRAINED = "test-", "retrained"

# It has the keys `id` (the run's), `test`, `settings`, `metrics`, `files`, `retrained` and `dependencies`.
Result = dict[str, Any]


def result_file(run_id: str, test: str) -> Path:
    return paths.record(run_id).with_name(f"{PREFIX}{test}.json")


def scores_name(test: str) -> str:
    return f"{PREFIX}{test}.npz"


def model_name(test: str) -> str:
    return f"{PREFIX}{test}-model.npz"


def write_result(run_id: str, test: str, content: dict[str, Any], scores: Scores | None) -> Result:
    """Write the scores and then the result, which marks the test as done."""
    files = content.get("files", {})
    if scores:
        path = paths.record(run_id).with_name(scores_name(test))
        with replacing(path) as temporary:
            write_scores(scores, temporary)
        files = files | {path.name: file_digest(path)}
    result = with_checksum(
        {"format": FORMAT_VERSION, "id": run_id, "test": test} | content | {"files": files}
    )
    write_json(result_file(run_id, test), result)
    return result


def is_intact(result: Any, where: object) -> bool:
    if not (isinstance(result, dict) and isinstance(result.get("format"), int)):
        return False
    require_version(where, result["format"], FORMAT_VERSION)
    return with_checksum(result) == result


def read_result(run_id: str, test: str) -> Result | None:
    """Return None if the result is missing or damaged, and the test is then done again."""
    path = result_file(run_id, test)
    try:
        result = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return result if is_intact(result, path) and (result["id"], result["test"]) == (run_id, test) else None


def retrained_results(run_id: str) -> Iterator[Result]:
    for path in sorted(paths.record(run_id).parent.glob(f"{PREFIX}{RETRAINED}*.json")):
        yield from filter(None, [read_result(run_id, path.stem.removeprefix(PREFIX))])


def clear_results(run_id: str) -> None:
    """A run that is trained anew has another model, to which they do not belong."""
    for file in paths.record(run_id).parent.glob(f"{PREFIX}*"):
        file.unlink()


def stored_results(plan: Plan, records: Mapping[str, Record]) -> dict[str, dict[str, Result]]:
    """Return the valid results of each run's planned tests, by the tests' ids.

    They are all of one model. If that was trained again, its plain result is among them.
    """
    digests: dict[Path, str | None] = {}

    def valid_results(run_id: str, tests: Iterable[Evaluation]) -> Iterator[Result]:
        for test in tests if run_id in records else ():
            is_foreign = plan.borrowed and (imported_from(run_id) or test.own_code.keys() & plan.borrowed)
            result = read_result(run_id, test.id)
            if result and (is_foreign or not dependencies.changed(result["dependencies"], digests)):
                yield result

    return {
        run_id: _of_the_latest_model(run_id, list(valid_results(run_id, tests)))
        for run_id, tests in plan.tests_of_runs.items()
    }


def _of_the_latest_model(run_id: str, results: list[Result]) -> dict[str, Result]:
    models = (read_result(run_id, name) for name in {each["retrained"] for each in results} if name)
    plain = max(filter(None, models), key=lambda each: each["finished"], default=None)
    own = [each for each in results if each["retrained"] == (plain and plain["test"])]
    return {each["test"]: each for each in (*own, *filter(None, [plain]))}


def untested_runs(
    plan: Plan, records: Mapping[str, Record], results: Mapping[str, Mapping[str, Result]]
) -> dict[str, tuple[str, ...]]:
    """Return the ids of the tests that each finished run lacks. A run that diverged has no model to test."""
    return {
        run_id: left
        for run_id, tests in plan.tests_of_runs.items()
        if run_id in records
        and records[run_id]["status"] == "finished"
        and (left := tuple(test.id for test in tests if test.id not in results[run_id]))
    }
