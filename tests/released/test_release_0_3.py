"""What release 0.3.0 stored. That release itself wrote the archive beside this file."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
from ruamel.yaml import YAML

from marginlab import Classifier
from marginlab.report.analysis.results import load_results
from marginlab.study.running.progress import study_progress
from marginlab.study.store.states import run_states
from tests.support import Folder, marginlab, means, plan_of, read_csv, run_here


@pytest.fixture
def study(here):
    with zipfile.ZipFile(Path(__file__).with_name("study-0.3.0.zip")) as archive:
        archive.extractall(here)
    return here


@pytest.mark.slow
def test_its_folder_runs_and_trains_only_the_runs_on_the_weights_data(study):
    def others():
        return {
            key: mean for key, mean in means("reports/s/summary.csv", "error").items() if key[0] != "planes"
        }

    before, tables = others(), study / "reports/s/tables"
    assert (
        "2 runs, since the data source 'weights' is now at version 2, and was at 1"
        in marginlab("plan").output
    )
    # Its list of the report's files tells a table that is no longer made from a file of the user's.
    settings = study / "params.yaml"
    settings.write_text(settings.read_text().replace("      lenet:", "      nets:"))
    (tables / "mine.tex").write_text("mine")
    assert (tables / "lenet.tex").exists()
    trained = Folder(study).run("snakemake", "--cores", "2")
    assert [record["data"].partition("_")[0] for record in trained] == ["weights"] * 2
    assert others() == before and len(before) == 2
    assert [(tables / f"{name}.tex").exists() for name in ("lenet", "nets", "mine")] == [False, True, True]


@pytest.mark.slow
def test_its_export_gives_the_same_numbers_on_the_weights_data_too(study):
    result = marginlab("report", "--from", "runs.zip", "--output", "again")
    assert result.exit_code == 0 and result.output.count("trained again today") == 1
    assert "2 runs, since the data source 'weights' is now at version 2, and was at 1" in result.output
    for metric in ("error", "accuracy"):
        assert means("again/summary.csv", metric) == means("reports/s/summary.csv", metric)


def test_its_runs_can_be_given_tests_and_keep_their_records(study):
    records = {file: file.read_bytes() for file in study.glob("results/runs/*/record.json")}
    settings = YAML(typ="safe").load(study / "params.yaml")
    for experiment in settings["studies"]["s"]["experiments"].values():
        experiment["tests"] = {"none": {"attack": "fgsm", "epsilon": 0}}
    plan = plan_of(settings)
    assert "trained once more for a test, without a search" in " ".join(run_states(plan).notices)
    run_here(plan, study_progress(plan, on_gpus=False).pending.values())
    assert all(file.read_bytes() == content for file, content in records.items())
    tested = load_results(plan).under_tests
    assert len(tested) == 4
    for result, views in tested.items():
        assert views["none"].spread() == views["plain"].spread()
        assert views["plain"].spread().mean == pytest.approx(result.spread().mean, abs=1)


@pytest.mark.parametrize("name", ["ensemble", "net"])
def test_its_models_predict_as_they_did(study, name):
    model, rows = Classifier.load(f"{name}.model"), read_csv(f"{name}.csv")
    then = [[float(row[f"probability_{label}"]) for label in model.classes_] for row in rows]
    np.testing.assert_allclose(model.predict_proba("pets.csv"), then, rtol=1e-4, atol=1e-5)
    assert model.predict("pets.csv").tolist() == [row["prediction"] for row in rows]
