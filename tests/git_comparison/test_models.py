"""What `baseline` is under --modelval-against: the revision's model, on the working tree's splits."""

from pathlib import Path

import pytest
from samples import DATA, GIVEN, LINEAR, LOGISTIC, X, answered, by_hand, labelled, measured, validation

from pytest_modelval.cli import main as command

NO_WORSE = '[thresholds]\nauc = ">= baseline ± noise"'
DROP = 'ignore = ["x0"]'
ROWS = labelled(400)


def auc(rows, features=X):
    return pytest.approx(by_hand(rows, features=features, scoring="roc_auc"))


def against(project, *parts):
    return project.one(*parts, against="main")


@pytest.fixture
def main(project, repo):
    project.write("data.csv", ROWS)
    project.gate(DATA, LOGISTIC, NO_WORSE)
    repo.branch()


def test_the_data_may_grow_and_a_drop_is_still_caught(project, repo):
    project.write("data.csv", (rows := labelled(500, seed=1))[:400])
    project.gate(DATA, LOGISTIC, NO_WORSE)
    repo.branch()
    project.write("data.csv", rows)
    same = against(project, DATA, LOGISTIC, NO_WORSE)
    assert (same.outcome, same.deciding.reference, same.changes) == ("passed", auc(rows), [])
    dropped = against(project, DATA, DROP, LOGISTIC, NO_WORSE)
    assert (dropped.outcome, dropped.deciding.reference, dropped.value) == ("failed", auc(rows), auc(rows, X[1:]))
    assert dropped.changes == ["features dropped: x0"]
    assert dropped.lost
    assert "newly wrong" in dropped.message


@pytest.mark.parametrize("role", ['id = "x0"', 'features = ["x1", "x2"]'])
def test_no_key_of_the_working_tree_takes_a_feature_from_both_sides(project, repo, role):
    project.write("data.csv", rows := ROWS.drop_duplicates("x0"))  # an id is unique
    project.gate(DATA, LOGISTIC, NO_WORSE)
    repo.branch()
    verdict = against(project, DATA, role, LOGISTIC, NO_WORSE)
    assert (verdict.outcome, verdict.deciding.reference) == ("failed", auc(rows))


def test_revision_keeps_its_own_columns_when_one_is_added_or_lost(project, main):
    project.write("data.csv", ROWS.assign(remark="text that no model could take"))
    assert against(project, DATA, 'ignore = ["remark"]', LOGISTIC, NO_WORSE).deciding.reference == auc(ROWS)
    project.write("data.csv", ROWS.drop(columns="x0"))
    verdict = against(project, DATA, LOGISTIC, NO_WORSE)
    assert (verdict.outcome, verdict.deciding.reference) == ("failed", auc(ROWS))


@pytest.mark.parametrize(
    ("keys", "assertions"),
    [
        ({"folds": 3}, ["mae", "aic", "overlap", "max(mae)", "disparity(mae) <= baseline by side"]),
        ({"scheme": "loocv"}, ["mse", "mae <= baseline by side"]),
        ({"scheme": "bootstrap", "rounds": 5, "estimate": ".632+"}, ["mse"]),
        ({"scheme": "timeseries", "aggregate": "pooled"}, ["rmse"]),
    ],
    ids=["k-fold", "exact leave-one-out", ".632+", "time series"],
)
def test_each_reference_is_what_the_revision_itself_would_score(project, repo, keys, assertions):
    project.write("data.csv", measured().assign(side=[0, 1] * 40))
    texts = [text if " " in text else f"{text} <= baseline" for text in assertions]
    thresholds = "[thresholds]\n" + "\n".join(f't{index} = "{text}"' for index, text in enumerate(texts))
    expected = project.run(DATA, LINEAR, validation(**keys), thresholds.replace("baseline", "0.5"))
    project.gate(DATA, LINEAR, "[thresholds]\nr2 = 0.5")
    repo.branch()
    results = project.run(DATA, DROP, LINEAR, validation(**keys), thresholds, against="main")
    assert [[part.reference for part in one.parts] for one in results] == [
        [pytest.approx(part.value) for part in one.parts] for one in expected
    ]


def test_a_policy_file_and_saved_parameters_are_the_revisions(project, repo):
    project.write("data.csv", ROWS)
    project.write("policy.toml", DATA)
    project.write("best.json", '{"max_iter": 100}')
    gate = 'extends = "policy.toml"', LOGISTIC, 'params_from = "best.json"', NO_WORSE
    project.gate(*gate)
    repo.branch()
    project.write("policy.toml", f"{DATA}\n{DROP}")
    project.write("best.json", '{"max_iter": 1}')
    verdict = against(project, *gate)
    assert (verdict.deciding.reference, verdict.changes[:2]) == (
        auc(ROWS),
        ["features dropped: x0", "max_iter: default → 1"],
    )


