"""Groups a plan's tasks into jobs, and says which files each job needs and writes.

Snakemake and `marginlab train` both run this graph. A process takes seconds to load its libraries, so an
experiment's small tasks share a job. The graph ignores which runs are finished, so a job keeps its name and
its place once it is done.

A job's `products` are the files that it makes, and its `listing` is a text file that names them. The module
`listings` explains why the listing is the declared output.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from marginlab.study import paths
from marginlab.study.planning.identity import file_word, hashed_name
from marginlab.study.planning.plan import DataTask, Plan, SplitTask, TrainTask

# This is long enough to be worth starting a process, and short enough to keep several cores busy on a small
# study.
_SECONDS_OF_A_SHARED_JOB = 20
# Nobody stops so short a study early, so it matters more that no core is left with a long job at its end.
_SECONDS_OF_A_SHORT_STUDY = 60


@dataclass(frozen=True)
class SplitJob:
    """The job that draws all the splits of one data set."""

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
    """Tasks that one process trains one after another. `needs` maps a task's id to the files it waits for.

    The `name` is a path such as `mnist/10pc/ce-and-9-more`. It gives the experiment, the column of the table,
    the first method, and the number of other runs.
    """

    name: str
    listing: Path
    tasks: list[TrainTask]
    needs: dict[str, list[Path]]

    @property
    def runs(self) -> list[str]:
        return [run.id for task in self.tasks for run in task.runs]

    @property
    def products(self) -> list[Path]:
        return list(map(paths.record, self.runs))

    @property
    def inputs(self) -> list[Path]:
        return list(dict.fromkeys(file for files in self.needs.values() for file in files))

    @property
    def wants_gpu(self) -> bool:
        return self.tasks[0].wants_gpu


Job = DataTask | SplitJob | TrainJob


@dataclass(frozen=True)
class Graph:
    """The jobs of each kind, by name. `training` is in the order in which its jobs should start."""

    data: dict[str, DataTask]
    splits: dict[str, SplitJob]
    training: dict[str, TrainJob]
    check: TrainJob | None
    """The job that briefly tries each task that calls the user's code. All training waits for it.

    It leaves out the tasks that train on a net's features, since those do not exist yet.
    """

    @cached_property
    def jobs(self) -> dict[str, Job]:
        check = {self.check.name: self.check} if self.check else {}
        return {**self.data, **self.splits, **self.training, **check}

    @cached_property
    def makers(self) -> dict[Path, str]:
        """The name of the job that writes each file."""
        data = {file(name): name for name in self.data for file in (paths.download_listing, paths.prepared)}
        return data | {job.listing: name for name, job in self.jobs.items() if not isinstance(job, DataTask)}

    @cached_property
    def priorities(self) -> dict[str, int]:
        """The priority of each job, highest first. A job's inputs are as urgent as the job itself."""
        priority: dict[str, int] = {}
        jobs = [*filter(None, [self.check]), *self.training.values()]
        for place, job in enumerate(jobs):
            for name in (job.name, *(self.makers[file] for file in job.inputs)):
                priority.setdefault(name, len(jobs) - place)
        return priority

    def needed_by(self, experiment: str) -> list[TrainJob]:
        """Return the experiment's jobs, and those of earlier experiments that train runs it needs."""
        return [job for job in self.training.values() if experiment in job.tasks[0].experiments]


