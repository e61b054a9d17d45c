"""A file as people save it gives the clean file's numbers, or a message that names the cause."""

import tracemalloc
import unicodedata

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from lavbridge import DataError
from lavbridge.cli.reading import read_data, sheets
from lavbridge.cli.reading.request import Request
from tests.support.r import r

CLEAN = pd.DataFrame(
    {"x": [1.5, np.nan, -0.25, 1234.125], "größe": [3.0, 4.0, 5.0, 6.0], "g": ["é", "b", "é", "b"]}
)
CSV = "id,x,größe,g\n1,1.5,3,é\n2,,4,b\n3,-0.25,5,é\n4,1234.125,6,b\n"
SEMICOLONS = CSV.replace(",", ";").replace(".", ",")


def read(path, **settings):
    return read_data(path, Request(("x", "größe"), ("g",), **settings))


def written(folder, content, name="data.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def assert_clean(frame):
    np.testing.assert_array_equal(frame[["x", "größe"]].to_numpy(float), CLEAN[["x", "größe"]])
    assert frame["g"].tolist() == CLEAN["g"].tolist()


SAME = {
    "plain": CSV,
    "semicolons with decimal commas": SEMICOLONS,
    "semicolons with decimal points": CSV.replace(",", ";"),
    "tabs": CSV.replace(",", "\t"),
    "tabs with decimal commas": SEMICOLONS.replace(";", "\t"),
    "aligned with spaces": CSV.replace(",,", ",NA,").replace(",", "   "),
    "quoted decimal commas": "\n".join(f'"{line}"' for line in SEMICOLONS.split()).replace(
        ";", '","'
    ),
    "byte-order mark": "\ufeff" + "\n".join(line.split(",", 1)[1] for line in CSV.split()),
    "UTF-16": CSV.replace(",", "\t").encode("utf-16"),
    "Windows line ends": CSV.replace("\n", "\r\n"),
    "old Mac line ends": CSV.replace("\n", "\r"),
    "decomposed accents": unicodedata.normalize("NFD", CSV),
    "title": "Wave 2, x; by g\n\n" + CSV,
    "title padded to the width": "Wave 2;;;\n;;;\n" + SEMICOLONS + ";;;\n",
    "Excel's sep line": "sep=;\n" + SEMICOLONS,
    "NA": CSV.replace(",,", ",NA,"),
    "dot": SEMICOLONS.replace(";;", ";.;"),
    "spaces": CSV.replace(",", " , "),
    "a delimiter ends each line": CSV.replace("\n", ",\n"),
    "thousands": SEMICOLONS.replace("1234", "1.234"),
    "minus sign": CSV.replace("-", "\u2212"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_text_as_people_save_it(tmp_path, content):
    assert_clean(read(written(tmp_path, content)))


REFUSED = {
    "Line 1 is not utf-8.*--encoding cp1252": CSV.encode("cp1252"),
    "column 'x', row 4: 'about 1' is not a number": CSV.replace("-0.25", "about 1"),
    "column 'x', row 6: '#DIV/0!'": "Title\n\n" + CSV.replace("-0.25", "#DIV/0!"),
    "both decimal points.*'-0.25'.*'1,5'": SEMICOLONS.replace("0,25", "0.25"),
    "'1.234' may have a decimal mark or a thousands": SEMICOLONS.replace("1234,125", "1.234"),
    "'1,234' may have a decimal mark or a thousands": CSV.replace("1234.125", '"1,234"'),
    "Row 2 has 5 cell.*header has 4": CSV.replace("1.5", "1,5"),
    "Row 5 has 2 cell": CSV[:-8],
    "R's row names": CSV.removeprefix("id,"),
    "Row 3 has a stray or unclosed quotation mark": CSV.replace("4,b", '4,"b'),
    "Row 6 begins with 'Total'": CSV + "Total,1235.375,18,\n",
    "Did you mean 'X'": CSV.replace("x", "X"),
    "2 columns named 'x'": CSV.replace("id", "x"),
    "It needs a header row": CSV.split("\n", 1)[1],
    "no rows under its header": CSV.split("\n")[0],
    "It is empty": "",
}


@pytest.mark.parametrize(("message", "content"), REFUSED.items(), ids=list(REFUSED))
def test_what_cannot_be_read_safely_is_named(tmp_path, message, content):
    with pytest.raises(DataError, match=f"data.csv: .*{message}"):
        read(written(tmp_path, content))


def test_flags_settle_what_the_file_leaves_open(tmp_path):
    assert_clean(read(written(tmp_path, CSV.encode("cp1252")), encoding="cp1252"))
    assert_clean(read(written(tmp_path, CSV.replace(",,", ",-99.0,")), na=("-99",)))
    assert_clean(read(written(tmp_path, CSV.replace(",,", ",refused,")), na=("refused",)))
    assert_clean(read(written(tmp_path, CSV.replace(",", ":")), delimiter=":"))
    path = written(tmp_path, "x;größe;g\n1.234;2;a\n")
    assert read(path, decimal=".")["x"].tolist() == [1.234]
    assert read(path, decimal=",")["x"].tolist() == [1234]


def test_numbers_are_read_to_the_last_bit(tmp_path):
    numbers = pd.DataFrame({"x": np.random.default_rng(1).lognormal(0, 20, 500)})
    numbers.to_csv(tmp_path / "data.csv", index=False)
    assert read_data(tmp_path / "data.csv", Request(("x",)))["x"].tolist() == numbers["x"].tolist()


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ("1 2 10", [1, 2, 10]),
        ("1 01 1.0", ["1", "01", "1.0"]),
        ("Low Average Average", ["Low", "Average", "Average"]),
        ("None null NA", ["None", "null", None]),
    ],
)
def test_distinct_labels_stay_distinct(tmp_path, cells, labels):
    path = written(tmp_path, "g,x,größe\n" + "".join(f"{cell},1,2\n" for cell in cells.split()))
    assert read(path)["g"].tolist() == labels


def test_excel_finds_the_sheet_and_the_table(tmp_path):
    path = tmp_path / "data.XLSX"
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"About": ["x is a score"]}).to_excel(book, sheet_name="Notes")
        CLEAN.to_excel(book, sheet_name="Wave 1", startrow=2, startcol=1, na_rep="NA")
    assert_clean(read(path))
    assert read(path).index.tolist() == [4, 5, 6, 7]
    with pd.ExcelWriter(path, engine="openpyxl", mode="a") as book:
        CLEAN[::-1].to_excel(book, sheet_name="Wave 2")
    with pytest.raises(DataError, match=r"Wave 1, Wave 2 all have.*--sheet"):
        read(path)
    assert_clean(read(path, sheet="Wave 2")[::-1])


