"""Files that once got a wrong answer in silence, from `marginlab fit` to `marginlab predict`."""

import json
import re
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

from marginlab.cli import app
from marginlab.datasets import read
from marginlab.datasets.own import own_data
from marginlab.svm import GAMMClassifier
from tests.support import plan_of, run_here, settings_with

INPUTS, RELEASED = Path(__file__).with_name("inputs"), Path(__file__).with_name("released")


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def fit(tmp_path):
    """The held-out accuracy, the notices, and the names of the columns that the saved model uses."""

    def fit(name, *options):
        result = run("fit", INPUTS / name, *options, "--method", "gamm", "--model", tmp_path / "model")
        assert result.exit_code == 0, result.stderr
        with zipfile.ZipFile(tmp_path / "model") as model:
            columns = json.loads(model.read("model.json"))["layout"].get("columns", [])
        used = [column["name"] for column in columns if column["kind"] != "unused"]
        return float(re.search(r"Held-out accuracy: ([\d.]+)", result.stdout)[1]), result.stderr, used

    return fit


@pytest.mark.parametrize(("name", "column"), [("row_numbers.csv", "rownames"), ("repeated_id.csv", "id")])
def test_row_numbers_are_neither_scored_nor_saved(fit, name, column):
    accuracy, notices, used = fit(name)
    assert accuracy < 70 and used == ["a", "b"]
    assert f"left out '{column}', for numbering the rows" in notices


def test_fit_keeps_such_a_column_if_asked(fit):
    assert fit("row_numbers.csv", "--keep", "rownames")[2] == ["rownames", "a", "b"]


@pytest.mark.slow
def test_and_so_does_a_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = INPUTS / "row_numbers.csv"
    assert run("init", ".", "--data", data, "--keep", "rownames").exit_code == 0
    (task,) = plan_of(yaml.safe_load(Path("params.yaml").read_text())).data.values()
    assert own_data(data, **task.parameters).train.X.shape[1] == own_data(data).train.X.shape[1] + 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["postcodes.csv", "unix_times.csv", "empty_text.csv", "dim_16_bit"])
def test_nothing_is_lost_in_reading(fit, name):
    assert fit(name)[0] >= 95


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "notice", "columns"),
    [
        ("visits.csv", "the same 'patient_id' belong together", [*"abcdefgh"]),
        ("sentinel.csv", "-9999 stands in 10 cells of 'a'.* is read as a gap", ["a", "b"]),
        ("mixed_codes.csv", "left out 'ticket'", ["size"]),
        ("long_comment.arff", "the text in 'glaze'", ["height", "glaze"]),
    ],
)
def test_notices(fit, name, notice, columns):
    _, notices, used = fit(name)
    assert re.search(notice, notices) and used == columns


def test_codes_are_predicted_as_they_were_spelt(fit, tmp_path):
    fit("code_labels.csv")
    predicted = run("predict", INPUTS / "code_labels.csv", "--model", tmp_path / "model").stdout.split()
    assert set(predicted) == {"1.1", "1.10", "1.2", "1.20"}
    assert np.mean(predicted == pd.read_csv(INPUTS / "code_labels.csv", dtype=str).label) > 0.95


@pytest.mark.slow
def test_memory_follows_the_features_in_use(here):
    data = {"huge": {"path": str(INPUTS / "huge_index.svm")}}
    experiment = {"datasets": ["huge"], "methods": ["gamm"], "repeats": 1, "svm": {"alpha": 0.01}}
    plan, rows = plan_of(settings_with(data, e=experiment)), read(INPUTS / "huge_index.svm")
    tracemalloc.start()
    try:
        run_here(plan)
        accuracy = GAMMClassifier(alpha=0.01, random_state=0).fit(rows.X, rows.y).score(rows.X, rows.y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # One byte for each index would be more.
    assert peak < 2**27 and accuracy > 0.8


def test_a_column_of_unknown_values_gets_no_labels(fit, tmp_path, write):
    fit("empty_text.csv")
    result = run("predict", write("complaint,w\nverspätet,1\n,0\n"), "--model", tmp_path / "model")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "no value in 'complaint' is known" in result.stderr


@pytest.mark.parametrize(("name", "data"), [("table", "table.csv"), ("image", "image.png")])
def test_models_of_release_0_1_keep_their_encoding(name, data):
    """That release wrote the models and the scores. Today nearly every column would be encoded otherwise."""
    result = run("predict", RELEASED / data, "--model", RELEASED / f"{name}.model", "--scores")
    (header, *rows), (old_header, *old_rows) = (
        [line.rsplit(",", 3 if name == "table" else 2) for line in text.splitlines()]
        for text in (result.stdout, (RELEASED / f"{name}.scores.csv").read_text())
    )
    assert header == old_header and [row[0] for row in rows] == [row[0] for row in old_rows]
    np.testing.assert_allclose(
        *(np.float64([row[1:] for row in part]) for part in (rows, old_rows)), atol=1e-4
    )


@pytest.mark.slow
def test_ordinary_tables_draw_no_false_alarm(shared):
    folders = sorted(path.parent for path in (shared / "tables").glob("*/train.csv.gz"))
    assert len(folders) == 12
    for folder in folders:
        for test in (folder / "test.csv.gz", None):
            notices = own_data(folder / "train.csv.gz", test).notices
            assert not [notice for notice in notices if re.search("warning|left out|median,", notice)]
