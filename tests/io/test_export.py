import zipfile

import polars as pl
import pytest

from advrisk import InputError
from advrisk.io import write_table

WORDS = ["=1+1", "{=1+1}", "@SUM(A1)", " +x", "-1", "http://example.org", None]
FRAME = pl.DataFrame({"=name": WORDS, "n": [-1.5, 2, 3, 4, 5, 6, 1e-12], "flag": [True] * 7})


@pytest.mark.parametrize(
    ("name", "separator"), [("t.csv", ","), ("t.TSV", "\t"), ("t.csv.gz", ",")]
)
def test_text_files_defuse_formulas_and_leave_numbers(tmp_path, name, separator):
    write_table(FRAME, tmp_path / name)
    back = pl.read_csv(tmp_path / name, separator=separator)
    assert back["'=name"].to_list() == ["'=1+1", "{=1+1}", "'@SUM(A1)", "' +x", *WORDS[4:]]
    assert back["n"].equals(FRAME["n"])


def test_a_workbook_holds_text_as_text(tmp_path):
    write_table(FRAME, tmp_path / "t.xlsx")
    sheet = zipfile.ZipFile(tmp_path / "t.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet
    assert b"hyperlink" not in sheet
    assert pl.read_excel(tmp_path / "t.xlsx").equals(FRAME)


def test_parquet_is_unchanged_from_polars_or_pandas(tmp_path):
    pd = pytest.importorskip("pandas")
    for frame in (FRAME, pd.DataFrame(FRAME.to_dict(as_series=False))):
        write_table(frame, tmp_path / "t.parquet")
        assert pl.read_parquet(tmp_path / "t.parquet").equals(FRAME)


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    (tmp_path / "t.xlsx").write_text("old")
    with pytest.raises(InputError, match="Write CSV or Parquet"):
        write_table(pl.DataFrame({"n": range(1_048_576)}), tmp_path / "t.xlsx")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("t.xlsx", "old")]
