"""Compares a plan with the stored records. Snakemake and `marginlab train` both start from the result."""

from dataclasses import dataclass

from marginlab.study.planning.plan import Plan, TrainTask
from marginlab.study.running.graph import Graph, make_graph
from marginlab.study.store.states import RunStates, run_states


@dataclass(frozen=True)
class StudyProgress:
    """A plan, its jobs, and the state of its runs. `pending` holds the tasks with work left."""

    plan: Plan
    graph: Graph
    states: RunStates
    pending: dict[str, TrainTask]


def study_progress(plan: Plan, *, on_gpus: bool) -> StudyProgress:
    states = run_states(plan)
    pending = plan.pending_tasks(states.finished, states.untested)
    return StudyProgress(plan, make_graph(plan, on_gpus=on_gpus), states, pending)
