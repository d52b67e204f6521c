import csv
import errno
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest

from marginlab import methods
from marginlab.methods.machines.settings import LinearSettings
from marginlab.models.scores import describe_accuracy

QUICK = "--model m --method gamm-tuned --alpha 0.01 --epochs 20"


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", ["linear-svm", "mm", "amm", "gamm", "gamm-tuned", "ce", "mh+lm", "ce+lm-1e-4/1e-5+do"]
)
def test_every_method_learns_a_table_that_needs_scaling(run, pets, method):
    fitted = run(f"fit pets.csv --model m --method {method} --epochs 60")
    assert f"Wrote m: {method.split('+')[0]}" in fitted.stdout and "trained on all 90 rows" in fitted.stdout
    assert float(re.search(r"Held-out accuracy: ([\d.]+)% of 18 rows", fitted.stdout)[1]) > 80
    assert np.mean(np.array(run("predict pets.csv --model m").stdout.splitlines()) == pets) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("option", "used"), [("", "ce+lm-"), ("--method mh+do+aug", "mh+aug+do"), ("--method gamm", "gamm")]
)
def test_images(run, photos, option, used):
    assert f"Wrote m: {used}" in run(f"fit photos --model m --epochs 30 {option}").stdout
    assert run("predict photos --model m").stdout.splitlines() == photos
    assert run("predict photos/light/3.png --model m").stdout == "light\n"
    table = list(csv.DictReader(run("predict photos/dark --model m --scores").stdout.splitlines()))
    assert [row["file"] for row in table] == [f"{number}.png" for number in range(10)]
    assert all(float(row["score_dark"]) > float(row["score_light"]) for row in table)


def test_prediction_matches_columns_by_name_and_needs_no_labels(run, pets):
    assert (
        "Wrote m: gamm-tuned with lambda = 0.01,"
        in run("fit pets.csv --model m --method gamm-tuned --alpha 0.01").stdout
    )
    Path("new.csv").write_text("COAT;Size;noise\nshort;0,002;5000\n;0;\n")
    result = run("predict new.csv --model m")
    assert result.stdout == "émeu\ncat\n"
    assert "filled 2 empty cells" in result.stderr and "Accuracy" not in result.stderr
    assert "Accuracy: 100.0% of 90 rows" in run("predict pets.csv --model m").stderr


@pytest.mark.parametrize("method", ["gamm", "gamm-tuned", "ce"])
@pytest.mark.slow
def test_libsvm_keeps_its_index_base_and_affords_huge_indices(run, method):
    Path("train").write_text("-1 0:1\n+1 1:1\n2.0 100000000:1\n" * 10)
    run(f"fit train --model m --method {method} --epochs 50")
    Path("new").write_text("1:1 7:9\n100000000:1 100000001:5\n")
    result = run("predict new --model m")
    assert result.stdout == "1\n2\n" and "features above index 100000000 are dropped" in result.stderr
    assert Path("m").stat().st_size < 100_000


@pytest.mark.parametrize("method", ["gamm", "gamm-tuned", "ce+lm"])
def test_held_out_rows_reach_neither_tuning_nor_the_scored_model(run, pets, monkeypatch, method):
    seen, kind = [], type(methods.get(method))
    for name in ("tune", "train"):
        real = getattr(kind, name)

        def spy(*arguments, real=real):
            seen.append(len(arguments[-1].train.y))
            return real(*arguments)

        monkeypatch.setattr(kind, name, spy)
    run(f"fit pets.csv --model m --method {method} --epochs 2")
    # The second model is calibrated on the other 15 training rows. Two more steps give the score without
    # size.
    assert seen == [72, 57, 72, 72, 72, 90]


@pytest.mark.parametrize("method", ["amm", "gamm"])
def test_no_pruning_falls_on_the_last_steps(run, method):
    # 625 epochs of 80 rows are 50,000 steps.
    X = np.random.RandomState(0).randn(80, 4)
    y = (X[:, :2] > 0).sum(axis=1)
    np.savetxt("t.csv", np.column_stack([X, y]), "%g", ",", header="a,b,c,d,label", comments="")
    run(f"fit t.csv --model m --method {method} --alpha 1e-5 --test-share 0")
    assert np.mean(np.array(run("predict t.csv --model m").stdout.split(), int) == y) > 0.85


def test_lambda_is_chosen_by_its_error(run, pets, monkeypatch):
    monkeypatch.setitem(LinearSettings.AUTO, "alpha", [1e4, 1e-3, 1e3])
    assert "lambda = 0.001," in run("fit pets.csv --model m --method linear-svm --epochs 30").stdout


def test_the_score_comes_from_the_test_file(run, pets):
    lines = Path("pets.csv").read_text(encoding="utf-8").splitlines()
    Path("test.csv").write_text("\n".join([*lines[:2], lines[2].replace("dog", "cat")]))
    result = run(f"fit pets.csv {QUICK} --test test.csv")
    assert "Held-out accuracy: 50.0% of 2 rows" in result.stdout
    assert "2 of 2 test rows also occur" in result.stdout
    assert "accuracy" not in run(f"fit pets.csv {QUICK} --test-share 0").stdout


def test_ignored_columns_are_not_needed_later(run, pets):
    run(f"fit pets.csv {QUICK} --ignore noise --ignore Coat")
    Path("new.csv").write_text("size\n0.001\n")
    assert run("predict new.csv --model m").stdout == "dog\n"


