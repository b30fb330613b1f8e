"""Finds the formulas of an xlsx sheet that were never calculated, which the workbook reader returns as blanks or 0."""

import io
import posixpath
import re
import zipfile
from functools import reduce
from xml.etree import ElementTree

_WORKBOOK = "xl/workbook.xml"
_FORMULA_TAG = re.compile(rb"<(?:\w+:)?f[ >/]")


def find_uncomputed_formulas(archive: zipfile.ZipFile, sheet_name: str) -> list[tuple[int, int]]:
    """Return the zero-based row and column of each such cell in the sheet `sheet_name`."""
    if _WORKBOOK not in archive.namelist():
        return []
    workbook = ElementTree.fromstring(archive.read(_WORKBOOK))
    sheet = archive.read(_find_sheet_path(archive, workbook, sheet_name))
    if not _FORMULA_TAG.search(sheet):
        return []
    values = _read_formula_values(sheet)
    # XlsxWriter stores 0 for every formula, and asks for a calculation on opening.
    requests_calculation = any(one.get("fullCalcOnLoad") in ("1", "true") for one in workbook.iterfind("{*}calcPr"))
    if requests_calculation and set(values.values()) <= {None, "0"}:
        return list(values)
    return [position for position, value in values.items() if value is None]


def _find_sheet_path(archive: zipfile.ZipFile, workbook: ElementTree.Element, sheet_name: str) -> str:
    sheet = next(one for one in workbook.iterfind("{*}sheets/{*}sheet") if one.get("name") == sheet_name)
    relation_id = next(value for key, value in sheet.items() if key.endswith("}id"))
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(one.attrib["Target"] for one in relations if one.get("Id") == relation_id)
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _read_formula_values(sheet: bytes) -> dict[tuple[int, int], str | None]:
    """Return each formula's stored value by position, or None where it has none."""
    values: dict[tuple[int, int], str | None] = {}
    row_index = -1
    for _, row in ElementTree.iterparse(io.BytesIO(sheet)):
        if row.tag.rpartition("}")[2] != "row":
            continue
        row_index = int(row.get("r", row_index + 2)) - 1
        column_index = -1
        for cell in row:
            letters = cell.get("r", "").rstrip("0123456789").encode()
            column_index = (
                reduce(lambda total, code: 26 * total + code - 64, letters, 0) - 1 if letters else column_index + 1
            )
            if cell.find("{*}f") is not None:
                text = cell.findtext("{*}v")
                is_empty_text = text == "" and cell.get("t") == "str"
                values[row_index, column_index] = "" if is_empty_text or cell.get("t") == "inlineStr" else text or None
        row.clear()
    return values
