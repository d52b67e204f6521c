import bz2
import datetime
import decimal
import gzip
import lzma
import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from marginlab.datasets import read
from tests.reading.samples import noted, parquet, read_quietly, refusal, rows, xlsx, zipped

CLEAN = "size,weight,town,label\n1.5,1200.25,Orléans,yes\n-2,3,Nice,no\n4,0.5,Orléans,no\n"
ROWS = [[1.5, 1200.25, 1, 0], [-2, 3, 0, 1], [4, 0.5, 1, 0]]
CELLS = [
    ["size", "weight", "town", "label"],
    [1.5, 1200.25, "Orléans", "yes"],
    [-2, 3, "Nice", "no"],
    [4, 0.5, "Orléans", "no"],
]
HEADER, *BODY = CLEAN.splitlines(keepends=True)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "clean": CLEAN,
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16")},
    "utf-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "decomposed accent": CLEAN.replace("Orléans", unicodedata.normalize("NFD", "Orléans"), 1),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "ctrl-z": CLEAN + "\x1a",
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "currency": CLEAN.replace("1200.25", "$1200.25"),
    "percent": CLEAN.replace("0.5", "50%"),
    "signs and exponents": CLEAN.replace("-2", "−2").replace("1.5", "+15E-1"),
    "separator hint": "sep=;\n" + GERMAN,
    "title": "Survey, spring 2024\n\n" + CLEAN,
    "padded title": "Survey;;;\n;;;\n" + GERMAN,
    "export details": "Exported,2024-01-31\nRows,3\n" + CLEAN,
    "group names": "measures,measures,other,other\n" + CLEAN,
    "comments": "# a, b, c, d\n" + HEADER + BODY[0] + "#checked\n" + "".join(BODY[1:]),
    "header as a comment": "# " + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "quotes": "".join(" , ".join(f'"{cell}"' for cell in row) + "\n" for row in CELLS),
    "single quotes": "".join(", ".join(map(repr, row)) + "\n" for row in CELLS),
    "arff": "@relation r\n@attribute size real\n@attribute weight real\n@attribute town string\n"
    "@attribute label {yes,no}\n@data\n" + "".join(BODY),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "header case": HEADER.upper() + "".join(BODY),
    "value case": CLEAN.replace("Orléans,no", "ORLÉANS,no"),
    "a point after a value": CLEAN.replace("Orléans,no", "Orléans.,no."),
    "xlsx with a cover sheet": xlsx([["Survey", "2024"], ["Labels"]], CELLS),
    "full-width digits": CLEAN.replace("1.5", "１．５"),
    "joined files": HEADER + BODY[0] + "\ufeff" + HEADER + "".join(BODY[1:]),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode("utf-16")),
    "zip": zipped({"a/data.csv": CLEAN, "__MACOSX/a/._data.csv": "junk"}),
    "xlsx": xlsx(CELLS),
    "xlsx with margins": xlsx([], [["Survey"], [], *([None, *row] for row in CELLS)]),
    "xlsx of text": xlsx([line.split(";") for line in GERMAN.splitlines()]),
    "parquet": parquet({name: values for name, *values in zip(*CELLS, strict=True)}),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("as_test_set", [False, True])
def test_files_as_people_save_them(write, content, as_test_set):
    data = read_quietly(write(content), like=read(write(CLEAN, "train")) if as_test_set else None)
    assert (rows(data), data.y.tolist()) == (ROWS, ["yes", "no", "no"])
    assert data.X.dtype == np.float32


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1251", ["Хороший результат", "Плохая погода"]),
        ("cp932", ["これは良い結果です", "天気が悪いです"]),
        ("cp1252", ["Größe", "Été"]),
        ("cp1250", ["dobře", "špatně"]),
        ("utf-16-le", ["yes", "no"]),
        ("utf-32-be", ["yes", "no"]),
    ],
)
def test_no_encoding_is_guessed(write, encoding, labels):
    path = write(f"a,label\n1,{labels[0]}\n2,{labels[1]}\n".encode(encoding))
    assert re.search(r"line [12]: .*Save it as UTF-8.*--encoding \w", refusal(path))
    assert read(path, encoding=encoding).y.tolist() == labels


