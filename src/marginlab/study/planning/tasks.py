"""Groups a plan's runs into the tasks that train them. The planner calls this once it has all the runs.

The grouping ignores which runs are finished, so a task keeps its id and its checkpoints when a study resumes.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby

from marginlab.methods.abilities import Stacks
from marginlab.study.planning.entries import Entry
from marginlab.study.planning.estimates import costs, estimate_needs, testing_seconds
from marginlab.study.planning.identity import hashed_name
from marginlab.study.planning.plan import DataTask, Evaluation, Fold, Run, TrainTask

# A wider stack is no faster on a CPU, and more tasks can keep more cores busy.
_WIDEST_CPU_STACK = 10


@dataclass(frozen=True)
class PlannedRun:
    """A run, with the details of the first cell that asks for it.

    `column` names that cell's data set and setting in messages, and `short_column` in the names of jobs.
    """

    run: Run
    entry: Entry
    column: str
    short_column: str
    data: DataTask
    fold: Fold | None
    rows: int
    threads: int
    cell: tuple[str, ...]


def group_into_tasks(
    planned: Iterable[PlannedRun],
    needed_by: Mapping[str, tuple[str, ...]],
    tests: Mapping[str, tuple[Evaluation, ...]],
    *,
    on_gpus: bool,
    store_scores: bool,
    log: tuple[str, ...],
) -> dict[str, TrainTask]:
    """Return the tasks by id, in the order in which they should be trained.

    The cheapest table column comes first, so that a study that is stopped early has complete columns.

    `needed_by` maps each run to the experiments that need it. Runs share a task only if the same experiments
    need them, so that asking for one experiment trains nothing else.
    """
    groups = defaultdict(list)
    for item in planned:
        groups[needed_by[item.run.id], _grouping_key(item)].append(item)
    tasks = [
        (
            stack[0].column,
            replace(_task(stack, tests, log), experiments=experiments, store_scores=store_scores),
        )
        for (experiments, _), group in groups.items()
        for stack in _stacks(group, on_gpus)
    ]
    task_of = {run.id: task for _, task in tasks for run in task.runs}
    seconds: dict[str, float] = defaultdict(float)
    for column, task in tasks:
        seconds[column] += task.needs.seconds
    ordered: dict[str, TrainTask] = {}
    for _, task in sorted(tasks, key=lambda pair: (seconds[pair[0]], pair[0])):
        nets = {task_of[run.net].id: task_of[run.net] for run in task.runs if run.net}
        for each in (*nets.values(), replace(task, after=tuple(nets))):
            ordered.setdefault(each.id, each)
    return ordered


def _grouping_key(item: PlannedRun) -> Hashable:
    """Return a key that is equal for runs that may share a task."""
    run, resolved = item.run, item.entry.resolved
    where = (run.data, item.rows, item.column, item.threads, resolved.wants_gpu, resolved.stack)
    # The nets of a stack must all see the same encoded features. Heads get tasks of their own, since they
    # must wait for their nets.
    encoding = run.split if run.encodes_itself and resolved.stack else None
    return (*where, encoding, run.family, bool(run.net), item.entry.method.task_key(run.settings, run.seed))


def _stacks(group: list[PlannedRun], on_gpus: bool) -> Iterator[list[PlannedRun]]:
    """Cut a group of compatible runs into pieces, each of which becomes a task.

    A method joins a stack only if all its repeats fit, so that changing one method disturbs few other tasks.
    """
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


def _task(
    stack: list[PlannedRun], tests: Mapping[str, tuple[Evaluation, ...]], log: tuple[str, ...]
) -> TrainTask:
    first = stack[0]
    runs = [item.run for item in stack]
    names = list(dict.fromkeys(item.entry.name for item in stack))
    what = ", ".join(names) if len(names) <= 3 else f"{len(names)} methods"
    words = [first.column, names[0] if len(names) == 1 else first.run.family]
    fold = first.fold.name if first.fold and all(item.fold == first.fold for item in stack) else None
    stacked = isinstance(first.entry.method, Stacks)
    # The machines' GPU back end takes dense data only, and a stack makes its data dense.
    suits_gpu = stacked or not first.data.shape.nonzeros
    own_tests = {run.id: tests[run.id] for run in runs if run.id in tests}
    needs = estimate_needs(runs, first.data, first.rows, stacked=stacked)
    if own_tests:
        each = costs(runs, first.data, first.rows)
        testing = sum(testing_seconds(cost, own_tests.get(run.id, ())) for run, cost in each)
        needs = replace(needs, seconds=needs.seconds + testing)
    return TrainTask(
        hashed_name(words, [run.id for run in runs]),
        f"{first.column}, {fold}: {what}" if fold else f"{first.column}: {what}",
        runs,
        first.threads,
        first.entry.resolved.wants_gpu and suits_gpu,
        needs,
        stacked=stacked,
        column=first.short_column,
        method=names[0],
        log=log,
        cells={item.run.id: item.cell for item in stack} if log else {},
        tests=own_tests,
    )
