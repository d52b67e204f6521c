"""Runs one training job. For each task, it takes the task's lock and any GPU, and trains the missing runs.

`marginlab.jobs.train` calls `run_job`, under Snakemake and under `marginlab train` alike.
"""

import os
import sys
import traceback
from contextlib import ExitStack

from marginlab._compiling import announcing_compilation
from marginlab._errors import exit_on_user_error
from marginlab._files import write_text
from marginlab._words import say
from marginlab.study import paths
from marginlab.study.locks import lock
from marginlab.study.planning.plan import TrainTask
from marginlab.study.running import activity, cuda, gpus
from marginlab.study.running.graph import TrainJob
from marginlab.study.running.launch import Launch
from marginlab.study.running.runs import runs_to_train, train_and_store
from marginlab.study.running.task_files import read_task
from marginlab.study.store.failures import note_failure


def train(task: TrainTask, *, threads: int, gpu: str) -> str | None:
    """Train the task's missing runs, and return a summary for the user, or None if none was missing.

    `gpu` is `none`, `lease` (take a free one of this host's) or `given` (a scheduler has chosen one).
    """
    with ExitStack() as held:
        # A job of an earlier command may have outlived its main process. Wait for it, and use its results.
        if own := lock(paths.LOCKS / task.id, wait=True):
            held.enter_context(own)
        if not ((wanted := runs_to_train(task)) or task.untested):
            return None
        if gpu == "lease":
            waiting = f"{task.label}: waiting for a GPU, since other jobs of yours hold them all"
            lease = gpus.lease(gpus.visible_gpus(), lambda: say(waiting))
            os.environ["CUDA_VISIBLE_DEVICES"] = held.enter_context(lease)
        elif gpu == "given" and not gpus.visible_gpus() and not cuda.torch_sees_a_gpu():
            say(f"warning: {task.label} found no GPU where the scheduler put it, so it takes the CPU")
            gpu = "none"
        try:
            with activity.marked_as_running(
                task.id, task.label, [*(run.id for run in wanted), *task.untested]
            ):
                return train_and_store(task, wanted, threads, gpu != "none")
        except Exception as error:
            note_failure((run.id for run in wanted), str(error) or type(error).__name__)
            raise


@announcing_compilation(say)
def run_job(job: TrainJob, *, threads: int, gpu: str) -> None:
    """Train the job's tasks in order. If one fails, the others still run, and the job then fails."""
    failed = []
    for task in job.tasks:
        try:
            with exit_on_user_error():
                if outcome := train(task, threads=threads, gpu=gpu):
                    _announce(task, outcome)
        except SystemExit:
            failed.append(task.label)
        except Exception:
            traceback.print_exc()
            failed.append(task.label)
    if failed:
        sys.exit(f"Not finished: {'; '.join(failed)}")


def _announce(task: TrainTask, outcome: str) -> None:
    """Print a progress line. Jobs are separate processes, so finished tasks are counted by marker files."""
    write_text(paths.TRAINED / task.id, "")
    done = sum(1 for _ in paths.TRAINED.glob("[!.]*"))
    say(f"[{done}/{read_task('launch', Launch).tasks}] {task.label}: {outcome}")
