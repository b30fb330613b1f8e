"""Counts and sums, which mean nothing without the rows that they are taken over."""

import pytest
from samples import DATA, GIVEN, LINEAR, answered, asserting, labelled, measured, validation

DUMMY = '[model]\nestimator = "sklearn.dummy.DummyClassifier"'
FIVE = validation(folds=5)


@pytest.mark.parametrize(
    ("subject", "most"),
    [("errors", 60), ("max(errors)", 60), ("fn", 20), ("fp", 40), ("fn[0]", 40), ("fp_micro", 60), ("fn_macro", 30)],
)
def test_a_count_that_no_round_can_exceed_is_refused(project, subject, most):
    project.write("data.csv", labelled(300, (0, 0, 1)))
    assert project.error(DATA, DUMMY, FIVE, asserting(f"{subject} <= {most}")) == (
        f"{subject} <= {most} cannot fail, since a round allows at most {most}\n"
        'A count is taken in each round: for a total over all rows, set aggregate = "pooled" in [validation].'
    )
    assert project.one(DATA, DUMMY, FIVE, asserting(f"{subject} < {most}")).outcome in ("passed", "failed")


def test_pooled_counts_reach_further_and_have_a_ceiling_too(project):
    project.write("data.csv", labelled(300, (0, 0, 1)))
    tables = DATA, DUMMY, validation(folds=5, repeats=2, aggregate="pooled")
    assert project.one(*tables, asserting("errors <= 99")).outcome == "failed"
    assert project.error(*tables, asserting("errors <= 300")).startswith(
        "errors <= 300 cannot fail, since these rows allow"
    )


def test_a_count_that_no_round_can_meet_says_so(project):
    project.write("data.csv", labelled(300, (0, 0, 1)))
    assert "out of reach    a round allows at most 20." in project.one(DATA, DUMMY, FIVE, asserting("tp >= 80")).message


def test_a_total_is_not_compared_with_a_baseline_from_other_splits(project):
    thresholds = "[thresholds]\n" + "".join(f'{name} = "<= baseline + 5%"\n' for name in ("rss", "aic", "mse"))
    project.write("data.csv", measured(200))
    project.gate(DATA, LINEAR, FIVE, thresholds)
    project.pytest("--modelval-update")
    assert project.run(DATA, LINEAR, FIVE, thresholds)
    more_folds = project.run(DATA, LINEAR, validation(folds=10), thresholds)
    assert [verdict.outcome for verdict in more_folds] == ["error", "passed", "passed"]
    assert more_folds["rss"].headline == "rss is a total, and the baseline's was taken over other rows or splits"
    project.write("data.csv", measured(200)[:150])
    assert [verdict.outcome == "error" for verdict in project.run(DATA, LINEAR, FIVE, thresholds)] == [
        True,
        True,
        False,
    ]


def test_a_slices_total_needs_the_same_rows_and_size_may_still_watch_them(project):
    thresholds = '[thresholds]\nwrong = "errors <= baseline where side == 0"\nsize = ">= baseline"'
    project.write("data.csv", answered(200, 40, side=[0, 1] * 100))
    project.gate(DATA, GIVEN, thresholds)
    project.pytest("--modelval-update")
    assert "ceilings" not in (project.path / "g.modelval.baseline.json").read_text()
    project.write("data.csv", answered(200, 40, side=[0, 1, 1, 1] * 50))
    assert [verdict.outcome for verdict in project.run(DATA, GIVEN, thresholds)] == ["error", "passed"]
    project.write("data.csv", answered(100, 40, side=[0, 1] * 50))
    assert project.run(DATA, GIVEN, thresholds)["size"].outcome == "failed"
