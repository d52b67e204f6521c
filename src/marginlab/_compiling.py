"""Tells the user of a command why it pauses while the kernels are compiled. A library call stays silent."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

NOTICE = "Compiling the kernels for this processor. That takes up to half a minute, and only the first time."

_untold: list[Callable[[str], None]] = []


@contextmanager
def announcing_compilation(say: Callable[[str], None]) -> Iterator[None]:
    _untold.append(say)
    try:
        yield
    finally:
        _untold.clear()


def note_compiling() -> None:
    while _untold:
        _untold.pop()(NOTICE)
