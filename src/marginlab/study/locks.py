"""File locks. The kernel drops them when their process dies, so none is ever stale."""

import errno
import fcntl
from pathlib import Path
from typing import IO

from marginlab._errors import InputError
from marginlab.study import paths


def lock(path: Path, *, wait: bool) -> IO[bytes] | None:
    """An open file that holds the lock until it is closed, or None if another process has it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        file.close()
        return None
    except OSError as error:
        # Some cluster file systems have no locks. Writes are atomic, so the worst case is work done twice.
        if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
            raise
    return file


def lock_folder() -> IO[bytes]:
    """Held by whatever changes the study's folder as a whole: a driver, or `marginlab prune --delete`."""
    if held := lock(paths.LOCKS / "driver", wait=False):
        return held
    raise InputError(f"a study is already running in {Path.cwd()}. Wait for it, or stop it first.")
