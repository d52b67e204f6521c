"""Agreement with BudgetedSVM: its planes, its predictions, its files and its flags."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from marginlab._errors import InputError
from marginlab.cli import app
from marginlab.readers.libsvm.rows import read_libsvm
from marginlab.svm import GAMMClassifier, MMClassifier, PegasosClassifier, load_model

DETERMINISTIC = {
    "pegasos": "-A 0 -r 0 -L 0.01 -e 5",
    "amm_online": "-A 2 -r 0 -L 0.01 -e 5 -k 400 -c 3",
    "amm_batch": "-A 1 -r 0 -L 0.01 -e 6 -s 3",
}
EXPORTED = [
    GAMMClassifier(alpha=0.01, random_state=0),
    GAMMClassifier(alpha=1e-7, scale=False, random_state=0),
    GAMMClassifier(alpha=0.01, bias=0, random_state=0),
    MMClassifier(alpha=0.01, bias=0, scale=False, assignment="batch", random_state=0),
    PegasosClassifier(alpha=0.01, bias=1 / 3, random_state=0),
]


def run(command, *arguments):
    words = [word for part in arguments for word in (part.split() if isinstance(part, str) else [str(part)])]
    return CliRunner().invoke(app, ["budgetedsvm", command, *words], catch_exceptions=False)


def planes_as_written(path):
    """Parsed without the package's reader."""
    lines = path.read_text().splitlines()
    planes = np.zeros((len(lines) - 8, int(lines[1].split()[1])))
    for plane, line in zip(planes, lines[8:], strict=True):
        _, scale, *pairs = line.split()
        for index, value in (pair.split(":") for pair in pairs):
            plane[int(index) - 1] = float(scale) * float(value)
    return planes


def assert_same_predictions(path, expected):
    np.testing.assert_array_equal(np.loadtxt(path)[:, 0], expected[:, 0])
    np.testing.assert_allclose(np.loadtxt(path)[:, 1], expected[:, 1], atol=1e-5 * expected[:, 1].max())


def labels_and_margins(model, X):
    scores = np.sort(model.decision_function(X))
    return np.column_stack([model.predict(X), scores[:, -1] - scores[:, -2]])


@pytest.mark.parametrize("name", DETERMINISTIC)
def test_training_gives_the_peers_planes(runs, name, tmp_path):
    ours, theirs = tmp_path / "model", runs / f"{name}.model"
    assert run("train", DETERMINISTIC[name], runs / "train.svm", ours).exit_code == 0
    assert ours.read_text().splitlines()[:8] == theirs.read_text().splitlines()[:8]
    np.testing.assert_allclose(planes_as_written(ours), planes_as_written(theirs), rtol=0, atol=1e-4)


@pytest.mark.parametrize("name", [*DETERMINISTIC, "gamm"])
def test_the_peers_models_give_its_predictions(runs, name, tmp_path):
    expected, test = np.loadtxt(runs / f"{name}.pred"), read_libsvm(runs / "test.svm")
    result = run("predict", "-o 1 -v 1", runs / "test.svm", runs / f"{name}.model", tmp_path / "out")
    assert_same_predictions(tmp_path / "out", expected)
    assert result.stdout == f"*** Testing error rate: {100 * np.mean(expected[:, 0] != test.y):.2f} percent\n"
    np.testing.assert_array_equal(load_model(runs / f"{name}.model").predict(test.X), expected[:, 0])


def test_a_one_character_first_label(runs, tmp_path):
    run("predict", "-o 1", runs / "short_label.svm", runs / "short_label.model", tmp_path / "out")
    assert (tmp_path / "out").read_text() == "1\t6.000000\n-1\t6.000000\n-1\t14.000000\n"


def test_a_tie_goes_to_the_first_label_listed(runs):
    assert load_model(runs / "short_label.model").predict([[-2.0]]).tolist() == [1]


