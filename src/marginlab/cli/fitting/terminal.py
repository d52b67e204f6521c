"""Notices, progress and errors on standard error, which leaves standard output to results."""

import io
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

from marginlab._errors import InputError, exit_on_user_error


class Terminal:
    def __init__(self) -> None:
        self._said: set[str] = set()

    def say(self, message: str) -> None:
        """Once only, since the rows are encoded again for the final model."""
        if message not in self._said:
            self._said.add(message)
            print(message, file=sys.stderr, flush=True)

    @contextmanager
    def progress(
        self, description: str, *, announce: bool = False
    ) -> Iterator[Callable[[str, int, int], None]]:
        """A bar, and the function that advances it. A log file gets one line if `announce` is set."""
        console = Console(stderr=True, soft_wrap=True)
        if not console.is_terminal and announce:
            print(f"{description} ...", file=sys.stderr, flush=True)
        with Progress(
            console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
        ) as bar:
            task = bar.add_task(description, total=None)
            yield lambda what, done, total: bar.update(task, completed=done, total=total)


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
