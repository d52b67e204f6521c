"""How far a study has come."""

from collections import Counter
from collections.abc import Iterator

from marginlab._words import count_of
from marginlab.study.planning.plan import Plan
from marginlab.study.running.activity import in_training
from marginlab.study.store.failures import failures
from marginlab.study.store.states import run_states

_STATES = ("Done", "Running", "Failed", "Left")
_MOST_CAUSES = 10


def status_lines(plan: Plan) -> Iterator[str]:
    chosen, running, finished = plan.chosen, in_training(), run_states(plan).finished
    failed = failures(name for name in chosen if name not in finished and name not in running)
    failed |= {
        name: "it diverged" for name in chosen if name in finished and finished[name]["status"] == "diverged"
    }

    def state(name: str) -> str:
        return (
            "Failed"
            if name in failed
            else "Done"
            if name in finished
            else "Running"
            if name in running
            else "Left"
        )

    total = Counter(map(state, chosen))
    counts = ", ".join(f"{total[each]:,} {each.lower()}" for each in _STATES)
    yield f"Study '{plan.study}', {count_of(len(chosen), 'run')}: {counts}.\n"
    width = max(len("Experiment"), *(len(experiment.name) for experiment in plan.experiments))
    yield f"{'Experiment':<{width}}" + "".join(f"  {each:>7}" for each in _STATES)
    for experiment in plan.experiments:
        if found := Counter(
            map(state, {run for cell in experiment.cells for run in cell.runs if run in chosen})
        ):
            yield f"{experiment.name:<{width}}" + "".join(f"  {found[each]:>7,}" for each in _STATES)
    if labels := dict.fromkeys(running[name] for name in chosen if state(name) == "Running"):
        yield from ("\nRunning:", *(f"  {label}" for label in labels))
    causes = Counter((chosen[name].place, cause.partition("\n")[0]) for name, cause in failed.items())
    if causes:
        yield "\nFailed:"
    for (place, cause), count in list(causes.items())[:_MOST_CAUSES]:
        yield f"  {place}, {count_of(count, 'run')}: {cause}"
    if len(causes) > _MOST_CAUSES:
        yield f"  and {count_of(len(causes) - _MOST_CAUSES, 'more cell')}"
