"""Runs the job graph without Snakemake for `marginlab train`, as on a borrowed computer that lacks it.

Each job runs in a subprocess (`marginlab.worker`). It starts once its inputs exist, and enough cores, GPUs
and memory are free.
"""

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
from marginlab.study.running.graph import Graph, TrainJob
from marginlab.study.running.launch import Launch
from marginlab.study.running.listings import update_listings
from marginlab.study.running.progress import study_progress
from marginlab.study.running.start import prepare_jobs, start_worker
from marginlab.study.running.task_files import read_task, write_task
from marginlab.study.store.evaluations import stored_results, untested_runs
from marginlab.study.store.failures import note_failure
from marginlab.study.store.records import survey


@dataclass(frozen=True)
class _Step:
    """A job to schedule. `resources` holds the cores, GPUs and megabytes that it occupies.

    If its process is killed outside any training, as while it loads its libraries, it is started once more.
    `restarted` says that this has happened.
    """

    rule: str
    name: str
    output: Path
    inputs: list[Path] = field(default_factory=list)
    resources: tuple[int, int, float] = (1, 0, 0)
    restarted: bool = False


def train_directly(plan: Plan, *, cores: int, gpus: int) -> list[str]:
    """Train the pending tasks, and return a line for each that did not finish. A failure stops no other."""
    with lock_folder():
        progress = study_progress(plan, on_gpus=bool(gpus))
        for notice in progress.states.notices:
            say(notice)
        done = len(plan.chosen.keys() & progress.states.finished.keys())
        say(f"Study '{plan.study}': {done:,} of {count_of(len(plan.chosen), 'run')} done.")
        megabytes = host.limit_megabytes()
        update_listings(progress.graph, progress.states.complete)
        # A note from an earlier, killed command would pass for a training that this one has begun.
        for task in progress.pending:
            activity.take_interrupted_runs(task)
        steps = list(_steps(progress.graph, progress.pending, cores, gpus))
        prepare_jobs(
            progress, (step.name for step in steps), Launch("lease" if gpus else "none", megabytes, gpus)
        )
        _run_steps(steps, (cores, gpus, megabytes))
        finished = survey(plan.chosen).finished
        unfinished = plan.pending_tasks(
            finished, untested_runs(plan, finished, stored_results(plan, finished))
        )
        return [_label_with_folds(plan, task) for task in unfinished.values()]


def _label_with_folds(plan: Plan, task: TrainTask) -> str:
    """Return the task's label. If the task spans several folds, add the names of the unfinished ones."""
    if len(plan.fold_names(run.id for run in task.runs)) < 2:
        return task.label
    return f"{task.label} ({', '.join(plan.fold_names([*task.unfinished, *task.untested]))})"


def _steps(graph: Graph, pending: Mapping[str, TrainTask], cores: int, gpus: int) -> Iterator[_Step]:
    """Yield the jobs that the pending tasks need: data first, and then training, in the graph's order."""
    training, not_needed = [], set()
    for job in filter(None, (graph.check, *graph.training.values())):
        tasks = [task for task in job.tasks if task.id in pending]
        is_check = job is graph.check
        if is_check and not tasks:
            # All the tasks that it would check are finished, so no job needs to wait for it.
            not_needed.add(job.listing)
        if tasks and not job.listing.exists():
            resources = (
                min(tasks[0].threads, cores),
                1 if gpus and job.wants_gpu and not is_check else 0,
                max(task.needs.megabytes for task in tasks),
            )
            inputs = [file for task in tasks for file in job.needs[task.id] if file not in not_needed]
            training.append(
                _Step("check_own_code" if is_check else "train", job.name, job.listing, inputs, resources)
            )
    missing = {file for step in training for file in step.inputs if not file.exists()}
    for name, data in graph.data.items():
        if paths.prepared(name) in missing:
            fetched = [paths.download_listing(name)] if data.needs_download else []
            yield from (_Step("download", name, listing) for listing in fetched)
            resources = cores if data.backbone else 1, 0, estimates.preparing_needs(data).megabytes
            yield _Step("prepare", name, paths.prepared(name), fetched, resources)
    for name, splits in graph.splits.items():
        if splits.listing in missing:
            yield _Step("split", name, splits.listing, [paths.prepared(splits.data)])
    yield from training


def _run_steps(waiting: list[_Step], limits: tuple[int, int, float]) -> None:
    """Run the steps, as many at once as the `limits` on cores, GPUs and megabytes allow.

    A step that exceeds the limits by itself runs alone.
    """
    running: dict[Future[int], tuple[_Step, subprocess.Popen[bytes]]] = {}

    def fits(step: _Step) -> bool:
        taken = zip(step.resources, *(other.resources for other, _ in running.values()), strict=True)
        return not running or all(sum(each) <= limit for each, limit in zip(taken, limits, strict=True))

    with ThreadPoolExecutor(limits[0]) as waiters:
        try:
            while waiting or running:
                awaited = {step.output for step in (*waiting, *(step for step, _ in running.values()))}
                for step in [step for step in waiting if awaited.isdisjoint(step.inputs)]:
                    # An input is still missing here only if the job that writes it has failed.
                    if not all(file.exists() for file in step.inputs):
                        waiting.remove(step)
                    elif fits(step):
                        waiting.remove(step)
                        worker = start_worker(step.rule, step.name, step.resources[0])
                        running[waiters.submit(worker.wait)] = step, worker
                for ended in wait(running, return_when=FIRST_COMPLETED).done:
                    step, worker = running.pop(ended)
                    with worker:
                        if worker.returncode < 0 and (rest := _after_a_kill(step, -worker.returncode)):
                            waiting.insert(0, rest)
        finally:
            for _, worker in running.values():
                worker.kill()


def _after_a_kill(step: _Step, signal_number: int) -> _Step | None:
    """Return the step that continues a job which a signal has killed, or None if nothing is left to try.

    At most one of the job's tasks is marked as failed. The tasks after it run in a new process.
    """
    cause = f"its process was ended by {signal.Signals(signal_number).name}"
    cause += ". Is memory short?" if signal_number == signal.SIGKILL else ""
    job = read_task(step.name, TrainJob) if step.rule == "train" else None
    interrupted = {task.id: activity.take_interrupted_runs(task.id) for task in job.tasks} if job else {}
    if not any(interrupted.values()) and not step.restarted:
        say(f"{step.rule} {step.name} is started again: {cause}")
        return replace(step, restarted=True)
    if not job:
        say(f"{step.rule} {step.name}: {cause}")
        return None
    finished = survey(job.runs).finished
    left = [task for task in job.tasks if any(run.id not in finished for run in task.runs)] or job.tasks
    # If no training had begun, the first unfinished task counts as failed, so that the others still run.
    failed = next((task for task in job.tasks if interrupted[task.id]), left[0])
    say(f"{failed.label}: {cause}")
    note_failure(interrupted[failed.id] or (run.id for run in failed.runs), cause)
    rest = job.tasks[job.tasks.index(failed) + 1 :]
    write_task(step.name, replace(job, tasks=rest))
    return replace(step, restarted=False) if rest else None
