import html.parser
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from samples import DATA, DIABETES, GIVEN, LINEAR, LOGISTIC, answered, labelled, validation

from pytest_modelval.records.numbers import formatter
from pytest_modelval.report import markdown

HOSTILE = ["=1+1", "<b>", "a|b", "::error"]


@pytest.fixture
def reports(project, monkeypatch):
    """One run with every report, on GitHub, with labels and names that each format might take as its own."""
    rows = labelled(200, HOSTILE).assign(
        **{"<i>": np.resize(["<script>", "@all"], 200), "secret": [f"private{index}" for index in range(200)]}
    )
    project.write("data.csv", rows)
    models = """
        [models.new]
        estimator = "sklearn.linear_model.LogisticRegression"
        search = { space.C = [0.1, 1], validation.folds = 2 }
        [models.old]
        estimator = "sklearn.naive_bayes.GaussianNB"
        gated = false
        [thresholds]
        "=SUM(1,2)" = "accuracy >= 0.9"
        "a|b <u>" = "recall[*] >= 0.9 with 90% confidence"
        sliced = "accuracy >= 0.9 by `<i>`"
        rival = "accuracy >= old - 0.2"
    """
    project.gate(DATA, 'ignore = ["<i>", "secret"]', models, validation(folds=4))
    project.gate(DIABETES, LINEAR, validation(scheme="bootstrap"), "[thresholds]\nr2 = 0.1", name="h")
    project.write("summary.md", "earlier step\n")
    for name, value in (
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_STEP_SUMMARY", "summary.md"),
        ("GITHUB_WORKSPACE", str(project.path.parent)),
    ):
        monkeypatch.setenv(name, value)
    return project.pytest("--modelval-html=r.html", "--modelval-markdown=r.md", "--modelval-xlsx=r.xlsx")


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_every_report_keeps_users_text_as_text(project, reports):
    source = Path("r.html").read_text("utf-8")
    page = Page(source)
    assert not page.tags & {"b", "u", "link", "img"}
    assert source.count("<script") == 1  # the page's own, which alone its policy allows
    assert all(link.startswith("#") for link in page.links)
    titles = [
        "Confusion matrix",
        "ROC",
        "Precision and recall",
        "Calibration",
        "Residuals",
        "Ranked on rival",
        "Winner",
    ]
    assert [text for text in [*HOSTILE, "<script>", *titles] if text not in page.text] == []
    assert page.text.index("What needs attention") < page.text.index("h.modelval.toml")

    comment = Path("r.md").read_text("utf-8")
    outside_fences = re.sub(r"```text.*?```", "", comment, flags=re.DOTALL)
    assert "| ❌ failed | a\\|b &lt;u&gt; |" in comment
    assert not re.search(r"<(b|u|i|script)>|@all", outside_fences)
    assert Path("summary.md").read_text("utf-8") == f"earlier step\n\n{comment}\n"

    book = openpyxl.load_workbook("r.xlsx")
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells if cell.value == "=SUM(1,2)"} == {"s"}
    assert "private" not in page.text + comment + str([cell.value for cell in cells]) + str(reports.report)

    commands = [line for line in reports.outlines if line.lstrip().startswith("::")]
    assert len(commands) == 3
    assert commands[0].startswith(
        f"::error file={project.path.name}/g.modelval.toml,line=12,title=g.modelval.toml%3A%3Anew%3A%3A=SUM(1%2C2)::accuracy 0."
    )


def test_the_spreadsheet_has_a_row_for_each_fold_with_its_size(reports):
    book, entry = openpyxl.load_workbook("r.xlsx"), reports.entries["g::new::=SUM(1,2)"]
    assert book.sheetnames == ["Thresholds", "Tested", "Measures", "Folds", "Search"]
    folds = [
        row[2:]
        for row in book["Folds"].values
        if row[1] == "new" and row[4:6] in (("accuracy", None), ("accuracy", ""))
    ]
    assert [(row[0], row[1], row[4]) for row in folds] == [
        (index, 50, pytest.approx(value)) for index, value in enumerate(entry["rounds"], 1)
    ]
    assert next(row for row in book["Measures"].values if row[1] == "new")[4:6] == pytest.approx(
        (entry["value"], entry["std"])
    )


def test_the_json_report_has_its_promised_fields(reports):
    assert reports.report["format"] == 1
    assert reports.entries["h::r2"].keys() >= {
        "id",
        "outcome",
        "value",
        "std",
        "bound",
        "interval",
        "rounds",
        "cached",
        "message",
    }
    model = reports.report["models"][0]
    assert (model["confusion"]["labels"], sum(map(sum, model["confusion"]["counts"]))) == (sorted(HOSTILE), 200)
    assert {"python", "scikit-learn", "pytest-modelval"} <= model["versions"].keys()


MEASURE = """<iframe src="r.html" style="width: {}px; height: 900px; border: 0" onload="
  const page = this.contentDocument;
  page.querySelectorAll('details').forEach(details => details.open = true);
  const drawn = [...page.querySelectorAll('.chart')].filter(chart => chart.getBoundingClientRect().height > 100);
  document.title = `overflow ${{page.documentElement.scrollWidth - page.documentElement.clientWidth}}, charts ${{drawn.length}}`;
"></iframe>"""


