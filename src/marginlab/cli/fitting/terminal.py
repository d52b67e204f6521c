"""Notices, progress and errors on standard error, which leaves standard output to results."""

import io
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from marginlab._errors import InputError, exit_on_user_error
from marginlab._words import count_of, duration
from marginlab.methods.work import Progress

_SECONDS_BETWEEN_LOG_LINES = 15


class Terminal:
    def __init__(self) -> None:
        self._said: set[str] = set()

    def say(self, message: str) -> None:
        """Once only, since the rows are encoded again for the final model."""
        if message not in self._said:
            self._said.add(message)
            _print(message)

    @contextmanager
    def progress(self, task: str, *, announce: bool = False) -> Iterator[Progress]:
        """A bar, and the function that moves it. A log gets lines, with `announce` one at the start too."""
        console, pace, logged = Console(stderr=True, soft_wrap=True), _Pace(), -float("inf")
        if not console.is_terminal and announce:
            _print(f"{task} ...")
        columns = "{task.description}", progress.BarColumn(), "{task.fields[status]}"
        with progress.Progress(
            *columns, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
        ) as bar:
            row = bar.add_task(task, total=None, status="")

            def advance(what: str, done: int, total: int) -> None:
                nonlocal logged
                status, is_timed = pace.status(what, done, total)
                bar.update(row, completed=done, total=total, status=status)
                if (
                    not console.is_terminal
                    and is_timed
                    and time.monotonic() > logged + _SECONDS_BETWEEN_LOG_LINES
                ):
                    logged = time.monotonic()
                    _print(f"{task}: {status}")

            yield advance


class _Pace:
    """It times from the first step, which may have had to load or compile code."""

    def __init__(self) -> None:
        self._first, self._since = sys.maxsize, 0.0

    def status(self, what: str, done: int, total: int) -> tuple[str, bool]:
        """The text, and whether it can tell the time left."""
        counted = f"{done:,} of {count_of(total, what)}"
        if done <= self._first:
            self._first, self._since = done, time.monotonic()
        if not self._first < done < total:
            return counted, False
        left = (time.monotonic() - self._since) / (done - self._first) * (total - done)
        return f"{counted}, about {duration(max(left, 1))} left", True


def _print(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


@contextmanager
def command_terminal() -> Iterator[Terminal]:
    """While a command runs, a library's warning or a lack of memory is one plain line too."""
    terminal = Terminal()
    # Labels may be in any script, whatever the locale's encoding.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    with exit_on_user_error(), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: terminal.say(f"warning: {message}")
        try:
            yield terminal
        except MemoryError:
            raise InputError("out of memory. Use fewer rows or columns, or --method linear-svm.") from None
