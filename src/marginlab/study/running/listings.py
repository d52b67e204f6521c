"""A job's declared output: a small file that lists the records or splits that it made.

Those files cannot be the outputs themselves. Snakemake deletes a job's outputs before it starts and after it
fails, which would throw finished runs away.
"""

import os
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from marginlab._errors import InputError
from marginlab._files import write_text
from marginlab.datasets.dataset import has_columns
from marginlab.study import paths
from marginlab.study.running.graph import Graph, SplitJob, TrainJob


def write_listing(job: SplitJob | TrainJob) -> None:
    write_text(job.listing, "".join(f"{file.as_posix()}\n" for file in job.products))


def update_listings(graph: Graph, finished: Container[str]) -> None:
    """Give a listing to exactly the jobs whose work is there, whoever did it."""
    # The same features can come from other cells, such as a gap or its median, and an earlier release kept
    # none.
    for name, data in graph.data.items():
        with suppress(FileNotFoundError, InputError):
            if data.columns and not has_columns(paths.prepared(name), data.columns):
                paths.prepared(name).unlink()
    for split_job in graph.splits.values():
        whole = all(file.exists() for file in split_job.products)
        _update(split_job, whole, [paths.prepared(split_job.data)])
    if graph.check:
        _update(graph.check, graph.check.listing.exists(), graph.check.inputs)
    for job in sorted(graph.training.values(), key=lambda job: bool(job.tasks[0].after)):
        _update(job, all(run in finished for run in job.runs), job.inputs)


def inputs_to_declare(graph: Graph, job: TrainJob, pending: Container[str]) -> list[Path]:
    """What the `pending` tasks need, and of the other tasks' inputs only those that are at hand.

    For a missing one Snakemake would fetch data that nothing needs, and start a finished job.
    """
    needed = {file for task, files in job.needs.items() if task in pending for file in files}

    def at_hand(file: Path) -> bool:
        split_job = graph.splits.get(file.stem)
        return file.exists() and (not split_job or paths.prepared(split_job.data).exists())

    return [file for file in job.inputs if file in needed or at_hand(file)]


def _update(job: SplitJob | TrainJob, whole: bool, inputs: list[Path]) -> None:
    if not whole:
        job.listing.unlink(missing_ok=True)
        return
    if not job.listing.exists():
        write_listing(job)
    # A name stands for its content, so an input that was merely fetched or made again changes nothing.
    newest = max((file.stat().st_mtime_ns for file in inputs if file.exists()), default=0)
    if job.listing.stat().st_mtime_ns < newest:
        with suppress(PermissionError):
            os.utime(job.listing, ns=(newest, newest))
