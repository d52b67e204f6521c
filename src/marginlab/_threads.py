"""Limits the thread pools of the numerical libraries that are already loaded."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


def threads_limited_to(threads: int) -> AbstractContextManager[Any]:
    return _controller(len(sys.modules)).limit(limits=threads)


@lru_cache(maxsize=1)
def _controller(modules: int) -> ThreadpoolController:
    """Finding the libraries takes longer than a small fit, so it is repeated only after an import."""
    return ThreadpoolController()
