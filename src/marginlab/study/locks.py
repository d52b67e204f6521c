"""File locks. The kernel drops them when their process dies, so none is ever stale."""

import errno
from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock, Timeout

from marginlab._errors import InputError
from marginlab.study import paths


def lock(path: Path, *, wait: bool) -> ExitStack | None:
    """Holds the lock until it is closed, or None if another process has it."""
    held = ExitStack()
    try:
        # A soft lock would outlive a killed process.
        held.enter_context(FileLock(path, blocking=wait, thread_local=False, fallback_to_soft=False))
    except Timeout:
        return None
    except OSError as error:
        # Some cluster file systems have no locks. Writes are atomic, so the worst case is work done twice.
        if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
            raise
    return held


def try_folder() -> ExitStack | None:
    return lock(paths.LOCKS / "driver", wait=False)


def lock_folder() -> ExitStack:
    """Held by whatever changes the study's folder as a whole: a driver, or `marginlab prune --delete`."""
    if held := try_folder():
        return held
    raise folder_in_use()


def folder_in_use() -> InputError:
    return InputError(f"a study is already running in {Path.cwd()}. Wait for it, or stop it first.")
