"""Files as people save them give the clean file's number, or a message that names the cause."""

import bz2
import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from samples import ACCURACY, DATA, GIVEN, LINEAR, LOGISTIC, LOSS, MSE, X, asserting, by_hand, labelled, measured

FRAME = labelled(60)
CLEAN = FRAME.to_csv(index=False)
LINES = CLEAN.splitlines(keepends=True)
EXPECTED = pytest.approx(-by_hand(FRAME, scoring="neg_log_loss"), abs=1e-12)


def edited(line, text):
    return "".join([*LINES[: line - 1], text + "\n", *LINES[line:]])


def zipped(text):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("inner.csv", text)
    return content.getvalue()


def workbook(**sheets):
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
    return content.getvalue()


ARFF = (
    "% a note\n@relation r\n"
    + "".join(f"@attribute '{name}' numeric\n" for name in X)
    + "@ATTRIBUTE y {no, yes}\n@data\n"
)
SAVED = {
    "windows": (
        "d.csv",
        "\ufeff" + CLEAN.upper().replace("YES", "yes").replace("NO", "no").replace("\n", "\r\n") + ",,,\r\n\r\n",
        "",
    ),
    "old mac": ("d.csv", CLEAN.replace("\n", "\r"), ""),
    "europe": ("d.csv", FRAME.to_csv(index=False, sep=";", decimal=","), ""),
    "semicolons": ("d.csv", FRAME.to_csv(index=False, sep=";"), ""),
    "tabs with decimal commas": ("d.tsv", FRAME.to_csv(index=False, sep="\t", decimal=","), ""),
    "pipes": ("d.txt", FRAME.to_csv(index=False, sep="|"), ""),
    "aligned": ("d.txt", FRAME.to_string(index=False), ""),
    "all quoted": ("d.csv", FRAME.to_csv(index=False, quoting=1), ""),
    "titles": ("d.csv", "Export of y,,,\ny\n\n" + CLEAN, ""),
    "separator hint": ("d.csv", "sep=;\n" + CLEAN.replace(",", ";"), ""),
    "blank rows": ("d.csv", "".join([*LINES[:9], "\n", ",,,\n", "  \n", *LINES[9:]]), ""),
    "one row of separators": ("d.csv", "".join([*LINES[:9], ",,,\n", *LINES[9:]]), ""),
    "padding": ("d.csv", CLEAN.replace(",", " , ").replace("\n", "  \n"), ""),
    "empty columns": ("d.csv", "".join(f",{line.strip()},,\n" for line in LINES), ""),
    "trailing separators on rows": ("d.csv", LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"), ""),
    "no final newline": ("d.csv", CLEAN.strip(), ""),
    "unicode minus": ("d.csv", CLEAN.replace("-", "−"), ""),
    "no header": ("d.data", "".join(LINES[1:]), 'read.names = ["x0", "x1", "x2", "y"]'),
    "names that repeat the header": ("d.csv", CLEAN, 'read.names = ["x0", "x1", "x2", "y"]'),
    "utf-16": ("d.txt", CLEAN.encode("utf-16"), 'read.encoding = "utf-16"'),
    "skipped rows": ("d.csv", "a,y\n1,2\n" + CLEAN, "read.skip_rows = 2"),
    "gzip": ("d.csv.gz", gzip.compress(CLEAN.encode()), ""),
    "bzip2": ("d.csv.bz2", bz2.compress(CLEAN.encode()), ""),
    "zip": ("d.zip", zipped(CLEAN), ""),
    "parquet": ("d.parquet", FRAME.to_parquet(), ""),
    "parquet with an index": ("d.parquet", FRAME.rename_axis("key").to_parquet(index=True), 'id = "key"'),
    "parquet with an unused index": ("d.parquet", FRAME.rename_axis("key").to_parquet(index=True), ""),
    "json lines": ("d.jsonl", FRAME.to_json(orient="records", lines=True) + "\n", ""),
    "json array": ("d.json", FRAME.to_json(orient="records"), ""),
    "json with numbers as text": ("d.jsonl", FRAME.astype(str).to_json(orient="records", lines=True), ""),
    "arff": ("d.arff", ARFF + "".join(LINES[1:]).replace("yes", "'yes'"), ""),
    "sparse arff": (
        "d.arff",
        ARFF + "".join(f"{{0 {a}, 1 {b}, 2 {c}{', 3 yes' * (y == 'yes')}}}\n" for a, b, c, y in FRAME.to_numpy()),
        "",
    ),
    "arff with comments": (
        "d.arff",
        ARFF.replace("yes}", "yes} % classes") + "".join(LINES[1:]).replace("no\n", "no % it's so\n"),
        "",
    ),
    "arff with tabs": ("d.arff", ARFF.replace(" ", "\t") + "".join(LINES[1:]).replace(",", "\t"), ""),
    "sparse arff with tabs": (
        "d.arff",
        ARFF + "".join(f"{{0\t{a},\t1\t{b},\t2\t{c},\t3\t{y}}} % row\n" for a, b, c, y in FRAME.to_numpy()),
        "",
    ),
    "compressed json array": ("d.json.gz", gzip.compress(FRAME.to_json(orient="records").encode()), ""),
    "parquet without a suffix": ("000000_0", FRAME.to_parquet(), ""),
    "r row names": ("d.txt", FRAME.rename(str).to_csv(sep=" ", index_label=False, quoting=2), ""),
    "r row names with commas": ("d.csv", FRAME.rename("car {}".format).to_csv(index_label=False), ""),
    "xlsx": ("d.xlsx", workbook(notes=pd.DataFrame({"about": ["nothing"]}), rows=FRAME), ""),
    "a named sheet": ("d.xlsx", workbook(other=labelled(seed=1), rows=FRAME), 'read.sheet = "rows"'),
}


def saved(project, name, content, options=""):
    project.write(name, content if isinstance(content, bytes) else content.encode())
    return f'[dataset]\npath = "{name}"\ntarget = "y"\n{options}'


@pytest.mark.parametrize("how", SAVED)
def test_the_same_rows_give_the_same_number(project, how):
    verdict = project.one(saved(project, *SAVED[how]), LOGISTIC, LOSS)
    assert (verdict.value, verdict.evidence.warnings) == (EXPECTED, [])


AMBIGUOUS = {
    "stray word": (
        edited(18, "pending,1,1,no"),
        "d.csv line 18: `pending` in column `x0` is not a number\nThe rest of the column holds numbers. Correct the "
        'cell, or in [dataset.read] set missing = ["pending"], or text = ["x0"] if the column is text.',
    ),
    "late stray word": (CLEAN + "1,n.a.,1,no\n", "d.csv line 62: `n.a.` in column `x1` is not a number"),
    "line numbers count blank rows": ("title\n\n" + edited(5, "\n\n1,1,oops,no"), "d.csv line 9: `oops`"),
    "short row": (edited(31, "1,2,no"), "d.csv line 31 has 3 cells, but there are 4 columns"),
    "long row": (edited(2, "1,2,3,4,no"), "d.csv line 2 has 5 cells, but there are 4 columns"),
    "long and short row": (edited(2, "1,2,3,4,no") + "1,2,no\n", "d.csv line 2 has 5 cells"),
    "short row and quoted comma": (edited(2, '1,2,3,"no,"') + "1,2,3\n", "d.csv line 62 has 3 cells"),
    "a name too few": ("x0,x1,y\n" + "".join(LINES[1:]), "d.csv line 2 has 4 cells, but there are 3 columns"),
    "repeated name": (edited(1, "x0,x1,x0,y"), "d.csv line 1 repeats the column name `x0`"),
    "repeated header": (CLEAN + CLEAN, "d.csv line 62 repeats the header"),
    "two spellings": (edited(7, "1,2,3,Yes"), "d.csv line 7: `Yes` and `yes` in `y` differ only in case"),
    "blank label": (edited(23, "1,2,3,"), 'd.csv line 23 has no value for the target `y`\nFill it in, or set missing_target = "drop"'),
    "legacy bytes": (edited(4, "1,2,3,né").encode("cp1252"), "d.csv line 4 is not valid in the encoding utf-8\nSet `encoding`"),
    "utf-16": (CLEAN.encode("utf-16-le"), "d.csv holds zero bytes"),
    "unclosed quote": (edited(9, '1,2,3,"no'), "d.csv line 9 opens a quote that is not properly closed"),
    "quotes that swallow rows": (edited(9, '1,2,3,"no\n1,2,3,no\n1,2,3,no"'), "d.csv line 9 opens a quote that swallows 3 rows"),
    "thousands or a fraction": ("x,y\n" + '"1,234",no\n"2,500",yes\n' * 10, "d.csv line 2: `1,234` in column `x` may be a fraction or thousands"),
    "points among commas": ("x;z;y\n" + "1.234;0,5;no\n2.500;1,5;yes\n" * 10, "d.csv line 2: `1.234` in column `x` may be"),
    "no target": (edited(1, "x0,x1,x2,yy"), "d.csv has no column `y`\ndid you mean `yy`?"),
    "only a header": (LINES[0], "d.csv has a header but no rows"),
    "empty": ("", "d.csv holds no rows"),
    "lfs pointer": ("version https://git-lfs.github.com/spec/v1\n", "d.csv is a Git LFS pointer"),
}  # fmt: skip


@pytest.mark.parametrize("how", AMBIGUOUS)
def test_what_is_ambiguous_is_named(project, how):
    content, start = AMBIGUOUS[how]
    assert project.error(saved(project, "d.csv", content), LOGISTIC, LOSS).startswith(start)


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("d.csv.gz", gzip.compress(CLEAN.encode())[:-20], "cannot read d.csv.gz"),
        ("d.parquet", CLEAN, "cannot read d.parquet as Parquet"),
        ("d.xlsx", CLEAN, "cannot read d.xlsx as a workbook"),
        ("d.xlsx", workbook(a=FRAME, b=FRAME), "has data on the sheets a, b"),
        ("d.jsonl", '{"y": 1}\n[1]\n', "d.jsonl line 2 is not a JSON object"),
        (
            "d.jsonl",
            FRAME.to_json(orient="records", lines=True) + '{"x0": "soon", "y": "no"}',
            "d.jsonl line 61: `soon`",
        ),
        ("d.arff", CLEAN, "no @data line"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_damaged_files_of_other_formats_are_named(project, name, content, complaint):
    assert complaint in project.error(saved(project, name, content), LOGISTIC, LOSS)


@pytest.mark.parametrize(
    ("cell", "options", "number"),
    [
        ('"1,234.5"', "", 1234.5),
        ('"1,234"', 'read.thousands = ","', 1234),
        ('"1,234"', 'read.decimal = ","', 1.234),
        ("1.234", 'read.thousands = "."', 1234),
        ('"1.234,5"', "", 1234.5),
        ("1 234.5", "", 1234.5),
        ("$12.5", "", 12.5),
        ("12.5%", "", 0.125),
        ("1E3", "", 1000),
        ("($2.50)", "", 2.5),
        ("2.5-", "", 2.5),
        ("\uff11\uff0e\uff15", "", 1.5),
    ],
)
def test_numbers_as_people_write_them(project, cell, options, number):
    data = saved(project, "d.csv", "y,p\n" + f"0,{cell}\n" * 3, options)
    assert project.value(data, GIVEN, "[thresholds]\nmae = 1") == number


@pytest.mark.parametrize(
    ("cells", "is_text"),
    [
        ([f"PC {row}" if row % 4 == 0 else row for row in range(100)], True),
        ([f"{row}A" if row % 4 == 0 else row for row in range(100)], True),
        ([2, 3, 4, "5more"] * 25, True),
        ([0, 0, 0, 0, 0, 0, 1, 1, 2, "3+"] * 10, True),
        ([2, 4] * 49 + ["pending", 4], False),
        ([2, 3, 4, "-"] * 25, False),
        (["unknown" if row % 4 == 0 else row for row in range(100)], False),
        ([f"{row} kg" if row % 4 == 0 else row for row in range(100)], False),
        ([f"<{row}" if row % 4 == 0 else row for row in range(100)], False),
    ],
)
def test_words_among_numbers_are_text_if_they_are_many_or_one_of_a_few_levels(project, cells, is_text):
    project.write("data.csv", labelled(100).assign(odd=cells))
    project.write("own.py", "from sklearn.dummy import DummyClassifier\nclass Any(DummyClassifier): pass")
    verdict = project.one(DATA, '[model]\nestimator = "own:Any"', "[thresholds]\naccuracy = 0.1")
    assert (verdict.outcome, "is not a number" in verdict.reason) == (("passed", False) if is_text else ("error", True))


def test_a_glob_joins_files_in_order_and_lines_name_their_file(project):
    project.write("parts/a.csv", FRAME[:25])
    project.write("parts/b.csv", FRAME[25:][["y", *X]].to_csv(index=False, sep=";"))
    data = '[dataset]\npath = "parts/*.csv"\ntarget = "y"'
    assert project.value(data, LOGISTIC, LOSS) == EXPECTED
    project.write("parts/c.csv", "x0,x1,x2,y\n1,two,3,no\n")
    assert project.error(data, LOGISTIC, LOSS).startswith("parts/c.csv line 2: `two`")
    project.write("parts/c.csv", "x0,x1,y\n1,2,no\n")
    assert project.error(data, LOGISTIC, LOSS).startswith("parts/c.csv has no column `x2`")


def test_data_past_the_limit_is_refused_unread(project, monkeypatch):
    project.write("data.csv", FRAME)
    monkeypatch.setattr("pytest_modelval.spec.limits.DATA_BYTES", 100)
    assert "the limit is" in project.error(DATA, LOGISTIC, LOSS)


def test_a_missing_file_gets_a_suggestion(project):
    project.write("date.csv", FRAME)
    assert (
        project.error(DATA, LOGISTIC, LOSS)
        == "no file matches data.csv, which `dataset.path` names\nDid you mean date.csv?"
    )


def test_na_and_none_are_labels_in_the_target(project):
    project.write("data.csv", FRAME.replace({"yes": "None", "no": "NA"}))
    verdict = project.one(DATA, LOGISTIC, LOSS)
    assert (verdict.value, verdict.evidence.confusion.labels) == (EXPECTED, ["NA", "None"])


def test_na_among_numbered_classes_is_no_class(project):
    project.write("data.csv", CLEAN.replace("yes", "1").replace("no", "0") + "1,2,3,NA\n")
    assert project.error(DATA, LOGISTIC, LOSS).startswith("data.csv line 62 has no value for the target")
    verdict = project.one(DATA, 'missing_target = "drop"', LOGISTIC, LOSS)
    assert (verdict.value, verdict.evidence.notes) == (EXPECTED, ["1 row with no target dropped"])


def test_markers_are_missing_in_number_columns_and_words_in_text_columns(project):
    project.write("data.csv", "y,p,n,country\n" + "1,1,?,NA\n1,0,-200,NA\n0,0,5,ZA\n0,1,N/A,\n0,0, ,ZA\n")
    results = project.run(
        DATA, "read.missing = [-200]", GIVEN,
        "[validation]\nmin_slice = 1\n[thresholds]\nn = 'size >= 1 by n'\ncountry = 'size >= 1 by country'",
    )  # fmt: skip
    assert {part.name: part.rows for verdict in results for part in verdict.parts} == {
        "n == 5": 1, "n is missing": 4, "country == 'NA'": 2, "country == 'ZA'": 2, "country is missing": 1,
    }  # fmt: skip


def test_a_file_large_enough_to_be_parsed_in_pieces_keeps_its_text_and_its_checks(project):
    rows = "y,p,code,note\r\n" + "a,a,x,padding to make it long\r\n" + "b,b,007,padding to make it long\r\n" * 400_000
    data = saved(project, "d.csv", rows + "a,a,x,last\r\n" * 500_000)
    assert project.value(data, GIVEN, asserting("size >= 1 where code == '007'")) == 400_000
    data = saved(project, "d.csv", rows + "a,a,x\r\n" + "a,a,x,last\r\n" * 10)
    assert project.error(data, GIVEN, ACCURACY).startswith("d.csv line 400003 has 3 cells")


def test_text_columns_keep_their_zeros(project):
    project.write("data.csv", "y,p,zip\n" + "1,1,007\n0,1,7\n" * 30)
    assert project.value(DATA, 'read.text = ["zip"]', GIVEN, asserting("accuracy >= 0.5 where zip == '007'")) == 1


def test_stray_quotes_lose_no_rows_once_quoting_is_off(project):
    rows = 'a\ta\t"opens\nb\tb\tplain\na\tb\tcloses"\nb\tb\t"half" quoted\n'
    data = saved(project, "d.tsv", "y\tp\ttext\n" + rows)
    assert "quoting = false" in project.error(data, GIVEN, ACCURACY)
    assert project.value(data, "read.quoting = false", GIVEN, ACCURACY) == 0.75


def test_without_a_header_the_separator_is_the_one_that_fits_most_rows(project):
    data = saved(project, "d.txt", "a\ta, or so\nb\tb\na\ta\nb\tb\n", 'read.names = ["y", "p"]')
    assert project.value(data, GIVEN, ACCURACY) == 0.75


def test_a_cell_may_span_lines_and_later_line_numbers_allow_for_it(project):
    data = saved(project, "d.csv", 'y,p,text\na,a,"one\n\ntwo"\nb,a,three\n')
    assert project.one(data, GIVEN, ACCURACY).evidence.misses == "d.csv line 5"


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d %H:%M", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H.%M.%S", "%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%m/%d/%y", "%Y-%m-%dT%H:%M:%S+02:00", "%m/%d/%Y %I:%M %p"],
)  # fmt: skip
def test_any_unambiguous_date_spelling_gives_the_same_order(project, spelling):
    frame, days = measured(), pd.date_range("2023-12-01", periods=80)
    project.write("data.csv", frame)
    expected = project.value(DATA, LINEAR, '[validation]\nscheme = "timeseries"', MSE)
    project.write("data.csv", frame.assign(when=days.strftime(spelling)).sample(frac=1, random_state=0))
    assert project.value(DATA, 'time = "when"', LINEAR, MSE) == pytest.approx(expected)


