import pytest

from marginlab.datasets import read
from tests.reading.samples import noted, refusal, rows

HEAD = """% A comment, with a comma
@RELATION 'pots and pans'

@attribute 'wall height'\tREAL  % in cm
@attribute glaze { 'matt, rough', "it's gloss" }
@attribute made date "yyyy-MM-dd"
@attribute kind{jug,bowl}
@data
"""


def test_quotes_comments_gaps_and_sparse_rows(write):
    body = "1.5, 'matt, rough', 1970-01-02, jug % cracked\n% lost\n?,'it\\'s gloss',\"1970-01-03\",bowl\n"
    data = read(write(HEAD + body + "{2 1970-01-04}\n{0 3, 1 ?, 2 '1970-01-05', 3 bowl}\n"))
    assert data.feature_names == [
        "wall height",
        "glaze=matt, rough",
        "glaze=it's gloss",
        "glaze is empty",
        "made",
    ]
    assert rows(data) == [[1.5, 1, 0, 0, 1], [1.5, 0, 1, 0, 2], [0, 1, 0, 0, 3], [3, 0, 0, 1, 4]]
    assert data.y.tolist() == ["jug", "bowl", "jug", "bowl"] and noted(data, "the label is the column 'kind'")


def test_semicolons_in_every_row_are_no_separators(write):
    assert read(write(HEAD + "2,'a;b',1970-01-01,jug\n")).feature_names[1] == "glaze=a;b"


def test_a_long_comment(write):
    assert rows(read(write("% a longer note\n" * 40_000 + HEAD + "2,x,1970-01-01,jug\n"))) == [[2, 1, 0]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEAD + "1,x,1970-01-01,jug\n1..5,x,1970-01-01,jug\n", "line 10: '1..5' in the column 'wall height'"),
        (HEAD + "1,x,jug\n", "line 9: found 3 cells"),
        (HEAD + "1,x,1970-01-01,?\n", "line 9: the label is empty"),
        (HEAD + "{7 1}\n", "line 9: expected {index value"),
        (HEAD.replace("REAL", "relational"), "line 4: expected an ARFF attribute"),
        (HEAD.removesuffix("@data\n"), "no @data line"),
        (HEAD, "no rows"),
    ],
    ids=range(7),
)
def test_faults_are_named(write, content, cause):
    assert cause in refusal(write(content))


def test_a_table_quoted_in_its_style(write):
    data = read(
        write("'a','town','label'\n1,'Nice, France','it\\'s'\n2,'s-Hertogenbosch,no\n3,\"x, 'y', z\",no\n")
    )
    assert data.feature_names == ["a", "town='s-Hertogenbosch", "town=Nice, France", "town=x, 'y', z"]
    assert data.y.tolist() == ["it's", "no", "no"]
