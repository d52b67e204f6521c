"""Keeps a hard link to every finished run's files, outside the folder that DVC tracks.

`dvc exp run` starts with a forced checkout, which deletes the runs that DVC has not recorded. `states` calls
`recover` to bring them back.
"""

import os
import shutil
from collections.abc import Container
from pathlib import Path

from marginlab._files import replacing
from marginlab._words import count_of
from marginlab.study import paths


def keep_backup(run_id: str) -> None:
    drop_backup(run_id)
    _link_all(paths.RUNS / run_id, paths.backups() / run_id)


def drop_backup(run_id: str) -> None:
    shutil.rmtree(paths.backups() / run_id, ignore_errors=True)


def recover(planned: Container[str]) -> list[str]:
    """Restore the runs that DVC deleted, and return messages for the user.

    Without DVC a run may have been deleted on purpose, so the message only says how to restore it.
    """
    lost, uses_dvc = _lost_runs(), "DVC_ROOT" in os.environ or Path("dvc.lock").exists()
    # A further test adds files to a run that DVC may have recorded before.
    for file in paths.backups().glob("*/test-*") if uses_dvc else ():
        if (
            not (target := paths.RUNS / file.parent.name / file.name).exists()
            and target.parent.name not in lost
        ):
            link(file, target)
    if lost and uses_dvc:
        for run_id in lost:
            _link_all(paths.backups() / run_id, paths.RUNS / run_id)
        return [f"Restored {count_of(len(lost), 'run')} that DVC had not recorded."]
    if needed := [run_id for run_id in lost if run_id in planned]:
        return [
            f"To be trained again: {count_of(len(needed), 'deleted run')}. To get them back instead, stop "
            f"and run: cp -Rn {paths.backups()}/. {paths.RUNS}"
        ]
    return []


def _lost_runs() -> list[str]:
    kept = (record.parent.name for record in paths.backups().glob("*/record.json"))
    return sorted(run_id for run_id in kept if not paths.record(run_id).exists())


def was_deleted(run_id: str) -> bool:
    return (paths.backups() / run_id / "record.json").exists() and not paths.record(run_id).exists()


def _link_all(source: Path, target: Path) -> None:
    # The record goes last, since it marks a run as complete.
    for file in sorted(source.glob("[!.]*"), key=lambda file: file.name == "record.json"):
        link(file, target / file.name)


def link(file: Path, target: Path) -> None:
    """Hard-link the file, or else copy it. A link is atomic, so it needs no temporary name and no fsync."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(file, target)
    except OSError:
        with replacing(target) as temporary:
            shutil.copyfile(file, temporary)