def test_a_date_and_a_time_column_combine(project):
    frame, hours = measured(), pd.date_range("2024-03-12", periods=80, freq="h")
    project.write("data.csv", frame)
    expected = project.value(DATA, LINEAR, '[validation]\nscheme = "timeseries"', MSE)
    project.write("data.csv", frame.assign(d=hours.strftime("%d/%m/%Y"), t=hours.strftime("%H.%M.%S"))[::-1])
    assert project.value(DATA, 'time = ["d", "t"]', LINEAR, MSE) == pytest.approx(expected)


def test_day_or_month_first_is_asked_not_guessed(project):
    days = [f"{day:02}/{month:02}/2024" for month in range(1, 9) for day in range(1, 11)]
    project.write("data.csv", measured().assign(when=days))
    assert project.error(DATA, 'time = "when"', LINEAR, MSE) == (
        "data.csv line 2: `01/01/2024` in `when` could have its day or its month first\n"
        'Set `time_format` in [dataset.read], for example "%d/%m/%Y" or "%m/%d/%Y %H:%M".'
    )
    formats = ("%d/%m/%Y", "%m/%d/%Y")
    assert len({project.value(DATA, f'time = "when"\nread.time_format = "{one}"', LINEAR, MSE) for one in formats}) == 2
    project.write("data.csv", measured().assign(when=np.where(np.arange(80) == 9, "soon", "2024-01-01")))
    assert project.error(DATA, 'time = "when"', LINEAR, MSE).startswith(
        "data.csv line 11: `soon` in `when` is not a date"
    )


@pytest.mark.parametrize("ending", ["", "\n\n", "a title,,,\n"], ids=["plain", "blank lines", "a short row"])
def test_a_file_that_is_mapped_reads_as_one_that_is_not(project, monkeypatch, ending):
    project.write(
        "data.csv",
        ("# exported\n" * bool(ending) + labelled().to_csv(index=False).replace(",no", ", no") + ending).encode(),
    )
    ordinary = project.one(DATA, LOGISTIC, ACCURACY).message
    monkeypatch.setattr("pytest_modelval.data.mapped._BYTES_WORTH_MAPPING", 1)
    assert project.one(DATA, LOGISTIC, ACCURACY).message == ordinary
