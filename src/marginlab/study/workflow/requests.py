"""What each job asks the scheduler for. Snakemake calls these with the arguments that they name."""

import math
import sys
from functools import cached_property
from typing import Any

from snakemake.settings.types import DeploymentMethod

from marginlab.datasets.catalogue import SOURCES
from marginlab.study.planning import estimates
from marginlab.study.planning.identity import file_word
from marginlab.study.planning.plan import DataTask
from marginlab.study.running.graph import TrainJob
from marginlab.study.running.job_times import JobTimes
from marginlab.study.running.time_limits import requested_minutes
from marginlab.study.workflow.invocation import Invocation

# Patterns for the ids of generated data sets, and of those that hold a pretrained network's features.
SYNTHETIC_IDS = f"({'|'.join(file_word(name) for name in SOURCES if SOURCES[name].synthetic)})_[^/]+"
FEATURE_IDS = "[^/]+_features_[0-9a-f]+"

_CHECKING_SECONDS = 600


class Requests:
    def __init__(self, invocation: Invocation) -> None:
        self._invocation = invocation
        self._defaults = invocation.workflow.resource_settings.default_resources or {}
        # A profile's default resources may name a `gpu_partition` for the jobs that need a GPU. The choice is
        # made here, because a profile's `set-resources` gives all the jobs of a rule the same partition.
        self.partition = {"slurm_partition": self._partition} if "gpu_partition" in self._defaults else {}

    def priority(self, wildcards: Any) -> int:
        """Unless the study is short, a table's cheapest column, such as its smallest size, comes first."""
        if not self._invocation.workflow.is_main_process:
            return 0
        return self._invocation.progress.graph.priorities.get(wildcards.get("job") or wildcards[0], 0)

    def conda_environment(self, _: Any) -> str | None:
        """Name it only under `--sdm conda`, or else Snakemake would call conda just to describe it."""
        methods = self._invocation.workflow.deployment_settings.deployment_method
        return "marginlab" if DeploymentMethod.CONDA in methods else None

    def preparing_megabytes(self, wildcards: Any, attempt: int) -> int:
        needs = estimates.preparing_needs(self._invocation.job(wildcards.data, DataTask))
        return self._megabytes(needs.megabytes, attempt)

    def preparing_minutes(self, wildcards: Any, attempt: int) -> int:
        needs = estimates.preparing_needs(self._invocation.job(wildcards.data, DataTask))
        return requested_minutes(needs.seconds, attempt, self._invocation.launch.max_minutes)

    def checking_megabytes(self, wildcards: Any, attempt: int) -> int:
        return self._megabytes(max(task.needs.megabytes for task in self._job(wildcards).tasks), attempt)

    def checking_minutes(self, _: Any, attempt: int) -> int:
        return requested_minutes(_CHECKING_SECONDS, attempt, self._invocation.launch.max_minutes)

    def threads(self, wildcards: Any) -> int:
        return self._job(wildcards).tasks[0].threads

    def gpus(self, wildcards: Any) -> int:
        return 1 if self._job(wildcards).wants_gpu and self._invocation.launch.gpu != "none" else 0

    def megabytes(self, wildcards: Any, attempt: int) -> int:
        largest = max(task.needs.megabytes for task in self._job(wildcards).tasks)
        return self._megabytes(largest + estimates.CUDA_MEGABYTES * self.gpus(wildcards), attempt)

    def minutes(self, wildcards: Any, attempt: int) -> int:
        on_gpu, tasks = bool(self.gpus(wildcards)), self._job(wildcards).tasks
        seconds = self._times.seconds if self._times else estimates.task_seconds
        pending = self._invocation.progress.pending if self._times else {}
        total = sum(seconds(pending.get(task.id, task), on_gpu=on_gpu) for task in tasks)
        return requested_minutes(total, attempt, self._invocation.launch.max_minutes)

    @cached_property
    def _times(self) -> JobTimes | None:
        """Only a cluster enforces a job's time, so only there are the estimates worth correcting."""
        invocation = self._invocation
        if (
            invocation.workflow.is_main_process
            and invocation.launch.is_cluster
            and invocation.progress.pending
        ):
            states = invocation.progress.states
            return JobTimes(invocation.progress.plan, states.finished, without_models=states.without_models)
        return None

    def _partition(
        self, wildcards: Any, input: Any, attempt: int, threads: int, rulename: str, async_run: Any
    ) -> str | None:
        name = "gpu_partition" if self.gpus(wildcards) else "slurm_partition"
        if name not in self._defaults:
            return None
        known = {"attempt": attempt, "threads": threads, "rulename": rulename, "async_run": async_run}
        return self._defaults[name].evaluate(wildcards, input=input, **known).value

    def _job(self, wildcards: Any) -> TrainJob:
        return self._invocation.job(wildcards.job, TrainJob)

    def _megabytes(self, estimate: float, attempt: int) -> int:
        return min(math.ceil(estimate * attempt), self._invocation.launch.megabytes or sys.maxsize)
