"""What the Snakefile asks of a study.

The driver decides what is left to do from the records themselves. It gives each such job the file
`paths.NOW` as an input, which is newer than anything on disk, and Snakemake schedules the rest.
"""

import math
import os
import shutil
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

from marginlab._errors import InputError, exit_on_user_error
from marginlab._words import count_of
from marginlab.datasets.catalogue import SOURCES
from marginlab.study import freshness, paths
from marginlab.study.locks import lock_folder
from marginlab.study.planning import estimates
from marginlab.study.planning.plan import DataTask, Launch, Plan, SplitTask, TrainTask
from marginlab.study.planning.planner import make_plan
from marginlab.study.running.gpus import visible_gpus
from marginlab.study.running.hushing import hush_scheduler
from marginlab.study.running.task_files import read_task, write_plan, write_task
from marginlab.study.settings.loading import load_settings
from marginlab.study.shipped import workflow_root
from marginlab.study.store import spares
from marginlab.study.store.records import survey
from marginlab.study.store.stock import take_stock


class Driver:
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self._workflow = workflow
        # Rules call `python`, which must be the one that runs Snakemake, activated or not.
        os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
        self.synthetic_ids = f"({'|'.join(name for name in SOURCES if SOURCES[name].synthetic)})_[^/]+"
        self._tasks: dict[str, Any] = {}
        # A cluster job parses the Snakefile again. It reads its task from a file and plans nothing.
        if workflow.is_main_process:
            with exit_on_user_error():
                self._survey(config)

    def _survey(self, config: dict[str, Any]) -> None:
        self._settings = load_settings(paths.SETTINGS, config)
        self._plan = plan = make_plan(self._settings)
        _recover(plan)
        self._found = take_stock(plan)
        self._pending = plan.pending_jobs(self._found.finished)
        self._tasks = {**plan.data, **plan.splits, **plan.jobs, **self._pending}
        self._report_is_current = not self._pending and freshness.report_is_current(
            plan, self._found.finished
        )
        for message in self._found.notices:
            _tell(message)
        paths.SCRATCH.mkdir(exist_ok=True)
        paths.NOW.touch()

    # Targets

    def report_files(self, _: Any) -> list[str]:
        folder = paths.REPORTS / self._plan.study
        if self._report_is_current:
            _tell(f"The study '{self._plan.study}' is up to date: {folder / 'index.html'}")
        return [str(folder / name) for name in (*paths.REPORT_FILES, *paths.REPORT_FOLDERS)]

    def data_files(self, _: Any) -> list[str]:
        files = [*map(paths.prepared, self._plan.data), *map(paths.split, self._plan.splits)]
        current = freshness.manifest_is_current(self._plan) and all(file.exists() for file in files)
        return [] if current and paths.SPLITS.is_dir() else [*map(str, files), str(paths.NOW)]

    def pending_jobs(self, _: Any) -> list[str]:
        self._launch  # noqa: B018  (settles the GPUs before the scheduler reads its limits)
        return [str(paths.TRAINED / job) for job in self._pending]

    # Inputs

    def script(self, name: str) -> str:
        return str(workflow_root() / "workflow" / "scripts" / name)

    def downloads(self, wildcards: Any) -> list[str]:
        needed = any(file.status == "download" for file in self._task(wildcards.data, DataTask).files)
        return [str(paths.DOWNLOADED / wildcards.data)] if needed else []

    def split_source(self, wildcards: Any) -> str:
        # Never ancient(): when Snakemake redoes an incomplete file, it drops the jobs behind such an input.
        return str(paths.prepared(self._task(wildcards.split, SplitTask).data))

    def training_inputs(self, wildcards: Any) -> list[str]:
        task = self._task(wildcards.job, TrainTask)
        splits = dict.fromkeys(paths.split(run.split) for run in task.runs if run.split)
        nets = (paths.TRAINED / job for job in task.after)
        return [*map(str, (*map(paths.prepared, task.runs[0].datasets), *splits, *nets, paths.NOW))]

    def summary_inputs(self, wildcards: Any) -> list[str]:
        if wildcards.study != self._plan.study:
            _tell(f"marginlab: the study is '{self._plan.study}'. Add --config study={wildcards.study}")
            os._exit(1)  # Snakemake would bury an exception from here in a traceback
        jobs = self.pending_jobs(wildcards)
        return [] if self._report_is_current else [*jobs, str(paths.NOW)]

    # Resources

    def preparing_megabytes(self, wildcards: Any, attempt: int) -> int:
        return self._megabytes(
            estimates.preparing_needs(self._task(wildcards.data, DataTask)).megabytes, attempt
        )

    def preparing_minutes(self, wildcards: Any, attempt: int) -> int:
        return _minutes(estimates.preparing_needs(self._task(wildcards.data, DataTask)).seconds, attempt)

    def training_threads(self, wildcards: Any) -> int:
        return self._task(wildcards.job, TrainTask).threads

    def training_gpus(self, wildcards: Any) -> int:
        return int(self.gpu_access(wildcards) != "none")

    def gpu_access(self, wildcards: Any) -> str:
        return self._launch.gpu if self._task(wildcards.job, TrainTask).wants_gpu else "none"

    def training_megabytes(self, wildcards: Any, attempt: int) -> int:
        return self._megabytes(self._task(wildcards.job, TrainTask).needs.megabytes, attempt)

    def training_minutes(self, wildcards: Any, attempt: int) -> int:
        task = self._task(wildcards.job, TrainTask)
        return _minutes(estimates.job_seconds(task, on_gpu=bool(self.training_gpus(wildcards))), attempt)

    def _megabytes(self, estimate: float, attempt: int) -> int:
        return min(math.ceil(estimate * attempt), self._launch.megabytes or sys.maxsize)

    @cached_property
    def _launch(self) -> Launch:
        """Decided once the executor is known, which is after the Snakefile is parsed."""
        workflow = self._workflow
        if not workflow.is_main_process:
            return read_task("launch", Launch)
        if workflow.executor_plugin and not workflow.dryrun and not workflow.output_settings.verbose:
            hush_scheduler()
        given = {name: resource.value for name, resource in workflow.global_resources.items()}
        wanted = self._settings.device != "cpu" and given.get("gpu") != 0
        if workflow.non_local_exec:
            return Launch("given" if wanted else "none", None, len(self._pending))
        megabytes = given.get("mem_mb") or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 10**6
        workflow.register_resource("mem_mb", megabytes)
        useful = "gpu" in given or any(job.wants_gpu for job in self._pending.values())
        gpus = self._local_gpus(given.get("gpu")) if wanted and useful else 0
        workflow.register_resource("gpu", gpus)
        return Launch("lease" if gpus else "none", megabytes, len(self._pending))

    @staticmethod
    def _local_gpus(asked: int | None) -> int:
        present = len(visible_gpus())
        if not present:
            _tell("No GPU found, so this runs on the CPU.")
        elif asked and asked > present:
            _tell(f"Found {count_of(present, 'GPU')} of the {asked} asked for. Jobs will take turns.")
        return min(present, asked or present)

    def _task(self, name: str, kind: Any) -> Any:
        if name not in self._tasks:
            if self._workflow.is_main_process:
                raise InputError(f"'{name}' is not part of the study '{self._plan.study}'.")
            self._tasks[name] = read_task(name, kind)
        return self._tasks[name]

    # Handlers

    def start(self) -> None:
        plan = self._plan
        with exit_on_user_error():
            self._lock = lock_folder()
            paths.RUNS.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(paths.TRAINED, ignore_errors=True)
            write_plan(plan)
            write_task("launch", self._launch)
            for name, task in {**plan.data, **plan.splits, **self._pending}.items():
                write_task(name, task)
        _tell(
            f"Study '{plan.study}': {len(self._found.finished):,} of {count_of(len(plan.runs), 'run')} done."
        )

    def succeed(self) -> None:
        if self._report_is_current:
            return
        if freshness.report_is_current(self._plan, survey(self._plan.runs).finished):
            print(f"\n{paths.headline(self._plan.study).read_text(encoding='utf-8')}", flush=True)

    def fail(self) -> None:
        done = len(survey(self._plan.runs).finished)
        _tell(
            f"\n{done:,} of {count_of(len(self._plan.runs), 'run')} are finished and kept. The same command "
            "resumes, and `marginlab report` shows what there is so far."
        )


def _recover(plan: Plan) -> None:
    """Undo what `dvc exp run` deleted. Anywhere else a missing run may have been deleted on purpose."""
    lost = spares.lost_runs()
    if lost and "DVC_EXP_BASELINE_REV" in os.environ:
        for run_id in lost:
            spares.restore(run_id)
        _tell(f"Restored {count_of(len(lost), 'run')} that DVC had not recorded.")
    elif needed := [run_id for run_id in lost if run_id in plan.runs]:
        _tell(
            f"To be trained again: {count_of(len(needed), 'deleted run')}. To get them back instead, stop "
            f"and run: cp -Rn {paths.SPARES}/. {paths.RUNS}"
        )


def _minutes(seconds: float, attempt: int) -> int:
    """Twice the estimate, doubled on each retry. Nets resume from their checkpoints."""
    return math.ceil((10 + seconds / 30) * 2 ** (attempt - 1))


def _tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
