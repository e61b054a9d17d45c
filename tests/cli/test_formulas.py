"""A workbook's cell that has no value is named, not taken for missing."""

from zipfile import ZipFile

import numpy as np
import pytest
from openpyxl import Workbook

from lavbridge import DataError
from lavbridge.cli.reading import read_data
from lavbridge.cli.reading.qmatrix import read_q
from lavbridge.cli.reading.request import Request

ROWS = [["Wave 1"], ["id", "x", "g"], ["p", 1, 1], ["q", 2, 1], ["r", 3, 2]]
NO_RESULT = "a formula whose result is not stored"
# The attributes and contents of a cell as programs write it, and whether they ask Excel to calculate.
WITHOUT_VALUE = {
    "openpyxl": ("><f>1+1</f><v/>", True, NO_RESULT),
    "openxlsx": ('t="str"><f>1+1</f>', False, NO_RESULT),
    "XlsxWriter": ("><f>1+1</f><v>0</v>", True, NO_RESULT),
    "an error": ('t="e"><f>1/0</f><v>#DIV/0!</v>', False, "the error #DIV/0!"),
    "a pasted error": ('t="e"><v>#REF!</v>', False, "the error #REF!"),
}


def workbook(folder, address, xml, stale=False, rows=ROWS):
    book, path = Workbook(), folder / "data.xlsx"
    sheet = book.create_sheet("Data")
    for row in rows:
        sheet.append(row)
    sheet[address] = 777
    book.calculation.fullCalcOnLoad = stale or None
    book.save(path)
    with ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with ZipFile(path, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text.replace('t="n"><v>777</v>', xml))
    return path


def read(path, **settings):
    return read_data(path, Request(("x",), ("g",), **settings))


@pytest.mark.parametrize(("xml", "stale", "problem"), WITHOUT_VALUE.values(), ids=WITHOUT_VALUE)
class TestACellWithoutAValue:
    @pytest.mark.parametrize("address", ["B4", "C4", "B2", "B6"])
    def test_is_named_in_a_variable_a_label_a_header_or_a_row_of_its_own(
        self, tmp_path, address, xml, stale, problem
    ):
        with pytest.raises(DataError, match=f"Cell {address} of sheet 'Data' has {problem}"):
            read(workbook(tmp_path, address, xml, stale))

    @pytest.mark.parametrize("address", ["A4", "A2", "B1", "D2"])
    def test_does_no_harm_elsewhere(self, tmp_path, address, xml, stale, problem):
        assert read(workbook(tmp_path, address, xml, stale))["x"].tolist() == [1, 2, 3]

    def test_is_named_in_a_q_matrix(self, tmp_path, xml, stale, problem):
        with pytest.raises(DataError, match=f"Cell B4 of sheet 'Data' has {problem}"):
            read_q(workbook(tmp_path, "B4", xml, stale), None, None)


@pytest.mark.parametrize(
    ("xml", "value"),
    [
        ("><f>1-1</f><v>0</v>", 0),
        ('t="str"><f>""</f><v></v>', np.nan),
        ('t="e"><f>NA()</f><v>#N/A</v>', np.nan),
        ('t="e"><v>#NULL!</v>', np.nan),
        ('t="e"><v>#DIV/0!</v>', np.nan),
    ],
)
def test_stored_results_and_declared_errors_are_read(tmp_path, xml, value):
    frame = read(workbook(tmp_path, "B4", xml), na=("#DIV/0!",))
    np.testing.assert_array_equal(frame["x"], [1, value, 3])


def test_an_array_formula_that_reaches_into_a_variable(tmp_path):
    with pytest.raises(DataError, match="Cell A6 "):
        read(workbook(tmp_path, "A6", '><f t="array" ref="A6:B6">A5:B5</f><v/>'))


def test_a_header_of_nothing_but_formulas(tmp_path):
    path = workbook(tmp_path, "A2", "><v>1</v>", rows=[['="x"', '="g"'], [1, 1]])
    with pytest.raises(DataError, match="Cell A1 "):
        read(path)


def merged(folder, cells, rows=ROWS):
    book, path = Workbook(), folder / "data.xlsx"
    for row in rows:
        book.active.append(row)
    for address in cells.split():
        book.active.merge_cells(address)
    book.save(path)
    return path


@pytest.mark.parametrize("cells", ["C3:C4", "B3:B5", "B4:C4"])
def test_merged_cells_in_a_variable_are_named(tmp_path, cells):
    with pytest.raises(DataError, match=f"Cells {cells} are merged"):
        read(merged(tmp_path, cells))
    with pytest.raises(DataError, match=f"Cells {cells} are merged"):
        read_q(merged(tmp_path, cells), None, None)


@pytest.mark.parametrize("cells", ["A1:C1", "A3:A5", "C3:D3", "A5:A6 B5:B6 C5:C6", "B8:B9"])
def test_merged_cells_that_hide_no_value_do_no_harm(tmp_path, cells):
    assert read(merged(tmp_path, cells))["x"].tolist() == [1, 2, 3]


def test_merged_blanks_are_missing(tmp_path):
    path = merged(tmp_path, "B6:B7", [*ROWS, ["s", None, 2], ["t", None, 2]])
    np.testing.assert_array_equal(read(path)["x"], [1, 2, 3, np.nan, np.nan])
