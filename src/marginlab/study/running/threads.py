"""Keep a job within its cores. This imports no library, since they size their pools as they load."""

import os

_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")


def limit_threads(threads: int) -> None:
    os.environ.update(dict.fromkeys(_VARIABLES, str(threads)))


def usable_cores() -> int:
    """An allocation may give a process only some of the host's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
