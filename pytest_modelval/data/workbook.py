"""Excel and OpenDocument workbooks."""

import io
import zipfile
from typing import Any

from pytest_modelval.data.cells import UNCOMPUTED_FORMULA
from pytest_modelval.data.compression import ExpansionBudget
from pytest_modelval.data.header import SEARCHED_ROWS, FileSettings, Row, find_header, naming
from pytest_modelval.data.parsing import from_rows
from pytest_modelval.data.table import Table
from pytest_modelval.data.xlsx_formulas import find_uncomputed_formulas
from pytest_modelval.records.predictions import label_text
from pytest_modelval.spec.problems import GateError, import_extra, listing


def read_workbook(content: bytes, file: FileSettings, budget: ExpansionBudget) -> Table:
    """Read the one sheet that holds the data."""
    calamine = import_extra("python_calamine", "excel", f"reading {file.name}")
    requested = file.options.sheet
    try:
        archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
        budget.spend(file.name, sum(member.file_size for member in archive.infolist()) if archive else 0)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [name for position, name in enumerate(book.sheet_names, 1) if requested in (None, name, position)]
        sheets = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False, preserve_errors=True) for name in names
        }
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise GateError(f"cannot read {file.name} as a workbook: {error}") from None
    if not sheets:
        raise GateError(f"{file.name} has no sheet `{requested}`", f"Its sheets are {listing(book.sheet_names)}.")

    def format_row(cells: list[Any]) -> list[str]:
        return [cell.value if type(cell) is calamine.CellError else label_text(cell) for cell in cells]

    skip = file.options.skip_rows
    heads = {
        name: [Row(at, at, format_row(cells)) for at, cells in enumerate(rows[skip:][:SEARCHED_ROWS], skip + 1)]
        for name, rows in sheets.items()
    }
    filled = [name for name, head in heads.items() if any(row.filled for row in head)]
    likely = [name for name in filled if file.anchor and naming(heads[name], file.anchor)] or filled or names[:1]
    if len(likely) > 1:
        raise GateError(f"{file.name} has data on the sheets {listing(likely)}", "Set `sheet` in [dataset.read].")
    header = find_header(heads[likely[0]], file)
    rows = sheets[likely[0]]
    for row_index, column_index in find_uncomputed_formulas(archive, likely[0]) if archive else ():
        if row_index < len(rows) and column_index < len(rows[row_index]):
            rows[row_index][column_index] = UNCOMPUTED_FORMULA
    body = enumerate(rows[header.last_line :], header.last_line + 1)
    return from_rows(((number, format_row(cells)) for number, cells in body), header, file, "row")