@pytest.fixture(params=EXPORTED, ids=range(len(EXPORTED)))
def exported(request, runs, tmp_path):
    """The file of a model whose first label is one character, and the model's own predictions."""
    train = read_libsvm(runs / "train.svm")
    model = request.param.fit(train.X, np.abs(train.y))
    model.save(tmp_path / "model", format="budgetedsvm")
    return tmp_path / "model", labels_and_margins(model, read_libsvm(runs / "test.svm").X)


def test_we_read_our_exports(exported, runs, tmp_path):
    assert "MODEL:\n 1 " in exported[0].read_text()
    run("predict", "-o 1", runs / "test.svm", exported[0], tmp_path / "out")
    assert_same_predictions(tmp_path / "out", exported[1])


def test_the_peer_reads_our_exports(peer, exported, runs, tmp_path):
    subprocess.run(
        [peer / "budgetedsvm-predict", "-o", "1", runs / "test.svm", exported[0], tmp_path / "out"],
        check=True,
    )
    assert_same_predictions(tmp_path / "out", exported[1])


@pytest.mark.parametrize(
    "flags",
    ["-A 2 -b 0", "-A 2 -b 2.5 -B 2 -D 9", "-A 2 -C 1 -y 1 -B 3", "-A 1 -k 350 -c 4 -s 2", "-A 0 -L 0.5"],
)
def test_other_flags_give_the_peers_planes(peer, runs, flags, tmp_path):
    flags = f"-r 0 -L 0.0625 -e 3 {flags}"
    subprocess.run(
        [peer / "budgetedsvm-train", *flags.split(), runs / "train.svm", tmp_path / "theirs"], check=True
    )
    run("train", flags, runs / "train.svm", tmp_path / "ours")
    np.testing.assert_allclose(
        *(planes_as_written(tmp_path / name) for name in ("ours", "theirs")), atol=1e-4
    )


@pytest.mark.parametrize("labels", [["a", "b"], [1, 2**31]])
def test_labels_that_the_format_cannot_hold(board, labels, tmp_path):
    model = PegasosClassifier(random_state=0).fit(board[0], np.array(labels)[board[1]])
    (tmp_path / "model").write_text("earlier")
    with pytest.raises(InputError, match="32-bit integer labels"):
        model.save(tmp_path / "model", format="budgetedsvm")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ALGORITHM: 0", "ALGORITHM: 4", "line 1: algorithm 4"),
        ("DIMENSION: 2", "DIMENSION: two", "line 2: 'two' is not a whole number"),
        ("DIMENSION: 2", "DIMENSION: 99999999999", "no possible number of features"),
        ("LABELS: 1 -1", "LABELS: 1", "line 4: LABELS has 1 values where 2 belong"),
        ("LABELS: 1 -1", "LABELS: 1 1", "line 4: .* all different"),
        ("WEIGHTS: 1 1", "WEIGHTS: 2 0", "line 5: every class"),
        ("WEIGHTS: 1 1", "WEIGHTS: 1 2", "cut short"),
        ("WEIGHTS: 1 1", "WEIGHTS: 2 1", "line 10: expected the label 1"),
        ("BIAS_TERM", "BIAS", "line 6: expected BIAS_TERM:"),
        ("2:2000", "3:2000", "line 9: index 3"),
        ("2:2000", "0:2000", "line 9: index 0"),
        ("2:2000", "1:2000", "line 9: index 1"),
        ("2:2000", "2:nan", "line 9: feature 2 is 'nan'"),
        ("2:-2000\n", "2:-2000\n-1 1 1:1\n", "line 11: the file goes on"),
    ],
)
def test_damaged_models_are_refused(runs, old, new, message, tmp_path):
    (tmp_path / "bad.model").write_text((runs / "short_label.model").read_text().replace(old, new))
    with pytest.raises(InputError, match=f"bad.model.*{message}"):
        load_model(tmp_path / "bad.model")


