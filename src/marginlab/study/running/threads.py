"""Keep a job within its cores. This imports no library, since they size their pools as they load."""

import os

_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")


def limit_threads(threads: int) -> None:
    os.environ.update(dict.fromkeys(_VARIABLES, str(threads)))