def test_the_user_may_name_the_encoding(write):
    path = write("a,label\n1,Łódź\n".encode("cp1250"))
    data = read(path, encoding="cp1250")
    assert data.y.tolist() == ["Łódź"] and not noted(data, "warning")
    assert "line 2: this is not UTF-8 text" in refusal(path, encoding="utf-8")
    for name in ("polish", "hex", ""):
        with pytest.raises(ValueError, match="is not an encoding"):
            read(path, encoding=name)


def test_the_first_accent_may_come_late(write):
    text = "a,label\n" + "1,no\n" * 60_000 + "2,très élevé\n"
    assert read(write(text)).y[-1] == "très élevé"
    assert "line 60002: this is not UTF-8" in refusal(write(text.encode("cp1252")))


@pytest.mark.parametrize("name", ["BMI", "MZ", "ID3"])
def test_a_header_is_no_binary_signature(write, name):
    assert read(write(f"{name},label\n1,BMW Coupé\n")).y.tolist() == ["BMW Coupé"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("".encode("utf-16"), "no rows"),
        ("\n , \n", "no rows"),
        (HEADER, "no rows"),
        (CLEAN + "1,2,Nice\n", "line 5: found 3 cells"),
        (CLEAN + "1,5,2,Nice,no\n", "line 5: found 5 cells"),
        (CLEAN + '1,2,Nice,"no\n3,4,Nice,no\n', "line 5: a quoted cell"),
        (CLEAN + "1,2,Nice,\n", "line 5: the label is empty"),
        (CLEAN + "Total,1203.75,,no\n", "line 5: 'Total' starts a row of totals"),
        (CLEAN.replace("-2", "about 2"), "line 3: 'about 2' in the column 'size' is not a number"),
        (CLEAN.replace("-2", "10²"), "line 3: '10²'"),
        (CLEAN.replace("-2", "1_0"), "line 3: '1_0'"),
        (CLEAN.replace("-2", "#DIV/0!"), "line 3: '#DIV/0!'"),
        (CLEAN.replace("-2", "inf"), "line 3: 'inf' in the column 'size' is infinite"),
        (CLEAN.replace("-2", "1e39"), "line 3: '1e39'"),
        (CLEAN.replace("-2", "€2").replace("1.5", "$1.5"), "mixes currencies"),
        (HEADER + "cm,kg,name,answer\n" + "".join(BODY), "line 2: 'cm'"),
        (CLEAN.replace("weight", "size"), "columns 1 and 2 are both named 'size'"),
        (
            (CLEAN + "1,2,Nice,no\n" * 5000).encode() + "1,2,Nîmes,no\n".encode("cp1252"),
            "line 5005: this is not UTF-8 text",
        ),
        (CLEAN.encode("utf-16")[:-1], "is not UTF-16"),
        ("a;label\n1.234;yes\n7;no\n", "line 2: '1.234' in the column 'a' is ambiguous"),
        ("a,label\n01/02/2024,yes\n03/04/2024,no\n", "line 2: '01/02/2024' in the column 'a' is ambiguous"),
        ("a,label\n1,1\n2,NA\n3,0\n", "line 3: the label is 'NA'"),
        ("label\nyes\nno\n", "no column to learn from"),
        ("a,b\n1,2\n", "Name one of 'a', 'b' with --label"),
        ("x,y\n1,2\n", "which column is the label?"),
        ("class,a,target\n1,2,3\n", "Name one of 'class', 'target'"),
        (xlsx([*CELLS, [1, "2..5", "Nice", "no"]]), "row 5: '2..5'"),
        (parquet({"a": [[1], [2]], "label": [0, 1]}), "'a' holds lists"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_is_broken_or_ambiguous_is_refused(write, content, cause):
    assert cause in refusal(write(content))


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("a;b;label\n1.234;0,5;1\n", 1234),
        ("a;b;label\n1.234;0.5;1\n", 1.234),
        ("a;b;label\n1,234;0,5;1\n", 1.234),
        ("a;label\n1.234;1\n1.234.567;0\n", 1234),
        ('a,label\n"1,234",1\n', 1234),
        ("a,label\n1.234,1\n", 1.234),
        ("a;label\n1,234E+01;1\n", 12.34),
        ("a;b;label\n1.234 ;0,5;1\n", 1234),
        ("a\tlabel\n1.234\t1\n", 1.234),
        (xlsx([["a", "b", "label"], [1.234, "0,5", 1]]), 1.234),
        ("a,label\n1970-01-03 12:00,1\n", 2.5),
        ("a,label\n02/01/1970,1\n31/01/1970,0\n", 1),
        ("a,label\n02/01/1970,1\n01/31/1970,0\n", 31),
        ("a,label\n02.01.1970,1\n", 1),
        ("a,label\n2 Feb 1970,1\n", 32),
        (xlsx([["a", "label"], [datetime.datetime(1970, 1, 3, 6), 1]]), 2.25),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_cells_settle_what_one_leaves_open(write, content, first):
    assert read(write(content)).X[0, 0] == np.float32(first)


@pytest.mark.parametrize("moment", ["2024-01-31", "2024-01-31T10:00:07.25", "1066-10-14 09:30"])
def test_a_date_is_the_same_beside_dates_in_other_forms(write, moment):
    alone, beside = (
        read(write(f"a,label\n{moment},1\n{other},0\n")) for other in ("1970-01-02", "2 Jan 1970")
    )
    assert rows(alone) == rows(beside) and alone.X[1, 0] == 1


def test_the_training_file_settles_what_a_short_file_leaves_open(write):
    train = read(write("a;day;label\n0,5;31/01/1970;1\n", "train"))
    assert rows(read(write("a;day\n1.234;02/01/1970\n"), like=train)) == [[1234, 1]]


def test_a_comma_before_three_digits_is_never_guessed_between_tabs(write):
    assert "ambiguous" in refusal(write("a\tlabel\n1,234\t1\n"))


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        (["+1", "1.0", "-1", "1e0"], [1, 1, -1, 1]),
        (["10", "9", "2"], [10, 9, 2]),
        (["007", "010"], ["007", "010"]),
        (["0.5", "1.50", "1.5"], ["0.5", "1.50", "1.5"]),
        (["01", "1", "1.0"], ["01", "1", "1"]),
        (["Yes", " yes", "yes", "no"], ["yes", "yes", "yes", "no"]),
        (["a", "A", "Aa", "AA"], ["a", "A", "Aa", "AA"]),
        (["NA", "None", "EU"], ["NA", "None", "EU"]),
    ],
)
def test_labels(write, written, labels):
    data = read_quietly(write("a,label\n" + "".join(f"1,{label}\n" for label in written)))
    assert (data.y.tolist(), data.classes.tolist()) == (labels, sorted(set(labels)))


