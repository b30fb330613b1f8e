"""A small batch differs from the training rows by chance alone, which must not be taken for drift."""

from pytest_modelval.records.numbers import formatter
from pytest_modelval.records.summary import Score
from pytest_modelval.records.verdict import Part
from pytest_modelval.spec.assertion import TRAIN, Assertion
from pytest_modelval.spec.catalogue import Metric


def unless_chance(part: Part, score: Score, assertion: Assertion, metric: Metric, title: str) -> Part:
    """Return a part as it is or, if its rows are too few for its bound, as not judged."""
    chance = score.chance
    if chance is None or part.value is None or part.bound is None or assertion.is_about_spread:
        return part
    if part.operator.startswith(">") or max(part.bound, part.value) > chance:
        return part
    if metric.doubted == "misses against train" and assertion.reference != TRAIN:
        return part
    if part.outcome == "passed" and (metric.doubted != "all" or part.bound == chance):
        return part
    write = formatter(part.bound, part.value, chance)
    rows = f"{part.rows // len(part.rounds):,} rows a round" if part.rounds else f"{part.rows:,} rows"
    reason = (
        f"{title} is not judged: on {rows}, chance alone can reach {write(chance)}\n"
        f"It is {write(part.value)}, and its bound is {write(part.bound)}. Score more rows, or raise the bound."
    )
    return Part(name=part.name, outcome="error", reason=reason, rows=part.rows, value=part.value, is_within_chance=True)
