"""Train a study's chosen runs without Snakemake, as on a borrowed machine that has none."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import ExitStack

from marginlab._errors import InputError
from marginlab._words import count_of, say
from marginlab.study import paths
from marginlab.study.locks import lock_folder
from marginlab.study.planning.plan import Plan, TrainTask
from marginlab.study.running import memory
from marginlab.study.running.checks import check_before_training
from marginlab.study.running.launching import Launch
from marginlab.study.running.preparing import download_data, make_split, prepare_data
from marginlab.study.running.runs import check_own_code
from marginlab.study.running.threads import limit_threads
from marginlab.study.running.training import train
from marginlab.study.store.stock import take_stock


def train_directly(plan: Plan, *, cores: int, gpus: int) -> list[str]:
    """Cheap columns go first. A task that fails does not stop the others, and its message is returned."""
    with lock_folder():
        stock = take_stock(plan)
        for notice in stock.notices:
            say(notice)
        tasks = list(plan.pending_jobs(stock.finished).values())
        done = len(plan.chosen.keys() & stock.finished.keys())
        say(f"Study '{plan.study}': {done:,} of {count_of(len(plan.chosen), 'run')} done.")
        check_before_training(
            plan, tasks, Launch("lease" if gpus else "none", memory.limit_megabytes(), gpus)
        )
        _prepare(plan, tasks)
        check_own_code(plan, tasks)
        failures = []
        for number, (task, outcome) in enumerate(_outcomes(tasks, cores, gpus), 1):
            if isinstance(outcome, BaseException):
                known = isinstance(outcome, InputError | OSError)
                failures.append(f"{task.label}: {outcome if known else repr(outcome)}")
                outcome = "failed"
            say(f"[{number}/{len(tasks)}] {task.label}: {outcome or 'already trained'}")
        return failures


def _prepare(plan: Plan, tasks: list[TrainTask]) -> None:
    runs = [run for task in tasks for run in task.runs]
    for data in dict.fromkeys(data for run in runs for data in run.datasets):
        if not paths.prepared(data).exists():
            download_data(plan.data[data])
            prepare_data(plan.data[data])
    for split in dict.fromkeys(run.split for run in runs if run.split):
        if not paths.split(split).exists():
            make_split(plan.splits[split])


def _outcomes(tasks: list[TrainTask], cores: int, gpus: int) -> Iterator[tuple[TrainTask, object]]:
    threads = max((task.threads for task in tasks), default=1)
    # The workers inherit this, and size their thread pools by it.
    limit_threads(threads)
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as pools:
        largest = max((task.needs.megabytes for task in tasks), default=1)
        workers = min((cores - gpus) // threads, int(memory.limit_megabytes() // largest))
        on_cpu = ProcessPoolExecutor(max(1, workers), spawn)
        # A process cannot change its GPU, so each lease gets a new one.
        on_gpu = ProcessPoolExecutor(max(1, gpus), spawn, max_tasks_per_child=1)
        for pool in (on_cpu, on_gpu):
            pools.callback(pool.shutdown, cancel_futures=True)
        for waits_for_nets in (False, True):
            running = {}
            for task in (task for task in tasks if bool(task.after) == waits_for_nets):
                pool, gpu = (on_gpu, "lease") if gpus and task.wants_gpu else (on_cpu, "none")
                running[pool.submit(train, task, threads=min(task.threads, cores), gpu=gpu)] = task
            for future in as_completed(running):
                yield running[future], future.exception() or future.result()
