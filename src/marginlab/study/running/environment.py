"""Describes the processor, the library versions and the git commit, for the provenance in a run's record."""

import platform
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path

from marginlab import __version__

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "torch")


@cache
def library_versions() -> dict[str, str]:
    versions = {"marginlab": __version__, "python": platform.python_version()}
    return versions | {name: metadata.version(name) for name in _LIBRARIES}


def processor() -> str:
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else ():
        if line.startswith("model name"):
            return line.split(":", 1)[1].strip()
    return platform.processor() or platform.machine()


def commit() -> str | None:
    """Return the study folder's git commit, marked if the settings or the code have uncommitted changes."""
    git = ["git", "--no-optional-locks"]
    try:
        head = subprocess.check_output([*git, "rev-parse", "--short=12", "HEAD"], stderr=subprocess.DEVNULL)
        changes = subprocess.check_output([*git, "status", "--porcelain", "--", "params.yaml", "src"])
    except (OSError, subprocess.CalledProcessError):
        return None
    return head.decode().strip() + (" with changes" if changes else "")
