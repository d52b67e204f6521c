"""How numba's kernels are compiled and cached."""

import gc
import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features

from marginlab._compiling import note_compiling

CPU_FEATURES: str = (
    get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
)

# Kernels allocate nothing, so numba's reference counting would only slow their inner loops.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


class _KernelCache(FunctionCache):
    """Loads a kernel without setting up numba's compiler, which takes half a second.

    A kernel calls nothing in numba's runtime, and compiling one sets the compiler up by itself.
    """

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            if loaded := self._load_overload(signature, target_context):
                return loaded
        note_compiling()
        return None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The compiler makes so many objects that Python would walk all of torch's again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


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
        compiled = numba.njit(function, nogil=True, **_OPTIONS)
        compiled.compile = _collector_paused()(compiled.compile)
        with suppress(RuntimeError):  # no folder to cache in
            compiled._cache = _KernelCache(function)
        return compiled

    return kernel


def inlined(function: Callable[..., Any]) -> Any:
    """A part of a kernel, which Python cannot call."""
    return numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
