"""How numba's kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.codegen import get_host_cpu_features

CPU_FEATURES: str = (
    get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
)

# Kernels allocate nothing, so numba's reference counting would only slow their inner loops.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel_decorator(*sources: Path) -> Callable[[Callable[..., Any]], Any]:
    """Marks entry points from Python: compiled on first use, cached on disk, run without the GIL.

    numba checks only a kernel's own file for changes, and its cache index is racy when two processes add
    different entries. So each kernel has one signature, and a cache file for each processor and each
    state of `sources`, the other files whose code it inlines.
    """
    files = Path(__file__), Path(__file__).with_name("_simd.py"), *sources
    build = hashlib.sha256(CPU_FEATURES.encode() + b"".join(map(Path.read_bytes, files))).hexdigest()[:12]

    def kernel(function: Callable[..., Any]) -> Any:
        function.__qualname__ += f"_{build}"
        try:
            return numba.njit(function, cache=True, nogil=True, **_OPTIONS)
        except RuntimeError:  # no folder to cache in
            return numba.njit(function, nogil=True, **_OPTIONS)

    return kernel


def inlined(function: Callable[..., Any]) -> Any:
    """A part of a kernel, which Python cannot call."""
    return numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
