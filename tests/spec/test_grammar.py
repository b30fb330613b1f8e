import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_modelval.records.job import Request
from pytest_modelval.spec.assertion import Amount, Assertion, Condition, MeasureName, Slicer
from pytest_modelval.spec.catalogue import METRICS
from pytest_modelval.spec.grammar import BadAssertion, Parser

ACCURACY = MeasureName("accuracy")


def parse(text):
    return Parser(text, METRICS, ["old", "old-forest"]).whole_assertion()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("accuracy≥.9", Assertion(ACCURACY, ">=", 0.9)),
        ("accuracy > 9e-1 +/- 2 std", Assertion(ACCURACY, ">", 0.9, (Amount("±", "std", 2),))),
        ("r2 >= -0.1-5%", Assertion(MeasureName("r2"), ">=", -0.1, (Amount("-", "%", 5),))),
        ("accuracy >= old-forest - 0.1", Assertion(ACCURACY, ">=", "old-forest", (Amount("-", "number", 0.1),))),
        ("accuracy >= old-0.1", Assertion(ACCURACY, ">=", "old", (Amount("-", "number", 0.1),))),
        (
            "accuracy >= old - 0.005 ± noise",
            Assertion(ACCURACY, ">=", "old", (Amount("-", "number", 0.005), Amount("±", "noise"))),
        ),
        ("std(roc_auc_score) < 0.1", Assertion(MeasureName("auc"), "<", 0.1, statistic="std")),
        ("fbeta_macro(2) ≤ train", Assertion(MeasureName("fbeta", 2, "macro"), "<=", "train")),
        ("sensitivity['it''s ]'] > dummy", Assertion(MeasureName("recall", label="it's ]"), ">", "dummy")),
        ("0.9 > accuracy ≥ 0.8", Assertion(ACCURACY, ">=", 0.8, upper_end=("<", 0.9))),
        (
            "accuracy > 0.1 by bins, bins(a, 4), bins (`b c`, [-1, 2.5])",
            Assertion(ACCURACY, ">", 0.1, by=(Slicer("bins"), Slicer("a", 4), Slicer("b c", (-1, 2.5)))),
        ),
        ("recall[*] > 0.1", Assertion(MeasureName("recall", every_class=True), ">", 0.1)),
        ("recall['*'] > 0.1", Assertion(MeasureName("recall", label="*"), ">", 0.1)),
        (
            "accuracy >= baseline ± noise with 97.5% confidence by `a b` where x.1 != -2 and z in ['u', true]",
            Assertion(
                ACCURACY, ">=", "baseline", (Amount("±", "noise"),), "mean", 0.975, (Slicer("a b"),),
                (Condition("x.1", "!=", (-2,)), Condition("z", "in", ("u", True))),
            ),
        ),
    ],
)  # fmt: skip
def test_each_form_parses(text, expected):
    assert parse(text) == expected


TOKENS = [
    "accuracy",
    "recall",
    "fbeta",
    "f1_macro",
    "std",
    "min",
    "disparity",
    "(",
    ")",
    "[",
    "]",
    "*",
    "'",
    "`",
    ">=",
    "<",
    "≥",
    "==",
    "0.9",
    "2",
    "1e999",
    "-",
    "+",
    "±",
    "+/-",
    "%",
    "noise",
    "baseline",
    "old",
    "with",
    "95",
    "confidence",
    "by",
    "where",
    "and",
    "in",
    ",",
    "x",
    "true",
    "__import__",
    "bins",
]
NEAR_MISSES = st.builds(
    lambda tokens, at, text: " ".join(tokens[:at] + text + tokens[at + 1 :]),
    st.just(
        [
            "min",
            "(",
            "fbeta",
            "(",
            "2",
            ")",
            "[",
            "'a'",
            "]",
            ")",
            ">=",
            "old",
            "±",
            "2",
            "std",
            "with",
            "95",
            "%",
            "confidence",
            "by",
            "x, bins(y, [1, 2])",
            "where",
            "x",
            "in",
            "[",
            "1",
            ",",
            "'b'",
            "]",
            "and",
            "x",
            "<",
            "2",
        ]
    ),
    st.integers(0, 32),
    st.lists(st.sampled_from(TOKENS) | st.text(max_size=3), max_size=2),
)


@settings(max_examples=1000)
@given(st.text() | st.lists(st.sampled_from(TOKENS)).map(" ".join) | NEAR_MISSES)
def test_any_text_gives_a_parse_or_a_located_error(text):
    try:
        result = parse(text)
    except BadAssertion as error:
        result = error
    if isinstance(result, BadAssertion):
        assert 0 <= result.span[0] <= result.span[1] <= len(text)
    else:
        # Written out again, as the baseline file's keys are, it means the same.
        measure, _, slices = Request(result.measure, result.by, result.where).title.partition(str(result.measure))
        again = parse(f"{measure}{result.measure} > 1{slices}")
        assert (again.measure, again.by, again.where) == (result.measure, result.by, result.where)


@pytest.mark.parametrize(
    ("word", "meant"),
    [
        ("acuracy", "accuracy"), ("presicion", "precision"), ("rsme", "rmse"), ("F1_Macor", "f1_macro"), ("logloss", "log_loss"),
        ("tpr", "recall"), ("fpr", "fallout"), ("f2", "fbeta(2)"),
        *[(other, None) for other in ("fnr", "msle", "rmsse", "mdape", "f3", "roc_auc_ovo", "median_ape", "hinge_loss")],
        ("mean_squared_log_error", None), ("inaccuracy", None),
    ],
)  # fmt: skip
def test_a_suggestion_is_never_another_metric(word, meant):
    with pytest.raises(BadAssertion) as raised:
        parse(f"{word} >= 0.5")
    assert raised.value.advice == (
        f"did you mean `{meant}`?" if meant else 'name a metric, as in: my_test = "accuracy >= 0.9"'
    )
