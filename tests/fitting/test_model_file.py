"""The formats, spelled out. Every later release must open these files and give these scores.

Release 0.1.0 itself wrote the models and scores in released/.
"""

import csv
import json
import random
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

from marginlab import Classifier
from marginlab._errors import InputError
from marginlab.models import model_file
from tests.reading.samples import npz, picture, zipped

TABLE = {
    "kind": "table",
    "named": True,
    "label": "pet",
    "label_position": 0,
    "decimal_mark": ",",
    "columns": [
        {"name": "id", "kind": "unused", "median": 0.0, "categories": [], "day_first": None},
        {"name": "size", "kind": "number", "median": 7.0, "categories": [], "day_first": None},
        {"name": "born", "kind": "date", "median": 0.0, "categories": [], "day_first": True},
        {"name": "coat", "kind": "text", "median": 0.0, "categories": ["long"], "day_first": None},
    ],
}
LIBSVM = {"kind": "libsvm", "n_features": 10, "index_base": 0}
IMAGES = {"kind": "images", "channels": 1, "height": 1, "width": 3}


def machine():
    """Class i scores input i."""
    header = {
        "format": "marginlab.svm",
        "version": 1,
        "estimator": "PegasosClassifier",
        "parameters": {"class_weight": None},
        "bias": 1.0,
        "scaling": [],
        "unit": 1.0,
        "steps": 1,
        "clone_prob": 0.0,
        "object_labels": False,
        "feature_names": None,
        "index_base": None,
    }
    return npz(
        header=np.frombuffer(json.dumps(header).encode(), np.uint8),
        classes=[0, 1, 2],
        class_order=[0, 1, 2],
        counts=[1, 1, 1],
        planes=np.eye(4, 3, dtype=np.float32),
    )


def net():
    """Class i scores input i, if that is positive."""
    header = {
        "format": "marginlab network",
        "version": 1,
        "network": "mlp",
        "network_args": {"hidden": [3]},
        "input_shape": [3],
        "n_classes": 3,
    }
    layer = {"weight": np.eye(3, dtype=np.float32), "bias": np.zeros(3, np.float32)}
    weights = {f"weights.{name}.{part}": layer[part] for name in ("hidden.0", "head") for part in layer}
    return npz(__header__=json.dumps(header), moments=np.float32([[0, 0, 0], [1, 1, 1]]), **weights)


def format_1(layout=TABLE, method="linear-svm", **changes):
    description = {
        "format": "marginlab model",
        "version": 1,
        "written_by": "0.1.0",
        "method": method,
        "layout": layout,
        "classes": ["ant", "bee", "cat"],
    }
    members = {
        "model.json": json.dumps(description | changes),
        "classifier.npz": net() if method == "ce" else machine(),
    }
    if layout is LIBSVM:
        members["features.int32"] = b"\0\0\0\0\4\0\0\0\x09\0\0\0"
    Path("m").write_bytes(zipped(members))


@pytest.mark.parametrize("method", ["linear-svm", "ce"])
@pytest.mark.parametrize(
    ("layout", "data", "expected"),
    [
        (TABLE, "coat;born;size\nshort;01/02/1970;1.500\n;?;\n", "ant,1500,31,0\nant,7,0,1\n"),
        (LIBSVM, "4:2 5:8 9:1\n9:3\n", "bee,0,2,1\ncat,0,0,3\n"),
    ],
)
def test_format_1_of_rows(run, method, layout, data, expected):
    format_1(layout, method)
    Path("data").write_text(data)
    assert (
        run("predict data --model m --scores").stdout
        == "prediction,score_ant,score_bee,score_cat\n" + expected
    )


@pytest.mark.parametrize(
    ("name", "data"), [("machine", "sparse.svm"), ("tuned", "pets.csv"), ("net", "pets.csv")]
)
def test_models_of_release_0_1_0_predict_as_they_did(run, refused, name, data):
    folder = Path(__file__).with_name("released")
    command = f"predict {folder / data} --model {folder / name}.model"
    then = np.array(list(csv.reader((folder / f"{name}.scores.csv").read_text("utf-8").splitlines())))
    now = np.array(list(csv.reader(run(f"{command} --scores").stdout.splitlines())))
    assert now[0].tolist() == then[0].tolist() and now[:, 0].tolist() == then[:, 0].tolist()
    np.testing.assert_allclose(now[1:, 1:].astype(float), then[1:, 1:].astype(float), rtol=1e-4, atol=1e-5)
    assert "fitted by release 0.1.0" in refused(f"{command} --probabilities")


def test_format_2_has_a_temperature(run):
    format_1(LIBSVM, version=2, temperature=1 / np.log(2))
    Path("data").write_text("4:2 9:1\n")
    assert run("predict data --model m --probabilities").stdout.endswith("bee,0.142876,0.571405,0.285719\n")


def test_format_1_of_images(run):
    format_1(IMAGES)
    Path("a.png").write_bytes(picture(np.uint8([[0, 255, 51]])))
    assert run("predict a.png --model m --scores").stdout.splitlines()[1] == "a.png,bee,0,1,0.2"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 5}, "format version 5, and this release reads up to 4"),
        ({"version": 2, "temperature": 0}, "damaged"),
        ({"format": "other"}, "not a model written by"),
        ({"classes": ["ant"]}, "does not fit"),
        ({"layout": {"kind": "table"}}, "damaged"),
        ({"method": "mh"}, "damaged"),
    ],
)
def test_files_that_cannot_be_used(refused, changes, cause):
    format_1(**changes)
    assert cause in refused("predict data --model m")


def test_other_files_are_no_models(refused):
    assert "No such file" in refused("predict data --model m")
    Path("m").write_bytes(machine())
    assert "m is not a model written by marginlab fit" in refused("predict data --model m")


def test_damage_is_refused_or_changes_nothing():
    format_1()
    path, rng, X = Path("m"), random.Random(0), np.float32([[1, 2, 3]])
    whole, schema, refusals = path.read_bytes(), model_file.load(path).schema, 0
    for _ in range(300):
        at = rng.randrange(len(whole))
        path.write_bytes(whole[:at] + rng.choice([b"", rng.randbytes(1) + whole[at + 1 :]]))
        try:
            model = model_file.load(path)
        except InputError:
            refusals += 1
        else:
            assert model.schema == schema and np.array_equal(model.classifier.scores(X), X)
    assert refusals > 200


@pytest.mark.parametrize(
    ("layout", "data"), [(TABLE, "coat;born;size\nlong;01/02/1970;1\n"), (LIBSVM, "4:2\n")]
)
@pytest.mark.filterwarnings("ignore")
def test_an_edited_description_predicts_or_is_refused(layout, data):
    format_1(layout)
    Path("data").write_text(data)
    with zipfile.ZipFile("m") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    text, refusals = members["model.json"].decode(), 0
    for value in re.finditer(r'(?<=: )("[^"]*"|[\w.]+)', text):
        for other in ("null", "-1", "1e400", "NaN", "99999999999999999999", '"text"', "[]"):
            edited = text[: value.start()] + other + text[value.end() :]
            Path("m").write_bytes(zipped(members | {"model.json": edited}))
            try:
                labels = Classifier.load("m").predict("data").tolist()
            except InputError:
                refusals += 1
            else:
                assert labels in (["ant"], ["bee"])
    assert refusals