def test_a_number_that_excel_made_a_date_is_refused(tmp_path):
    dated = CLEAN.assign(x=[1.5, 2, pd.Timestamp("2024-05-01"), 3])
    dated.to_excel(tmp_path / "data.xlsx", index=False)
    with pytest.raises(DataError, match=r"column 'x', row 4: datetime.* is not a number"):
        read(tmp_path / "data.xlsx")


def test_spss_and_stata_missing_codes_and_value_labels(tmp_path):
    coded = CLEAN.assign(g=[1, 2, 1, 2])
    labels = {"variable_value_labels": {"g": {1: "é", 2: "b"}, "größe": {3: "small"}}}
    spss, stata = tmp_path / "data.sav", tmp_path / "data.dta"
    pyreadstat.write_sav(coded.fillna(-99), spss, missing_ranges={"x": [-99]}, **labels)
    assert_clean(read(spss))
    extended = coded.assign(x=[1.5, "a", -0.25, 1234.125])
    pyreadstat.write_dta(extended, stata, missing_user_values={"x": ["a"]}, **labels)
    assert_clean(read(stata))


def test_parquet_keeps_an_index_column_and_an_order(tmp_path):
    CLEAN.set_index("g").to_parquet(tmp_path / "data.parquet")
    assert_clean(read(tmp_path / "data.parquet"))
    item = pd.Categorical(["low", "high", None, "low"], ["low", "high"], ordered=True)
    CLEAN.assign(x=item).to_parquet(tmp_path / "data.parquet")
    assert read(tmp_path / "data.parquet")["x"].array.equals(item)