@pytest.mark.parametrize(
    ("header", "label"), [("Target,a", None), ("y,a", None), ("b,class", "B"), ("b,a", 1)]
)
def test_the_label_column_is_announced(write, header, label):
    data = read(write(f"{header}\n5,7\n"), label=label)
    assert (rows(data), data.y.tolist()) == ([[7]], [5])
    assert noted(data, f"the label is the column '{header.split(',')[0]}'")


@pytest.mark.parametrize(
    "text", ["1,2,cat\n3,4,dog\n", "Pets\n1,2,cat\n3,4,dog\n", "p,y,cat\np,n,dog\n", "1,,cat\n3,4,dog\n"]
)
def test_no_row_is_lost_without_a_header(write, text):
    assert read(write(text), label=3).y.tolist() == ["cat", "dog"]


def test_blank_rows_among_the_data_are_noted(write):
    data = read(write("a,label\n\n1,0\n,\n2,1\n\n"))
    assert noted(data, "passed over 1 blank line in the table, from line 4")


def test_a_class_may_share_its_columns_name(write):
    assert read(write("a,b,target\n1,2,target\n3,4,decoy\n")).y.tolist() == ["target", "decoy"]


def test_decimal_commas_in_a_lone_column_are_not_split(write):
    train = read(write("a,label\n1.5,5\n2,7\n", "train"))
    assert "line 2: found 2 cells" in refusal(write("a\n1,5\n2,5\n"), train)


def test_a_row_may_start_with_a_hash(write):
    data = read(write("colour,label\n#ff0000,1\n#00ff00,0\n"))
    assert data.feature_names == ["colour=#00ff00", "colour=#ff0000"]