@pytest.mark.parametrize("apart", [False, True], ids=["in the data", "in their own file"])
@pytest.mark.parametrize("is_tracked", [True, False])
def test_predictions_are_the_revisions_or_an_error(project, repo, apart, is_tracked):
    def write(wrong):
        rows = answered(400, wrong, key=range(400))
        project.write("data.csv", rows.drop(columns="p") if apart else rows)
        project.write("said.csv", rows[["key", "p"]])

    gate = DATA, 'id = "key"', GIVEN, 'predictions = "said.csv"' * apart, '[thresholds]\naccuracy = ">= baseline"'
    project.gate(*gate)
    if is_tracked:
        write(wrong=40)
    repo.branch()
    write(wrong=80)
    verdict = against(project, *gate)
    if is_tracked:
        assert verdict.headline.startswith("accuracy fell by 0.100, 0.900 → 0.800")
        assert verdict.changes == ["files: said.csv"] * apart
    else:
        assert (verdict.outcome, "git does not track" in verdict.headline) == ("error", True)


def test_what_the_revision_lacks_is_skipped_with_that_reason(project, repo, main):
    project.gate(DATA, LOGISTIC, NO_WORSE, name="h")
    result = repo.pytest()
    assert result.outcomes == {"g::auc": "passed", "h::auc": "skipped"}
    assert (result.ret, "      main has no such gate" in result.outlines) == (0, True)


@pytest.mark.parametrize("is_committed", [False, True])
def test_renamed_files_models_and_data_are_followed(project, repo, main, is_committed):
    Path("g.modelval.toml").unlink()
    Path("data.csv").rename("rows.csv")
    named = LOGISTIC.replace("[model]", "[models.linear]")
    project.gate(DATA.replace("data.csv", "../rows.csv"), DROP, named, NO_WORSE, name="gates/churn")
    repo.git("add", "rows.csv")
    if is_committed:
        repo.commit()
    assert repo.pytest().outcomes == {"gates/churn::linear::auc": "failed"}


def test_each_case_is_compared_with_its_own(project, repo):
    project.write("data.csv", ROWS)
    project.gate(DATA, LOGISTIC, NO_WORSE, f"[cases.all]\n[cases.few]\ndataset.{DROP}")
    repo.branch()
    cases = f"[cases.all]\ndataset.{DROP}\n[cases.few]\ndataset.{DROP}\n[cases.new]"
    results = project.run(DATA, LOGISTIC, NO_WORSE, cases, against="main")
    assert [verdict.outcome for verdict in results] == ["failed", "passed", "skipped"]


def test_a_revision_whose_model_is_broken_fails_only_the_comparison(project, repo):
    project.write("data.csv", ROWS)
    project.gate(DATA, LOGISTIC, "params.C = -1", NO_WORSE)
    repo.branch()
    compared, floor = project.run(DATA, LOGISTIC, NO_WORSE, "accuracy = 0.5", against="main")
    assert (compared.outcome, floor.outcome) == ("error", "passed")
    assert compared.headline.startswith("the model of main (")


def test_an_unchanged_model_is_fitted_once_and_a_rerun_not_at_all(project, repo, main):
    assert project.pytest("--modelval-update").ret == 0
    first = repo.pytest().entries["g::auc"]
    assert (first["outcome"], first["cached"], first["parts"][0]["differences"]) == ("passed", True, [0] * 10)
    assert repo.pytest().entries["g::auc"] == first


def test_outside_a_repository_it_is_a_usage_error(project):
    result = project.pytest("--modelval-against=main")
    assert (result.ret, "there is no git repository here" in result.text) == (pytest.ExitCode.USAGE_ERROR, True)


@pytest.mark.parametrize("name", ["", "--all", "main:data.csv"])
def test_anything_but_a_commit_is_a_usage_error(project, main, name):
    assert project.pytest(f"--modelval-against={name}").ret == pytest.ExitCode.USAGE_ERROR


def test_a_new_gate_that_cannot_be_scored_is_no_skip(project, repo):
    repo.branch()
    assert against(project, DATA, LOGISTIC, NO_WORSE).headline.startswith("no file matches data.csv")


def test_the_ini_file_may_name_the_revision_and_be_overridden(project, main):
    project.write("pytest.ini", "[pytest]\nmodelval_against = main")
    assert project.pytest().outcomes == {"g::auc": "passed"}
    assert project.pytest("-o", "modelval_against=").entries["g::auc"]["message"].startswith("no baseline is recorded")


def test_an_audit_harms_only_todays_model(project, main, capsys):
    assert command(["audit", "g.modelval.toml", "--against=main", "--seeds=2", "--jobs=0"]) == 0
    row = next(line for line in capsys.readouterr().out.splitlines() if line.startswith("  auc")).split()
    assert (row[1], row[-2:]) == ("2/2", ["rejected", "rejected"])


def test_the_revisions_model_keeps_its_own_columns(project, repo):
    project.write("data.csv", ROWS)
    project.gate(DATA, LOGISTIC, 'ignore = ["x2"]', NO_WORSE)
    repo.branch()
    verdict = against(project, DATA, LOGISTIC, 'features = ["x1"]', NO_WORSE)
    assert (verdict.outcome, verdict.deciding.reference, verdict.value) == (
        "failed",
        auc(ROWS, X[:2]),
        auc(ROWS, ["x1"]),
    )
    assert verdict.changes == ["features dropped: x0"]
