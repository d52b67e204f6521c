"""Notices, progress and errors on standard error, which leaves standard output to results."""

import io
import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TextIO

from rich import progress
from rich.console import Console

from marginlab._compiling import announcing_compilation
from marginlab._errors import InputError, exit_on_user_error
from marginlab._words import count_of, duration
from marginlab.methods.work import Progress
from marginlab.models.listener import Listener

_SECONDS_BETWEEN_LOG_LINES = 15


class Terminal(Listener):
    def show(self, notice: str) -> None:
        _print(notice, sys.stderr)

    def report(self, result: str) -> None:
        _print(result, sys.stdout)

    @contextmanager
    def progress(self, task: str, *, announce: bool = False) -> Iterator[Progress]:
        """A bar, and the function that moves it. A log gets lines, with `announce` one at the start too."""
        console, logged = Console(stderr=True, soft_wrap=True), -float("inf")
        if not console.is_terminal and announce:
            self.show(f"{task} ...")
        columns = "{task.description}", progress.BarColumn(), "{task.fields[status]}"
        bar = progress.Progress(
            *columns,
            console=console,
            transient=True,
            redirect_stdout=False,
            speed_estimate_period=3_600,
            get_time=time.monotonic,
        )
        row = bar.add_task(task, total=None, status="")

        def advance(what: str, done: int, total: int) -> None:
            nonlocal logged
            bar.update(row, completed=done, total=total)
            left = bar.tasks[0].time_remaining
            status = f"{done:,} of {count_of(total, what)}" + (
                f", about {duration(left)} left" if left else ""
            )
            bar.update(row, status=status)
            if left and not console.is_terminal and time.monotonic() > logged + _SECONDS_BETWEEN_LOG_LINES:
                logged = time.monotonic()
                self.show(f"{task}: {status}")

        with bar if console.is_terminal else nullcontext():
            yield advance


@contextmanager
def surviving_a_closed_pipe(stream: TextIO) -> Iterator[None]:
    """Its reader, such as `head`, has enough. The work goes on, and what is printed from now on is
    dropped."""
    try:
        yield
        stream.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _print(line: str, stream: TextIO) -> None:
    with surviving_a_closed_pipe(stream):
        print(line, file=stream)


@contextmanager
def command_terminal() -> Iterator[Terminal]:
    """While a command runs, a library's warning or a lack of memory is one plain line too."""
    terminal = Terminal()
    # Labels may be in any script, whatever the locale's encoding.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    with exit_on_user_error(), warnings.catch_warnings(), announcing_compilation(terminal.show):
        warnings.showwarning = lambda message, *_, **__: terminal.say(f"warning: {message}")
        try:
            yield terminal
        except MemoryError:
            raise InputError("out of memory. Use fewer rows or columns, or --method linear-svm.") from None