def test_a_model_cut_in_its_last_line(runs, tmp_path):
    (tmp_path / "model").write_text((runs / "short_label.model").read_text()[:-3])
    with pytest.warns(UserWarning, match="may be cut short"):
        load_model(tmp_path / "model")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_model_saved_on_windows(runs, encoding, tmp_path):
    (tmp_path / "model").write_text((runs / "gamm.model").read_text() + "\n", encoding, newline="\r\n")
    np.testing.assert_array_equal(load_model(tmp_path / "model").coef_, load_model(runs / "gamm.model").coef_)


def test_planes_without_pairs_and_with_their_own_scales(runs, tmp_path):
    header = (
        (runs / "short_label.model").read_text().split("MODEL:")[0].replace("WEIGHTS: 1 1", "WEIGHTS: 2 1")
    )
    (tmp_path / "model").write_text(header + "MODEL:\n1 0.5\n1 0.25 1:8\n-1 2 2:3\n")
    model = load_model(tmp_path / "model")
    assert (model.coef_.tolist(), model.intercept_.tolist()) == ([[0], [2], [0]], [0, 0, 6])


def test_the_default_model_name_and_the_flags_without_effect(runs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("train", "-C 0.2 --seed 3 -k 1e3", runs / "train.svm")
    run("train", "-C 0.2 --seed 3 -k 1000 -z 10 -w 5 -S 1 -g 0.5", runs / "train.svm", "same")
    run("train", "-C 0.2 --seed 4 -k 1000", runs / "train.svm", "other")
    assert Path("train.svm.model").read_text() == Path("same").read_text() != Path("other").read_text()


def test_data_that_trips_the_peer(tmp_path):
    """Compressed, commented, 0-based, with 300 classes; the test file has no index 0 to show its base."""
    rows = [f"{i} qid:1 {i}:1 # row\n\n" for i in range(300)]
    (tmp_path / "train").write_bytes(gzip.compress("".join(rows).encode()))
    (tmp_path / "test").write_text("299 299:1\n5 5:1 400:1\n")
    run("train", "-A 0 -b 0", tmp_path / "train", tmp_path / "model")
    result = run("predict", tmp_path / "test", tmp_path / "model", tmp_path / "out")
    assert (tmp_path / "out").read_text() == "299\n5\n"
    assert result.stderr == f"marginlab: {tmp_path / 'test'}: features above index 299 are dropped.\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-A 3", "-A must be 0, 1 or 2"),
        ("-L 0", "-L must be a number above 0"),
        ("-C 2", "-C must"),
        ("-D -1", "-D must"),
    ],
)
def test_bad_flags_are_named(runs, flags, message, tmp_path):
    result = run("train", flags, runs / "train.svm", tmp_path / "model")
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert result.stderr.startswith(f"marginlab: {message}")


def test_a_model_that_cannot_be_written_is_an_error(runs, tmp_path):
    (tmp_path / "file").touch()
    result = run("train", runs / "train.svm", tmp_path / "file" / "model")
    assert result.exit_code == 1
    assert "cannot write" in result.stderr


def test_inputs_are_not_overwritten(tmp_path):
    (tmp_path / "data").write_text("1 1:1\n2 1:-1\n")
    assert "would be overwritten" in run("train", tmp_path / "data", tmp_path / "data").stderr
    assert (tmp_path / "data").read_text() == "1 1:1\n2 1:-1\n"


def test_output_to_a_pipe(runs, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    run("predict", runs / "short_label.svm", runs / "short_label.model", tmp_path / "pipe")
    assert os.read(reader, 100) == b"1\n-1\n-1\n"
    os.close(reader)


def test_help_imports_no_numerical_library():
    script = (
        "import sys; from marginlab.cli import app\n"
        "app(['budgetedsvm', 'train', '--help'], standalone_mode=False)\n"
        "assert not {'numpy', 'numba'} & set(sys.modules)"
    )
    assert "Pruning" in subprocess.check_output([sys.executable, "-c", script], text=True)
