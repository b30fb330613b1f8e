"""Rows with any number of labels, in each way that people store them."""

import json

import joblib
import numpy as np
import pandas as pd
import pytest
from samples import DATA, GIVEN, OF_TAGS, TAGS, X, asserting, tagged, validation
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier

MICRO = "[thresholds]\nf1_micro = 0.5"
TRUTH = [["bug", "ui"], ["ui"], [], ["docs", "bug"], ["bug"], ["docs"]] * 5
SAID = [["ui", "bug"], ["bug"], [], ["docs"], ["bug"], []] * 5
F1 = 2 * 4 / (7 + 5)
EACH_LABEL = """
[model]
estimator = "sklearn.multiclass.OneVsRestClassifier"
params.estimator.estimator = "sklearn.linear_model.LogisticRegression"
"""


def joined(separator):
    return pd.DataFrame({"y": list(map(separator.join, TRUTH)), "p": list(map(separator.join, SAID)), "id": range(30)})


@pytest.mark.parametrize("write", [repr, json.dumps, lambda tags: str(np.array(tags))], ids=["python", "json", "numpy"])
def test_lists_written_into_a_csv_file_are_lists(project, write):
    project.write("data.csv", pd.DataFrame({"y": list(map(write, TRUTH)), "p": list(map(write, SAID))}))
    assert project.value(DATA, GIVEN, MICRO) == pytest.approx(F1)


@pytest.mark.parametrize("name", ["data.jsonl", "data.parquet"])
def test_so_are_those_of_formats_that_have_lists(project, name):
    rows = pd.DataFrame({"y": TRUTH, "p": SAID})
    rows.to_parquet(name) if name.endswith("parquet") else rows.to_json(name, orient="records", lines=True)
    assert project.value(DATA.replace("data.csv", name), GIVEN, MICRO) == pytest.approx(F1)


@pytest.mark.parametrize("separator", ["|", "; ", ","])
def test_tags_parted_by_text_are_never_scored_as_one_class(project, separator):
    project.write("data.csv", joined(separator))
    mark = separator.strip()
    assert project.value(DATA, f'read.lists = {{ y = "{mark}", p = "{mark}" }}', GIVEN, MICRO) == pytest.approx(F1)
    reason = project.error(DATA, 'missing_target = "drop"', GIVEN, MICRO)
    assert "looks like a list of labels, and would be scored as one class" in reason


def test_a_tag_that_is_no_label_is_a_false_positive(project):
    pd.DataFrame({"y": TRUTH, "p": [["spam", *SAID[0]], *SAID[1:]]}).to_parquet("data.parquet")
    verdict = project.one(DATA.replace("csv", "parquet"), GIVEN, MICRO)
    assert verdict.value == pytest.approx(2 * 20 / (35 + 26))
    assert verdict.evidence.notes == ["predicted tags that are no label, and count as false positives: 1"]


def test_a_failure_names_the_worst_labels(project):
    project.write("data.csv", joined("|"))
    verdict = project.one(DATA, 'read.lists = { y = "|", p = "|" }', GIVEN, asserting("recall[*] >= 0.6"))
    assert verdict.message == (
        """\
recall[docs] 0.500 is below 0.600 by 0.100 (and 1 more)

  g.modelval.toml:8   it = "recall[*] >= 0.6"
  given predictions `p`, all rows scored once, seed 0, 30 rows

                  rows  value     bound
  [docs]  failed    10  0.500  >= 0.600
  [ui]    failed    10  0.500  >= 0.600
  [bug]   passed    15  0.667  >= 0.600

  worst labels  rows  missed  false     f1
  bug             15       5      5  0.667
  docs            10       5      0  0.667
  ui              10       5      0  0.667"""
    )


@pytest.mark.parametrize("scoring", ["f1_macro", "roc_auc"])
def test_folds_are_unstratified_and_scikit_learns(project, scoring):
    project.write("data.csv", rows := tagged())
    cv = KFold(3, shuffle=True, random_state=0)
    expected = cross_val_score(OneVsRestClassifier(LogisticRegression()), rows[X], rows[TAGS], cv=cv, scoring=scoring)
    metric = scoring.replace("roc_auc", "auc_macro")
    assert project.one(OF_TAGS, EACH_LABEL, validation(folds=3), asserting(f"{metric} > 0.5")).rounds == pytest.approx(
        expected
    )


def test_a_forests_list_of_probabilities_is_read_even_for_a_label_that_training_lacks(project):
    training, rows = tagged().assign(docs=0), tagged(seed=1)
    joblib.dump(forest := RandomForestClassifier(10, random_state=0).fit(training[X], training[TAGS]), "m.joblib")
    project.write("data.csv", rows)
    verdict = project.one(OF_TAGS, "held_out = true", '[model]\nartifact = "m.joblib"', asserting("auc[*] > 0.1"))
    expected = {"[docs]": 0.5} | {
        f"[{TAGS[at]}]": roc_auc_score(rows[TAGS[at]], forest.predict_proba(rows[X])[at][:, 1]) for at in (0, 2)
    }
    assert {part.name: part.value for part in verdict.parts} == pytest.approx(expected)


def test_a_cutoff_applies_to_each_labels_given_probability(project):
    rows = tagged()
    chances = 1 / (1 + np.exp(-rows[X].to_numpy()))
    project.write("data.csv", rows.assign(a=chances[:, 0], b=chances[:, 1], c=chances[:, 2]))
    model = '[model]\nprobabilities = { ui = "c", bug = "a", docs = "b" }\ncutoff = 0.7'
    assert project.value(OF_TAGS, model, MICRO) == pytest.approx(f1_score(rows[TAGS], chances > 0.7, average="micro"))


def test_a_feature_that_copies_one_label_is_refused(project):
    project.write("data.csv", tagged().assign(copy=lambda rows: rows["ui"]))
    assert "`copy`" in project.error(OF_TAGS, EACH_LABEL, MICRO)
