"""How the kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from marginlab.svm._simd import CPU_FEATURES

# Kernels allocate nothing, so numba's reference counting would only slow their inner loops.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

# numba checks only a kernel's own file for changes, and its cache index is racy when two processes add
# different entries. So each kernel has one signature, and a cache file per processor and set of sources.
_SOURCES = [Path(__file__).with_name(f"{name}.py") for name in ("_jit", "_simd", "_random", "_layout")]
_BUILD = hashlib.sha256(CPU_FEATURES.encode() + b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()[:12]


def kernel(function: Callable[..., Any]) -> Any:
    """An entry point from Python: compiled on first use, cached on disk, run without the GIL."""
    function.__qualname__ += f"_{_BUILD}"
    try:
        return numba.njit(function, cache=True, nogil=True, **_OPTIONS)
    except RuntimeError:  # no folder to cache in
        return numba.njit(function, nogil=True, **_OPTIONS)


def inlined(function: Callable[..., Any]) -> Any:
    """A part of a kernel, which Python cannot call."""
    return numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
