"""`[cases.NAME]`"""

import json
from pathlib import Path

import pytest
from samples import ACCURACY, GIVEN, LOGISTIC, answered, by_hand, labelled
from sklearn.linear_model import LogisticRegression

from pytest_modelval.cli import main

TARGET = '[dataset]\ntarget = "y"'
MARKETS = """
    [cases.de]
    dataset.path = "de.csv"
    [cases.fr]
    dataset.path = "fr.csv"
"""


@pytest.fixture
def markets(project):
    rows = {name: labelled(seed=seed) for seed, name in enumerate(["de", "fr"])}
    for name, frame in rows.items():
        project.write(f"{name}.csv", frame)
    return rows


def test_each_case_has_its_own_data_parameters_and_bounds(project, markets):
    results = project.run(TARGET, LOGISTIC, MARKETS, "model.params.C = 0.01\nthresholds.accuracy = 0.99", ACCURACY)
    de, fr = results["de::accuracy"], results["fr::accuracy"]
    assert (de.value, de.outcome) == (pytest.approx(by_hand(markets["de"])), "passed")
    assert (fr.value, fr.outcome) == (pytest.approx(by_hand(markets["fr"], LogisticRegression(C=0.01))), "failed")
    assert (fr.id, fr.location.text) == ("g.modelval.toml::fr::accuracy", "thresholds.accuracy = 0.99")


@pytest.mark.parametrize("options", [[], ["-p", "xdist", "-n2"]])
def test_a_case_comes_before_its_models_in_an_id_and_fails_alone(project, markets, options):
    Path("fr.csv").unlink()
    project.gate(TARGET, LOGISTIC.replace("[model]", "[models.new]"), MARKETS, ACCURACY)
    result = project.pytest(*options)
    assert result.outcomes == {"g::de::new::accuracy": "passed", "g::fr::new::accuracy": "error"}
    entry = result.entries["g::fr::new::accuracy"]
    assert (entry["file"], entry["case"], entry["model"]) == ("g.modelval.toml", "fr", "new")
    assert entry["message"].endswith("pytest g.modelval.toml::fr::new::accuracy")
    assert project.pytest("g.modelval.toml::de").outcomes == {"g::de::new::accuracy": "passed"}


def test_each_case_has_its_own_baseline(project):
    project.write("de.csv", answered(100, wrong=10))
    project.write("fr.csv", answered(100, wrong=30))
    project.gate(TARGET, GIVEN, MARKETS, '[thresholds]\naccuracy = ">= baseline"')
    project.pytest("--modelval-update")
    assert sorted(map(str, Path().glob("*.baseline.json"))) == [f"g.{n}.modelval.baseline.json" for n in ("de", "fr")]
    assert [entry["bound"] for entry in project.pytest().entries.values()] == [0.9, 0.7]
    project.gate('extends = "g.modelval.toml"', name="h")
    project.gate(TARGET, 'path = "de.csv"', GIVEN, '[thresholds]\naccuracy = ">= baseline"', name="h.de")
    assert "would share h.de.modelval.baseline.json" in project.pytest().text


def test_an_inherited_case_keeps_the_folder_of_its_own_file(project):
    project.write("policy/de.csv", answered(100, wrong=10))
    project.write("policy/markets.toml", '[cases.de]\ndataset.path = "de.csv"')
    assert project.value('extends = "policy/markets.toml"', TARGET, GIVEN, ACCURACY) == 0.9


def test_a_problem_is_shown_once_and_names_its_case_unless_all_have_it(project):
    assert project.refusal(TARGET, GIVEN, "refit = 3", MARKETS, "[cases.it]", ACCURACY) == (
        "error: [dataset] needs one of `path`, `builtin` and `loader` (in the case it)\n"
        " --> g.modelval.toml:1:2\n  |\n1 | [dataset]\n  |  ^^^^^^^\n\n"
        "error: `refit` must be true or false\n"
        " --> g.modelval.toml:5:9\n  |\n5 | refit = 3\n  |         ^"
    )


@pytest.mark.parametrize(
    ("cases", "complaint"),
    [
        ("[cases]", "holds a table for each case"),
        ('[cases]\nde = "de.csv"', "a case is a table"),
        ('[cases."a/b"]', "a case's name is letters"),
        ("[cases.de]\n[cases.DE]", "would share a baseline"),
        ('[cases.de]\nextends = "x.toml"', "a case cannot have `extends`"),
        ("[cases.de.cases.north]", "a case cannot have `cases`"),
        ('[cases.de]\npath = "de.csv"', "it belongs in [dataset]"),
        ("\n".join(f"[cases.c{number}]" for number in range(1001)), "at most 1,000 cases"),
    ],
    ids=range(8),
)
def test_malformed_cases_are_refused(project, cases, complaint):
    assert complaint in project.refusal(TARGET, 'path = "de.csv"', GIVEN, ACCURACY, cases)


def test_the_commands_take_each_case(project, markets, capsys):
    search = "search.space.C = [1, 0.1]"
    project.gate(TARGET, LOGISTIC, search, MARKETS, "model.search.space.C = [3]", ACCURACY)
    assert main(["tune", "g.modelval.toml", "--jobs=0"]) == 0
    assert Path("g.de.modelval.params.json").exists()
    assert json.loads(Path("g.fr.modelval.params.json").read_text())["params"] == {"C": 3}
    project.gate(TARGET, LOGISTIC, search, 'params_from = "best.json"', MARKETS, ACCURACY)
    assert main(["tune", "g.modelval.toml", "--jobs=0"]) == 1
    assert "de and fr would both be saved to best.json" in capsys.readouterr().err
    assert main(["tune", "g.modelval.toml", "--jobs=0", "--case=fr"]) == 0
    project.gate(TARGET, LOGISTIC, MARKETS, ACCURACY)
    assert main(["audit", "g.modelval.toml", "--jobs=0", "--seeds=2"]) == 0
    assert [line[:19] for line in capsys.readouterr().out.splitlines() if "2 seeds from" in line] == [
        "g.modelval.toml::de",
        "g.modelval.toml::fr",
    ]
