"""What the Snakefile asks of a study.

The records say what is finished. Before Snakemake looks at the job graph, the driver makes each job's output
agree with them. If the report is out of date it also writes the plan, which is an input of the report.
"""

import gc
import sys
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.io import ancient
from snakemake.settings.types import DeploymentMethod
from snakemake_interface_common.exceptions import WorkflowError

from marginlab._errors import exit_on_user_error
from marginlab._words import count_of
from marginlab.datasets.catalogue import SOURCES
from marginlab.study import freshness, locks, paths
from marginlab.study.earlier_reports import keep_fuller_report
from marginlab.study.planning.plan import DataTask
from marginlab.study.planning.planner import make_plan
from marginlab.study.running.edits import Watch
from marginlab.study.running.graph import SplitJob, TrainJob, make_graph
from marginlab.study.running.job_times import JobTimes
from marginlab.study.running.launch import Launch, choose_launch, on_cluster
from marginlab.study.running.listings import inputs_to_declare, update_listings
from marginlab.study.running.requests import Requests
from marginlab.study.running.start import hand_out
from marginlab.study.running.task_files import read_task, write_plan
from marginlab.study.settings.params_file import load_settings
from marginlab.study.store.records import survey
from marginlab.study.store.states import run_states


class Driver:
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self._workflow = workflow
        self.synthetic_ids = f"({'|'.join(name for name in SOURCES if SOURCES[name].synthetic)})_[^/]+"
        self.requests = Requests(
            self._find,
            lambda: self._launch,
            workflow.resource_settings.default_resources,
            lambda: self._times,
        )
        self._jobs: dict[str, Any] = {}
        self._priorities: dict[str, int] = {}
        # What the user's targets lead to, as far as Snakemake has asked.
        self._wanted_jobs: dict[str, TrainJob] = {}
        self._wants_report = False
        # A cluster job parses the Snakefile again. It reads its task from a file and plans nothing.
        if workflow.is_main_process:
            with exit_on_user_error():
                self._watch = Watch()
                self._settings = load_settings(paths.SETTINGS, config)
                self._survey()
            for message in self._found.notices:
                _tell(message)
            # Snakemake is about to make many objects, and each collection would walk all the records again.
            gc.freeze()

    def _survey(self) -> None:
        self._expected = choose_launch(self._workflow, self._settings.device)
        on_gpus = self._expected.gpu != "none"
        self._plan = plan = make_plan(self._settings, on_gpus=on_gpus)
        self._graph = graph = make_graph(plan, on_gpus=on_gpus)
        self._jobs = graph.jobs
        self._priorities = graph.priorities()
        lock = locks.try_folder()
        # Beside a running study this one may look, as a dry run does, but may change and start nothing.
        self._folder_was_free = lock is not None
        with lock or nullcontext():
            self._found = run_states(plan)
            self._pending = plan.pending_jobs(self._found.finished)
            self._report_is_current = not self._pending and freshness.report_is_current(
                plan, self._found.finished
            )
            if lock:
                update_listings(graph, self._found.finished)
                if not self._report_is_current or (
                    paths.DATA_MANIFEST.exists() and not self._data_is_current()
                ):
                    write_plan(plan)

    @cached_property
    def _launch(self) -> Launch:
        """Settled by the first input function, once the executor is known and before its limits are read."""
        workflow = self._workflow
        if not workflow.is_main_process:
            return read_task("launch", Launch)
        if on_cluster(workflow) != (self._expected.megabytes is None):
            self._survey()
        launch = self._expected
        if launch.notice and (
            "gpu" in workflow.global_resources or any(task.wants_gpu for task in self._pending.values())
        ):
            _tell(launch.notice)
        if launch.megabytes:
            workflow.register_resource("mem_mb", launch.megabytes)
            workflow.register_resource("gpu", launch.gpus)
        return launch

    @cached_property
    def _times(self) -> JobTimes | None:
        """Only a cluster enforces a job's time, so only then are the records worth reading."""
        submits = self._workflow.is_main_process and self._launch.megabytes is None and self._pending
        return JobTimes(self._plan, self._found.finished) if submits else None

    # Targets

    def report_files(self, _: Any) -> list[str]:
        folder = paths.REPORTS / self._plan.study
        if self._report_is_current:
            _tell(f"The study '{self._plan.study}' is up to date: {folder / 'index.html'}")
        return [str(folder / name) for name in paths.REPORT_FILES]

    def data_files(self, _: Any) -> list[str]:
        return _inputs(self._data_files(), current=self._data_is_current())

    def job_listings(self, _: Any) -> list[str]:
        self._launch  # noqa: B018
        return [str(job.listing) for job in self._graph.training.values()]

    def _data_files(self) -> list[Path]:
        return [*map(paths.prepared, self._graph.data), *(job.listing for job in self._graph.splits.values())]

    def _data_is_current(self) -> bool:
        return freshness.manifest_is_current(self._plan) and all(file.exists() for file in self._data_files())

    # Inputs

    def conda_environment(self, _: Any) -> str | None:
        """Only when asked for, since Snakemake would otherwise need conda just to describe it."""
        methods = self._workflow.deployment_settings.deployment_method
        return "marginlab" if DeploymentMethod.CONDA in methods else None

    def downloads(self, wildcards: Any) -> list[str]:
        needed = any(file.status == "download" for file in self._find(wildcards.data, DataTask).files)
        return [str(paths.DOWNLOADED / wildcards.data)] if needed else []

    def split_source(self, wildcards: Any) -> str:
        # Never ancient(): when Snakemake redoes an incomplete file, it drops the jobs behind such an input.
        return str(paths.prepared(self._find(wildcards.splits, SplitJob).data))

    def training_inputs(self, wildcards: Any) -> list[str]:
        job = self._find(wildcards.job, TrainJob)
        if not self._workflow.is_main_process:
            return [str(file) for file in job.inputs if file.exists()]
        if job.id not in self._graph.training:  # the check of the user's code, which is done once
            pending = () if job.listing.exists() else self._pending
            return list(map(str, inputs_to_declare(self._graph, job, pending)))
        self._wanted_jobs[job.id] = job
        return list(map(str, inputs_to_declare(self._graph, job, self._pending)))

    def summary_inputs(self, wildcards: Any) -> list[str]:
        if wildcards.study != self._plan.study:
            raise WorkflowError(f"the study is '{self._plan.study}'. Add --config study={wildcards.study}")
        self._wants_report = True
        return _inputs(self.job_listings(wildcards), current=self._report_is_current)

    def priority(self, wildcards: Any) -> int:
        return self._priorities.get(wildcards[0], 0)

    def _find(self, name: str, kind: Any) -> Any:
        self._launch  # noqa: B018
        if name not in self._jobs:
            if self._workflow.is_main_process:
                raise WorkflowError(f"'{name}' is not part of the study '{self._plan.study}'.")
            self._jobs[name] = read_task(name, kind)
        return self._jobs[name]

    # Handlers

    def start(self) -> None:
        plan, finished = self._plan, self._found.finished
        tasks = [task for job in self._wanted_jobs.values() for task in job.tasks if task.id in self._pending]
        with exit_on_user_error():
            if not self._folder_was_free:
                raise locks.folder_in_use()
            self._lock = locks.lock_folder()
            self._watch.add(self._graph.data.values())
            # A scheduler writes its own logs there, before the first job has made the folder.
            paths.LOGS.mkdir(exist_ok=True)
            hand_out(plan, self._graph, self._pending, tasks, self._launch, self._found.outdated)
            coming = {*finished, *(run.id for task in tasks for run in task.runs)}
            # Now, so that the notice reaches the terminal and not a job's log.
            if self._wants_report and (kept := keep_fuller_report(plan, coming)):
                _tell(kept)
        chosen = plan.chosen
        left = sum(run not in finished for run in chosen)
        part = f" The chosen part has {left:,} to do." if len(chosen) < len(plan.runs) else ""
        _tell(f"Study '{plan.study}': {len(finished):,} of {count_of(len(plan.runs), 'run')} done.{part}")
        forcing = self._workflow.dag_settings
        if finished and not self._workflow.touch and (forcing.forceall or "train" in forcing.forcerun):
            _tell(
                "Forcing a job never trains a finished run again. To repeat one, use "
                f"`marginlab forget RUN_ID`, or delete its folder in {paths.RUNS}."
            )

    def succeed(self) -> None:
        plan = self._plan
        rebuilt = self._wants_report and not self._report_is_current
        if rebuilt and freshness.report_is_current(plan, run_states(plan).finished):
            print(f"\n{paths.headline(plan.study).read_text(encoding='utf-8')}", flush=True)
        self._end()

    def fail(self) -> None:
        done = len(survey(self._plan.runs).finished)
        _tell(
            f"\n{done:,} of {count_of(len(self._plan.runs), 'run')} are finished and kept. The same command "
            "resumes, and `marginlab report` shows what there is so far."
        )
        self._end()

    def _end(self) -> None:
        if edited := self._watch.notice():
            _tell(f"\nwarning: {edited}")
        self._lock.close()


def _inputs(files: list[Path] | list[str], *, current: bool) -> list[str]:
    """For a job whose outputs are judged by their content, since modification times cannot tell."""
    names = [*map(str, files), *([str(paths.PLAN)] if paths.PLAN.exists() else [])]
    return list(map(ancient, names)) if current else names


def _tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
