"""A reference that answers some rows with something that is no class."""

import numpy as np
import pandas as pd
import pytest
from samples import DATA, LOGISTIC, X, answered, asserting, folds, labelled, validation
from sklearn.linear_model import LogisticRegression

MODELS = '[models.new]\npredicted = "p"\n[models.old]\npredicted = "old"\ngated = false'


def write_predictions(project, error_count, candidate_wrong_count=60):
    """The reference is wrong on 15 of 300 rows. Its errors are on rows that both models otherwise get right."""
    rows = answered(300, candidate_wrong_count, old=answered(300, 15)["p"].astype(str), half=np.arange(300) % 2)
    rows.loc[300 - error_count :, "old"] = "ERROR"
    project.write("data.csv", rows)
    return rows


@pytest.mark.parametrize("bound", ["old", "old - 0.01", "old ± noise", "old with 95% confidence", "old by half"])
def test_unanswered_rows_are_left_out_of_both_scores(project, bound):
    rows = write_predictions(project, 15)
    threshold = asserting(f"accuracy >= {bound}")
    verdict, alone = project.run(DATA, MODELS, threshold, "accuracy = 0.5")
    project.write("data.csv", rows[:285])
    expected = project.one(DATA, MODELS, threshold)
    assert (verdict.outcome, verdict.value, verdict.bound, verdict.interval) == (
        "failed",
        expected.value,
        expected.bound,
        expected.interval,
    )
    assert (
        "the reference old gave an answer that is no class on 15 of 300 rows, which the comparison leaves out"
        in verdict.notes
    )
    assert alone.value == 0.8


def test_comparison_is_not_judged_above_five_percent(project):
    write_predictions(project, 16)
    reason = project.error(DATA, MODELS, asserting("accuracy >= old"))
    assert reason.startswith("the reference old gave an answer that is no class on 16 of 300 rows, which is over 5%")
    assert "data.csv line 286" in reason


def test_gated_model_is_still_wrong_on_its_own_unanswered_rows(project):
    write_predictions(project, 90)
    swapped = '[models.new]\npredicted = "p"\ngated = false\n[models.old]\npredicted = "old"'
    assert project.value(DATA, swapped, asserting("accuracy >= new")) == pytest.approx(0.65)


@pytest.mark.parametrize("source", ['predicted = "old"', 'function = "serve:predict"'])
def test_unanswered_rows_are_left_out_of_each_fold(project, source):
    rows = labelled(200)
    is_answered = np.arange(200) % 25 > 0
    old = np.where(is_answered, np.where(rows["x0"] > 0.6, "yes", "no"), "ERROR")
    project.write("data.csv", rows.assign(old=old) if "old" in source else rows)
    project.write(
        "serve.py",
        f"ANSWERS = {dict(zip(rows['x0'].tolist(), old.tolist(), strict=True))}\ndef predict(frame): return frame['x0'].map(ANSWERS)",
    )
    models = f"{LOGISTIC.replace('model]', 'models.new]')}\n[models.old]\ngated = false\n{source}"
    verdict = project.one(DATA, "held_out = true", models, validation(folds=5), asserting("accuracy >= old"))
    scores = []
    for train, test in folds(5).split(rows, rows["y"]):
        model, kept = LogisticRegression().fit(rows[X].iloc[train], rows["y"].iloc[train]), test[is_answered[test]]
        scores.append(
            [model.score(rows[X].iloc[kept], rows["y"].iloc[kept]), np.mean(old[kept] == rows["y"].iloc[kept])]
        )
    assert [verdict.value, verdict.bound] == pytest.approx(np.mean(scores, axis=0).tolist())


def test_multilabel_reference_with_only_unknown_tags_is_unanswered(project):
    tags = [["a"], ["b"], ["a", "b"], []] * 10
    project.write("data.csv", pd.DataFrame({"y": tags, "p": [["a"]] * 40, "old": [["ERROR"]] * 30 + tags[30:]}))
    assert "no class on 30 of 40 rows" in project.error(DATA, MODELS, asserting("f1_micro >= old"))
