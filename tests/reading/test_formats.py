import bz2
import gzip
import os
import pickle
import subprocess
import sys
import threading

import numpy as np
import pytest

from marginlab.datasets import read
from marginlab.readers import limits
from tests.reading.samples import (
    cifar,
    idx,
    noise,
    npy,
    npz,
    parquet,
    picture,
    read_quietly,
    refusal,
    rows,
    tarred,
    xlsx,
    zipped,
)

LIBSVM = "+1 1:2 3:4\n-1 2:5\n"


@pytest.mark.parametrize(
    "content",
    [
        "1.0 qid:7 3:4 1:2\r\n\r\n-1.0\tqid:7\t2:5  \r\n",
        LIBSVM.encode("utf-16"),
        ("# café\n" + LIBSVM).encode(),
        bz2.compress(LIBSVM.encode()),
        zipped({"a.svm": LIBSVM}),
    ],
    ids=["loose", "utf-16", "comment", "bzip2", "zip"],
)
def test_libsvm_as_people_save_it(write, content):
    data = read_quietly(write(content))
    assert (rows(data), data.y.tolist(), data.X.dtype) == ([[2, 0, 4], [0, 5, 0]], [1, -1], np.float32)


def test_libsvm_without_labels_or_without_features(write):
    train = read(write(LIBSVM, "train"))
    unlabelled = read(write("2:1\n"), like=train)
    assert (rows(unlabelled), unlabelled.y) == ([[0, 1, 0]], None)
    assert rows(read(write("1\n"), like=train)) == [[0, 0, 0]]


def test_a_test_set_must_be_of_the_training_sets_kind(write):
    train = read(write(LIBSVM, "train"))
    assert "holds a table, but the training set was LIBSVM" in refusal(write("a,b,c\n1,2,3\n"), train)
    assert "holds images" in refusal(write(npy(noise(1, 12, 12))), train)


@pytest.mark.parametrize(
    "names", [("X", "y"), ("data", "target"), ("arr_0", "arr_1"), ("x_train", "y_train")]
)
def test_npz_names(write, names):
    data = read(write(npz(**dict(zip(names, ([[1, np.nan], [3, 4]], [b"p", b"q"]), strict=True)))))
    assert (rows(data), data.y.tolist()) == ([[1, 4], [3, 4]], ["p", "q"])


def test_npz_images_in_any_layout(write):
    pixels = noise(2, 3, 14, 16)
    for stored in (pixels, pixels.transpose(0, 2, 3, 1), pixels / 255, pixels.astype(np.int64)):
        assert np.array_equal(read(write(npz(images=stored, labels=[[0], [1]]))).X, pixels)


def test_idx_images_find_their_labels(write):
    pixels = noise(3, 28, 28)
    images = write(gzip.compress(idx(pixels)), "t10k-images-idx3-ubyte.gz")
    assert read(images).y is None
    labels = write(idx([4, 0, 9]), "t10k-labels-idx1-ubyte")
    assert np.array_equal(read(images).X, pixels[:, None]) and read(images).y.tolist() == [4, 0, 9]
    labels.write_bytes(idx([4, 0]))
    with pytest.raises(ValueError, match="t10k-labels-idx1-ubyte: expected one label for each of 3 rows"):
        read(images)


def test_a_cifar_batch_that_starts_like_idx(write):
    pixels = noise(2, 3, 32, 32)
    pixels[0, 0, 0, :3] = 0, 8, 1
    data = read(write(cifar(pixels, [0, 7])))
    assert np.array_equal(data.X, pixels) and data.y.tolist() == [0, 7]


def test_archives_write_nothing_where_their_names_point(write, tmp_path):
    batch, target = cifar(noise(2, 3, 32, 32), [0, 1]), tmp_path / "escaped"
    members = {f"{target}/data_batch_1.bin": batch, f"{target}/test_batch.bin": batch[3073:]}
    archive = write(gzip.compress(tarred(members)))
    assert read(archive, like=read(archive)).y.tolist() == [1]
    assert rows(read(write(zipped({str(target): LIBSVM})))) == [[2, 0, 4], [0, 5, 0]]
    assert not target.exists()


