"""Which data sets count in the ranks, and when those give a finding."""

import numpy as np
import pytest

from marginlab.report.analysis.statistics import LEVEL, wilcoxon
from marginlab.report.rendering.page import Page
from marginlab.report.rendering.ranks import rank_findings, rank_parts
from tests.support import BOARD, MACHINES, settings_with


@pytest.fixture
def ranked(results_with):
    """Each method beats those before it, on every data set."""

    def make(datasets, methods=("amm", "gamm"), **changes):
        def errors(cell):
            return [40 - (1 + list(datasets).index(cell.dataset)) * methods.index(cell.method)] * 2

        experiment = MACHINES | {"datasets": list(datasets), "methods": methods} | changes
        return results_with(settings_with(datasets, e=experiment), errors)

    return make


def findings(results):
    return rank_findings(results, results.plan.experiments[0])


def boards(*changes):
    return {f"b{number}": BOARD | change for number, change in enumerate(changes)}


def test_one_training_file_with_several_test_files_is_one_data_set(here, ranked):
    for seed, name in enumerate(["train", "a", "b", "c"]):
        values = np.random.default_rng(seed).normal(size=40)
        (here / f"{name}.csv").write_text("x,label\n" + "".join(f"{x},{x > 0}\n" for x in values))
    results = ranked({name: {"path": "train.csv", "test_path": f"{name}.csv"} for name in "abc"})
    (ranks,) = results.ranks
    assert ranks.means("error").tolist() == [[40, 38]] and findings(results) == []


@pytest.mark.parametrize(
    ("datasets", "changes", "count"),
    [
        (boards(*({"test": rows} for rows in range(100, 106))), {}, 1),
        (boards({}, {"noise": 0.1}, {"train": 400}, {"pattern": "4x4"}, {"seed": 1}), {}, 3),
        (boards({"seed": 0}, {"seed": 2}, {"seed": 1}, {"seed": 9}), {"resample": True}, 2),
        (boards({}) | {name: {"source": "digits"} for name in "xy"}, {"split": {"count": 50}}, 2),
    ],
)
def test_shared_training_rows_count_once(ranked, datasets, changes, count):
    results = ranked(datasets, **changes)
    assert len(results.ranks[0].table) == count and findings(results) == []


@pytest.mark.parametrize(("methods", "needed"), [(("amm", "gamm"), 6), (("mm", "amm", "gamm"), 7)])
def test_too_few_data_sets_give_ranks_and_no_finding(ranked, methods, needed):
    pairs = len(methods) * (len(methods) - 1) / 2
    assert pairs * wilcoxon(np.arange(1.0, needed)) >= LEVEL
    seeds = [{"seed": seed} for seed in range(needed)]
    few = ranked(boards(*seeds[1:], {"seed": 1, "test": 99}), methods)
    ((table, *_),) = rank_parts(few.plan.experiments[0], few, Page())
    assert findings(few) == [] and table.rows[0][:2] == ["GAMM", "1.00"]
    assert f"{needed - 1} independent data sets (of {needed}," in table.caption
    assert f"needs at least {needed} " in table.caption and "Friedman" not in table.caption
    assert "GAMM is best" in findings(ranked(boards(*seeds), methods))[0]
