from dataclasses import asdict

import pytest

from marginlab.report.analysis.results import load_results
from marginlab.study.store.records import write_record
from tests.support import plan_of


@pytest.fixture
def results_with(here):
    """Results whose errors are given, not trained: `errors` maps a method to one value a seed.

    None is a diverged run, and a short list leaves the other runs missing.
    """

    def make(settings, errors):
        plan = plan_of(settings)
        for cell in (cell for experiment in plan.experiments for cell in experiment.cells):
            for run_id, error in zip(cell.runs, errors[cell.method], strict=False):
                context = {"device": "cpu", "hardware": "test", "threads": 1, "versions": {}, "commit": None}
                outcome = {
                    "status": "diverged" if error is None else "finished",
                    "metrics": {"error": error, "accuracy": None if error is None else 100 - error},
                    "seconds": 1.0,
                    "tuning_seconds": 0.0,
                    "context": context,
                }
                empty = {"chosen": {}, "curves": {}, "details": {}, "files": {}, "origin": [], "notices": []}
                write_record(asdict(plan.runs[run_id]) | outcome | empty)
        return load_results(plan)

    return make
