"""The jobs of a plan, which Snakemake or `marginlab train` runs.

A process takes seconds to load its libraries, so small tasks share a job. Finished runs play no part here:
a job keeps its name, and its place in the graph, once it is done.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from marginlab.study import paths
from marginlab.study.planning.identity import hashed_name
from marginlab.study.planning.plan import DataTask, Plan, SplitTask, TrainTask

# Long enough to pay for the start, and short enough to keep several cores busy on a small study.
_SECONDS_OF_A_SHARED_JOB = 20


@dataclass(frozen=True)
class SplitJob:
    """All the splits of one data set."""

    id: str
    data: str
    splits: list[SplitTask]

    @property
    def listing(self) -> Path:
        return paths.split_listing(self.id)

    @property
    def products(self) -> list[Path]:
        return [paths.split(split.id) for split in self.splits]


@dataclass(frozen=True)
class TrainJob:
    """Tasks that one process trains in turn. `needs` holds the files that each of them waits for."""

    id: str
    tasks: list[TrainTask]
    needs: dict[str, list[Path]]

    @property
    def runs(self) -> list[str]:
        return [run.id for task in self.tasks for run in task.runs]

    @property
    def listing(self) -> Path:
        return paths.job_listing(self.id)

    @property
    def products(self) -> list[Path]:
        return list(map(paths.record, self.runs))

    @property
    def inputs(self) -> list[Path]:
        return list(dict.fromkeys(file for files in self.needs.values() for file in files))

    @property
    def wants_gpu(self) -> bool:
        return self.tasks[0].wants_gpu


@dataclass(frozen=True)
class Graph:
    """`training` keeps the plan's order, in which cheap columns come first."""

    data: dict[str, DataTask]
    splits: dict[str, SplitJob]
    training: dict[str, TrainJob]
    check: TrainJob | None
    """Tries the tasks that call the user's code, for a moment each. All training waits for it."""

    @property
    def jobs(self) -> dict[str, DataTask | SplitJob | TrainJob]:
        return {
            **self.data,
            **self.splits,
            **self.training,
            **({self.check.id: self.check} if self.check else {}),
        }

    def priorities(self) -> dict[str, int]:
        """Whatever a job waits for is as urgent as the job itself."""
        urgency: dict[str, int] = {}
        jobs = [*filter(None, [self.check]), *self.training.values()]
        for place, job in enumerate(jobs):
            for name in (job.id, *(file.stem for file in job.inputs)):
                urgency.setdefault(name, len(jobs) - place)
        return urgency


def make_graph(plan: Plan, *, on_gpus: bool) -> Graph:
    groups = {_name(group): group for group in _share_jobs(plan.jobs.values(), on_gpus)}
    job_of = {task.id: name for name, group in groups.items() for task in group}
    splits = _split_jobs(plan.splits.values())

    def needs(task: TrainTask) -> list[Path]:
        files = [paths.prepared(data) for run in task.runs for data in run.datasets]
        # A run on all the rows waits too, or the dearest column would take the cores first.
        files += [splits[run.data].listing for run in task.runs if run.data in splits]
        files += [paths.job_listing(job_of[net]) for net in task.after if net in job_of]
        return list(dict.fromkeys(files))

    own = [
        task for task in plan.jobs.values() if any(run.needs_trying for run in task.runs) and not task.after
    ]
    check_id = hashed_name(["own-code"], [task.id for task in own])
    check = TrainJob(check_id, own, {task.id: needs(task) for task in own}) if own else None
    first = [check.listing] if check else []
    training = {
        name: TrainJob(name, group, {task.id: needs(task) + first for task in group})
        for name, group in groups.items()
    }
    used = dict.fromkeys(data for task in plan.jobs.values() for run in task.runs for data in run.datasets)
    return Graph(
        {data: plan.data[data] for data in used},
        {splits[data].id: splits[data] for data in used if data in splits},
        training,
        check,
    )


def _share_jobs(tasks: Iterable[TrainTask], on_gpus: bool) -> list[list[TrainTask]]:
    groups: list[list[TrainTask]] = []
    filling: dict[tuple[object, ...], list[TrainTask]] = {}
    for task in tasks:
        # A job holds its GPU throughout, and several GPUs need several jobs.
        if task.needs.seconds > _SECONDS_OF_A_SHARED_JOB or (on_gpus and task.wants_gpu):
            groups.append([task])
            continue
        # Heads stay apart from the nets that they wait for.
        kind = task.wants_gpu, task.threads, bool(task.after)
        shared = [*filling.get(kind, []), task]
        if len(shared) == 1 or sum(each.needs.seconds for each in shared) > _SECONDS_OF_A_SHARED_JOB:
            filling[kind] = []
            groups.append(filling[kind])
        filling[kind].append(task)
    return groups


def _name(group: list[TrainTask]) -> str:
    if len(group) == 1:
        return group[0].id
    first_words = group[0].id.split("_")[:-1]
    return hashed_name([*first_words, f"and-{len(group) - 1}-more"], [task.id for task in group])


def _split_jobs(splits: Iterable[SplitTask]) -> dict[str, SplitJob]:
    """By the id of their data."""
    of_data = defaultdict(list)
    for split in splits:
        of_data[split.data].append(split)
    return {
        data: SplitJob(hashed_name([*data.split("_")[:-1], "splits"], [s.id for s in tasks]), data, tasks)
        for data, tasks in of_data.items()
    }
