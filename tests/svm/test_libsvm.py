"""The LIBSVM reader."""

import bz2
import gzip
import lzma
from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from marginlab._errors import InputError
from marginlab.readers.libsvm.rows import read_libsvm, stream_libsvm

TEXT = "1 1:2\n-1 2:5\n"


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("libsvm") / "data.svm"

    def holding(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return holding


@pytest.mark.parametrize(
    "content",
    [
        TEXT.strip(),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        "\ufeff1 1:2\n\ufeff-1 2:5\n",
        "# title\n\n1 qid:3 1:2 # note\n  \n-1 qid:4 2:5#note\n",
        "\t+1.0\t1:+.2E1  \n\u22121e0\u00a02:5.\n",
        "1 2:0 1:2\n-1 02:5.000000000000000000000000001\n",
        *(codec.compress(TEXT.encode()) for codec in (gzip, bz2, lzma)),
    ],
    ids=count(),
)
@pytest.mark.parametrize("chunk_bytes", [1, 5, 1000])
def test_spellings_of_the_same_rows(file, content, chunk_bytes):
    whole, parts = read_libsvm(file(content)), list(stream_libsvm(file(content), chunk_bytes=chunk_bytes))
    assert whole.X.toarray().tolist() == [[2, 0], [0, 5]]
    assert (whole.y.tolist(), whole.y.dtype, whole.index_base) == ([1, -1], np.int64, 1)
    assert sparse.vstack([part.X for part in parts]).toarray().tolist() == [[2, 0], [0, 5]]


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.floats(-1e38, 1e38), min_size=1, max_size=20),
    st.sampled_from(["r", ".9g", ".3f", ".25e", ".60f"]),
)
def test_numbers_are_read_as_python_reads_them(file, values, form):
    words = [repr(value) if form == "r" else format(value, form) for value in values]
    data = read_libsvm(file("".join(f"0 1:{word}\n" for word in words)))
    np.testing.assert_array_equal(
        data.X.toarray()[:, 0], np.array([float(word) for word in words], np.float32)
    )


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.text("012:.e-+ \n#qid", max_size=16))
def test_any_text_is_read_or_refused(file, text):
    try:
        data = read_libsvm(file("1 1:1\n" + text), n_features=10**8)
    except InputError as error:
        assert "data.svm, line" in str(error)
    else:
        data.X.check_format()
        assert len(data.y) == sum(bool(line.split("#")[0].strip()) for line in f"1\n{text}".split("\n"))


@pytest.mark.slow
def test_real_files_are_read_as_scikit_learn_reads_them(shared):
    for name in ("letter/letter.scale.t", "sector/sector.t.scale.bz2"):
        data, (X, y) = read_libsvm(shared / "data" / name), load_svmlight_file(str(shared / "data" / name))
        assert (X.astype(np.float32) != data.X).nnz == 0
        np.testing.assert_array_equal(data.y, y)


def test_kinds_of_label(file):
    assert read_libsvm(file("cat 1:1\nnaïve\n")).y.tolist() == ["cat", "naïve"]
    assert read_libsvm(file("0.5 1:1\n2 1:1\n")).y.tolist() == [0.5, 2]
    assert read_libsvm(file("9007199254740991 1:1\n")).y.tolist() == [2**53 - 1]
    assert read_libsvm(file("1:1\n2:1\n")).y is None


def test_the_training_file_fixes_base_and_width(file):
    train = read_libsvm(file("1 0:1 2:3\n"))
    like = {"n_features": train.X.shape[1], "index_base": train.index_base}
    assert read_libsvm(file("1 1:4\n"), **like).X.toarray().tolist() == [[0, 4, 0]]
    with pytest.warns(UserWarning, match="above index 2 are dropped"):
        assert read_libsvm(file("1 2:6 3:7\n"), **like).X.toarray().tolist() == [[0, 0, 6]]
    with pytest.raises(InputError, match="line 2: index 0 appears"):
        read_libsvm(file("1 1:1\n1 0:1\n"), index_base=1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 1:1\n1 1:nan\n", "line 2: feature 1 is 'nan'"),
        ("1 1:1e39\n", "line 1: .*too large for float32"),
        ("1 1:1 1:2\n", "line 1: index 1 appears twice"),
        ("1,2,3\n", "line 1: .*CSV"),
        ("1 2 3\n", "line 1: expected index:value"),
        ("1 1:0,5\n", "line 1: .*decimal point"),
        ("1 1:\n", "line 1: feature 1 has no value"),
        ("1 -1:2\n", "line 1: .*not a whole number"),
        ("1 99999999999999999999:2\n", "line 1: .*above the limit"),
        ("nan 1:1\n", "line 1: the label 'nan'"),
        ("1 1:1\n\n1:1\n", "line 3: this row has no label"),
        ("Title\n1 1:1\n", "line 2: .*must start with #"),
        (b"caf\xc3\xa9 1:1\n" + b"a 1:1\n" * 4000 + b"caf\xe9 1:1\n", "line 4002: .*not UTF-8 text"),
        ("# nothing\n", "no rows"),
        ("1\n2\n", "not LIBSVM"),
        (b"PK\x03\x04", "zip"),
        (bz2.compress(TEXT.encode())[:-6], "cut short"),
    ],
    ids=count(),
)
def test_faults_are_named(file, content, message):
    for read in (read_libsvm, lambda path: list(stream_libsvm(path, chunk_bytes=3))):
        with pytest.raises(InputError, match=rf"data\.svm.*{message}"):
            read(file(content))
