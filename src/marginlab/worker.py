"""One job of `marginlab train`, in a process of its own: `python -m marginlab.worker RULE NAME THREADS`."""

import os
import sys
import threading

from marginlab import jobs
from marginlab._collector import collect_less
from marginlab._errors import exit_on_user_error
from marginlab.study import paths
from marginlab.study.running.host import limit_threads


def run(rule: str, name: str, threads: int) -> None:
    """All jobs run on this computer, so none has to wait for its inputs to appear."""
    limit_threads(threads)
    from marginlab.study.running.graph import SplitJob, TrainJob
    from marginlab.study.running.task_files import read_task

    match rule:
        case "download":
            jobs.download(name, paths.download_listing(name))
        case "prepare":
            jobs.prepare(name, [], [], paths.prepared(name), threads)
        case "split":
            splits = read_task(name, SplitJob)
            jobs.split(name, paths.prepared(splits.data), splits.listing)
        case "check_functions":
            jobs.check_functions()
        case "check_own_code":
            jobs.check_own_code(name, [], [], read_task(name, TrainJob).listing, threads)
        case "train":
            jobs.train(name, [], [], read_task(name, TrainJob).listing, threads)


def _end_with_the_command() -> None:
    """The command holds the other end of standard input, which therefore closes however the command dies."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_command, daemon=True).start()
    collect_less()
    with exit_on_user_error():
        run(sys.argv[1], sys.argv[2], int(sys.argv[3]))
