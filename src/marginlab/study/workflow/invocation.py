"""One call of `snakemake` on a study.

These things happen in order:

1. The Snakefile is parsed, and the settings are read.
2. A rule first asks for its inputs. That settles `launch`, which also locks the folder.
3. If a rule of the user's makes a data file, Snakemake runs it and the checkpoint `inspect_data`.
4. The study is planned, which settles `progress`, and the jobs' listings are made to agree with the records.
5. Snakemake finds which jobs must run, and calls `process`, which checks them and writes their task files.
6. The process exits, and the last message is printed.

None of this uses `onstart`, `onsuccess` or `onerror`, which stay the user's.
"""

import atexit
import gc
from collections.abc import MutableMapping
from contextlib import ExitStack, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from snakemake_interface_common.exceptions import WorkflowError

from marginlab._errors import exit_on_user_error
from marginlab.study import locks, paths
from marginlab.study.planning.planner import make_plan
from marginlab.study.running.launch import Launch
from marginlab.study.running.listings import update_listings
from marginlab.study.running.progress import StudyProgress, study_progress
from marginlab.study.running.start import prepare_jobs
from marginlab.study.running.task_files import read_task
from marginlab.study.workflow.config import read_settings, restore_config
from marginlab.study.workflow.edits import Watch
from marginlab.study.workflow.launch import choose_launch, starts_jobs
from marginlab.study.workflow.messages import Messages, tell

Kind = TypeVar("Kind")

_RULES_THAT_READ_THE_PLAN = ("data", "collect", "summarize", "render")


class Invocation:
    def __init__(self, workflow: Any, config: MutableMapping[str, Any]) -> None:
        self.workflow = workflow
        self._lock: ExitStack | None = None
        self._started: set[str] = set()
        self._asked_for_gpus = False
        with exit_on_user_error():
            if workflow.is_main_process:
                self.messages = Messages(Watch())
                self.settings = read_settings(workflow, config)
            else:
                restore_config(config)
        self.study: str = config["study"]

    @cached_property
    def made_files(self) -> list[str]:
        """The study's data files that a rule of the user's makes."""
        rules = self.workflow.rules
        return [file for file in self.settings.own_files() if any(rule.is_producer(file) for rule in rules)]

    @cached_property
    def launch(self) -> Launch:
        """Where the jobs run. Its first use also sets the limits on resources, and locks the folder."""
        workflow = self.workflow
        if not workflow.is_main_process:
            return read_task("launch", Launch)
        launch = choose_launch(workflow, self.settings)
        self._asked_for_gpus = "gpu" in workflow.global_resources
        if not launch.is_cluster:
            workflow.register_resource("mem_mb", launch.megabytes)
            workflow.register_resource("gpu", launch.gpus)
        if starts_jobs(workflow):
            with exit_on_user_error():
                self._lock = locks.lock_folder()
            # A scheduler writes its own logs there, before the first job has made the folder.
            paths.LOGS.mkdir(exist_ok=True)
            workflow.dag.dag_processors.append(self)
            atexit.register(self.messages.at_exit, Path.cwd())
        return launch

    @cached_property
    def progress(self) -> StudyProgress:
        """The plan and its finished runs. Its first use also rewrites the jobs' listings."""
        on_gpus = self.launch.gpu != "none"
        if self.made_files:
            # Until those files are made, this raises the exception by which Snakemake asks again later.
            self.workflow.globals["checkpoints"].inspect_data.get(study=self.study)
        with exit_on_user_error():
            plan = make_plan(self.settings, on_gpus=on_gpus)
            with self.briefly_locked() as may_write:
                progress = study_progress(plan, on_gpus=on_gpus)
                if may_write:
                    update_listings(progress.graph, progress.states.complete)
        self.messages.after_planning(progress, self.launch, asked_for_gpus=self._asked_for_gpus)
        # Snakemake is about to make many objects, and each collection would walk all the records again.
        gc.freeze()
        return progress

    def briefly_locked(self) -> Any:
        """A context that tells whether the folder may be changed.

        Beside a running study, a dry run may look, but may change nothing.
        """
        if self._lock:
            return nullcontext(True)
        return locks.try_folder() or nullcontext(False)

    def is_finished_upstream_job(self, name: str) -> bool:
        """Whether a cluster job is asking about a job upstream of it, which had no need of a task file."""
        return not self.workflow.is_main_process and not paths.task(name).exists()

    def job(self, name: str, kind: type[Kind]) -> Kind:
        """A job that parses the Snakefile again plans nothing, and reads its own task from a file."""
        if not self.workflow.is_main_process:
            return read_task(name, kind)
        if not isinstance(job := self.progress.graph.jobs.get(name), kind):
            raise WorkflowError(f"'{name}' is not part of the study '{self.study}'.")
        return job

    def process(self) -> None:
        """Snakemake calls this whenever it has settled which jobs must run, and before it starts them."""
        if "progress" not in vars(self):  # the study is not planned yet
            return
        progress, jobs = self.progress, list(self.workflow.dag.needrun_jobs())
        makers, rules = progress.graph.makers, {job.rule.name for job in jobs}
        outputs = (Path(file) for job in jobs for file in job.output)
        names = {makers[file]: None for file in outputs if file in makers}
        wanted = {*names, *rules.intersection(_RULES_THAT_READ_THE_PLAN)}
        # A checkpoint of the user's can ask for more jobs later.
        if wanted <= self._started:
            return
        with exit_on_user_error():
            tasks = prepare_jobs(progress, (name for name in names if name not in self._started), self.launch)
        self._started |= wanted
        self.messages.at_start(progress, tasks, renders="render" in rules)
        forcing = self.workflow.dag_settings
        if progress.states.finished and (forcing.forceall or "train" in forcing.forcerun):
            tell(
                "Forcing a job never trains a finished run again. To repeat one, use "
                f"`marginlab forget RUN_ID`, or delete its folder in {paths.RUNS}."
            )
