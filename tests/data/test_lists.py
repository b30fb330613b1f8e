"""Cells that hold lists: their notations, indicator vectors, and sequences that are no sets of labels."""

import contextlib
import json
import os

import joblib
import pandas as pd
import pytest
from samples import DATA, GIVEN, TAGS, X, asserting, tagged, validation
from sklearn.metrics import f1_score, recall_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MultiLabelBinarizer

from pytest_modelval.cli.survey import Roles, survey
from pytest_modelval.data.list_literals import parse_list_literal
from pytest_modelval.data.lists import LooksLikeLists, check_are_no_lists
from pytest_modelval.records.job import DataFile
from pytest_modelval.spec.tables import Read

F1 = "[thresholds]\nf1_micro = 0.1"
JSON_LINES = '[dataset]\npath = "data.jsonl"\ntarget = "y"'
ROWS = tagged()
TRUE = ROWS[TAGS].to_numpy()
PREDICTED = (ROWS[X].to_numpy() > 0.4) * 1
EXPECTED_F1 = pytest.approx(f1_score(TRUE, PREDICTED, average="micro"))


def to_lists(matrix, names=TAGS):
    return [[name for name, flag in zip(names, row, strict=True) if flag] for row in matrix]


def write_json_lines(**columns):
    ROWS[X].assign(**columns).to_json("data.jsonl", orient="records", lines=True)


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("['a', \"it's\"]", ("a", "it's")),
        ("('a',)", ("a",)),
        ("()", ()),
        ("{'a', 'b'}", ("a", "b")),
        ("set()", ()),
        ("frozenset({'a'})", ("a",)),
        ("['a' 'b c']", ("a", "b c")),
        ("[np.str_('a'), np.int64(2)]", ("a", 2)),
        ("array(['a'], dtype=object)", ("a",)),
        ('c("a", "b")', ("a", "b")),
        ('{a,"b, c",d e,007}', ("a", "b, c", "d e", "007")),
        ("[a, b]", ("a", "b")),
        (r'["caf\u00e9", "\ud83d\ude00", "a\/b", "\"q\""]', ("café", "😀", "a/b", '"q"')),
        (r"['a\xe9', 'it\'s']", ("aé", "it's")),
        ("[1. 0. 1.]", (1, 0, 1)),
        ("[true, False]", (True, False)),
        ("(0, 10]", None),
        ("(a) or (b)", None),
        ("[['a'], ['b']]", None),
    ],
)
def test_list_literal_items(text, items):
    literal = parse_list_literal(text)
    assert (literal and literal.items) == items


@pytest.mark.parametrize("keys", ["", 'read.lists = { y = ",", p = "," }'])
@pytest.mark.parametrize("notation", [tuple, set, json.dumps, lambda tags: "{" + ",".join(tags) + "}"])
def test_list_notations_give_the_same_labels(project, notation, keys):
    names = ["café", "docs", "ui"]
    project.write(
        "data.csv", pd.DataFrame({"y": map(str, map(notation, to_lists(TRUE, names))), "p": to_lists(PREDICTED, names)})
    )
    f1, recall = project.run(DATA, keys, GIVEN, F1, '"recall[café]" = 0.1')
    assert (f1.value, recall.value) == (EXPECTED_F1, pytest.approx(recall_score(TRUE[:, 0], PREDICTED[:, 0])))


@pytest.mark.parametrize("labels", [("(other)", "(none)"), ("{3F-A0}", "{77-B1}"), ("[spam]", "[ham]")])
def test_class_names_in_brackets_stay_classes(project, labels):
    project.write("data.csv", pd.DataFrame({"y": labels * 5, "p": labels[0]}))
    assert project.one(DATA, GIVEN, "[thresholds]\naccuracy = 0.1").evidence.confusion.labels == sorted(labels)


@pytest.mark.parametrize("dtype", [int, float, bool])
@pytest.mark.parametrize("file", ["data.jsonl", "data.csv"])
def test_lists_of_zeros_and_ones_are_an_indicator_matrix(project, file, dtype):
    columns = {"y": TRUE.astype(dtype).tolist(), "p": PREDICTED.astype(dtype).tolist()}
    write_json_lines(**columns) if file == "data.jsonl" else project.write(file, pd.DataFrame(columns))
    dataset = f'[dataset]\npath = "{file}"\ntarget = "y"'
    expected_recall = pytest.approx(recall_score(TRUE[:, 2], PREDICTED[:, 2]))
    assert [one.value for one in project.run(dataset, GIVEN, F1, '"recall[2]" = 0.1')] == [EXPECTED_F1, expected_recall]
    assert project.value(dataset, GIVEN, 'classes = ["z", "y", "x"]', asserting("recall[x] >= 0.1")) == expected_recall


