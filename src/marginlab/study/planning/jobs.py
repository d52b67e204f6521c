"""Group runs into jobs. The plan alone decides this, because a stack's width can change a net's last bits."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from marginlab._files import json_digest
from marginlab.methods.nets.names import TUNED_GAMM
from marginlab.study.planning.estimates import estimate_needs
from marginlab.study.planning.identity import hashed_name
from marginlab.study.planning.plan import DataTask, Run, TrainTask
from marginlab.study.planning.resolve import Method

# The settings that may differ between the nets of one stack.
_PER_NET = ("loss", "alpha", "beta", "dropout", "augment", "label_smoothing", "logit_penalty", "save_weights")
# Only seeds of one block share a stack, so that more repeats leave the full blocks alone.
_SEEDS_IN_A_BLOCK = 5


@dataclass(frozen=True)
class PlannedRun:
    """`place` names the dataset and setting in progress lines."""

    run: Run
    method: Method
    place: str
    data: DataTask
    rows: int
    threads: int


def group_into_jobs(planned: Iterable[PlannedRun]) -> dict[str, TrainTask]:
    groups = defaultdict(list)
    for item in planned:
        groups[_compatibility(item)].append(item)
    jobs = [_job(stack) for group in groups.values() for stack in _stacks(group)]
    job_of = {run.id: job.id for job in jobs for run in job.runs}
    return {
        job.id: replace(job, after=tuple(dict.fromkeys(job_of[run.net] for run in job.runs if run.net)))
        for job in jobs
    }


def _compatibility(item: PlannedRun) -> tuple[object, ...]:
    run, method = item.run, item.method
    common = (run.family, run.data, run.code, item.threads, method.wants_gpu)
    if run.family == "nets":
        shared = {key: value for key, value in run.settings.items() if key not in _PER_NET}
        return (
            *common,
            item.rows,
            item.place,
            method.stack,
            run.seed // _SEEDS_IN_A_BLOCK,
            json_digest(shared),
        )
    # Our machines take a fraction of a second, so all of them share a job. A search or a baseline can take
    # minutes, and a head must wait for its net.
    slow = run.family == "baselines" or run.method == TUNED_GAMM
    return (*common, item.place, run.method if slow else None, bool(run.net))


def _stacks(group: list[PlannedRun]) -> Iterator[list[PlannedRun]]:
    """Methods share a stack only where all their repeats fit, so that changing one disturbs few others."""
    width = group[0].method.stack or len(group)
    stack: list[PlannedRun] = []
    for _, of_method in groupby(group, key=lambda item: item.method):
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
    names = list(dict.fromkeys(item.method.name for item in stack))
    what = ", ".join(names) if len(names) <= 3 else f"{len(names)} methods"
    words = [first.place, names[0] if len(names) == 1 else first.run.family]
    return TrainTask(
        hashed_name(words, [run.id for run in runs]),
        f"{first.place}: {what}",
        runs,
        first.threads,
        # The machines' GPU back end takes dense data only.
        first.method.wants_gpu and (first.run.family == "nets" or not first.data.shape.nonzeros),
        estimate_needs(runs, first.data, first.rows),
    )