@pytest.mark.parametrize("method", ["gamm", "gamm-ensemble", "ce+lm"])
def test_one_row_a_class_is_enough_to_try_it(run, method):
    Path("tiny").write_text("1 1:2\n0 2:5\n")
    fitted = run(f"fit tiny --model m --method {method}")
    assert "too few" in fitted.stderr and "accuracy" not in fitted.stdout
    assert run("predict tiny --model m").stdout == "1\n0\n"


def test_the_seed_fixes_the_model(run, pets):
    def scores(seed):
        run(f"fit pets.csv {QUICK} --seed {seed}")
        return run("predict pets.csv --model m --scores").stdout

    assert scores(1) == scores(1) != scores(2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--method rbf-svn", "The nearest valid one is 'rbf-svm'"),
        ("--method ce+aug", "Leave out +aug"),
        ("--method ce --alpha 1", "bare +lm"),
        ("--method ce --device tpu", "device must be"),
        ("--method ce+lm-1e300 --epochs 1", "diverged"),
        ("--method gamm --alpha 0", "greater than 0"),
        ("--alpha 0.1", "Use --method gamm-tuned"),
        ("--epochs 3", "Use --method gamm-tuned"),
        ("--alpha nan", "positive number"),
        ("--device cuda", "is for nets"),
        ("--label kind", "no column 'kind'"),
        ("--label size", "not measurements"),
        ("--test absent.csv", "absent.csv: there is no such file"),
        ("--test pets.csv --test-share 0.1", "either"),
        ("--test-share 20", "between 0 and 1"),
        ("--model pets.csv", "exists and is not a marginlab model"),
        ("--model pets.csv/m", "cannot write pets.csv/m"),
    ],
)
def test_bad_options(refused, pets, options, cause):
    assert cause in refused(f"fit pets.csv --model m {options}")
    assert [path.name for path in Path().iterdir()] == ["pets.csv"]


def test_a_failed_write_keeps_the_old_model(run, refused, pets, monkeypatch):
    run(f"fit pets.csv {QUICK}")
    before = Path("m").read_bytes()

    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("zipfile.ZipFile.writestr", full_disk)
    assert "cannot write m: No space left" in refused(f"fit pets.csv {QUICK} --seed 1")
    assert Path("m").read_bytes() == before
    assert sorted(path.name for path in Path().iterdir()) == ["m", "pets.csv"]


def test_a_model_goes_through_a_link_or_to_a_device(run, pets):
    Path("m").symlink_to("kept/model")
    run(f"fit pets.csv {QUICK}")
    assert Path("m").is_symlink() and run("predict pets.csv --model kept/model").stdout.split() == pets
    assert "Held-out accuracy" in run(f"fit pets.csv {QUICK} --model {os.devnull}").stdout


def test_codes_and_an_encoding_can_be_named(run):
    rows = "".join(f"{code},{'żółw' if code % 2 else 'łoś'}\n" for code in list(range(1, 7)) * 10)
    Path("t.csv").write_text(f"code,label\n{rows}", "iso8859-2")
    options = "--model m --encoding iso8859-2"
    assert "6 features" in run(f"fit t.csv {options} --method linear-svm --categorical code").stdout
    predicted = run(f"predict t.csv {options}")
    assert predicted.stdout.split()[:2] == ["żółw", "łoś"] and "Accuracy: 100.0%" in predicted.stderr


def test_a_chosen_image_size_is_kept_for_later_images(run, photos):
    assert "images of 80x80 pixels" in run(f"fit photos {QUICK} --method gamm --image-size 80").stdout
    assert run("predict photos --model m").stdout.split() == photos


@pytest.mark.parametrize("method", ["gamm", "ce"])
@pytest.mark.parametrize(
    ("size", "cause"), [("1..5", "new.csv, line 3: '1..5'"), (f"{3 * 10**38}", "new.csv: ")]
)
def test_bad_rows_are_not_predicted(run, refused, pets, method, size, cause):
    run(f"fit pets.csv --model m --method {method} --epochs 1")
    Path("new.csv").write_text(f"noise,size,coat\n1,0,long\n1,{size},long\n")
    assert cause in refused("predict new.csv --model m")


@pytest.mark.slow
def test_in_a_pipeline_under_an_ascii_locale(run, pets):
    run(f"fit pets.csv {QUICK}")
    Path("many.csv").write_text("noise,size,coat\n" + "5000,0.002,long\n" * 50_000)
    command = [
        sys.executable,
        "-c",
        "from marginlab.cli import app; app()",
        "predict",
        "many.csv",
        "--model=m",
    ]
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=ascii_only) as process:
        assert process.stdout.readline().decode() == "émeu\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_help_loads_no_numerical_library():
    code = "import sys, marginlab.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "marginlab.cli.fit" in loaded.split() and "numpy" not in loaded.split()


@pytest.mark.parametrize("right", [0, 7, 20])
def test_the_interval_is_wilsons(right):
    low, high = binomtest(right, 20).proportion_ci(method="wilson")
    assert f"{low:.1%} to {high:.1%}" in describe_accuracy(np.arange(20) < right, np.ones(20, int))


@pytest.mark.slow
def test_a_closed_pipe_does_not_lose_the_model(run, pets):
    command = [
        sys.executable,
        "-c",
        "from marginlab.cli import app; app()",
        "fit",
        "pets.csv",
        *QUICK.split(),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait() == 0
    assert run("predict pets.csv --model m").stdout.split() == pets
