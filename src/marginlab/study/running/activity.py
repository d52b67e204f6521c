"""Which runs are in training. A task's note counts only while its process holds the task's lock."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from marginlab._files import write_json
from marginlab.study import paths
from marginlab.study.locks import lock


@contextmanager
def noted(task: str, label: str, runs: list[str]) -> Iterator[None]:
    write_json(paths.RUNNING / task, {"label": label, "runs": runs})
    try:
        yield
    finally:
        (paths.RUNNING / task).unlink(missing_ok=True)


def in_training() -> dict[str, str]:
    """Each such run's task, by its label."""
    found: dict[str, str] = {}
    for file in sorted(paths.RUNNING.glob("[!.]*")):
        if free := lock(paths.LOCKS / file.name, wait=False):
            free.close()
            continue
        with suppress(OSError):  # it has just finished
            note = json.loads(file.read_bytes())
            found |= dict.fromkeys(note["runs"], note["label"])
    return found


def abandon(task: str) -> list[str]:
    """The runs at which a killed process left this task, if it did."""
    with suppress(OSError):
        runs = json.loads((paths.RUNNING / task).read_bytes())["runs"]
        (paths.RUNNING / task).unlink()
        return runs
    return []