def test_times_of_day_are_not_libsvm(write):
    assert read(write("label\ttime\ta\ncat\t12:30\t1\ndog\t13:00\t2\n")).y.tolist() == ["cat", "dog"]


def test_gaps_and_new_values_follow_the_training_set(write):
    train = read(write("a,b,label\n1,red,0\n2,red,1\n9,blue,1\nNA,,0\n", "train"))
    assert train.feature_names == ["a", "b=red", "b=blue", "b is empty"]
    assert rows(train)[3] == [2, 0, 0, 1] and noted(train, "filled 1 empty cell in 'a'")
    with pytest.warns(UserWarning, match="'green' in 'b'"):
        test = read(write("a,b\n,blue\n10,green\n20,\n"), like=train)
    assert rows(test) == [[2, 0, 1, 0], [10, 0, 0, 0], [20, 0, 0, 1]]
    assert test.y is None and test.classes.tolist() == [0, 1]


def test_columns_are_matched_by_name(write):
    train = read(write(CLEAN, "train"))
    with pytest.warns(UserWarning, match="'note' was no column"):
        assert rows(read(write("Town,note,WEIGHT,size\nNice,hi,3,-2\n"), like=train)) == [ROWS[1]]
    assert "column 'weight' is missing" in refusal(write("size,town\n1,Nice\n"), train)


def test_columns_without_a_header_go_by_position(write):
    train = read(write("7,1,2\n8,3,4\n", "train"), label=1)
    assert rows(read(write("5,6\n"), like=train)) == [[5, 6]]
    assert read(write("8,5,6\n"), like=train).y.tolist() == [8]
    assert "there are 4 columns" in refusal(write("1,2,3,4\n"), train)


def test_labels_of_a_test_set(write):
    train = read(write("a,label\n1,cat\n2,dog\n", "train"))
    assert read(write("a,label\n1,DOG\n"), like=train).y.tolist() == ["dog"]
    assert read(write("a,label\n1,?\n2,\n"), like=train).y is None
    with pytest.warns(UserWarning, match="'eel' is no class"):
        test = read(write("a,label\n1,eel\n"), like=train)
    assert (test.y.tolist(), test.classes.tolist()) == (["eel"], ["cat", "dog"])
    with pytest.warns(UserWarning, match="1 row without one, first at line 3"):
        assert read(write("a,label\n1,cat\n2,\n"), like=train).y is None


def test_ids_names_and_empty_columns_are_left_out_with_a_note(write):
    frame = pd.DataFrame(
        {"PassengerId": range(30), "name": [f"n{i}" for i in range(30)], "paid": [5, 9] * 15}
    )
    data = read(
        write(frame.assign(blank=None, secret=1, label=[0, 1] * 15).to_csv(), "train"), ignore="secret"
    )
    assert data.feature_names == ["paid"]
    assert all(noted(data, f"'{name}'") for name in ("column 1", "PassengerId", "name", "blank", "secret"))
    assert rows(read(write("paid\n5\n"), like=data)) == [[5]]


def test_a_scale_with_words_is_text(write):
    data = read(write("doors,label\n" + "2,0\n3,1\n5more,1\n" * 2))
    assert data.feature_names == ["doors=2", "doors=3", "doors=5more"]


def test_further_sheets_are_not_passed_over_silently(write):
    with pytest.warns(UserWarning, match="and not 'Sheet1'"):
        assert rows(read(write(xlsx(CELLS, [["other"]])))) == ROWS


def test_parquet_types(write):
    columns = {
        "a": pa.array([1, None, 3], pa.int8()),
        "b": [decimal.Decimal("1.234")] * 3,
        "c": [True, False, True],
        "d": [datetime.date(1970, 1, 5)] * 3,
        "e": pa.array([0, 86_400, 0], pa.timestamp("s", "UTC")),
        "label": pa.array(["p", "q", "p"]).dictionary_encode(),
        "__index_level_0__": [5, 9, 2],
    }
    data = read(write(parquet(columns)))
    assert np.array_equal(data.X[1], np.float32([2, 1.234, 0, 1, 4, 1]))
    assert data.y.tolist() == ["p", "q", "p"]