def test_indicator_lists_beside_lists_of_tags(project):
    write_json_lines(y=TRUE.tolist(), p=to_lists(PREDICTED, range(3)))
    assert project.value(JSON_LINES, GIVEN, F1) == EXPECTED_F1
    write_json_lines(y=to_lists(TRUE), p=PREDICTED[:, ::-1].tolist())
    assert project.value(JSON_LINES, GIVEN, f"classes = {TAGS[::-1]}", F1) == EXPECTED_F1
    write_json_lines(y=TRUE.tolist(), p=PREDICTED[:, :2].tolist())
    assert project.error(JSON_LINES, GIVEN, F1) == "the predicted lists of 0/1 have 2 entries, but there are 3 labels"


@pytest.mark.parametrize("column", ["y", "p"])
@pytest.mark.parametrize(("repeating_count", "is_refused"), [(7, False), (8, True)])
def test_lists_that_often_repeat_an_item_are_refused(project, column, repeating_count, is_refused):
    columns = {"y": to_lists(TRUE), "p": to_lists(PREDICTED)}
    for tags in [tags for tags in columns[column] if tags][:repeating_count]:
        tags.append(tags[0])
    write_json_lines(**columns)
    verdict = project.one(JSON_LINES, GIVEN, F1)
    assert (
        verdict.reason.startswith(f"8 of 150 lists in `{column}` repeat an item")
        if is_refused
        else verdict.value == EXPECTED_F1
    )


@pytest.mark.parametrize(
    ("classes", "is_refused"),
    [
        (["billing", "billing crash", "crash"], True),
        (["very bad", "bad", "good", "very good"], False),
        (["New York", "York", "New Jersey"], False),
        (["home", "garden", "home garden", *"abcdefg"], False),
    ],
)
def test_tags_separated_by_spaces_are_detected(classes, is_refused):
    with pytest.raises(LooksLikeLists, match='"y" = " "') if is_refused else contextlib.nullcontext():
        check_are_no_lists("y", classes, Read())


def save_tagger(names):
    """Save a model that predicts its training rows exactly, with MultiLabelBinarizer's columns."""
    lists = to_lists(TRUE, names)
    joblib.dump(KNeighborsClassifier(1).fit(ROWS[X], MultiLabelBinarizer().fit_transform(lists)), "model.joblib")
    return lists, 'held_out = true\n[model]\nartifact = "model.joblib"'


@pytest.mark.parametrize("names", [["2", "10", "33"], [2, 10, 33], [-1, -10, 2]])
def test_saved_tagger_columns_follow_the_type_of_the_tags(project, names):
    lists, model = save_tagger(names)
    write_json_lines(y=lists)
    assert project.value(JSON_LINES, model, F1) == 1


def test_numbers_in_delimited_lists_need_classes_only_for_a_saved_tagger(project):
    lists, model = save_tagger(["2", "10", "33"])
    project.write("data.csv", ROWS[X].assign(y=["|".join(tags) for tags in lists]))
    dataset = DATA + '\nread.lists.y = "|"'
    assert "List them in the model's order in `classes`" in project.error(dataset, model, F1)
    assert project.value(dataset, model, 'classes = ["10", "2", "33"]', F1) == 1
    assert project.value(dataset, model, "refit = true", validation(scheme="training"), F1) == 1


@pytest.mark.parametrize("is_sparse", [False, True])
def test_multilabel_arff_matches_csv(project, is_sparse):
    header = [*(f"@attribute {name} numeric" for name in X), *(f"@attribute {name} {{0,1}}" for name in TAGS)]
    lines = [line.split(",") for line in ROWS.to_csv(index=False, header=False).split()]
    sparse = [
        "{" + ",".join(f"{index} {cell}" for index, cell in enumerate(cells) if cell != "0") + "}" for cells in lines
    ]
    project.write(
        "data.arff", "\n".join(["@relation tags", *header, "@data", *(sparse if is_sparse else map(",".join, lines))])
    )
    project.write("data.csv", ROWS)
    model = '[model]\nestimator = "sklearn.neighbors.KNeighborsClassifier"'
    from_arff, from_csv = (
        project.value(f'[dataset]\npath = "{file}"\ntarget = {TAGS}', model, F1) for file in ("data.arff", "data.csv")
    )
    assert from_arff == from_csv
    assert (
        survey([DataFile(os.path.abspath("data.arff"))], Roles(TAGS, [], None, None, [], None), None, Read()).task.name
        == "multilabel"
    )
