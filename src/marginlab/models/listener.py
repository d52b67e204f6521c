"""Who is told what a training does. The commands print it, and `Classifier` keeps it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from marginlab.methods.work import Progress
from marginlab.readers.request import WARNING


class Listener:
    def __init__(self) -> None:
        self.notes: list[str] = []

    def say(self, notice: str) -> None:
        """Once only, since the rows are encoded again for the final model."""
        if notice not in self.notes:
            self.notes.append(notice)
            self.show(notice)

    def show(self, notice: str) -> None:
        if notice.startswith(WARNING):
            warnings.warn(notice.removeprefix(WARNING), stacklevel=2)

    def report(self, result: str) -> None:
        self.notes.append(result)

    @contextmanager
    def progress(self, task: str, *, announce: bool = False) -> Iterator[Progress]:
        yield lambda what, done, total: None
