"""What each rule of the workflow does, as one function for each rule.

The scripts in `workflow/scripts/` call these, and so does `marginlab train`. A job reads its settings from
the task file with its `name`. Each function imports only the libraries that its job needs.
"""

import csv
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from marginlab._errors import InputError
from marginlab.study import paths
from marginlab.study.running.host import limit_threads

File = str | Path


def inspect_data(files: Sequence[File], overrides: Mapping[str, Any], checksums: File) -> None:
    """Read the data files that the user's rules have made, so that a fault in one fails this job."""
    from marginlab._files import write_text
    from marginlab.datasets.local_files import content_digest
    from marginlab.study.planning.planner import make_plan
    from marginlab.study.settings.params_file import load_settings

    make_plan(load_settings(paths.SETTINGS, overrides))
    write_text(Path(checksums), json.dumps({str(file): content_digest(Path(file)) for file in files}))


def download(name: str, listing: File) -> None:
    from marginlab.study.planning.plan import DataTask
    from marginlab.study.running.data_jobs import download_data
    from marginlab.study.running.listings import write_listing
    from marginlab.study.running.task_files import read_task

    write_listing(Path(listing), download_data(read_task(name, DataTask)))


def prepare(
    name: str, files: Sequence[File], downloads: Sequence[File], prepared: File, threads: int
) -> None:
    from marginlab.study.planning.plan import DataTask
    from marginlab.study.running.data_jobs import prepare_data
    from marginlab.study.running.listings import await_files
    from marginlab.study.running.task_files import read_task

    await_files(files, downloads)
    prepare_data(read_task(name, DataTask), threads, Path(prepared))


def split(name: str, prepared: File, listing: File) -> None:
    from marginlab.study.running.data_jobs import make_split
    from marginlab.study.running.graph import SplitJob
    from marginlab.study.running.listings import write_listing
    from marginlab.study.running.task_files import read_task

    job = read_task(name, SplitJob)
    for task in job.splits:
        make_split(task, Path(prepared))
    write_listing(Path(listing), job.products)


def data(plan: File, prepared: Sequence[File], splits: Sequence[File], manifest: File) -> None:
    from marginlab.study import freshness
    from marginlab.study.running.listings import await_files
    from marginlab.study.running.task_files import read_plan

    await_files(prepared, splits)
    freshness.write_manifest(read_plan(plan), Path(manifest))


def check_functions() -> None:
    """Try the user's own metrics and loggers. It has no rule, since it runs before any job starts."""
    from marginlab.study import metrics
    from marginlab.study.running.live_curves import check_loggers
    from marginlab.study.running.task_files import read_plan

    metrics.check_metrics(plan := read_plan())
    check_loggers({entry for task in plan.tasks.values() for entry in task.log})


def check_own_code(
    name: str, prepared: Sequence[File], listings: Sequence[File], listing: File, threads: int
) -> None:
    limit_threads(threads)
    from marginlab.study.running import runs
    from marginlab.study.running.graph import TrainJob
    from marginlab.study.running.listings import await_files, write_listing
    from marginlab.study.running.task_files import read_task

    job = read_task(name, TrainJob)
    await_files(prepared, listings)
    runs.check_own_code([task for task in job.tasks if task.unfinished or task.untested])
    write_listing(Path(listing), job.products)


def train(name: str, prepared: Sequence[File], listings: Sequence[File], listing: File, threads: int) -> None:
    # The numerical libraries size their thread pools as they are imported.
    limit_threads(threads)
    from marginlab.study.running.graph import TrainJob
    from marginlab.study.running.launch import Launch
    from marginlab.study.running.listings import await_files, write_listing
    from marginlab.study.running.task_files import read_task
    from marginlab.study.running.train_job import run_job

    job = read_task(name, TrainJob)
    await_files(prepared, listings)
    run_job(job, threads=threads, gpu=read_task("launch", Launch).gpu if job.wants_gpu else "none")
    write_listing(Path(listing), job.products)


def collect(experiment: str, plan: File, listings: Sequence[File], runs: File) -> None:
    from marginlab.report.analysis.results import load_results
    from marginlab.report.rendering.summary import write_runs
    from marginlab.study import freshness
    from marginlab.study.running.listings import await_files
    from marginlab.study.running.task_files import read_plan

    await_files([], listings)
    results = load_results(read_plan(plan).of_experiment(experiment))
    write_runs(results, Path(runs))
    freshness.experiment_runs(results.plan, experiment, results.records).stamp()


def summarize(plan: File, experiments: Sequence[File], folder: Path) -> None:
    """The tests between methods need the runs' stored scores, so this goes back to the collected records."""
    from marginlab.report.analysis.results import load_results
    from marginlab.report.rendering.summary import write_summary
    from marginlab.study.running.task_files import read_plan

    results = load_results(read_plan(plan))
    for file in experiments:
        with Path(file).open(encoding="utf-8-sig", newline="") as lines:
            collected = {row["run"] for row in csv.DictReader(lines) if row["status"] != "missing"}
        if lost := sorted(collected - results.records.keys()):
            raise InputError(f"the run {lost[0]} has gone since the study started. Start the study again.")
    write_summary(results, folder)


def render(plan: File, folder: Path, tables: File, figures: File) -> None:
    from marginlab.report.analysis.results import load_results
    from marginlab.report.rendering.render import copy_to_gallery, write_report
    from marginlab.study.running.task_files import read_plan

    write_report(load_results(read_plan(plan)), folder)
    copy_to_gallery(folder, tables=Path(tables), figures=Path(figures))


def report_file(file: File) -> None:
    from marginlab.report.rendering.pdf import require_file

    require_file(Path(file))
