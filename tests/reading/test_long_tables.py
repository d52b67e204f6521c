"""Below its first rows, a table is parsed by Arrow, and in the types that those rows suggest."""

from functools import partial

import numpy as np
import pytest

from marginlab.readers import blocks, delimited, grid, measures, text
from tests.reading.samples import noted, read_quietly, refusal

HEADER = "real,whole,word,label\n"
BODY = "".join(f"{row % 13 / 8},{row % 7},{'ab'[row % 2]}x,{row % 3}.5\n" for row in range(2000))


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1)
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
        ('1,2,"ax\n3,4,bx",0.5\n', 1),
        ("1,2,'a,x',0.5\n", 1),
    ],
)
def test_arrow_reads_what_the_csv_module_reads(write, monkeypatch, lines, added):
    path, parsed = write(around(lines)), []
    parse = blocks.BlockParser._read
    monkeypatch.setattr(
        blocks.BlockParser, "_read", lambda *given: parsed.append(parse(*given)) or parsed[-1]
    )
    fast = read_quietly(path)
    assert sum(len(table or ()) for table in parsed) > 5000
    monkeypatch.setattr(grid, "_SAMPLE_ROWS", 10**6)
    careful = read_quietly(path)
    assert len(fast.X) == 10_000 + added and np.array_equal(fast.X, careful.X)
    assert (fast.y.tolist(), fast.feature_names, fast.notes) == (
        careful.y.tolist(),
        careful.feature_names,
        careful.notes,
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
        (f"1,2,{'x' * 140_000},0.5\n", "a cell is longer than the limit"),
    ],
    ids=range(7),
)
def test_a_fault_far_down_is_named_with_its_line(write, lines, cause):
    assert f"line 6003: {cause}" in refusal(write("\n" + around(lines)))


def test_the_last_line_is_checked_too(write):
    assert "line 2002: a quoted cell" in refusal(write(HEADER + BODY + '1,2,ax,"0.5\n'))
    assert "line 2002: 'Total' starts" in refusal(write(HEADER + BODY + "Total,2,,0.5\n"))
    assert noted(read_quietly(write(around("\n"))), "1 blank line in the table, from line 6002")


def test_a_point_that_the_first_rows_prove_settles_other_columns(write):
    assert read_quietly(write("a;b;label\n" + "0.5;1.234;1\n" * 500)).X[-1, 1] == np.float32(1.234)


@pytest.mark.parametrize("count", [1, 2, 999, 1000, 5000, 5001])
@pytest.mark.parametrize("shape", ["scattered", "tied", "sorted", "in step with the sample"])
def test_the_median_is_exact_however_the_values_lie(count, shape):
    values = np.random.default_rng(count).normal(size=count)
    values = {
        "scattered": values,
        "tied": values.round(),
        "sorted": np.sort(values),
        "in step with the sample": values + 10 * (np.arange(count) % 6),
    }[shape]
    values.flags.writeable = False
    column = measures.learn("x", "number", values)
    assert (column.median, column.span) == (np.median(values), (values.min(), values.max()))
