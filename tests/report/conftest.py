from dataclasses import asdict

import pytest

from marginlab._files import file_digest
from marginlab.report.analysis.results import load_results
from marginlab.study import paths
from marginlab.study.store.records import SCORES, write_record
from marginlab.study.store.scores import write_scores
from tests.support import plan_of


@pytest.fixture
def results_with(here):
    """Results whose errors are given, not trained: `errors` maps a method to one value a seed.

    None is a diverged run, and a short list leaves the other runs missing. `errors` may also be a function
    of the cell. `scores` gives a run's stored scores, and `changes` further parts of its record.
    """

    def make(settings, errors, scores=lambda run: None, changes=lambda run: {}):
        plan = plan_of(settings)
        for cell in (cell for experiment in plan.experiments for cell in experiment.cells):
            values = errors(cell) if callable(errors) else errors[cell.method]
            for run_id, error in zip(cell.runs, values, strict=False):
                run = plan.runs[run_id]
                context = {"device": "cpu", "hardware": "test", "threads": 1, "versions": {}, "commit": None}
                outcome = {
                    "status": "diverged" if error is None else "finished",
                    "metrics": {"error": error, "accuracy": None if error is None else 100 - error},
                    "seconds": 1.0,
                    "tuning_seconds": 0.0,
                    "context": context,
                    "files": _store(run_id, scores(run)),
                }
                empty = {"chosen": {}, "curves": {}, "details": {}, "origin": [], "notices": []}
                write_record(asdict(run) | empty | outcome | changes(run))
        return load_results(plan)

    return make


def _store(run_id, scores):
    if scores is None:
        return {}
    file = paths.record(run_id).with_name(SCORES)
    file.parent.mkdir(parents=True, exist_ok=True)
    write_scores(scores, file)
    return {SCORES: file_digest(file)}