def make_graph(plan: Plan, *, on_gpus: bool) -> Graph:
    groups = _in_starting_order(_named(_pack_tasks(plan.tasks.values(), on_gpus)))
    listings = {name: paths.JOBS / plan.study / f"{name}.txt" for name in groups}
    listing_of = {task.id: listings[name] for name, group in groups.items() for task in group}
    splits = _split_jobs(plan.splits.values())

    def needs(task: TrainTask) -> list[Path]:
        files = list(map(paths.prepared, task.datasets))
        # A run without a split also waits for the split job. Otherwise the most expensive column, which uses
        # all the rows, would take the cores first.
        files += [splits[run.data].listing for run in task.runs if run.data in splits]
        files += [listing_of[net] for net in task.after if net in listing_of]
        return list(dict.fromkeys(files))

    check, checked = None, []
    tried = [
        task
        for task in plan.tasks.values()
        if not task.after and (task.transforms or any(run.needs_trying for run in task.runs))
    ]
    if tried:
        # The listing is the only sign that the check has passed, so its name must change with the code. The
        # tasks' ids do.
        name = hashed_name(["own-code"], [each for task in tried for each in (task.id, *task.transforms)])
        check = TrainJob(name, paths.JOBS / f"{name}.txt", tried, {task.id: needs(task) for task in tried})
        checked = [check.listing]
    training = {
        name: TrainJob(name, listings[name], group, {task.id: needs(task) + checked for task in group})
        for name, group in groups.items()
    }
    used = dict.fromkeys(data for task in plan.tasks.values() for data in task.datasets)
    return Graph(
        {data: plan.data[data] for data in used},
        {splits[data].id: splits[data] for data in used if data in splits},
        training,
        check,
    )


def _pack_tasks(tasks: Iterable[TrainTask], on_gpus: bool) -> list[list[TrainTask]]:
    """Pack small tasks into groups, each of which becomes a job. A long task gets a job of its own."""
    groups: list[list[TrainTask]] = []
    open_groups: dict[tuple[object, ...], list[TrainTask]] = {}
    for task in tasks:
        # A job holds its GPU throughout, and several GPUs need several jobs.
        if task.needs.seconds > _SECONDS_OF_A_SHARED_JOB or (on_gpus and task.wants_gpu):
            groups.append([task])
            continue
        # A head must not share a job with a net that it waits for.
        kind = task.experiments, task.wants_gpu, task.threads, bool(task.after)
        shared = [*open_groups.get(kind, []), task]
        if len(shared) == 1 or _seconds(shared) > _SECONDS_OF_A_SHARED_JOB:
            open_groups[kind] = []
            groups.append(open_groups[kind])
        open_groups[kind].append(task)
    return groups


def _named(groups: list[list[TrainTask]]) -> dict[str, list[TrainTask]]:
    """Name each group of tasks. Groups that would have the same name are numbered."""
    named, seen = {}, Counter[str]()
    for group in groups:
        first, last = group[0], group[-1]
        columns = "-to-".join(dict.fromkeys(_word(task.column, "data") for task in (first, last)))
        others = sum(len(task.runs) for task in group) - 1
        name = f"{first.experiments[0]}/{columns}/{_word(first.method, 'method')}"
        name += f"-and-{others}-more" if others else ""
        # Some file systems ignore case.
        seen[name.lower()] += 1
        named[name if seen[name.lower()] == 1 else f"{name}_{seen[name.lower()]}"] = group
    return named


def _in_starting_order(groups: dict[str, list[TrainTask]]) -> dict[str, list[TrainTask]]:
    """Keep the plan's order, which has the cheapest column first. A short study starts its longest jobs."""
    if sum(map(_seconds, groups.values())) > _SECONDS_OF_A_SHORT_STUDY:
        return groups
    return dict(sorted(groups.items(), key=lambda named: -_seconds(named[1])))


def _seconds(tasks: list[TrainTask]) -> float:
    return sum(task.needs.seconds for task in tasks)


def _word(text: str, otherwise: str) -> str:
    return file_word(text).strip(".-") or otherwise


def _split_jobs(splits: Iterable[SplitTask]) -> dict[str, SplitJob]:
    """Return one job for each data set that has splits, by the data set's id."""
    of_data = defaultdict(list)
    for split in splits:
        of_data[split.data].append(split)
    return {
        data: SplitJob(hashed_name([*data.split("_")[:-1], "splits"], [s.id for s in tasks]), data, tasks)
        for data, tasks in of_data.items()
    }
