"""Every example, and every gate file and program that the manual shows, is run."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn.linear_model import LinearRegression

from docs.generate import regenerated

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MARKS = {"imblearn": pytest.mark.needs("imblearn"), ".onnx": pytest.mark.needs("onnxruntime")}


def blocks(language):
    pattern = rf"(?:<!-- extends: (\w+) -->\n)?```{language}\n(.*?)```"
    return [
        pytest.param(
            *found, id=f"{page.stem}-{index}", marks=[mark for word, mark in MARKS.items() if word in found[1]]
        )
        for page in PAGES[1:]
        for index, found in enumerate(re.findall(pattern, page.read_text("utf-8"), re.DOTALL))
    ]


@pytest.fixture
def examples(project):
    shutil.copytree(ROOT / "examples", project.path, dirs_exist_ok=True)


@pytest.mark.cold_start
def test_the_examples_pass(project, examples):
    result = project.pytest("-W", "error::pytest.PytestWarning")
    assert set(result.outcomes.values()) == {"passed"}
    assert len({entry["file"] for entry in result.entries.values()}) == len(
        list(ROOT.glob("examples/**/*.modelval.toml"))
    )


@pytest.mark.cold_start
def test_the_pull_request_walkthrough_passes_fails_and_warns(project, examples, monkeypatch):
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_modelval.plugin")
    lines = project.pytester.run(sys.executable, "pull_request/walkthrough.py").outlines
    outcomes = [line.split()[0] for line in lines if re.match(r"  \w+ +no_regression ", line)]
    assert outcomes == ["passed", "failed", "warned", "failed", "failed"]
    assert [line[-1] for line in lines if line.startswith("exit code")] == ["0", "1", "0", "1", "1"]
    assert "call-cleaning 1.0 → 2.0" in " ".join(" ".join(lines).split())
    assert "transformers: …'monthly_charge', 'support_calls'])," in " ".join(" ".join(lines).split())


@pytest.mark.parametrize(("parent", "text"), blocks("toml"))
def test_each_gate_in_the_manual_passes(project, examples, parent, text):
    demand = pd.read_csv("data/demand.csv")
    x = demand[["temperature", "weekend"]]
    joblib.dump(model := LinearRegression().fit(x, demand["sold"]), "demand.joblib")
    project.write("demand.onnx", to_onnx(model, x.to_numpy("float32")).SerializeToString())
    shutil.copy("baseline.modelval.baseline.json", "g.modelval.baseline.json")
    extends = "" if parent == "none" else f'extends = "{parent}.modelval.toml"'
    if "revision = " in text:
        project.gate(extends)
        author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for command in (["init"], ["add", "--all"], ["commit", "--message=release"], ["tag", "v1.4"]):
            subprocess.run(["git", *author, *command], check=True, capture_output=True)
    results = project.run(extends, text)
    assert results, results


@pytest.mark.parametrize(("parent", "text"), blocks("python"))
def test_each_program_in_the_manual_runs(project, examples, parent, text):
    if text.startswith("# conftest.py"):
        project.write("conftest.py", text)
        project.gate('extends = "regression.modelval.toml"\nthresholds.worst_miss = 200')
        assert project.pytest("g.modelval.toml").outcomes["g::worst_miss"] == "passed"
    else:
        assert project.pytester.run(sys.executable, "-c", text).ret == 0


def test_the_readmes_failure_is_real(project, examples):
    gate, failure = re.findall(r"```(?:toml|text)\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL)
    project.gate(gate, name="churn")
    result = project.pytest("churn.modelval.toml")
    assert list(result.outcomes.values()) == ["failed", "passed", "passed"]
    assert result.entries["churn::accuracy"]["message"] + "\n" == failure


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_generated_tables_are_current_and_links_lead_somewhere(page):
    text = page.read_text("utf-8")
    assert regenerated(text) == text, "run: python docs/generate.py"
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
        target = page.parent / (file or page.name)
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
        ]
