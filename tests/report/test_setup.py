"""The setup and the first page describe the runs, whatever the settings seem to ask for."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from marginlab.report.rendering.opening import opening
from marginlab.report.rendering.setup import setup_section
from tests.support import BOARD, MACHINES, NETS, settings_with

DIGITS = MACHINES | {"datasets": ["digits"]}


@pytest.fixture
def setup_of(results_with):
    """The experiment's paragraph, and the last column of each table."""

    def make(experiment, datasets=None):
        setup = setup_section(results_with(settings_with(datasets, e=experiment), lambda cell: []))
        return setup.paragraphs[0], *([row[-1] for row in table.rows] for table in setup.tables)

    return make


def test_a_series_has_one_series_of_forward_folds(here, setup_of):
    values, days = np.random.default_rng(0).normal(size=600), pd.date_range("2022-01-01", periods=600)
    pd.DataFrame({"x": values, "date": days, "label": values > 0}).to_csv("series.csv", index=False)
    datasets = {"series": {"path": "series.csv", "test_share": 0.4}}
    design, data, *_ = setup_of(MACHINES | {"datasets": ["series", "digits"], "folds": 5}, datasets)
    assert design.startswith(
        "e (e) runs on series, by one series of 5 forward folds, each tested on later rows than it "
        "trains on; and on digits, by stratified 5-fold cross-validation, with 2 partitions."
    )
    assert "path: series.csv" in data[0] and "test_share" not in data[0]


@pytest.mark.parametrize(
    ("changes", "sentence"),
    [
        ({"resample": True, "repeats": 3}, "with 3 repeats that each draw their own training subset."),
        ({"resample": True, "repeats": 3}, "Training subsets are stratified, with seeds 0 to 2."),
        ({}, "with 2 repeats. The training size is 100 rows. Training subsets are stratified, with seed 0."),
        ({"sweep": {"split.seed": [3, 7]}}, "stratified, with seeds 3 and 7."),
        ({"sweep": {"split.kind": ["first", "stratified"]}}, "the first rows, or stratified, with seed 0."),
        ({"methods": ["amm", "gamm", {"method": "mm", "repeats": 1}]}, "with 2 repeats (1 for MM)."),
        ({}, "Not finished: 4 of its 4 runs."),
    ],
)
def test_the_design_follows_the_planned_splits_and_runs(setup_of, changes, sentence):
    assert sentence in setup_of(DIGITS | {"split": {"count": 100}} | changes)[0]


def test_a_method_that_is_left_out_at_one_size_is_said_to_be_so_there(setup_of):
    experiment = {"methods": ["rbf-svm"], "sweep": {"count": [50, 200]}, "baselines": {"max_rows": 100}}
    assert "is not run on digits at 200, since" in setup_of(DIGITS | experiment)[0]


def test_data_that_is_drawn_anew_has_all_its_seeds(setup_of):
    design, (data,), _ = setup_of(MACHINES | {"resample": True, "repeats": 4})
    assert "with 4 repeats that each draw their own data." in design and "seed: 0 to 3" in data


def test_a_swept_zero_stays(setup_of):
    sweep = {"svm.average": [0, 0.5], "noise": [0, 0.2]}
    experiment = MACHINES | {"methods": ["gamm"], "sweep": sweep, "svm": {"alpha": 0.1, "clone_prob": 0}}
    _, (data,), (method,) = setup_of(experiment, {"board": BOARD | {"noise": 0.4}})
    assert "noise: 0 or 0.2," in data
    assert "average: 0 or 0.5" in method and "clone_prob: 0," in method
    assert "scale" not in method and "folds" not in method


@pytest.mark.parametrize(
    ("nets", "shown"),
    [
        ({}, "weight_decay: the optimiser's default,"),
        ({"weight_decay": 0}, "weight_decay: 0,"),
        ({"weight_decay": 0.5, "optimizer_args": {"weight_decay": 0.03}}, "weight_decay: 0.03,"),
        ({"tune": {"weight_decay": [0.1, 0.2]}}, "weight_decay: tuned,"),
        ({"tune": {"optimizer_args": {"weight_decay": [0.1, 0.2]}}}, "weight_decay: tuned,"),
    ],
)
def test_an_own_optimiser_has_its_weight_decay(setup_of, nets, shown):
    nets = NETS["nets"] | {"optimizer": "torch.optim:AdamW", "schedule": "cosine"} | nets
    (method,) = setup_of(NETS | {"methods": ["ce"], "nets": nets})[2]
    assert shown in method + "," and "decay_every" not in method


def test_each_swept_search_is_listed(setup_of):
    experiment = MACHINES | {"methods": ["gamm"], "sweep": {"svm.alpha": [[1], [0.1, 0.2], [3, 4]]}}
    searches = [text.partition(". Chosen")[0] for text in setup_of(experiment)[3]]
    assert searches == ["alpha by accuracy: 0.2, 0.1", "alpha by accuracy: 4, 3"]


def test_only_data_sets_with_results_are_said_to_come_from_stored_runs(results_with):
    datasets = {"kept": {"source": "usps"}, "absent": {"source": "letter"}, "generated": BOARD}
    settings = settings_with(datasets, e=MACHINES | {"datasets": list(datasets)})
    results = results_with(settings, lambda cell: [] if cell.dataset == "absent" else [1, 2])

    def said(*borrowed):
        paragraphs = opening(replace(results, plan=replace(results.plan, borrowed=borrowed))).notes
        return [text.partition(" come from")[0] for text in paragraphs if "come from stored runs" in text]

    assert (
        said("absent", "kept", "generated", "unused_module") == ["The results on kept"]
        and said("absent") == []
    )
