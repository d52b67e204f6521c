"""Only its first rows decide a table's layout, and the rest must be read just as carefully."""

from functools import partial

import numpy as np
import pytest

from marginlab.readers import text
from marginlab.readers.tables import delimited
from tests.reading.samples import noted, read_quietly, refusal

HEADER = "real,whole,word,label\n"
BODY = "".join(f"{row % 13 / 8},{row % 7},{'ab'[row % 2]}x,{row % 3}.5\n" for row in range(2000))
TEN_ROWS = len("".join(BODY.splitlines(keepends=True)[:10]))


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "_SAMPLE_BYTES", 1)
    monkeypatch.setattr("marginlab.readers.formats._HEAD_BYTES", 1)
    monkeypatch.setattr(text, "utf8_lines", partial(text.utf8_lines, size=2**14))


def around(lines):
    return HEADER + BODY * 3 + lines + BODY * 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lines", "added"),
    [
        ("", 0),
        ("\n,,,\n", 0),
        ("# a, b, c, d\n" + HEADER, 0),
        ("NA,,ax,0.5\n", 1),
        ("Null,n.a.,ax,0.5\n", 1),
        ("1,2.5,ax,0.5\n", 1),
        ("1,3000000000,ax,0.5\n", 1),
        ("1,2,07:30,0.5\n", 1),
        ("50%,$3,ax,0.5\n", 1),
        ("1,007,ax,0.50\n", 1),
        ("1,2,NA,0.5,\n", 1),
        ('"1","2","a, ""x""",0.5\n', 1),
        (' 1 , 2 , "a,x" , 0.5\n', 1),
        ('1,2,"ax\n3,bx",0.5\n', 1),
        ("1,2,'a,x',0.5\n", 1),
    ],
)
def test_a_row_far_down_is_read_as_one_near_the_top(write, lines, added):
    far, near = (
        read_quietly(write(around(lines))),
        read_quietly(write(HEADER + BODY[:TEN_ROWS] + lines + (BODY * 5)[TEN_ROWS:])),
    )
    assert len(far.X) == 10_000 + added and far.feature_names == near.feature_names
    assert sorted(zip(far.X.tolist(), far.y, strict=True)) == sorted(
        zip(near.X.tolist(), near.y, strict=True)
    )


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("1.5.2,2,ax,0.5\n", "'1.5.2' in the column 'real' is not a number"),
        ("1,0x10,ax,0.5\n", "'0x10' in the column 'whole' is not a number"),
        ("inf,2,ax,0.5\n", "'inf' in the column 'real' is infinite"),
        ("1,2,ax\n", "found 3 cells"),
        ("1,2,ax,\n", "the label is empty"),
        ('1,2,ax,"0.5\n', "a quoted cell does not end"),
    ],
    ids=range(6),
)
def test_a_fault_far_down_is_named_with_its_line(write, lines, cause):
    assert f"line 6003: {cause}" in refusal(write("\n" + around(lines)))


def test_the_last_line_is_checked_too(write):
    assert "line 2002: a quoted cell" in refusal(write(HEADER + BODY + '1,2,ax,"0.5\n'))
    assert "line 2002: 'Total' starts" in refusal(write(HEADER + BODY + "Total,2,,0.5\n"))
    assert noted(read_quietly(write(around("\n"))), "1 blank line in the table, from line 6002")


def test_a_point_that_the_first_rows_prove_settles_other_columns(write):
    assert read_quietly(write("a;b;label\n" + "0.5;1.234;1\n" * 500)).X[-1, 1] == np.float32(1.234)