# Follows a link to a passed check in a closed gate, and then types into the filter.
NAVIGATE = """<iframe src="r.html#{}" style="width: 1200px; height: 900px" onload="
  const page = this.contentDocument;
  const visible = (selector) => [...page.querySelectorAll(selector)].filter(node => node.checkVisibility());
  const opened = visible('.opened .source code').map(code => code.textContent);
  const words = page.querySelector('input');
  words.value = 'C17 auc';
  words.dispatchEvent(new Event('input', {{bubbles: true}}));
  document.title = `${{opened}}; ${{visible('.index a').length}} ${{visible('.check').length}}; ${{page.querySelector('output').value}}`;
"></iframe>"""
in_a_browser = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")


def title_after(project, frame):
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
    flags += " --disable-sync --allow-file-access-from-files --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        "chromium",
        *flags.split(),
        f"--user-data-dir={project.path / 'browser'}",
        project.write("frame.html", frame).as_uri(),
    ]
    return re.search(
        "<title>(.*)</title>", subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    )[1]


@in_a_browser
def test_the_page_draws_and_fits_a_phone_and_a_desktop(project, reports):
    for width in (360, 1280):
        assert title_after(project, MEASURE.format(width)) == "overflow 0, charts 4"


@in_a_browser
def test_a_link_opens_its_check_and_the_filter_narrows_the_page(project):
    project.write("data.csv", answered(100, wrong=10))
    cases = (f"[cases.c{index}]" for index in range(20))
    project.gate(DATA, '[model]\nprobabilities.1 = "p"', "[thresholds]\nauc = 0.5\nrecall = 0.6", *cases)
    project.pytest("--modelval-html=r.html", "--modelval-jobs=0")
    anchor = re.search(r"check-g-c12-recall-\w+", Path("r.html").read_text("utf-8"))[0]
    assert title_after(project, NAVIGATE.format(anchor)) == "recall = 0.6; 1 1; 1 of 40 checks"


def test_githubs_limits_are_kept(project, monkeypatch):
    project.write("data.csv", answered(100, wrong=50))
    project.gate(DATA, GIVEN, "[thresholds]", *(f't{index} = "accuracy >= 0.9"' for index in range(300)))
    project.write("summary.md", "x" * 1_000_000)
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    commands = [
        line for line in project.pytest("--modelval-markdown=r.md", "--tb=no").outlines if line.startswith("::error")
    ]
    assert commands[9:] == ["::error title=Model gates::291 more thresholds did not pass. See the step summary."]
    assert 1_040_000 < os.path.getsize("summary.md") <= 1024 * 1024
    assert 60_000 < os.path.getsize("r.md") <= 65_536
    assert Path("r.md").read_text("utf-8").endswith("_Cut short to fit. The JSON and HTML reports hold everything._\n")


def test_plots_are_drawn_only_when_asked_for(project):
    project.write("data.csv", labelled())
    assert project.one(DATA, LOGISTIC, "[thresholds]\nauc = 0.5").evidence.curves == []


@pytest.mark.parametrize(
    ("module", "option", "extra"),
    [("jinja2", "--modelval-html=r.html", "html"), ("xlsxwriter", "--modelval-xlsx=r.xlsx", "excel")],
)
def test_a_missing_extra_is_named(project, module, option, extra):
    script = (
        f"import sys, pytest; sys.modules['{module}'] = None; sys.exit(pytest.main(['-p', 'modelval', '{option}']))"
    )
    assert f"pip install 'pytest-modelval[{extra}]'" in project.pytester.run(sys.executable, "-c", script).stderr.str()


def test_a_regression_failure_with_many_rounds(project):
    verdict = project.one(DIABETES, LINEAR, validation(scheme="subsample", rounds=30), "[thresholds]\nrmse = 53")
    assert verdict.message == HISTOGRAM


HISTOGRAM = """\
rmse 54.79 ± 3.19 is above 53.00 by 1.79

  g.modelval.toml:9   rmse = 53
  LinearRegression, subsampling × 30, seed 0, 442 rows × 10 features

            rmse  rounds
  49.24 to 50.49       3  ██████████████████
  50.49 to 51.75       3  ██████████████████
  51.75 to 53.00       3  ██████████████████
     bound 53.00          ------------------------------
  53.00 to 54.25       5  ██████████████████████████████
  54.25 to 55.51       4  ████████████████████████
  55.51 to 56.76       3  ██████████████████
  56.76 to 58.02       5  ██████████████████████████████
  58.02 to 59.27       1  ██████
  59.27 to 60.53       2  ████████████
  60.53 to 61.78       0
  61.78 to 63.04       1  ██████

  largest residuals  predicted - true
  diabetes row 57              +162.7
  diabetes row 103             -149.8
  diabetes row 93              +148.5
  diabetes row 360             -138.0
  diabetes row 206             +137.0

  weakest slice   bmi >= 0.0326: 59.70 on 98 rows
  rows shown      from the first 10 of 30 rounds"""


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ((0.9, 0.89996), ["0.90000", "0.89996"]),
        ((1.1, 31623.2), ["1.100", "31,623.200"]),
        ((5.0, 1200.0), ["5", "1,200"]),
        ((2e-7, 3.5e-7), ["2.00e-07", "3.50e-07"]),
        ((0.0, -0.0004), ["0.000000", "-0.000400"]),
    ],
)
def test_numbers_have_enough_digits_to_differ(values, texts):
    assert list(map(formatter(*values), values)) == texts


def test_markdown_escapes_links_mentions_and_emphasis():
    assert (
        markdown.escaped("[a](http://b) @c #1 _d_ e_f *g*\n`h`")
        == r"\[a\](http:<!---->//b) @<!---->c #<!---->1 \_d\_ e_f \*g\* \`h\`"
    )
