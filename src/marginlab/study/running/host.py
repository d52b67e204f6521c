"""The cores and memory that a job may use. It imports no library, since those size their pools on loading."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MEBIBYTE = 2**20
_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")


def limit_threads(threads: int) -> None:
    os.environ.update(dict.fromkeys(_VARIABLES, str(threads)))


def usable_cores() -> int:
    """An allocation may give a process only some of the host's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def limit_megabytes(root: Path = Path("/")) -> int:
    """The least of the host's memory, the container's limit and the Slurm allocation's."""
    host = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([host, *_control_group_limits(root), *_allocation_limits()]) // 10**6


def _control_group_limits(root: Path) -> Iterator[int]:
    memberships = root / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        # Version 2 has one hierarchy, with no controller named.
        mount, file = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            with suppress(OSError, ValueError):  # absent, or "max"
                yield int((root / "sys/fs/cgroup" / mount / level / file).read_text())


def _allocation_limits() -> Iterator[int]:
    """Slurm says what it granted even where no control group enforces it. Zero is the whole node."""
    per_node, per_core, cores = (
        int(value) if (value := os.environ.get(f"SLURM_{name}", "")).isdigit() else 0
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    if mebibytes := per_node or per_core * cores:
        yield mebibytes * _MEBIBYTE