class _MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_nothing_is_unpickled(write, tmp_path):
    payload = np.array([[_MakesFolder(tmp_path / "ran")]])
    for content in (npz(X=payload, y=[1]), npy(payload), pickle.dumps(payload)):
        assert "could run code" in refusal(write(content))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (npz(a=[[1]], b=[1]), "expected arrays named X and y"),
        (npz(X=[[1]], kind=[1]), "Name it with --label"),
        (npz(X=[[1], [2]], y=[1]), "one label for each of 2 rows"),
        (npz(X=[[1], [np.inf]], y=[1, 2]), "row 2: 'inf'"),
        (npz(X=[[1], [2]], y=[1, np.nan]), "row 2: the label is 'nan'"),
        (npz(X=np.full((1, 12, 12), -1), y=[1]), "pixels must lie"),
        (npy(np.zeros((2, 2))).replace(b"(2, 2), }" + b" " * 10, b"(2, 20000000000), }"), "cut short"),
        (idx(noise(2, 12, 12))[:-1], "should have 304 bytes, not 303"),
        (cifar(noise(1, 3, 32, 32), [1])[:-1], "its format is unknown"),
        (parquet({"a": [1], "label": [1]})[:-9], "cut short"),
        (zipped({"a.csv": "", "b.csv": ""}), "holds 2 files"),
        (tarred({"a.csv": b"1"}), "Unpack it"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "xls"),
        ('[{"a": 1}]', "JSON"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("1 999999999999:1\n", "above the limit"),
        ("my data\n1 1:2 2:30\n0 2:15\n", "line 1: expected index:value"),
        ("1 1:2, 2:3\n", "only spaces between pairs"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_refusals(write, content, cause):
    assert cause in refusal(write(content))


def test_a_missing_file_and_an_empty_folder(tmp_path):
    assert "no such file" in refusal(tmp_path / "absent")
    assert "no images" in refusal(tmp_path)


def test_column_options_are_not_passed_over_where_there_are_no_columns(write):
    assert "not a table" in refusal(write(LIBSVM), label="kind")
    assert "not a table" in refusal(write(picture(noise(12, 12))), ignore=[1])


@pytest.mark.parametrize("format", ["parquet", "xlsx"])
def test_a_text_repeated_past_the_limit_is_refused(write, monkeypatch, format):
    texts = ["long" * 5000] * 100
    content = parquet({"a": texts, "label": [1] * 100})
    if format == "xlsx":
        content = xlsx([["a", "label"], *([text, 1] for text in texts)])
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 10**6)
    assert "unpacks to more" in refusal(write(content))


@pytest.mark.slow
def test_a_decompression_bomb_is_refused(write):
    assert "unpacks to more than 256 MiB" in refusal(write(gzip.compress(bytes(2**24)) * 17))


@pytest.mark.parametrize(
    ("limit", "value", "content", "cause"),
    [
        ("UNPACKED_BYTES", 100, npz(X=np.zeros((9, 9)), y=np.zeros(9)), "unpacks to more"),
        ("UNPACKED_BYTES", 10, parquet({"a": [1], "label": [1]}), "unpacks to more"),
        ("NESTED_PACKINGS", 1, gzip.compress(gzip.compress(LIBSVM.encode())), "times over"),
        ("LINE_BYTES", 9, "a,label\n" + "1,1\n" * 200 + "1.00000001,1", "line 202: the line is"),
        ("LINE_BYTES", 10, "1 1:1 2:1 3:1", "line 1: the line is longer"),
        ("TABLE_COLUMNS", 2, "a,b,label\n1,2,3\n", "above the limits"),
        ("TABLE_CELLS", 3, "a,label\n1,2\n3,4\n", "above the limits"),
        ("CLASSES", 2, "a,label\n1,1\n1,2\n1,3\n", "3 different labels"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isupper() else "",
)
def test_limits(write, monkeypatch, limit, value, content, cause):
    assert len(read(write(content)).y)
    monkeypatch.setattr(limits, limit, value)
    assert cause in refusal(write(content))


def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["a,label\n5,1\n"], daemon=True).start()
    assert rows(read(pipe)) == [[5]]


def test_importing_the_package_loads_no_heavy_library():
    heavy = {"pandas", "scipy", "numba", "PIL", "torch", "pyarrow", "openpyxl"}
    code = "import sys, marginlab.datasets; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "marginlab.readers" in loaded.split() and not heavy & set(loaded.split())
