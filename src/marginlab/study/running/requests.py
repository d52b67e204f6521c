"""What each job asks the scheduler for. Snakemake calls these with the arguments that they name."""

import math
import sys
from collections.abc import Callable
from typing import Any

from marginlab.study.planning import estimates
from marginlab.study.planning.plan import DataTask
from marginlab.study.running.graph import TrainJob
from marginlab.study.running.job_times import JobTimes
from marginlab.study.running.launch import Launch


class Requests:
    def __init__(
        self,
        find: Callable[[str, Any], Any],
        launch: Callable[[], Launch],
        defaults: Any,
        times: Callable[[], JobTimes | None],
    ) -> None:
        """`defaults` are Snakemake's default resources, if the user or a profile gave any."""
        self._find, self._launch, self._defaults, self._times = find, launch, defaults or {}, times
        # Not in `set-resources`, which cannot tell jobs apart, and which any --set-resources replaces whole.
        self.partition = {"slurm_partition": self._partition} if "gpu_partition" in self._defaults else {}

    def preparing_megabytes(self, wildcards: Any, attempt: int) -> int:
        needs = estimates.preparing_needs(self._find(wildcards.data, DataTask))
        return self._megabytes(needs.megabytes, attempt)

    def preparing_minutes(self, wildcards: Any, attempt: int) -> int:
        return _minutes(estimates.preparing_needs(self._find(wildcards.data, DataTask)).seconds, attempt)

    def threads(self, wildcards: Any) -> int:
        return self._job(wildcards).tasks[0].threads

    def gpus(self, wildcards: Any) -> int:
        return int(self.gpu_access(wildcards) != "none")

    def gpu_access(self, wildcards: Any) -> str:
        return self._launch().gpu if self._job(wildcards).wants_gpu else "none"

    def megabytes(self, wildcards: Any, attempt: int) -> int:
        largest = max(task.needs.megabytes for task in self._job(wildcards).tasks)
        return self._megabytes(largest + estimates.CUDA_MEGABYTES * self.gpus(wildcards), attempt)

    def minutes(self, wildcards: Any, attempt: int) -> int:
        on_gpu, tasks = bool(self.gpus(wildcards)), self._job(wildcards).tasks
        seconds = times.seconds if (times := self._times()) else estimates.job_seconds
        return _minutes(sum(seconds(task, on_gpu=on_gpu) for task in tasks), attempt)

    def _partition(
        self, wildcards: Any, input: Any, attempt: int, threads: int, rulename: str, async_run: Any
    ) -> str | None:
        name = "gpu_partition" if self.gpus(wildcards) else "slurm_partition"
        if name not in self._defaults:
            return None
        known = {"attempt": attempt, "threads": threads, "rulename": rulename, "async_run": async_run}
        return self._defaults[name].evaluate(wildcards, input=input, **known).value

    def _job(self, wildcards: Any) -> TrainJob:
        return self._find(wildcards.job, TrainJob)

    def _megabytes(self, estimate: float, attempt: int) -> int:
        return min(math.ceil(estimate * attempt), self._launch().megabytes or sys.maxsize)


def _minutes(seconds: float, attempt: int) -> int:
    """Twice the estimate, doubled on each retry. Nets resume from their checkpoints."""
    return math.ceil((10 + seconds / 30) * 2 ** (attempt - 1))
