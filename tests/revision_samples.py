"""A project whose model loses its best feature, `x0`, for the tests of comparisons with a git revision."""

import textwrap

import pytest
from samples import DATA, X, by_hand, folds, labelled

ROWS = labelled(400)
OLD, NEW = (pytest.approx(by_hand(ROWS, cv=folds(3), features=own, scoring="roc_auc")) for own in (X, X[1:]))
NO_WORSE = '[validation]\nfolds = 3\n[thresholds]\nauc = ">= baseline ± noise"'
FACTORY = '[model]\nestimator = "mine:build"'


def write_factory(project, columns=X, preamble="", name="mine.py"):
    """Write a module whose `build` selects `columns`: a list, or the source of an expression."""
    body = f"""
        from sklearn.compose import make_column_transformer
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline

        def build():
            return make_pipeline(make_column_transformer(("passthrough", {columns})), LogisticRegression())
    """
    project.write(name, textwrap.dedent(preamble) + textwrap.dedent(body))


def write_project(project, columns=X, preamble="", against=""):
    project.write("data.csv", ROWS)
    write_factory(project, columns, preamble)
    write_gate(project, against)


def write_gate(project, against="", dataset=DATA, model=FACTORY):
    project.gate(dataset, model, NO_WORSE, f"[against]\n{against}")


def get_entry(result):
    """Return the outcome, the reference, the value and the message of a verdict, or of pytest's only threshold."""
    if hasattr(result, "entries"):
        assert len(result.entries) == 1, result.text
        (entry,) = result.entries.values()
        reference = entry["parts"][0]["reference"] if entry["parts"] else None
        return entry["outcome"], reference, entry["value"], " ".join(entry["message"].split())
    reference = result.deciding.reference if result.deciding else None
    return result.outcome, reference, result.value, " ".join(result.message.split())


def assert_drop_fails(result):
    *figures, message = get_entry(result)
    assert figures == ["failed", OLD, NEW], message


def assert_unchanged_passes(result):
    *figures, message = get_entry(result)
    assert figures == ["passed", OLD, OLD], message


def assert_not_judged(result, *expected_texts):
    outcome, _, _, message = get_entry(result)
    assert outcome == "error", message
    for text in expected_texts:
        assert text in message