def test_rds_columns_of_each_kind(tmp_path):
    path = tmp_path / "data.rds"
    code = """
        saveRDS(tibble::tibble(
          x = haven::labelled_spss(c(1.5, -99, -0.25, 1234.125), c(refused = -99), na_values = -99),
          "gr\u00f6\u00dfe" = factor(3:6, levels = 6:3),
          g = haven::labelled(c(1, 2, 1, 2), c("\u00e9" = 1, b = 2)),
          item = ordered(c("low", "high", NA, "low"), c("low", "high")),
          count = c(1L, NA, 3L, 4L), yes = c(TRUE, NA, FALSE, TRUE), unused = list(1, 2, 3, 4),
          day = as.Date("2024-05-01"), blank = NA_character_
        ), path)"""
    r(code, path=str(path))
    assert_clean(read(path))
    frame = read_data(path, Request(("item", "count", "yes"), ("day",)))
    assert frame["item"].cat.codes.tolist() == [0, 1, -1, 0] and frame["item"].cat.ordered
    np.testing.assert_array_equal(frame[["count", "yes"]].T, [[1, np.nan, 3, 4], [1, np.nan, 0, 1]])
    assert set(frame["day"]) == {"2024-05-01"}
    r("saveRDS(list(1), path)", path=str(path))
    with pytest.raises(DataError, match="object of class list"):
        read(path)


@pytest.mark.parametrize("suffix", ["xlsx", "sav", "dta", "parquet", "rds", "xls", "RData"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, suffix):
    with pytest.raises(DataError, match=r"damaged|no data frame|Save the data as"):
        read(written(tmp_path, CSV, f"data.{suffix}"))


@pytest.mark.parametrize("suffix", ["sav", "parquet"])
def test_a_misspelt_name_gets_a_suggestion_although_other_columns_are_not_read(tmp_path, suffix):
    path = tmp_path / f"data.{suffix}"
    (pyreadstat.write_sav if suffix == "sav" else pd.DataFrame.to_parquet)(CLEAN, path)
    with pytest.raises(DataError, match="Did you mean 'x'"):
        read_data(path, Request(("X",)))


def test_a_column_may_have_any_name(tmp_path):
    path = written(tmp_path, "self,other\n+1.,2\n.5e1,TRUE\n")
    frame = read_data(path, Request(("self", "other")))
    assert frame.to_dict("list") == {"self": [1, 5], "other": [2, 1]}


def test_a_wide_file_takes_little_more_memory_than_its_size(tmp_path):
    path = written(tmp_path, "x" + ",other" * 200 + "\n" + ("1.5" + ",2.25" * 200 + "\n") * 2000)
    tracemalloc.start()
    try:
        assert read_data(path, Request(("x",)))["x"].sum() == 3000
        assert tracemalloc.get_traced_memory()[1] < 4 * path.stat().st_size
    finally:
        tracemalloc.stop()


def test_numbers_read_in_batches_keep_their_rows_codes_and_checks(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "_ROWS_AT_ONCE", 4)
    path, request = tmp_path / "data.csv", Request(("x",), na=("-9.90",))
    path.write_text("id;x\n1;0,25\n2;\n3;-9,9\n4;1,125\n5;7\n6;-3,5\n")
    found = read_data(path, request)["x"]
    assert found.fillna(99).to_dict() == {2: 0.25, 3: 99, 4: 99, 5: 1.125, 6: 7, 7: -3.5}
    path.write_text("id;x\n1;0.25\n2;0.5\n3;0,75\n4;0,5\n")
    with pytest.raises(DataError, match="both decimal points"):
        read_data(path, request)
