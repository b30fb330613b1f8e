"""Cells that two files, or two programs, write in different ways."""

import numpy as np
import openpyxl
import pytest
import xlsxwriter
from samples import DATA, LOGISTIC, LOSS, asserting, labelled

BATCH = DATA + '\ntest = "batch.csv"'
AUTO = LOGISTIC + '\npreprocess = "auto"'


def write_files(project, training, batch, suffixes=("csv", "csv")):
    """Write the column `c` of a training file and of a batch, and return the [dataset] table."""
    names = [f"{stem}.{suffix}" for stem, suffix in zip(("data", "batch"), suffixes, strict=True)]
    for name, values in zip(names, (training, batch), strict=True):
        rows = labelled(200, seed=len(name)).assign(c=np.resize(values, 200))
        rows.to_parquet(name) if name.endswith("parquet") else project.write(name, rows)
    return f'[dataset]\npath = "{names[0]}"\ntest = "{names[1]}"\ntarget = "y"'


RATES = np.array([0.1, 0.2, 0.3, 0.7])


@pytest.mark.parametrize(
    ("training", "batch", "suffixes"),
    [
        (RATES, RATES.astype("float32"), ("parquet", "parquet")),
        (RATES.astype("float32"), RATES, ("parquet", "csv")),
        (RATES, RATES.astype("float32").astype(float), ("csv", "csv")),
        (RATES, [f"{rate:.15g}" for rate in RATES.astype("float32")], ("csv", "csv")),
        ([True, False], [1, 0], ("csv", "csv")),
        ([1.0, 0.0], ["true", "false"], ("csv", "csv")),
        ([True, False], [1, 0], ("parquet", "csv")),
        ([1, 0], [True, False], ("parquet", "csv")),
        (RATES, ["0,1", "0,2", "0,3", "0,7"], ("csv", "csv")),
        (["1,234.5", "2.5"], ["1.234,5", "2,5"], ("csv", "csv")),
    ],
)
def test_two_representations_of_a_column_have_the_same_values(project, training, batch, suffixes):
    dataset = write_files(project, training, batch, suffixes)
    verdicts = project.run(dataset, '[thresholds]\n"psi[c]" = 0.1\n"unseen[c]" = 0')
    assert [verdict.value for verdict in verdicts] == [0, 0], verdicts


def test_float32_batch_with_new_values_still_drifts(project):
    dataset = write_files(project, RATES, (RATES + 1e-4).astype("float32"), ("parquet", "parquet"))
    assert project.value(dataset, asserting("unseen[c] <= 0")) == 0.25


def test_points_beside_decimal_commas_are_not_read_as_thousands(project):
    dataset = write_files(project, ["1.234", "2.345"], ["1,2", "2,3"])
    assert "`1.234` in column `c` may be a fraction or thousands" in project.error(dataset, LOGISTIC, LOSS)


def test_boolean_target_matches_zero_and_one_in_the_test_file(project):
    project.write("data.csv", labelled(labels=(False, True)))
    values = []
    for labels in ((False, True), (0, 1)):
        project.write("batch.csv", labelled(labels=labels, seed=1))
        values.append(project.value(BATCH, LOGISTIC, LOSS))
    assert values[0] == values[1]


@pytest.mark.parametrize("training", [["01000", "03000"], ["10000", "30000", "01000"], ["01000", "NA", "03000"]])
def test_codes_with_leading_zeros_are_categories_for_checks_and_numbers_for_models(project, training):
    dataset = write_files(project, training, ["01000", "02000", "01000", "01000"])
    unseen, loss = project.run(dataset, AUTO, '[thresholds]\n"unseen[c]" = 0\nlog_loss = 9')
    assert unseen.value == 0.25
    assert loss.value == project.value(dataset, AUTO, LOSS)


def test_leading_zero_far_down_a_file_makes_its_column_codes(project):
    dataset = write_files(project, ["10000", "30000"] * 99 + ["30000", "01000"], ["20000"])
    assert project.value(dataset, asserting("unseen[c] <= 0")) == 1


@pytest.mark.parametrize(
    ("training", "batch", "keys", "expected"),
    [
        (["a", "b"], ["a", "NULL"], "", 0.5),
        (["a", "b"], ["a", "NA"], "", 0.5),
        (["a", "b"], ["a", "None"], "", 0.5),
        (["a", "NULL"], ["a", "NULL"], "", 0.5),
        (["ZA", "NA"], ["ZA", "NA"], "", 0),
        (["a", "b"], ["a", "NULL"], 'read.text = ["c"]', 0),
    ],
)
def test_missing_markers_in_text_count_as_missing(project, training, batch, keys, expected):
    missing, unseen = project.run(
        write_files(project, training, batch), keys, '[thresholds]\n"missing[c]" = 0.1\n"unseen[c]" = 0'
    )
    assert (missing.value, unseen.value) == (expected, 0 if batch[1] in training else 0.5)


def write_workbook(cell, column="x1"):
    rows = labelled(40).assign(note="fine")
    book = openpyxl.Workbook()
    book.active.title = "notes"
    sheet = book.create_sheet("rows")
    for row in [list(rows), *rows.to_numpy().tolist()]:
        sheet.append(row)
    sheet.cell(17, list(rows).index(column) + 1, cell)
    book.save("data.xlsx")
    return '[dataset]\npath = "data.xlsx"\ntarget = "y"'


@pytest.mark.parametrize("column", ["x1", "note", "y"])
@pytest.mark.parametrize(("cell", "problem"), [("#DIV/0!", "`#DIV/0!` in column"), ("=A17/0", "the formula in column")])
def test_spreadsheet_error_or_uncomputed_formula_names_its_cell(project, cell, problem, column):
    assert project.error(write_workbook(cell, column), AUTO, LOSS).startswith(f"data.xlsx row 17: {problem} `{column}`")


@pytest.mark.parametrize("keys", ['ignore = ["x1"]', 'read.missing = ["#DIV/0!"]'])
def test_spreadsheet_error_can_be_ignored_or_declared_missing(project, keys):
    assert project.one(write_workbook("#DIV/0!"), keys, AUTO, LOSS).outcome == "passed"


@pytest.mark.parametrize("has_values", [False, True])
def test_xlsxwriter_formula_needs_a_stored_value(project, has_values):
    rows = labelled(40)
    with xlsxwriter.Workbook("data.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, [*rows, "double"])
        for index, row in enumerate(rows.to_numpy().tolist(), 1):
            sheet.write_row(index, 0, row)
            sheet.write_formula(index, 4, f"=2*A{index + 1}", value=2 * row[0] if has_values else 0)
    verdict = project.one('[dataset]\npath = "data.xlsx"\ntarget = "y"', AUTO, LOSS)
    assert verdict.outcome == "passed" if has_values else "row 2: the formula in column `double`" in verdict.reason
