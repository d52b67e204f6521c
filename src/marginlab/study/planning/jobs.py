"""Group runs into jobs. Finished runs play no part, so a job keeps its name while it is being done."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from marginlab.methods.abilities import Stacks
from marginlab.study.planning.entries import Entry
from marginlab.study.planning.estimates import estimate_needs
from marginlab.study.planning.identity import hashed_name
from marginlab.study.planning.plan import DataTask, Run, TrainTask

# A wider stack is no faster on a CPU, and more jobs keep more cores busy.
_WIDEST_CPU_STACK = 10


@dataclass(frozen=True)
class PlannedRun:
    """`column` names the dataset and setting."""

    run: Run
    entry: Entry
    column: str
    data: DataTask
    rows: int
    threads: int


def group_into_jobs(
    planned: Iterable[PlannedRun], *, on_gpus: bool, store_scores: bool
) -> dict[str, TrainTask]:
    """The cheapest column comes first, so that a study that is stopped early has whole columns."""
    groups = defaultdict(list)
    for item in planned:
        groups[_compatibility(item)].append(item)
    jobs = [(stack[0].column, _job(stack)) for group in groups.values() for stack in _stacks(group, on_gpus)]
    job_of = {run.id: job.id for _, job in jobs for run in job.runs}
    seconds: dict[str, float] = defaultdict(float)
    for column, job in jobs:
        seconds[column] += job.needs.seconds
    ordered: dict[str, TrainTask] = {}
    by_id = {job.id: job for _, job in jobs}
    for _, job in sorted(jobs, key=lambda pair: (seconds[pair[0]], pair[0])):
        after = tuple(dict.fromkeys(job_of[run.net] for run in job.runs if run.net))
        for each in (*map(by_id.__getitem__, after), replace(job, after=after)):
            ordered.setdefault(each.id, replace(each, store_scores=store_scores))
    return ordered


def _compatibility(item: PlannedRun) -> Hashable:
    run, resolved = item.run, item.entry.resolved
    where = (run.data, item.rows, item.column, item.threads, resolved.wants_gpu, resolved.stack)
    # A head must wait for its net, and the nets of a stack need the same features.
    encoding = run.split if run.encodes_itself and resolved.stack else None
    return (*where, encoding, run.family, bool(run.net), item.entry.method.job_key(run.settings, run.seed))


def _stacks(group: list[PlannedRun], on_gpus: bool) -> Iterator[list[PlannedRun]]:
    """Methods share a stack only where all their repeats fit, so that changing one disturbs few others."""
    width = group[0].entry.resolved.stack or len(group)
    if group[0].entry.resolved.stack and not on_gpus:
        width = min(width, _WIDEST_CPU_STACK)
    stack: list[PlannedRun] = []
    for _, of_method in groupby(group, key=lambda item: item.entry.name):
        repeats = list(of_method)
        for start in range(0, len(repeats), width):
            piece = repeats[start : start + width]
            if len(stack) + len(piece) > width:
                yield stack
                stack = []
            stack += piece
    yield stack


def _job(stack: list[PlannedRun]) -> TrainTask:
    first = stack[0]
    runs = [item.run for item in stack]
    names = list(dict.fromkeys(item.entry.name for item in stack))
    what = ", ".join(names) if len(names) <= 3 else f"{len(names)} methods"
    words = [first.column, names[0] if len(names) == 1 else first.run.family]
    stacked = isinstance(first.entry.method, Stacks)
    # The machines' GPU back end takes dense data only, and a stack makes its data dense.
    suits_gpu = stacked or not first.data.shape.nonzeros
    return TrainTask(
        hashed_name(words, [run.id for run in runs]),
        f"{first.column}: {what}",
        runs,
        first.threads,
        first.entry.resolved.wants_gpu and suits_gpu,
        estimate_needs(runs, first.data, first.rows, stacked=stacked),
        stacked=stacked,
    )
