"""Inputs that other tools are known to misread."""

import gzip

import pytest

from marginlab.datasets import read
from tests.reading.samples import idx, noise, picture, refusal, rows

NARROW, WIDE = "1 1:1\n2 2:3\n", "1 1:1 4:2\n2 2:3\n"


def test_the_training_file_fixes_the_index_base(write):
    train = read(write("1 0:5 1:1\n2 2:7\n", "train"))
    assert rows(read(write("1 1:4\n2 2:6\n"), like=train)) == [[0, 4, 0], [0, 0, 6]]


def test_a_narrow_test_file_is_padded(write):
    assert rows(read(write(NARROW), like=read(write(WIDE, "train")))) == [[1, 0, 0, 0], [0, 3, 0, 0]]


def test_a_wide_test_file_is_cut_with_a_warning(write):
    train = read(write(NARROW, "train"))
    with pytest.warns(UserWarning, match="data: features above index 2 are dropped"):
        assert rows(read(write(WIDE), like=train)) == [[1, 0], [0, 3]]


@pytest.mark.parametrize("text", ["# two rows\n1 1:2 # note 3:99\n0 2:5\n", "\ufeff1 1:2\n0 2:5\n"])
def test_comments_and_byte_order_marks(write, text):
    data = read(write(text))
    assert (rows(data), data.y.tolist()) == ([[2, 0], [0, 5]], [1, 0])


def test_nan_is_refused(write):
    assert "line 2: feature 1 " in refusal(write("1 1:1 2:2\n0 1:nan 2:3\n"))


def test_a_repeated_index_is_refused(write):
    assert "line 1: index 1 " in refusal(write("1 1:2 1:3\n0 2:5\n"))


def test_csv_named_like_libsvm(write):
    path = write("1,0.5,2\n0,1.5,4\n", "really_csv.svm")
    assert "looks like CSV" in refusal(path)
    data = read(path, label=1)
    assert (rows(data), data.y.tolist()) == ([[0.5, 2], [1.5, 4]], [1, 0])


def test_hidden_files_are_neither_classes_nor_images(write, tmp_path):
    for seed, name in enumerate(["ant/a.png", "bee/b.png", ".ipynb_checkpoints/a-checkpoint.png"]):
        write(picture(noise(4, 4, 3, seed=seed)), name)
    for name in (".DS_Store", "ant/._a.png", "ant/Thumbs.db", "__MACOSX/ant/a.png"):
        write(b"junk", name)
    data = read(tmp_path)
    assert data.classes.tolist() == data.y.tolist() == ["ant", "bee"]
    assert len(data.X) == 2


def test_downloads(write):
    good = gzip.compress(idx([4, 0, 9]))
    assert read(write(good, "good-labels-idx1-ubyte.gz")).y.tolist() == [4, 0, 9]
    assert "download it again" in refusal(write(good[:21], "cut-labels-idx1-ubyte.gz"))
    assert "download it again" in refusal(write("<html>try later</html>\n", "html-labels-idx1-ubyte.gz"))


def test_names_with_latex_characters_stay_as_typed(write):
    data = read(write("loss_name,train_%,R&D #1\nmulti_huber,0.25,a_b\n"), label="R&D #1")
    assert data.feature_names == ["loss_name=multi_huber", "train_%"]
    assert (rows(data), data.classes.tolist()) == ([[1, 0.25]], ["a_b"])
