"""What Snakemake's driver and `marginlab train` both do before their first job."""

import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace

from marginlab._words import say
from marginlab.study import paths
from marginlab.study.planning.idle import idle_settings
from marginlab.study.planning.plan import Plan, TrainTask
from marginlab.study.running.checks import check_before_training, require_success
from marginlab.study.running.graph import Graph, TrainJob
from marginlab.study.running.launch import Launch
from marginlab.study.running.task_files import write_plan, write_task
from marginlab.study.store.forget import forget
from marginlab.study.store.records import Record


def hand_out(
    plan: Plan,
    graph: Graph,
    pending: Mapping[str, TrainTask],
    tasks: Sequence[TrainTask],
    launch: Launch,
    outdated: Sequence[Record],
) -> None:
    """Check what can be checked, and write each job's file. `tasks` are those of `pending` that will run."""
    paths.RUNS.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(paths.TRAINED, ignore_errors=True)
    write_plan(plan)
    check_before_training(plan, tasks, launch)
    if tasks and plan.metric_code:
        with start_job("check_metrics") as checker:
            require_success("metrics", checker.wait())
    for warning in idle_settings(plan) if tasks else ():
        say(warning)
    coming = {run.id for task in tasks for run in task.runs}
    forget(record for record in outdated if record["id"] in coming)
    write_task("launch", replace(launch, tasks=len(tasks)))
    for name, job in graph.jobs.items():
        if isinstance(job, TrainJob):
            job = replace(job, tasks=[pending.get(task.id, task) for task in job.tasks])
        write_task(name, job)


def start_job(rule: str, name: str = "", threads: int = 1, gpu: str = "none") -> "subprocess.Popen[bytes]":
    """In a process of its own, which ends if this one does."""
    command = [sys.executable, "-P", "-m", "marginlab.jobs", rule, name, str(threads), gpu]
    return subprocess.Popen(command, stdin=subprocess.PIPE)
