"""A second name for every finished run's files, outside the folder that DVC tracks.

`dvc exp run` starts with a forced checkout, which deletes the runs that DVC has not recorded.
"""

import os
import shutil
from pathlib import Path

from marginlab._files import replacing
from marginlab.study import paths


def keep_backup(run_id: str) -> None:
    drop_backup(run_id)
    _link_all(paths.RUNS / run_id, paths.BACKUPS / run_id)


def drop_backup(run_id: str) -> None:
    shutil.rmtree(paths.BACKUPS / run_id, ignore_errors=True)


def lost_runs() -> list[str]:
    kept = (record.parent.name for record in paths.BACKUPS.glob("*/record.json"))
    return sorted(run_id for run_id in kept if not paths.record(run_id).exists())


def was_deleted(run_id: str) -> bool:
    return (paths.BACKUPS / run_id / "record.json").exists() and not paths.record(run_id).exists()


def restore(run_id: str) -> None:
    _link_all(paths.BACKUPS / run_id, paths.RUNS / run_id)


def _link_all(source: Path, target: Path) -> None:
    # The record goes last, since it marks a run as complete.
    for file in sorted(source.glob("[!.]*"), key=lambda file: file.name == "record.json"):
        link(file, target / file.name)


def link(file: Path, target: Path) -> None:
    """A new link appears whole, so it needs no temporary name and no wait for the disk."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(file, target)
    except OSError:
        with replacing(target) as temporary:
            shutil.copyfile(file, temporary)
