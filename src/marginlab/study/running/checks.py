"""Checks the memory and the GPUs before the first job starts, so that no job fails on them hours later.

`start.prepare_jobs` calls this. Run as a script, the module tries the GPUs.
"""

import subprocess
import sys
from collections.abc import Sequence

from marginlab._errors import InputError, exit_on_user_error
from marginlab._words import size
from marginlab.study import paths
from marginlab.study.planning import estimates
from marginlab.study.planning.plan import Plan, TrainTask
from marginlab.study.running import cuda, host
from marginlab.study.running.launch import Launch


def check_before_training(plan: Plan, tasks: Sequence[TrainTask], launch: Launch) -> None:
    if launch.megabytes:
        # A lower --resources mem_mb only keeps jobs from running side by side.
        require_memory(
            plan, tasks, max(launch.megabytes, host.limit_megabytes()), on_gpus=launch.gpu != "none"
        )
    if launch.gpu == "lease" and any(task.wants_gpu for task in tasks):
        # A subprocess checks, since the main process lasts for the whole study and should hold no GPU.
        require_success("GPUs", subprocess.run([sys.executable, "-P", "-m", __name__]).returncode)


def least_memory(plan: Plan, tasks: Sequence[TrainTask], *, on_gpus: bool) -> dict[str, float]:
    """Map a description of each piece of work to the megabytes below which it is sure to fail."""
    needs: dict[str, float] = {}
    for task in tasks:
        least = task.needs.least_megabytes
        if on_gpus and task.wants_gpu:
            least -= task.needs.model_megabytes
        needs[f"training {task.label}"] = max(least, needs.get(f"training {task.label}", 0))
    for data in {data for task in tasks for data in task.datasets}:
        if not paths.prepared(data).exists():
            needs[f"reading {plan.data[data].source}"] = estimates.preparing_needs(
                plan.data[data]
            ).least_megabytes
    return needs


def require_memory(plan: Plan, tasks: Sequence[TrainTask], megabytes: int, *, on_gpus: bool = False) -> None:
    needs = least_memory(plan, tasks, on_gpus=on_gpus)
    largest = max(needs, key=needs.__getitem__, default=None)
    if largest and needs[largest] > megabytes:
        raise InputError(
            f"{largest} needs at least {size(needs[largest])} of memory, and this computer, container or "
            f"allocation has {size(megabytes)}. Use fewer rows or a lower nets.stack, or run another part of "
            "the study with --config experiments=NAME. To try all the same, add "
            f"--resources mem_mb={int(needs[largest]) + 1}."
        )


def require_success(what: str, status: int) -> None:
    """Stop if a check's subprocess failed. Unless a signal killed it, it has printed its own error."""
    if status < 0:
        raise InputError(f"the check of the {what} crashed with signal {-status}. No job was started.")
    if status:
        raise SystemExit(1)


if __name__ == "__main__":
    with exit_on_user_error():
        cuda.check_gpus()
