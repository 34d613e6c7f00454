"""Tables as people save them give one result, and what is doubtful is an error."""

import gzip

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from advrisk import InputError
from advrisk.io import read_table

HEADER = ["amount", "age", "city", "label"]
ROWS = [
    [1234.5, 31, "Köln, DE", "None"],
    [-0.25, 45, "NA", "fraud"],
    [1.23456789012e-07, 45, "NA", "None"],
    [17.0, 62, "Köln, DE", "fraud"],
]


def text(separator=",", end="\n", cell=str, header=HEADER):
    def field(value):
        written = value if isinstance(value, str) else cell(value)
        return f'"{written}"' if separator in written else written

    return "".join(separator.join(map(field, row)) + end for row in [header, *ROWS])


def comma(value):
    return str(value).replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


def assert_clean(table):
    assert [[*row, label] for row, label in zip(table.X.rows(), table.y, strict=True)] == ROWS


SPELLINGS = {
    "plain": text(),
    "tabs": text("\t"),
    "pipes": text("|"),
    "spaces": text(" "),
    "semicolons": text(";"),
    "decimal commas": text(";", cell=comma),
    "quoted decimal commas": text(cell=comma),
    "grouped thousands": text().replace("1234.5", '"1,234.5"'),
    "european thousands": text(";", cell=comma).replace("1234,5", "1.234,5"),
    "spaced thousands": text(";", cell=comma).replace("1234,5", "1\u202f234,5"),
    "currency": text().replace("1234.5", "$1234.5").replace("-0.25", "($0.25)"),
    "true minus": text().replace("-0.25", "\u22120.25"),
    "byte-order mark": "\ufeff" + text(),
    "windows": text(end="\r\n"),
    "old mac": text(end="\r"),
    "title": 'Claims, "final"\n\n' + text(),
    "padded title": "Claims;;;\nExported;2024;;\n;;;\n" + text(";"),
    "comments": "# made by a script\n# it's 5\" wide\n" + text(),
    "excel hint": "sep=;\n" + text(";"),
    "empty rows": text(end="\n\n") + ",,,\n  \n",
    "trailing separator": text(end=",\n"),
    "spaces after separators": text().replace(",", ", ").replace(",  DE", ", DE"),
    "label in capitals": text(header=[*HEADER[:3], " LABEL "]),
    "untidy labels": text()[:-6] + " Fraud \n",
    "remark below": text() + "\nSource: the claims office\n",
    "gzip": gzip.compress(text().encode()),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_table(read, spelling):
    assert_clean(read(SPELLINGS[spelling], label="label"))


def test_parquet_and_workbook_give_it_too(tmp_path):
    pl.DataFrame(ROWS, HEADER, orient="row").write_parquet(tmp_path / "data.parquet")
    assert_clean(read_table(tmp_path / "data.parquet"))
    with xlsxwriter.Workbook(tmp_path / "data.xlsx") as book:
        book.add_worksheet("About").write("A1", "Read me")
        sheet = book.add_worksheet("Claims")
        sheet.write("B2", "Claims")
        for line, row in zip([3, 4, 5, 7, 8], [HEADER, *ROWS], strict=True):
            sheet.write_row(line, 1, row)
    table = read_table(tmp_path / "data.xlsx")
    assert_clean(table)
    assert table.lines.tolist() == [5, 6, 8, 9]


def test_a_workbook_tells_numbers_from_numbers_typed_as_text(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "data.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["a", "b", "c", "y"])
        sheet.write_row("A2", ["1.234,5", "1.234", 1.234, 0])
    assert read_table(tmp_path / "data.xlsx").X.rows() == [(1234.5, 1234, 1.234)]


def test_two_labelled_sheets_need_a_choice(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "data.xlsx") as book:
        for number, name in enumerate(["train", "test"]):
            sheet = book.add_worksheet(name)
            sheet.write_column("A1", ["x", number])
            sheet.write_column("B1", ["y", 1])
    with pytest.raises(InputError, match="--sheet: 'train', 'test'"):
        read_table(tmp_path / "data.xlsx")
    assert read_table(tmp_path / "data.xlsx", sheet="Test").X["x"].to_list() == [1]


def test_files_joined_end_to_end(read):
    table = read(text() + text())
    assert len(table.y) == 8
    assert table.notes == ("Skipped the repeated header on line 6.",)


@pytest.mark.parametrize(
    ("last", "value"), [("1.5", 1.5), ("1e3", 1000), (" 7 ", 7), ('"2,000.5"', 2000.5)]
)
def test_a_late_cell_is_read_in_full(read, last, value):
    assert read("x,y\n" + "3,0\n" * 5000 + f"{last},1\n").X["x"][-1] == value


BAD = {
    "typo": ("x,y\n1,0\n2,1\n3o,0\n", r"'x' holds numbers, but line 4 has '3o'"),
    "late typo": ("x,y\n" + "1.5,0\n" * 5000 + "1..5,1\n", r"line 5002 has '1..5'"),
    "typo below a title": ("Title\n\nx,y\n1,0\n\n2,1\nl,0\n", r"line 7 has 'l'"),
    "units row": ("x,z,y\nkg,m,\n1,2,0\n2,3,1\n", r"line 2 has 'kg'"),
    "units": ("x,y\n" + "".join(f"{n % 6} kg,0\n" for n in range(40)), "a unit, such as '0 kg'"),
    "two marks": ("x;y\n1,5;0\n2,5;1\n3.5;1\n", "line 4 has '3.5', which does not fit"),
    "comma or thousands": ('x,y\n"1,234",0\n12,1\n', "'1,234' at line 2.*--decimal"),
    "point or thousands": ("x;y\n12;0\n1.234;1\n", "'1.234' at line 3.*--decimal"),
    "two currencies": ("x,y\n$1,0\n€2,1\n", "mixes units.*line 3"),
    "percent and plain": ("x,y\n5%,0\n0.5,1\n", "mixes units.*line 3"),
    "empty cell": ("x,z,y\n1,,0\n2,3,1\n", "line 2, column 'z'.*--missing"),
    "marker": ("x,y\n1,0\nN/A,1\n", "line 3, column 'x'"),
    "nan": ("x,y\n" + "1.5,0\n" * 500 + "NaN,1\n", "line 502, column 'x'"),
    "infinity": ("x,y\n" + "1.5,0\n" * 500 + "inf,1\n", "inf at line 502"),
    "no label": ("x,y\n1,0\n2,\n", "line 3, column 'y'"),
    "empty column": ("x,z,y\n1,,0\n2,,1\n", "'z' has no values.*--drop"),
    "long row": ("x,y\n1,0\n2,5,1\n3,1\n", "3 fields on line 3"),
    "header one short": ("x,y\n1,5,0\n2,6,1\n", "3 fields on line 2"),
    "stray quotes": ('x,c,y\n1,"a,0\n2,b,1\n3,c",1\n', "quote on line 2"),
    "repeated name": ("x,x,y\n1,2,0\n", "more than one column named 'x'"),
    "last quote": ('x;y\n0;1\n1;"', "line 3"),
    "pattern as a name": ("^a$,y\n1,0\n", "Rename it"),
    "no header": ("1,2,0\n3,4,1\n", "--no-header"),
    "no rows": ("x,y\n", "no rows"),
    "no features": ("y\n0\n1\n", "no feature columns"),
    "no usual label": ("a,b\n1,0\n", "--label: 'a', 'b'"),
    "empty": ("", "is empty"),
    "latin-1": ("x,c,y\n1,é,0\n".encode("latin-1"), "not UTF-8 text: line 2"),
    "late latin-1": (b"x,c,y\n" + b"1,e,0\n" * 999 + b"1,\xe9,0\n", "not UTF-8 text: line 1,001"),
    "utf-16": ("x,y\n1,0\n".encode("utf-16"), "not UTF-8"),
    "cut gzip": (gzip.compress(text().encode())[:-9], "damaged gzip"),
    "cut parquet": (b"PAR1 and no more", "not a Parquet"),
    "cut workbook": (b"PK\x03\x04 and no more", "not a workbook"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_doubtful_file_is_an_error_that_names_the_cause(read, case):
    content, message = BAD[case]
    with pytest.raises(InputError, match=message):
        read(content)


def test_the_decimal_mark_comes_from_the_option_or_from_other_columns(read):
    doubtful = "x;y\n1.234;0\n12;1\n"
    assert read(doubtful, decimal="point").X["x"][0] == 1.234
    assert read(doubtful, decimal="comma").X["x"][0] == 1234
    assert read("x;z;y\n1.234;0,5;0\n12;1;1\n").X["x"][0] == 1234
    assert read("x;z;y\n1,234;0,5;0\n12;1;1\n").X["x"][0] == 1.234
    assert read('x,z,y\n"1,234",0.5,0\n12,1,1\n').X["x"][0] == 1234


def test_percentages_are_fractions_as_in_a_workbook(read):
    table = read("x,y\n12.5%,0\n50 %,1\n")
    assert table.X["x"].to_list() == [0.125, 0.5]
    assert "5% is 0.05" in table.notes[0]


def test_missing_values_are_dropped_or_filled_on_request(read):
    content = "x,c,y\n1,a,0\n,a,1\n4,,1\n2,b,0\n"
    dropped = read(content, missing="drop")
    assert (dropped.X.rows(), dropped.lines.tolist()) == ([(1, "a"), (2, "b")], [2, 5])
    filled = read(content, missing="median")
    assert filled.X.rows()[1:3] == [(2, "a"), (4, "(empty)")]
    with pytest.raises(InputError, match="line 6, column 'y'"):
        read(content + "5,a,\n", missing="median")


def test_a_locked_column_may_hold_codes(read):
    table = read("zip,x,y\n10115,1,0\n10117,2,0\nSW1A,3,1\n", lock=["ZIP"])
    assert table.X["zip"].to_list() == ["10115", "10117", "SW1A"]


@pytest.mark.parametrize(
    "numbers",
    [
        np.arange(30),
        np.random.default_rng(0).permutation(30) + 1,
        np.delete(np.arange(1000, 1033), [3, 9, 20]),
        20240101 + np.arange(30) % 7,
    ],
    ids=["counter", "shuffled", "filtered", "days"],
)
def test_row_numbers_and_days_are_refused_unless_kept(read, numbers):
    content = "no,x,y\n" + "".join(f"{n},0.5,{n % 2}\n" for n in numbers)
    with pytest.raises(InputError, match=r"--drop 'no'.*--keep 'no'"):
        read(content)
    assert read(content, keep=["no"]).columns == ["no", "x"]
    assert read(content, drop=["no"]).columns == ["x"]


def test_labels_that_differ_only_in_case_can_stay_classes(read):
    assert read("x,y\n1,a\n2,A\n3,b\n").y.tolist() == ["a", "A", "b"]
    assert read("x,y\n1,AA\n2,Aa\n3,aa\n").y.tolist() == ["AA", "Aa", "aa"]
    assert read("x,y\n1,1.0\n2,0\n3, 1\n").y.tolist() == [1, 0, 1]


def test_the_most_common_spelling_wins(read):
    assert read("x,y\n1,YES\n2,no\n3,yes\n4,yes\n").y.tolist() == ["yes", "no", "yes", "yes"]


def test_a_word_among_numeric_labels_is_pointed_out(read):
    assert "'NA' as a class" in read("x,y\n1,0\n2,1\n3,NA\n").notes[0]


def test_parquet_columns_of_other_types_must_be_dropped(tmp_path):
    pl.DataFrame({"x": [1], "tags": [["a"]], "y": [0]}).write_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match="--drop 'tags'"):
        read_table(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet", drop="tags").columns == ["x"]


def test_a_large_file_reads_like_a_small_one(read):
    table = read(
        "Title\r\nx;c;y\r\n" + '1,5;"a; b";no\r\n' * 100_000 + "2;c;yes\r\n", name="a [1].csv"
    )
    assert (table.X.row(0), table.X.row(-1), table.y[-1]) == ((1.5, "a; b"), (2, "c"), "yes")
    assert table.lines[-1] == 100_003


def test_a_misspelt_column_suggests_the_right_one(read):
    with pytest.raises(InputError, match="Did you mean 'label'"):
        read("Title\n" + text(), label="lable")
    with pytest.raises(InputError, match="Did you mean 'amount'"):
        read(text(), drop=["age,amont"])


def test_a_table_without_a_header(read):
    table = read("1.5,2,a\n3.5,4,b\n", no_header=True, label="3")
    assert (table.X.rows(), table.y.tolist()) == ([(1.5, 2), (3.5, 4)], ["a", "b"])


def test_results_point_at_the_file_after_rows_are_left_out(read):
    content = "Title\nid,x,w,y\n007,1,2,a\n008,,1,a\n\n009,3,1,c\n010,4,5,b\n"
    table = read(content, drop=["id"], weight="w", missing="drop", classes=["a,b"])
    assert table.sample_weight.tolist() == [2, 5]
    located = table.locate(pl.DataFrame({"row": [0, 1], "partner": [1, -1]}), ["row", "partner"])
    assert located.columns == ["row", "line", "id", "partner", "partner_line", "partner_id"]
    assert located.rows() == [(0, 3, "007", 3, 7, "010"), (3, 7, "010", None, None, None)]
