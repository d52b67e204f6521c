"""Does what Snakemake's main process and `marginlab train` both need before their jobs start."""

import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import replace

from marginlab._words import say
from marginlab.study import paths
from marginlab.study.planning.idle import idle_settings
from marginlab.study.planning.plan import TrainTask
from marginlab.study.running.checks import check_before_training, require_success
from marginlab.study.running.graph import TrainJob
from marginlab.study.running.launch import Launch
from marginlab.study.running.progress import StudyProgress
from marginlab.study.running.task_files import write_plan, write_task
from marginlab.study.store.forget import forget


def prepare_jobs(progress: StudyProgress, names: Iterable[str], launch: Launch) -> list[TrainTask]:
    """Run the early checks, set outdated records aside, and write the task files of the named jobs.

    Return the tasks that those jobs will train.
    """
    plan, graph, pending = progress.plan, progress.graph, progress.pending
    jobs = {name: graph.jobs[name] for name in names}
    training = (graph.training[name] for name in jobs if name in graph.training)
    tasks = [pending[task.id] for job in training for task in job.tasks if task.id in pending]
    paths.RUNS.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(paths.TRAINED, ignore_errors=True)
    write_plan(plan)
    if tasks:
        check_before_training(plan, tasks, launch)
        if plan.metric_code or tasks[0].log:
            with start_worker("check_functions") as checker:
                require_success("metrics and loggers", checker.wait())
        for warning in idle_settings(plan):
            say(warning)
    to_train = {run.id for task in tasks for run in task.runs}
    forget(record for record in progress.states.outdated if record["id"] in to_train)
    write_task("launch", replace(launch, tasks=len(tasks)))
    for name, job in jobs.items():
        if isinstance(job, TrainJob):
            job = replace(job, tasks=[pending.get(task.id, task) for task in job.tasks])
        write_task(name, job)
    return tasks


def start_worker(rule: str, name: str = "", threads: int = 1) -> "subprocess.Popen[bytes]":
    """Start one job in a subprocess, which ends if this process does."""
    command = [sys.executable, "-P", "-m", "marginlab.worker", rule, name, str(threads)]
    return subprocess.Popen(command, stdin=subprocess.PIPE)
