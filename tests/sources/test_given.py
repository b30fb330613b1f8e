"""Predictions that were made elsewhere."""

import pytest
from samples import ACCURACY, DATA

JOINED = DATA, 'id = "key"', '[model]\npredictions = "answers.csv"\npredicted = "said"', ACCURACY
TRUTH = "key,y\n007,cat\n7,dog\n8,cat\n9,dog\n"


def test_predictions_are_joined_on_the_id_as_it_was_typed(project):
    project.write("data.csv", TRUTH)
    project.write("answers.csv", "said;key\ndog;7\nunsure;9\ncat;007\ncat;8\n")
    verdict = project.one(*JOINED)
    assert (verdict.value, verdict.evidence.confusion.counts) == (0.75, [[2, 0, 0], [0, 1, 1]])


@pytest.mark.parametrize(
    ("answers", "complaint"),
    [
        ("007,cat\n7,dog\n8,cat\n", "answers.csv has no prediction for 1 row: key 9"),
        ("007,cat\n7,dog\n8,cat\n9,dog\n10,dog\n", "answers.csv predicts 1 row that the data set lacks: key 10"),
        ("007,cat\n7,dog\n8,cat\n9,dog\n8,dog\n", "answers.csv line 6 repeats the key 8"),
        ("007,cat\n7,dog\n8,\n9,dog\n", "answers.csv line 4 has no prediction in `said`"),
        ("007,cat\n7,dog\n8,Cat\n9,dog\n", "answers.csv line 4 predicts `Cat`, which differs from `cat` only in case"),
        ("007,0\n7,1\n8,0\n9,1\n", "`said` holds 0, 1, but the classes are cat, dog"),
    ],
)
def test_a_join_is_one_to_one_and_complete(project, answers, complaint):
    project.write("data.csv", TRUTH)
    project.write("answers.csv", "key,said\n" + answers)
    assert project.error(*JOINED).startswith(complaint)


@pytest.mark.parametrize(
    ("model", "complaint"),
    [
        ('predicted = "y"', "names the target itself"),
        ('probabilities = { 1 = "score" }', "data.csv line 3 has a probability outside 0 to 1"),
        ('probabilities = { 1 = "p", 0 = "p" }', "data.csv line 2 has probabilities that do not sum to 1"),
        ('ranking = "score"', "this metric needs predicted labels"),
    ],
)
def test_given_predictions_are_checked(project, model, complaint):
    project.write("data.csv", "y,p,score\n0,0.2,0.1\n1,0.9,3\n")
    assert complaint in project.error(DATA, "[model]", model, ACCURACY)


def test_a_ranking_rises_with_the_positive_class(project):
    project.write("data.csv", "y,s\nbad,3\nbad,1\ngood,2\ngood,0\n")
    tables = '[model]\nranking = "s"', "[thresholds]\nauc = 0.1"
    assert [project.value(DATA, f'positive = "{label}"', *tables) for label in ("bad", "good")] == [0.75, 0.25]
    assert "which class is positive" in project.error(DATA, *tables)
