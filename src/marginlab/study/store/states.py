"""Finds which of a plan's runs are finished, and why any that were trained before must be trained again.

The workflow, the report and most commands call `run_states`.
"""

from dataclasses import dataclass, field, replace

from marginlab._words import count_of
from marginlab.study.planning.plan import Plan
from marginlab.study.store import backups, reasons
from marginlab.study.store.evaluations import Result, stored_results, untested_runs
from marginlab.study.store.kept_models import kept_model
from marginlab.study.store.outdated import outdated_runs
from marginlab.study.store.records import WEIGHTS, Record, imported_from, lacks, stored_records, survey
from marginlab.study.store.release_0_1 import Adoption


@dataclass(frozen=True)
class RunStates:
    """The state of a plan's runs.

    Attributes:
        finished: The valid records, by run id.
        notices: Whole sentences to show to the user.
        why_again: The reason for each run that must be trained again.
        without_weights: Nets that have results, but count as unfinished since a head needs their weights.
        outdated: Records that are no longer valid. They are set aside when their runs are trained again.
        tested: The results of the further tests, by the run's id and then the test's.
        untested: The ids of the tests that each finished run still lacks.
        without_models: Those of these runs that must be trained once more, since their models were not kept.
    """

    finished: dict[str, Record]
    notices: list[str] = field(default_factory=list)
    why_again: dict[str, str] = field(default_factory=dict)
    without_weights: dict[str, Record] = field(default_factory=dict)
    outdated: list[Record] = field(default_factory=list)
    tested: dict[str, dict[str, Result]] = field(default_factory=dict)
    untested: dict[str, tuple[str, ...]] = field(default_factory=dict)
    without_models: frozenset[str] = frozenset()

    @property
    def complete(self) -> set[str]:
        """The runs that need no further work."""
        return self.finished.keys() - self.untested.keys()

    @property
    def with_results(self) -> dict[str, Record]:
        return self.finished | self.without_weights

    @property
    def imported(self) -> dict[str, str]:
        """For each imported run, the name of the file that it came in."""
        return {name: file for name in self.with_results if (file := imported_from(name))}


def run_states(plan: Plan) -> RunStates:
    """Read the plan's records. This also restores runs that DVC deleted, and adopts release 0.1.0's runs."""
    states = _training_states(plan)
    tested = stored_results(plan, states.finished)
    states = replace(states, tested=tested, untested=untested_runs(plan, states.finished, tested))
    return _with_testing_notices(plan, _with_weights_for_heads(plan, states))


def _with_weights_for_heads(plan: Plan, states: RunStates) -> RunStates:
    """Count a net as unfinished if its weights are missing, and one of its heads has work left."""
    complete, finished = states.complete, states.finished
    nets = {run.net for run in plan.chosen.values() if run.net and run.id not in complete}
    lacking = {net: finished[net] for net in nets if net in finished and lacks(finished[net], WEIGHTS)}
    why = dict.fromkeys(lacking, "a head needs weights that are not here")
    return replace(
        states,
        finished={name: record for name, record in finished.items() if name not in lacking},
        notices=states.notices + reasons.sentences(why.values(), "To be trained again"),
        why_again=states.why_again | why,
        without_weights=lacking,
        untested={name: tests for name, tests in states.untested.items() if name not in lacking},
    )


def _with_testing_notices(plan: Plan, states: RunStates) -> RunStates:
    chosen = plan.chosen if states.untested else {}
    left = {name: tests for name, tests in states.untested.items() if name in chosen}
    if not left:
        return states

    def has_model(name: str) -> bool:
        net = chosen[name].net
        if net and net not in states.finished:
            return False
        tests = [plan.evaluations[test] for test in left[name]]
        return bool(kept_model(states.finished[name], tests, states.finished[net] if net else None))

    lacking = frozenset(name for name in left if not has_model(name))
    tests = count_of(sum(map(len, left.values())), "test")
    notices = [f"To be tested: {tests} of {count_of(len(left), 'finished run')}."]
    if lacking:
        notices.append(
            f"To be trained once more for a test, without a search: {count_of(len(lacking), 'run')}, since "
            "no model was kept. The records stay as they are."
        )
    return replace(states, notices=states.notices + notices, without_models=lacking)


def _training_states(plan: Plan) -> RunStates:
    recovered = backups.recover(plan.runs)
    found = survey(plan.runs)
    finished = found.finished
    notices = recovered + [f"{message}. It will be trained again." for message in found.damaged.values()]
    stale = outdated_runs(plan, finished)
    outdated = [finished.pop(name) for name in stale]
    missing = [
        run
        for name, run in plan.runs.items()
        if name not in finished and name not in found.damaged and name not in stale
    ]
    if len(finished) == len(plan.runs):
        return RunStates(finished, notices)
    others = stored_records(excluding=plan.runs) if missing else {}
    adoption = Adoption(plan, finished, others)
    adoption.adopt(missing)
    missing = [run for run in missing if run.id not in finished]
    why = {
        run.id: reasons.difference(run, earlier[-1], plan.data[run.data])
        for run, earlier in reasons.predecessors(missing, others.values())
    }
    why |= adoption.obstacles | stale
    why |= {run.id: why[run.net] for run in missing if run.net in adoption.obstacles and run.id not in why}
    chosen = plan.chosen
    notices += adoption.notices + reasons.sentences(
        (why[name] for name in why if name in chosen), "To be trained again"
    )
    return RunStates(finished, notices + _on_other_data(plan, others), why, outdated=outdated)


def _on_other_data(plan: Plan, others: dict[str, Record]) -> list[str]:
    """Warn of imported runs on another copy of the data, so that the user knows why they do not count."""
    places = {run.place for run in plan.runs.values()}
    count = sum(
        record.get("place") in places and record["data"] not in plan.data and bool(imported_from(name))
        for name, record in others.items()
    )
    advice = "They do not count toward this copy. `marginlab report --from` shows an export's own."
    return [f"{count_of(count, 'imported run')} used another copy of the data. {advice}"] if count else []
