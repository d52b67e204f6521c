"""Training a cell's first seeds, and the others later."""

import pytest

from marginlab.study import paths
from marginlab.study.running import runs
from marginlab.study.store.records import survey
from tests.support import MACHINES, NETS, marginlab, plan_of, run_here, settings_with

STUDY = settings_with(nets=NETS | {"repeats": 5}, machines=MACHINES | {"repeats": 3})


def test_the_choice_takes_the_first_seeds_and_renames_no_run(here):
    whole, part = plan_of(STUDY), plan_of(STUDY | {"repeats": 2})
    assert part.runs == whole.runs
    assert part.chosen == {name: run for name, run in whole.runs.items() if run.seed < 2}


def test_plan_takes_the_choice(here):
    plan_of(STUDY)
    assert "The chosen part: 0 of 8 runs done" in marginlab("plan", "--repeats", 2).output


@pytest.mark.slow
def test_later_seeds_are_trained_without_the_earlier_ones(here):
    run_here(plan_of(STUDY | {"repeats": 2}))
    first = survey(plan_of(STUDY).runs).finished
    run_here(plan := plan_of(STUDY))
    records = survey(plan.runs).finished
    assert len(first) == 8 and len(records) == 16 and first.items() <= records.items()
    stacked = {name for run in records.keys() - first for name in records[run]["context"]["stack"] or ()}
    assert sorted(records[name]["seed"] for name in stacked) == [2, 2, 3, 3, 4, 4]


@pytest.mark.slow
def test_a_job_stopped_between_two_records_keeps_its_stack(here, monkeypatch):
    plan = plan_of(settings_with(nets=NETS))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runs, "keep_backup", lambda run: (_ for _ in ()).throw(KeyboardInterrupt))
        run_here(plan)
    assert len(survey(plan.runs).finished) == 1
    run_here(plan)
    assert all(r["context"]["stack"] == list(plan.runs) for r in survey(plan.runs).finished.values())
    assert not any(paths.CHECKPOINTS.iterdir())
