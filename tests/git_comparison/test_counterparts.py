"""A gate, case or model of the base revision is never left without a comparison in silence."""

from pathlib import Path

import pytest
from samples import DATA, LOGISTIC, labelled

import pytest_modelval

NO_WORSE = '[thresholds]\nauc = ">= baseline ± noise"'
ESTIMATOR = 'estimator = "sklearn.linear_model.LogisticRegression"'
WEAK = 'ignore = ["x0"]'
# Unlike the base's gate in most of its words, so that it is not taken for a rename.
REWRITTEN = "# " + "rewritten " * 100, DATA.replace("data.csv", "../data.csv"), LOGISTIC, WEAK, NO_WORSE


def start_branch(project, repo, *tables):
    project.write("data.csv", labelled(400))
    project.gate(DATA, *tables, NO_WORSE)
    repo.branch()


def compare(project, *parts, name="g", against="main"):
    return pytest_modelval.run(project.gate(*parts, name=name), jobs=0, against=against)


def get_outcomes(results):
    return [verdict.outcome for verdict in results]


def test_each_model_is_compared_with_the_bases_only_one(project, repo):
    start_branch(project, repo, LOGISTIC)
    models = f"[models.full]\n{ESTIMATOR}\n[models.small]\n{ESTIMATOR}\n{WEAK}"
    assert get_outcomes(compare(project, DATA, models, NO_WORSE)) == ["passed", "failed"]


def test_each_case_is_compared_with_a_gate_that_had_none(project, repo):
    start_branch(project, repo, LOGISTIC)
    cases = f"[cases.full]\n[cases.small]\nmodel.{WEAK}"
    assert get_outcomes(compare(project, DATA, LOGISTIC, NO_WORSE, cases)) == ["passed", "failed"]


def test_a_model_that_replaces_two_needs_against_model(project, repo):
    start_branch(project, repo, f"[models.a]\n{ESTIMATOR}\n[models.b]\n{ESTIMATOR}")
    gate = DATA, f"[models.c]\n{ESTIMATOR}\n{WEAK}", NO_WORSE
    (verdict,) = compare(project, *gate)
    assert (verdict.outcome, 'in [against], as in model = "a"' in verdict.reason) == ("error", True)
    results = compare(project, *gate, '[against]\nmodel = "b"')
    assert get_outcomes(results) == ["failed"]
    assert ('against.model: unset → "b"', True) in [(change.text, change.weakens) for change in results.gate_changes]
    assert "has no model `z`" in compare(project, *gate, '[against]\nmodel = "z"')[0].reason


def test_a_third_model_beside_two_matched_ones_is_skipped(project, repo):
    start_branch(project, repo, models := f"[models.a]\n{ESTIMATOR}\n[models.b]\n{ESTIMATOR}")
    results = compare(project, DATA, models, f"[models.c]\n{ESTIMATOR}\n{WEAK}", NO_WORSE)
    assert get_outcomes(results) == ["passed", "passed", "skipped"]


def test_a_case_that_replaces_two_needs_against_gate(project, repo):
    start_branch(project, repo, LOGISTIC, "[cases.a]\n[cases.b]")
    gate = DATA, LOGISTIC, NO_WORSE, f"[cases.c]\ndataset.{WEAK}"
    (verdict,) = compare(project, *gate)
    assert (verdict.outcome, 'as in gate = "g.modelval.toml::a"' in verdict.reason) == ("error", True)
    assert get_outcomes(compare(project, *gate, 'against.gate = "g.modelval.toml::b"')) == ["failed"]
    assert "has no case `z`" in compare(project, *gate, 'against.gate = "g.modelval.toml::z"')[0].reason


def test_a_gate_that_is_moved_and_rewritten_needs_against_gate(project, repo):
    start_branch(project, repo, LOGISTIC)
    Path("g.modelval.toml").unlink()
    (verdict,) = compare(project, *REWRITTEN, name="gates/h")
    assert (verdict.outcome, 'as in gate = "../g.modelval.toml"' in verdict.reason) == ("error", True)
    wrong = compare(project, *REWRITTEN, '[against]\ngate = "g.modelval.toml"', name="gates/h")
    assert "has no gate g.modelval.toml, which `against.gate` names" in wrong[0].reason
    named = *REWRITTEN, '[against]\ngate = "../g.modelval.toml"'
    assert get_outcomes(compare(project, *named, name="gates/h")) == ["failed"]
    assert get_outcomes(compare(project, *REWRITTEN, name="gates/another")) == ["skipped"]
    repo.commit()
    assert get_outcomes(compare(project, *named, name="gates/h", against="HEAD")) == ["passed"]


def test_an_accept_that_moves_with_a_rewritten_gate_has_expired(project, repo):
    threshold = '[thresholds]\nauc = { assert = ">= baseline ± noise", accept = { reason = "old" } }'
    project.write("data.csv", labelled(400))
    project.gate(DATA, LOGISTIC, threshold)
    repo.branch()
    Path("g.modelval.toml").unlink()
    outcomes = [
        compare(project, *REWRITTEN[:-1], text, name="gates/h")[0].outcome
        for text in (threshold, threshold.replace('"old"', '"new"'))
    ]
    assert outcomes == ["error", "warned"]


@pytest.fixture
def improved_main(project, repo):
    start_branch(project, repo, LOGISTIC, WEAK)
    repo.git("switch", "--quiet", "main")
    project.gate(DATA, LOGISTIC, NO_WORSE)
    project.gate(DATA, '[model]\npredicted = "y"', "[thresholds]\nsize = 1", name="added_on_main")
    repo.commit()
    repo.git("switch", "--quiet", "change")


def test_three_dots_mean_the_merge_base(project, improved_main):
    gate = DATA, LOGISTIC, WEAK, NO_WORSE
    (verdict,) = compare(project, *gate)
    assert (verdict.outcome, "--modelval-against=main... compares" in verdict.notes[0]) == ("failed", True)
    assert [compare(project, *gate, against=name)[0].outcome for name in ("main...", "main...HEAD")] == ["passed"] * 2


def test_a_gate_that_main_added_since_is_not_an_unmatched_one(project, improved_main):
    assert get_outcomes(compare(project, *REWRITTEN, name="gates/h")) == ["skipped"]


def test_a_missing_merge_base_is_a_usage_error(project, repo):
    start_branch(project, repo, LOGISTIC)
    repo.git("checkout", "--quiet", "--orphan", "unrelated")
    repo.git("commit", "--quiet", "--message=Start again")
    with pytest.raises(pytest_modelval.GateError, match="no merge base of `main` and HEAD"):
        compare(project, DATA, LOGISTIC, NO_WORSE, against="main...")
