"""What every rule's script does around its job."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from marginlab._collector import collect_less
from marginlab._errors import exit_on_user_error


@contextmanager
def logging_to(log: str) -> Iterator[None]:
    """Send errors to the job's log. One that the user can mend is shown without a traceback.

    Standard output still goes to the terminal, where it shows the progress.
    """
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666), sys.stderr.fileno())
    collect_less()
    with exit_on_user_error():
        yield
