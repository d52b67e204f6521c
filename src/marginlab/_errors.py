"""Errors that a user can mend, and how entry points show them."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A setting or file is at fault. The message names the cause and is shown without a traceback."""


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    # A terminal that lacks ± or a letter of the user's must not fail the command.
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    except (InputError, OSError, MemoryError) as error:
        print(f"marginlab: {str(error) or 'out of memory'}", file=sys.stderr)
        raise SystemExit(1) from None
