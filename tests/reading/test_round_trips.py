"""Whatever is written in a format is read back."""

import bz2
import csv
import gzip
import io
import lzma
import re
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from marginlab._errors import InputError
from marginlab.readers.tables import delimited, grid
from tests.reading.samples import cifar, idx, npz, parquet, picture, read_quietly, rows, xlsx

seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)

floats = st.floats(width=32, allow_nan=False, allow_infinity=False, allow_subnormal=False)
matrices = arrays(np.float32, st.tuples(st.integers(1, 6), st.integers(1, 4)), elements=floats)
packings = st.sampled_from([bytes, gzip.compress, bz2.compress, lzma.compress])
line_ends = st.sampled_from(["\n", "\r\n", "\r"])
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
# A lone accent is too little to tell one code page from another.
NAMED = {"cp1252": "cp1252"}
whole_numbers = st.integers(-5, 1000)
awkward_words = st.from_regex(r"w[a-zé,;|:#\"']{0,5}( [a-z])?z", fullmatch=True)


@st.composite
def labelled(draw, features=matrices, labels=(whole_numbers, awkward_words)):
    X = draw(features)
    return X, draw(st.lists(draw(st.sampled_from(labels)), min_size=len(X), max_size=len(X)))


def images(channels, sides):
    return arrays(np.uint8, st.tuples(st.integers(1, 3), channels, sides, sides))


@contextmanager
def in_small_blocks():
    """So that Arrow parses all rows but the first three, as it does in a long file."""
    with mock.patch.object(grid, "SAMPLE_ROWS", 4), mock.patch.object(delimited, "_SAMPLE_BYTES", 1):
        yield


def check(files, X, y, name="data", **options):
    with tempfile.TemporaryDirectory() as folder:
        for file, content in files.items():
            Path(folder, file).parent.mkdir(exist_ok=True)
            Path(folder, file).write_bytes(content)
        data = read_quietly(Path(folder, name), **options)
        again = read_quietly(Path(folder, name), like=data, **options)
    assert rows(data) == rows(again) == X.tolist()
    assert data.y.tolist() == again.y.tolist() == y


def cells(X, y, label_at, spell=float):
    table = [[f"f{column}" for column in range(X.shape[1])], *([*map(spell, row)] for row in X)]
    for row, label in zip(table, ["label", *y], strict=True):
        row.insert(label_at, label)
    return table


@pytest.mark.slow
@seeded
@given(
    labelled(),
    st.integers(0, 4),
    st.sampled_from([",.", "\t.", "|.", ";.", ";,", "\t,"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_ends,
    encodings,
    packings,
)
def test_separated_text(data, label_at, marks, quoting, line_end, encoding, pack):
    text = io.StringIO()
    table = cells(*data, label_at, lambda value: f"{value:#.9g}".replace(".", marks[1]))
    csv.writer(text, delimiter=marks[0], quoting=quoting, lineterminator=line_end).writerows(table)
    content = {"data": pack(text.getvalue().encode(encoding))}
    check(content, *data, encoding=NAMED.get(encoding))
    with in_small_blocks():
        check(content, *data, encoding=NAMED.get(encoding))


def first_value(cell, neighbour, gap):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "data")).write_text(f"a;b;label\n{cell};{neighbour};0\n7;1;0\n{gap};1;0\n")
        return read_quietly(path).X[0, 0]


# Arrow does not know the second mark of a gap, so that column is read cell by cell.
gaps = st.sampled_from(["NA", "Null"])


@pytest.mark.slow
@settings(seeded, max_examples=150)
@given(
    st.from_regex(
        r" ?[+-]?((0|[1-9][0-9]{0,3})(\.[0-9]{0,4})?|\.[0-9]{1,4})([eE][+-]?[0-9])? ?", fullmatch=True
    ),
    st.sampled_from(".,"),
    gaps,
)
def test_the_fast_and_the_careful_reader_give_a_numbers_value(number, mark, gap):
    assert first_value(number.replace(".", mark), f"0{mark}5", gap) == np.float32(float(number))


@seeded
@given(st.from_regex(r"[1-9](e|e\+|[+-]{2}[1-9]|[.,]{2}[1-9]| [1-9]|e[1-9]\.[1-9])", fullmatch=True), gaps)
def test_the_fast_and_the_careful_reader_name_what_is_no_number(cell, gap):
    with pytest.raises(InputError, match=f"line 2: '{re.escape(cell)}' in the column 'a' is not a number"):
        first_value(cell, "0.5", gap)


@seeded
@given(labelled(), st.sampled_from("'\""), st.booleans(), line_ends)
def test_arff(data, quote, sparse, line_end):
    X, y = data
    labels = [quote + re.sub(r"(['\"])", r"\\\1", str(label)) + quote for label in y]
    lines = ["@relation r", *(f"@attribute f{at} numeric" for at in range(X.shape[1]))]
    lines += [f"@attribute kind {{{','.join(labels)}}}", "@data"]
    for row, label in zip(X, labels, strict=True):
        values = [*(f"{value:.9g}" for value in row), label]
        pairs = ", ".join(f"{at} {value}" for at, value in enumerate(values) if value != "0")
        lines.append(f"{{{pairs}}}" if sparse else ",".join(values))
    check({"data": line_end.join(lines).encode()}, X, y)


@pytest.mark.slow
@seeded
@given(labelled(), st.integers(0, 4))
def test_xlsx(data, label_at):
    check({"data": xlsx(cells(*data, label_at))}, *data)


@seeded
@given(labelled(), packings)
def test_parquet_and_npz(data, pack):
    X, y = data
    check({"data": pack(parquet({"label": y} | {f"f{at}": column for at, column in enumerate(X.T)}))}, X, y)
    check({"data": pack(npz(X=X, y=y))}, X, y)


@seeded
@given(
    labelled(labels=(whole_numbers, st.sampled_from(["cat", "bébé"]))),
    st.integers(0, 1),
    st.randoms(),
    line_ends,
    encodings,
    packings,
)
def test_libsvm(data, base, random, line_end, encoding, pack):
    X, y = data
    text = ""
    for number, (row, label) in enumerate(zip(X, y, strict=True)):
        # The first row is written in full, to fix the base and the width.
        pairs = [f"{at}:{value:.9g}" for at, value in enumerate(row, base) if value or not number]
        random.shuffle(pairs)
        text += " ".join([str(label), *pairs]) + line_end
    check({"data": pack(text.encode(encoding))}, X, y, encoding=NAMED.get(encoding))


@seeded
@given(labelled(images(st.just(1), st.integers(12, 20)), [st.integers(0, 255)]), packings)
def test_idx(data, pack):
    X, y = data
    check({"images-idx3": pack(idx(X[:, 0])), "labels-idx1": pack(idx(y))}, X, y, "images-idx3")


@seeded
@given(labelled(images(st.just(3), st.just(32)), [st.integers(0, 9)]), packings)
def test_cifar(data, pack):
    check({"data": pack(cifar(*data))}, *data)


@seeded
@given(
    labelled(images(st.sampled_from([1, 3]), st.integers(12, 20)), [awkward_words]),
    st.sampled_from(["png", "bmp", "tiff"]),
)
def test_image_folders(data, format):
    X, y = data[0], sorted(data[1])
    files = {
        f"{label}/{number}.{format}": picture(image.transpose(1, 2, 0).squeeze(), format)
        for number, (image, label) in enumerate(zip(X, y, strict=True))
    }
    check(files, X, y, ".")
