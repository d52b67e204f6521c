"""Walk the job graph without Snakemake, as on a borrowed computer that has none."""

import signal
import subprocess
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from pathlib import Path

from marginlab._words import count_of, say
from marginlab.study import paths
from marginlab.study.locks import lock_folder
from marginlab.study.planning import estimates
from marginlab.study.planning.plan import Plan, TrainTask
from marginlab.study.running import activity, host
from marginlab.study.running.graph import Graph, TrainJob, make_graph
from marginlab.study.running.launch import Launch
from marginlab.study.running.listings import update_listings
from marginlab.study.running.start import hand_out, start_job
from marginlab.study.running.task_files import read_task, write_task
from marginlab.study.store.failures import note_failure
from marginlab.study.store.records import survey
from marginlab.study.store.states import run_states


@dataclass(frozen=True)
class _Step:
    """One job of one rule, with the cores, GPUs and megabytes that it takes."""

    rule: str
    name: str
    output: Path
    inputs: list[Path] = field(default_factory=list)
    takes: tuple[int, int, float] = (1, 0, 0)


def train_directly(plan: Plan, *, cores: int, gpus: int) -> list[str]:
    """The labels of the tasks that were not finished. One that fails does not stop the others."""
    with lock_folder():
        states, graph = run_states(plan), make_graph(plan, on_gpus=bool(gpus))
        for notice in states.notices:
            say(notice)
        pending, done = plan.pending_jobs(states.finished), len(plan.chosen.keys() & states.finished.keys())
        say(f"Study '{plan.study}': {done:,} of {count_of(len(plan.chosen), 'run')} done.")
        megabytes = host.limit_megabytes()
        update_listings(graph, states.finished)
        hand_out(
            plan,
            graph,
            pending,
            list(pending.values()),
            Launch("lease" if gpus else "none", megabytes, gpus),
            states.outdated,
        )
        _walk(list(_steps(graph, pending, cores, gpus)), (cores, gpus, megabytes))
        finished = survey(plan.chosen).finished
        return [task.label for task in plan.pending_jobs(finished).values()]


def _steps(graph: Graph, pending: Mapping[str, TrainTask], cores: int, gpus: int) -> Iterator[_Step]:
    """In the graph's order, in which cheap columns come first, and only what a pending task needs."""
    training, idle = [], set()
    for job in filter(None, (graph.check, *graph.training.values())):
        tasks = [task for task in job.tasks if task.id in pending]
        is_check = job is graph.check
        if is_check and not tasks:
            idle.add(job.listing)  # no one need wait for a check of nothing
        if tasks and not job.listing.exists():
            takes = (
                min(tasks[0].threads, cores),
                int(bool(gpus) and job.wants_gpu and not is_check),
                max(task.needs.megabytes for task in tasks),
            )
            inputs = [file for task in tasks for file in job.needs[task.id] if file not in idle]
            training.append(
                _Step("check_own_code" if is_check else "train", job.id, job.listing, inputs, takes)
            )
    missing = {file for step in training for file in step.inputs if not file.exists()}
    for name, data in graph.data.items():
        if paths.prepared(name) in missing:
            fetched = [paths.DOWNLOADED / name] * any(file.status == "download" for file in data.files)
            yield from (_Step("download", name, marker) for marker in fetched)
            takes = cores if data.backbone else 1, 0, estimates.preparing_needs(data).megabytes
            yield _Step("prepare", name, paths.prepared(name), fetched, takes)
    for name, splits in graph.splits.items():
        if splits.listing in missing:
            yield _Step("split", name, splits.listing, [paths.prepared(splits.data)])
    yield from training


def _walk(waiting: list[_Step], limits: tuple[int, int, float]) -> None:
    running: dict[Future[int], tuple[_Step, subprocess.Popen[bytes]]] = {}

    def fits(step: _Step) -> bool:
        taken = zip(step.takes, *(other.takes for other, _ in running.values()), strict=True)
        return not running or all(sum(each) <= limit for each, limit in zip(taken, limits, strict=True))

    with ThreadPoolExecutor(limits[0]) as waiters:
        try:
            while waiting or running:
                coming = {step.output for step in (*waiting, *(step for step, _ in running.values()))}
                for step in [step for step in waiting if coming.isdisjoint(step.inputs)]:
                    if not all(file.exists() for file in step.inputs):  # a job before it has failed
                        waiting.remove(step)
                    elif fits(step):
                        waiting.remove(step)
                        worker = start_job(
                            step.rule, step.name, step.takes[0], "lease" if step.takes[1] else "none"
                        )
                        running[waiters.submit(worker.wait)] = step, worker
                for ended in wait(running, return_when=FIRST_COMPLETED).done:
                    step, worker = running.pop(ended)
                    with worker:
                        if worker.returncode < 0 and _has_more_after_a_kill(step, -worker.returncode):
                            waiting.insert(0, step)
        finally:
            for _, worker in running.values():
                worker.kill()


def _has_more_after_a_kill(step: _Step, number: int) -> bool:
    """The task that was in training has failed. The job's file is left with the tasks after it."""
    cause = f"its process was ended by {signal.Signals(number).name}" + ". Is memory short?" * (
        number == signal.SIGKILL
    )
    job = read_task(step.name, TrainJob) if step.rule == "train" else None
    for place, task in enumerate(job.tasks if job else ()):
        if job and (runs := activity.abandon(task.id)):
            say(f"{task.label}: {cause}")
            note_failure(runs, cause)
            write_task(step.name, replace(job, tasks=job.tasks[place + 1 :]))
            return place + 1 < len(job.tasks)
    say(f"{step.rule} {step.name}: {cause}")
    return False
