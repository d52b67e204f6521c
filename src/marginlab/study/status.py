"""Writes the output of `marginlab status`: how many runs are done, running, failed and left."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from marginlab._words import count_of
from marginlab.study.planning.plan import Plan
from marginlab.study.running.activity import in_training
from marginlab.study.store.failures import failures
from marginlab.study.store.states import run_states

_STATES = ("Done", "Running", "Failed", "Left")
_MOST_CAUSES = 10


def status_lines(plan: Plan) -> Iterator[str]:
    chosen, running, states = plan.chosen, in_training(), run_states(plan)
    finished = states.finished
    failed = failures(name for name in chosen if name not in finished and name not in running)
    failed |= {
        name: "it diverged" for name in chosen if name in finished and finished[name]["status"] == "diverged"
    }

    def state(name: str) -> str:
        if name in failed:
            return "Failed"
        if name in finished and name not in states.untested:
            return "Done"
        return "Running" if name in running else "Left"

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
    causes = defaultdict(list)
    for name, cause in failed.items():
        causes[chosen[name].place, cause.partition("\n")[0]].append(name)
    if causes:
        yield "\nFailed:"
    for (place, cause), runs in list(causes.items())[:_MOST_CAUSES]:
        folds = f" ({', '.join(names)})" if (names := plan.fold_names(runs)) else ""
        yield f"  {place}, {count_of(len(runs), 'run')}{folds}: {cause}"
    if len(causes) > _MOST_CAUSES:
        yield f"  and {count_of(len(causes) - _MOST_CAUSES, 'more cell')}"
