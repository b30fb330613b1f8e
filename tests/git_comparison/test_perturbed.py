"""A revision's model is held to today's perturbations."""

import pytest
from samples import DATA, LOGISTIC, TREE, labelled, validation

SCHEME = validation(folds=5)
LESS = '[perturbations.less]\nfunction = "edit:less"'
THRESHOLDS = '[thresholds]\nscore = "accuracy >= baseline ± noise under less"\nsame = "agreement(less) >= baseline"'


def test_both_sides_get_a_function_that_only_today_has(project, repo):
    project.write("data.csv", labelled(300))
    project.write("own.py", "from sklearn.linear_model import LogisticRegression as Model")
    project.gate(DATA, '[model]\nestimator = "own:Model"', SCHEME, "[thresholds]\naccuracy = 0.5")
    repo.branch()
    project.write("edit.py", "def less(rows): return rows.assign(x0=rows['x0'] - 1)")
    repo.git("add", "edit.py")
    old = project.run(DATA, LOGISTIC, SCHEME, LESS, THRESHOLDS.replace("baseline", "0.1"))
    project.gate(DATA, TREE, SCHEME, LESS, THRESHOLDS)
    result = repo.pytest()
    references = [entry["parts"][0]["reference"] for entry in result.entries.values()]
    assert references == pytest.approx([verdict.value for verdict in old])
    assert 'perturbations.less.function: unset → "edit:less"' in [one["text"] for one in result.report["gate_changes"]]


def test_a_baseline_file_keeps_the_perturbed_score_apart_from_the_plain_one(project, frame):
    flat = "[perturbations.flat]\nset = { x0 = 0 }"
    project.gate(DATA, LOGISTIC, flat, '[thresholds]\na = "auc >= baseline"\nb = "auc >= baseline under flat"')
    project.pytest("--modelval-update")
    plain, perturbed = project.pytest().entries.values()
    assert [plain["bound"], perturbed["bound"]] == pytest.approx([plain["value"], perturbed["value"]])
    assert plain["value"] > perturbed["value"]


def test_a_check_of_the_data_has_no_other_side(project, repo):
    project.write("data.csv", labelled())
    project.gate(DATA, LOGISTIC, '[thresholds]\ngaps = "missing[*] <= baseline"\nscore = "auc >= baseline"')
    repo.branch()
    result = repo.pytest()
    assert result.outcomes == {"g::gaps": "error", "g::score": "passed"}
    assert "a check of the data cannot be compared with main" in result.entries["g::gaps"]["message"]
