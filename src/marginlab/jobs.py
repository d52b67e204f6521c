"""What each rule of the workflow does. `python -m marginlab.jobs RULE NAME THREADS GPU` does it too."""

import atexit
import gc
import os
import sys
import threading
from pathlib import Path

from marginlab._errors import exit_on_user_error
from marginlab.study.running.host import limit_threads


def run(rule: str, name: str = "", threads: int = 1, gpu: str = "none") -> None:
    """`name` is the job's file among the tasks. A job loads only the libraries that it needs."""
    atexit.register(gc.freeze)  # or Python would walk all the libraries' objects as it ends
    if rule in ("train", "check_own_code"):
        limit_threads(threads)
    with exit_on_user_error():
        if rule in ("check_metrics", "summarize", "render"):
            _report(rule)
        elif rule == "report_file":
            from marginlab.report.rendering.pdf import require_file

            require_file(Path(name))
        elif rule in ("check_own_code", "train"):
            _train(rule, name, threads, gpu)
        else:
            _obtain(rule, name, threads)


def _obtain(rule: str, name: str, threads: int) -> None:
    from marginlab.study import freshness, paths
    from marginlab.study.planning.plan import DataTask
    from marginlab.study.running import data_jobs
    from marginlab.study.running.graph import SplitJob
    from marginlab.study.running.listings import write_listing
    from marginlab.study.running.task_files import read_plan, read_task

    match rule:
        case "download":
            data_jobs.download_data(read_task(name, DataTask))
        case "prepare" | "generate" | "extract":
            data_jobs.prepare_data(read_task(name, DataTask), threads)
        case "split":
            for split in (job := read_task(name, SplitJob)).splits:
                data_jobs.make_split(split)
            write_listing(job)
        case "data":
            freshness.write_manifest(read_plan(), paths.DATA_MANIFEST)


def _train(rule: str, name: str, threads: int, gpu: str) -> None:
    from marginlab.study.running.graph import TrainJob
    from marginlab.study.running.listings import write_listing
    from marginlab.study.running.runs import check_own_code
    from marginlab.study.running.task_files import read_task
    from marginlab.study.running.train_job import run_job

    job = read_task(name, TrainJob)
    if rule == "train":
        run_job(job, threads=threads, gpu=gpu)
    else:
        check_own_code([task for task in job.tasks if task.unfinished])
    write_listing(job)


def _report(rule: str) -> None:
    from marginlab.report.analysis.results import load_results
    from marginlab.study.metrics import check_metrics
    from marginlab.study.running.task_files import read_plan

    if rule == "check_metrics":
        check_metrics(read_plan())
    elif rule == "summarize":
        from marginlab.report.rendering.summary import write_summary

        write_summary(load_results(read_plan()))
    else:
        from marginlab.report.rendering.render import link_gallery, write_report

        write_report(results := load_results(read_plan()))
        link_gallery(results.plan.study)


def _end_with_the_driver() -> None:
    """The driver holds the other end of standard input, which therefore closes however the driver dies."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_driver, daemon=True).start()
    run(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4])
