"""Python's garbage collector in a process that is marginlab's own: a command or a job."""

import atexit
import gc


def collect_less() -> None:
    """Keep the collector from walking the libraries' objects again and again as they load, and at the exit.

    That takes a quarter of the time of importing torch or scikit-learn.
    """
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
