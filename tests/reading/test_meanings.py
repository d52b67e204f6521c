"""What a column means must survive its reading, in the training set and in later files."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from marginlab.datasets import read
from tests.reading.samples import noted, parquet, read_quietly, refusal, rows, xlsx


def column(*cells):
    """A table whose column `a` has these cells."""
    return "a;label\n" + "".join(f"{cell};{row % 2}\n" for row, cell in enumerate(cells))


def workbook_of_postcodes():
    book = openpyxl.load_workbook(io.BytesIO(xlsx([["a", "label"], *[[501, 0], [10115, 1]] * 2])))
    for cell in book.active["A"]:
        cell.number_format = "00000"
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "options", "first"),
    [
        (column("00501", 10115, "00501", 10115), {}, "00501"),
        (column(" 00501", 10115, "00501", 10115), {}, "00501"),
        (column(101, 10115, 101, 10115), {"categorical": "A"}, "101"),
        (column(101, 10115, 101, 10115), {"categorical": [1]}, "101"),
        (workbook_of_postcodes(), {}, "00501"),
        (parquet({"a": ["101", "10115"] * 2, "label": [0, 1] * 2}), {}, "101"),
        (pd.DataFrame({"a": pd.Categorical([101, 10115] * 2), "label": [0, 1] * 2}).to_parquet(), {}, "101"),
        (
            "@relation r\n@attribute a {101,10115}\n@attribute b {0,1}\n@data\n" + "101,0\n10115,1\n" * 2,
            {},
            "101",
        ),
    ],
    ids=["padded", "spaced", "named", "numbered", "xlsx", "parquet", "pandas", "arff"],
)
def test_codes_are_categories(write, content, options, first):
    data = read(write(content), **options)
    assert data.feature_names == [f"a={first}", "a=10115"] and rows(data) == [[1, 0], [0, 1]] * 2


def test_parquet_strings_may_spell_measurements(write):
    assert rows(read(write(parquet({"a": ["1.5", "2"] * 2, "label": [0, 1] * 2})))) == [[1.5], [2]] * 2


def test_codes_that_are_one_number_stay_apart(write):
    with pytest.warns(UserWarning, match="'1.1', '1.10' are taken as different values in 'a'"):
        assert rows(read(write(column("1.1", "1.10")), categorical="a")) == [[1, 0], [0, 1]]


@pytest.mark.parametrize("repeats", [10, 100])
@pytest.mark.parametrize("codes", [["1.1", "1.10", "1.2"], [f"411111111111111111{n}" for n in range(3)]])
def test_recurring_codes_that_a_number_would_merge_are_categories(write, codes, repeats):
    assert rows(read_quietly(write(column(*codes * repeats)))) == np.eye(3).tolist() * repeats


def test_zeros_that_only_fill_a_width_make_no_codes(write):
    assert rows(read(write(column(*["1.5", "2.25"] * 10, "1.50"))))[-1] == [1.5]
    times = np.random.default_rng(0).integers(0, 1000, 2000)
    assert read(write(column(*(f"{time:04}" for time in times)))).X[:, 0].tolist() == times.tolist()


def test_a_label_with_three_decimals_in_a_workbook_keeps_them(write):
    assert read(write(xlsx([["a", "label"], [1, 1.234], [2, 2.5]]))).y.tolist() == ["1.234", "2.5"]


def test_many_different_words_make_text_but_a_few_are_faults(write):
    numbers = [7, 8] * 20
    data = read_quietly(write(column(*numbers, *(f"K{n}" for n in range(8)))))
    assert "a=K3" in data.feature_names and noted(data, "'a' is taken as text")
    assert "line 42: 'K0'" in refusal(write(column(*numbers, "K0", "K1")))


@pytest.mark.parametrize(
    "spell", ["17000000{:02}".format, "2024-01-31 10:00:{:02}".format, "48.8566{:04}".format]
)
def test_close_values_stay_distinct(write, spell):
    train = read_quietly(write(column(*map(spell, range(60))), "train"))
    assert (np.diff(train.X[:, 0]) > 0).all()
    assert rows(read(write(column(spell(7))), like=train)) == [rows(train)[7]]


def test_values_that_float32_can_hold_are_not_shifted(write):
    assert rows(read(write(column(1_000_001, 1_000_002, 1_000_002)))) == [
        [1_000_001],
        [1_000_002],
        [1_000_002],
    ]


def test_blurred_libsvm_values_draw_a_warning(write):
    with pytest.warns(UserWarning, match="feature 2 varies so little"):
        read(write("".join(f"{row % 2} 1:{row}e8 2:{1_700_000_000 + row}\n" for row in range(60))))


def test_gaps_that_tell_the_class_are_a_feature(write):
    telling = read_quietly(write(column(*(f"{row / 9}" if row % 2 else "" for row in range(60)))))
    assert telling.feature_names == ["a", "a is empty"] and telling.X[:, 1].tolist() == [1, 0] * 30
    assert read(write(column(*(f"{row / 9}" if row % 3 else "" for row in range(60))))).feature_names == ["a"]
    notes = read_quietly(write(column(*(f"note {row}" if row % 2 else "" for row in range(60)))))
    assert notes.feature_names == ["a is empty"] and notes.X[:, 0].tolist() == [1, 0] * 30


@pytest.mark.parametrize("sentinel", ["-9999", "999", "-999.25", "32767", "1e+30"])
def test_a_stand_in_for_unknown_is_a_gap(write, sentinel):
    train = read(write(column(sentinel, sentinel, *[1.5, 7, 20] * 3), "train"))
    assert rows(train)[:2] == [[7], [7]] and noted(train, f"{sentinel} stands in 2 cells of 'a'")
    assert rows(read(write(column(2, 3, sentinel)), like=train)) == [[2], [3], [7]]


def test_percentages_may_lose_their_sign(write):
    train = read(write(column("5%", "90%"), "train"))
    assert read(write(column(40, 60)), like=train).X[:, 0] == pytest.approx([0.4, 0.6])


def test_nines_among_their_like_are_numbers(write):
    assert not noted(read(write(column(999, 500, 20))), "warning")


@pytest.mark.parametrize(
    ("trained", "later"),
    [
        (["yes", "no"], ["TRUE", "FALSE"]),
        (["True", "False"], [1, 0]),
        ([1, 0], ["Yes", "No"]),
        (["00501", "07397"], [501, "7397.0"]),
        (["New York", "Orléans"], ["new_york", "Orleans"]),
        (["M", "F"], ["m", "f"]),
        (["late", ""], ["Late", "NA"]),
        (["2024-01-31", "2024-02-01"], ["Jan 31, 2024", "2024/2/1 12:00 AM"]),
    ],
)
def test_a_later_file_may_spell_a_column_another_way(write, trained, later):
    train = read(write(column(*trained), "train"))
    data = read(write(column(*later)), like=train)
    assert rows(data) == rows(train) and rows(data)[0] != rows(data)[1]


def test_and_its_labels(write):
    train = read(write("a,label\n1,yes\n2,no\n", "train"))
    assert read(write("a,label\n1,TRUE\n2,FALSE\n"), like=train).y.tolist() == ["yes", "no"]


@pytest.mark.parametrize(
    ("trained", "later"),
    [
        (["male", "female"], ["M", "F"]),
        (["yes", "no"], [1, 2]),
        (["A+", "A-"], ["A"]),
        (["AA", "aa"], ["Aa"]),
        (["01", "001"], [1]),
    ],
)
def test_a_column_with_no_known_value_is_refused(write, trained, later):
    train = read_quietly(write(column(*trained * 10), "train"))
    assert "no value in 'a' is known" in refusal(write(column(*later * 20)), train)


@pytest.mark.parametrize(("trained", "later"), [([40, 60], [400, 600]), ([40, 60], [0.4, 0.6])])
def test_other_units_draw_a_warning(write, trained, later):
    with pytest.warns(UserWarning, match="Check that the units are the same"):
        read(write(column(*later)), like=read(write(column(*trained), "train")))


def test_a_gap_that_training_never_saw_is_filled(write):
    train = read(write(column("red", "red", "blue"), "train"))
    data = read(write(column("", "blue")), like=train)
    assert rows(data) == [[1, 0], [0, 1]] and noted(data, "filled 1 empty cell")
