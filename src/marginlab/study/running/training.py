"""A training job: it takes its lock and its GPU, and trains the runs that are left."""

import os
from contextlib import ExitStack

from marginlab._files import write_text
from marginlab._words import say
from marginlab.study import paths
from marginlab.study.locks import lock
from marginlab.study.planning.plan import Launch, TrainTask
from marginlab.study.running import gpus
from marginlab.study.running.runs import runs_to_train, train_and_store
from marginlab.study.running.task_files import read_task


def train(task: TrainTask, *, threads: int, gpu: str) -> None:
    """`gpu` is `none`, `lease` (take a free one of this host's) or `given` (a scheduler has chosen)."""
    with ExitStack() as held:
        # A job that outlived a killed driver may still be at work: wait for it and use its results.
        if own := lock(paths.LOCKS / task.id, wait=True):
            held.enter_context(own)
        wanted = runs_to_train(task)
        if wanted and gpu == "lease":
            os.environ["CUDA_VISIBLE_DEVICES"] = held.enter_context(gpus.lease(gpus.visible_gpus()))
        outcome = train_and_store(task, wanted, threads, gpu != "none") if wanted else "already trained"
        write_text(paths.TRAINED / task.id, "")
    done = sum(1 for _ in paths.TRAINED.glob("[!.]*"))
    say(f"[{done}/{read_task('launch', Launch).jobs}] {task.label}: {outcome}")
