"""What `fit` says of a model, and its probabilities."""

import csv
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import softmax
from sklearn.metrics import balanced_accuracy_score, log_loss

from marginlab import methods, svm
from marginlab.cli import terminal
from marginlab.methods import calibration
from marginlab.models import model
from marginlab.models.scores import describe_classes, doubts

INPUTS = Path(__file__).parents[1] / "reading" / "inputs"


def numbers(table):
    return np.array([row[1:] for row in csv.reader(table.splitlines())][1:], float)


def overlapping(name, rows, seed):
    """Two normal classes, and each row's true probabilities."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    X = rng.normal(size=(rows, 2)) + np.outer(y - 0.5, [1.5, 0])
    np.savetxt(name, np.column_stack([X, y]), "%g", ",", header="a,b,label", comments="")
    return y, softmax(np.outer(X[:, 0], [0, 1.5]), axis=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        "",
        "--method linear-svm",
        "--method mh --epochs 3",
        "--method random-forest --set tune.min_samples_leaf=40 --set n_estimators=20",
        "--method sklearn.linear_model:RidgeClassifier",
    ],
)
def test_probabilities_come_near_the_true_ones(run, options):
    overlapping("train.csv", 800, 0)
    y, truth = overlapping("new.csv", 2_000, 1)
    run(f"fit train.csv --model m {options}")
    table = run("predict new.csv --model m --probabilities").stdout
    found = numbers(table)
    assert table.startswith("prediction,probability_0,probability_1\n")
    np.testing.assert_allclose(found.sum(axis=1), 1, atol=1e-5)
    assert log_loss(y, found[:, 1]) < log_loss(y, truth) + 0.04
    assert list(map(str, found.argmax(axis=1))) == run("predict new.csv --model m").stdout.split()


def test_the_temperature_is_found_despite_an_outlier_and_is_finite_without_errors():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (5_000, 4))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert calibration.fit_temperature(7 * logits, "margins", y, balanced=False) == pytest.approx(7, rel=0.05)
    logits[0] *= -1e6
    assert calibration.fit_temperature(7 * logits, "margins", y, balanced=False) == pytest.approx(7, rel=0.05)
    perfect, y = np.eye(2)[np.arange(8) % 2], np.arange(8) % 2
    for kind in ("margins", "probabilities"):
        temperature = calibration.fit_temperature(perfect, kind, y, balanced=False)
        assert calibration.probabilities(perfect, kind, temperature).max() == pytest.approx(0.9, abs=1e-3)


@pytest.mark.parametrize("options", ["tiny", "pets.csv --no-calibration"])
def test_a_model_without_probabilities_says_why(run, refused, pets, options):
    Path("tiny").write_text("1 1:2\n0 2:5\n")
    run(f"fit {options} --model m --method linear-svm --alpha 0.01 --epochs 2")
    assert "--no-calibration, or on too few rows" in refused("predict tiny --model m --probabilities")
    assert "either" in refused("predict tiny --model m --probabilities --scores")


@pytest.mark.parametrize("method", ["gamm", "gamm-ensemble", "ce --epochs 10"])
@pytest.mark.slow
def test_balancing_finds_the_rare_class(run, method):
    def recall_of_the_rarest(result):
        counts = re.findall(r"%  \((\d+) of (\d+)\)", result.stdout)
        found, rows = min(([int(n) for n in pair] for pair in counts), key=lambda pair: pair[1])
        return found / rows

    plain = run(f"fit {INPUTS}/rare_class.csv --model m --method {method}")
    assert recall_of_the_rarest(plain) < 0.5 and re.search(r"warning: .*rare class.*--balanced", plain.stderr)
    balanced = run(f"fit {INPUTS}/rare_class.csv --model m --method {method} --balanced")
    assert recall_of_the_rarest(balanced) > 0.5 and "warning" not in balanced.stderr


def test_a_group_is_on_one_side_only(run, monkeypatch):
    seen, kind = [], type(methods.get("gamm"))
    real = kind.train
    monkeypatch.setattr(kind, "train", lambda *given: seen.append(given[-1].train.groups) or real(*given))
    result = run(f"fit {INPUTS}/visits.csv --model m --method gamm --alpha 0.001 --group patient_id")
    assert float(re.search(r"accuracy: ([\d.]+)%", result.stdout)[1]) < 80 and "--group" not in result.stderr
    *parts, whole = map(np.bincount, seen)
    assert len(parts) == 6  # to calibrate, and for each of five parts
    for rows in parts:
        assert 0 < rows.sum() < whole.sum() and ((rows == 0) | (rows == whole[: len(rows)])).all()
    run(f"predict {INPUTS}/visits.csv --model m")


def test_recalls_and_balanced_accuracy():
    y, predicted = np.array([0, 0, 0, 0, 1, 1, 3]), np.array([0, 0, 0, 1, 1, 0, 0])
    expected = balanced_accuracy_score(y[:6], predicted[:6])
    assert describe_classes(predicted, y, ["a", "bee", "absent"]) == [
        f"Balanced accuracy: {expected:.1%}, the mean of each class's recall:",
        "  'a'     75.0%  (3 of 4)",
        "  'bee'   50.0%  (1 of 2)",
    ]
    many = describe_classes(np.arange(99) % 98, np.arange(99), list(map(str, range(99))))
    assert len(many) == 31 and "The lowest 30 of 99" in many[0] and "'98'" in many[1]


def test_the_largest_class_is_the_mark_to_beat():
    y = np.array([0] * 7 + [1] * 3)
    (doubt,) = doubts(np.zeros(10, int), y, "ab", balanced=False)
    assert "no better than always answering the largest class, 'a'" in doubt
    trades = np.array([0] * 4 + [1] * 6)
    assert list(doubts(trades, y, "ab", balanced=False)) and not list(doubts(trades, y, "ab", balanced=True))
    assert not list(doubts(y, y, "ab", balanced=False))


def test_a_log_shows_the_fits_done_and_the_time_left(monkeypatch, capsys):
    now = 0
    monkeypatch.setattr(terminal.time, "monotonic", lambda: now)
    with terminal.Terminal().progress("Searching", announce=True) as advance:
        for done in range(1, 7):
            now += 10
            advance("fit", done, 6)
    assert capsys.readouterr().err.splitlines() == [
        "Searching ...",
        "Searching: 2 of 6 fits, about 40 s left",
        "Searching: 4 of 6 fits, about 20 s left",
    ]


@pytest.mark.parametrize("method", ["gamm-ensemble", "gamm-tuned --epochs 2", "gamm --epochs 2", "rbf-svm"])
def test_every_search_reports_its_progress(run, pets, method):
    assert re.search(
        r": \d+ of \d+ [a-z ]*fits, about \d+ s left", run(f"fit pets.csv --model m --method {method}").stderr
    )


@pytest.mark.parametrize("table", ["--scores", "--probabilities"])
def test_no_cell_is_a_formula(run, table):
    for level, label in enumerate(["=1+1", "-1"]):
        Path("photos", label).mkdir(parents=True)
        for number in range(5):
            Image.linear_gradient("L").rotate(180 * level + number).resize((12, 12)).save(
                f"photos/{label}/@{number}.png"
            )
    run("fit photos --model m --method linear-svm --alpha 0.1 --epochs 20 --test-share 0")
    for folder, label in (("=1+1", "'=1+1"), ("-1", "-1")):
        rows = list(csv.reader(run(f"predict photos/{folder} --model m {table}").stdout.splitlines()))
        assert rows[1][:2] == ["'@0.png", label] and not any(cell[0] in "=+-@" for cell in rows[0])
    assert run("predict photos/=1+1/@0.png --model m").stdout == "=1+1\n"


def test_batches_change_nothing(run, pets, monkeypatch):
    run("fit pets.csv --model m --method gamm --alpha 0.01 --epochs 5")
    whole = numbers(run("predict pets.csv --model m --probabilities").stdout)
    monkeypatch.setattr(model, "_VALUES_AT_ONCE", 30)
    np.testing.assert_allclose(
        numbers(run("predict pets.csv --model m --probabilities").stdout), whole, atol=1e-5
    )


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_many_rows_and_classes_fit_in_600_megabytes(run):
    rng = np.random.default_rng(0)
    train = np.column_stack([rng.normal(size=(2_000, 4)), np.arange(2_000) % 1_000])
    np.savetxt("train.csv", train, "%.4g", ",", header="a,b,c,d,label", comments="")
    np.savetxt("new.csv", rng.normal(size=(150_000, 4)), "%.4g", ",", header="a,b,c,d", comments="")
    run("fit train.csv --model m --method linear-svm --alpha 0.1 --epochs 1 --test-share 0")
    code = (
        "from marginlab.cli import app; app(standalone_mode=False); print(open('/proc/self/status').read())"
    )
    command = [sys.executable, "-c", code, "predict", "new.csv", "--model", "m"]
    labels, _, status = subprocess.run(command, capture_output=True, text=True, check=True).stdout.partition(
        "Name:"
    )
    assert len(labels.split()) == 150_000
    assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1_024 < 600e6


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ("", svm.GAMMEnsembleClassifier),
        ("--method gamm-tuned --alpha 0.01 --epochs 20", svm.TunedGAMMClassifier),
    ],
)
@pytest.mark.parametrize("rows", ["1 1:2\n0 2:5\n", "1 1:2\n0 100000000:5\n" * 10, "a,label\n1,1\n5,0\n"])
def test_a_machines_classifier_opens_with_load_model(run, options, kind, rows):
    Path("data").write_text(rows)
    run(f"fit data --model m {options}")
    assert run("predict data --model m").stdout.startswith("1\n0\n")
    with zipfile.ZipFile("m") as archive:
        assert type(svm.load_model(archive.extract("classifier.npz"))) is kind
