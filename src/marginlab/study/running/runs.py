"""Train a job's runs, and store their records."""

import importlib
import os
import shutil
import statistics
import time
from collections.abc import Iterator
from dataclasses import asdict

from marginlab._files import file_digest, replacing
from marginlab._words import count_of, duration, say
from marginlab.datasets.splits import load_split
from marginlab.readers.dataset import load_dataset
from marginlab.study import paths
from marginlab.study.planning.identity import code_digest, require_unchanged
from marginlab.study.planning.plan import Run, TrainTask
from marginlab.study.runners import heads
from marginlab.study.runners.common import Outcome, Work
from marginlab.study.running import environment
from marginlab.study.running.preparing import missing_classes
from marginlab.study.store.records import survey, write_record
from marginlab.study.store.spares import keep_spare


def runs_to_train(task: TrainTask) -> list[Run]:
    finished = survey(run.id for run in task.runs).finished
    return [run for run in task.runs if run.id not in finished]


def outcomes(task: TrainTask, wanted: list[Run], work: Work) -> Iterator[tuple[Run, Outcome]]:
    first = task.runs[0]
    current = code_digest(first.family, first.settings.get("network", ""))
    require_unchanged(first.code, current, f"the code that trains the {first.family}")
    runner = importlib.import_module(f"marginlab.study.runners.{first.family}")
    # Imported after the runner, whose libraries bring the thread pools to limit.
    from threadpoolctl import threadpool_limits

    with threadpool_limits(work.threads):
        orphans = [run for run in wanted if run.net and heads.net_diverged(run)]
        yield from ((run, Outcome({"accuracy": None, "error": None}, 0.0, diverged=True)) for run in orphans)
        # Nets replay their whole stack, since its width can change their last bits.
        runs = task.runs if first.family == "nets" else [run for run in wanted if run not in orphans]
        for run, outcome in runner.train(runs, work):
            if run in wanted:
                yield run, outcome


def load_work(task: TrainTask, threads: int, use_gpu: bool, checkpoints: bool = True) -> Work:
    dataset, *others = (load_dataset(paths.prepared(data)) for data in task.runs[0].datasets)
    return Work(
        label=task.label,
        dataset=dataset,
        splits={run.split: load_split(paths.split(run.split)) for run in task.runs if run.split},
        threads=threads,
        gpu_name=_gpu_name(task.label) if use_gpu else None,
        checkpoints=paths.CHECKPOINTS / task.id if checkpoints else None,
        outliers=(others[0].test or others[0].train).X if others else None,
    )


def _gpu_name(label: str) -> str | None:
    import torch

    if torch.cuda.is_available():
        return torch.cuda.get_device_name()
    say(f"warning: {label} was given a GPU that torch {torch.__version__} cannot use, so it takes the CPU")
    return None


def train_and_store(task: TrainTask, wanted: list[Run], threads: int, use_gpu: bool) -> str:
    started = time.time()
    work = load_work(task, threads, use_gpu)
    context = {
        "stack": [run.id for run in task.runs] if task.runs[0].family == "nets" else None,
        "device": work.device,
        "gpu_id": os.environ.get("CUDA_VISIBLE_DEVICES") if use_gpu else None,
        "hardware": work.gpu_name or environment.processor(),
        "threads": threads,
        "versions": environment.library_versions(),
        "commit": environment.commit(),
        "job": task.id,
        "started": started,
    }
    scores: dict[str, list[float | None]] = {}
    for run, outcome in outcomes(task, wanted, work):
        _store(run, outcome, work, context | {"finished": time.time()})
        scores.setdefault(run.method, []).append(outcome.metrics.get("accuracy"))
    shutil.rmtree(paths.CHECKPOINTS / task.id, ignore_errors=True)
    summary = ", ".join(map(_mean_accuracy, scores.values())) if len(scores) <= 3 else "see the report"
    return f"{count_of(len(wanted), 'run')} in {duration(time.time() - started)}; accuracy {summary}"


def _store(run: Run, outcome: Outcome, work: Work, context: dict[str, object]) -> None:
    files = {}
    for name, write in outcome.files.items():
        path = paths.record(run.id).with_name(name)
        with replacing(path) as temporary:
            write(temporary)
        files[name] = file_digest(path)
    result = {
        "status": "diverged" if outcome.diverged else "finished",
        "metrics": outcome.metrics,
        "chosen": outcome.chosen,
        "curves": outcome.curves,
        "details": outcome.details,
        "seconds": outcome.seconds,
        "tuning_seconds": outcome.tuning_seconds,
    }
    data = work.dataset
    notices = data.notices + missing_classes(data.train.y, work.rows(run)[0], data.classes)
    about = {"files": files, "origin": data.origin, "notices": notices, "context": context}
    write_record(asdict(run) | result | about)
    keep_spare(run.id)


def _mean_accuracy(scores: list[float | None]) -> str:
    numbers = [score for score in scores if score is not None]
    return f"{statistics.fmean(numbers):.1f}%" if len(numbers) == len(scores) else "diverged"
