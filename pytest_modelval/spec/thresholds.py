"""From the entries of [thresholds] to assertions that can both pass and fail."""

import math
from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from pytest_modelval.spec.assertion import BASELINE, TRAIN, Assertion
from pytest_modelval.spec.catalogue import Metric
from pytest_modelval.spec.grammar import BadAssertion, Parser, starts_with_operator
from pytest_modelval.spec.problems import Location, Problem
from pytest_modelval.spec.shapes import Findings
from pytest_modelval.spec.tables import Accept, LongThreshold


class Threshold(Struct, frozen=True):
    """One named assertion, with its marks."""

    name: str
    assertion: Assertion
    location: Location
    xfail: str | None = None
    skip: str | None = None
    marks: tuple[str, ...] = ()
    min_slice: int | None = None
    warn: bool = False
    accept: Accept | None = None

    @property
    def excuse(self) -> str | None:
        """The key by which a miss leaves the run green, if it has one."""
        given = {"skip": self.skip is not None, "xfail": self.xfail is not None, "warn": self.warn}
        return next((key for key, is_given in given.items() if is_given), None)


def read_threshold(
    name: str,
    entry: str | float | LongThreshold,
    metrics: dict[str, Metric],
    models: Collection[str],
    perturbations: Collection[str],
    findings: Findings,
) -> Threshold | None:
    """Return an entry as a threshold, or note its problem and return None."""
    path = ("thresholds", name)
    long = entry if isinstance(entry, LongThreshold) else LongThreshold(entry)
    key_at = findings.document.key_at(path)
    value_at = findings.document.value_at((*path, "assert") if long is entry else path)
    if not name.strip() or "::" in name or not name.isprintable():
        findings.at_key(path, "a threshold's name is one line of text without `::`")
        return None
    value = long.assertion
    parsing = name
    at = key_at
    try:
        named_by_key = not isinstance(value, str) or starts_with_operator(value)
        subject = Parser(name, metrics, models, perturbations).whole_subject() if named_by_key else None
        parsing = str(value)
        at = value_at
        if isinstance(value, str):
            assertion = Parser(value, metrics, models, perturbations).whole_assertion(subject)
        else:
            assert subject
            assertion = Assertion(subject[1], _own_direction(subject[0], metrics[subject[1].metric]), value)
            assertion = replace(assertion, statistic=subject[0])
        metric = metrics[assertion.measure.metric]
        assertion = _without_idle_end(assertion, metric)
        for end in assertion.ends:
            _check_meaning(end, metric)
    except BadAssertion as error:
        findings.problems.append(Problem(str(error), narrowed(at, parsing, error.span), error.advice))
        return None
    if long.min_slice is not None and not assertion.is_sliced:
        findings.at_key((*path, "min_slice"), "`min_slice` is for slices, and this threshold has no `by` or `where`")
    if long.warn and long.xfail is not None:
        findings.at_key((*path, "warn"), "`warn` and `xfail` both say what a miss is", "keep one")
    if long.accept and assertion.reference != BASELINE:
        findings.at_key((*path, "accept"), "`accept` is for a threshold on `baseline`", "use `warn` or `xfail`")
    elif long.accept and not long.accept.reason.strip():
        findings.at_key((*path, "accept", "reason"), "`accept.reason` is empty")
    elif long.accept and not math.isfinite(long.accept.drop or 0):
        findings.at_key((*path, "accept", "drop"), "`accept.drop` must be a finite number")
    marks = tuple(long.marks)
    return Threshold(name, assertion, key_at, long.xfail, long.skip, marks, long.min_slice, long.warn, long.accept)


def narrowed(at: Location, text: str, span: tuple[int, int] | None) -> Location:
    """The part of a key or string that `span` covers, unless escapes make that impossible to tell."""
    start = at.text.find(text, at.column - 1)
    if span is None or start < 0:
        return at
    return replace(at, column=start + span[0] + 1, width=span[1] - span[0])


def value_range(statistic: str, metric: Metric) -> tuple[float, float]:
    """Return the lowest and highest values that a statistic of a metric can take."""
    if statistic == "ratio":
        return 0.0, 1.0
    return (0.0, metric.high - metric.low) if statistic in ("std", "disparity") else (metric.low, metric.high)


def direction_of(statistic: str, metric: Metric) -> str | None:
    """Return whether higher or lower is better, if either is."""
    return {"std": "lower", "disparity": "lower", "ratio": "higher"}.get(statistic, metric.better)


def cannot_fail(assertion: Assertion, metric: Metric, bound: float) -> bool:
    """Tell whether every possible value meets a bound."""
    low, high = value_range(assertion.statistic, metric)
    return {">=": bound <= low, ">": bound < low, "<=": bound >= high, "<": bound > high}[assertion.operator]


def _own_direction(statistic: str, metric: Metric) -> str:
    better = direction_of(statistic, metric)
    if better is None:
        raise BadAssertion(f"`{metric.name}` has no better direction", 'give an operator: ">= 0.1" or "<= 0.3"')
    return ">=" if better == "higher" else "<="


def _without_idle_end(assertion: Assertion, metric: Metric) -> Assertion:
    """`0 <= brier <= 0.2` says no more than `brier <= 0.2`."""
    if assertion.upper_end is None:
        return assertion
    extremes = value_range(assertion.statistic, metric)
    lower, upper = assertion.ends
    if (lower.operator, lower.base) == (">=", extremes[0]):
        return upper
    return lower if (upper.operator, upper.base) == ("<=", extremes[1]) else assertion


def _check_meaning(assertion: Assertion, metric: Metric) -> None:
    statistic = assertion.statistic
    if assertion.compares_slices and not assertion.by:
        example = f"{assertion.subject()} {assertion.operator} {assertion.written_base} by sex"
        raise BadAssertion(f"`{statistic}` compares slices, so it needs `by`", example)
    if statistic in ("min", "max", "median") and assertion.is_sliced:
        raise BadAssertion(
            f"`{statistic}` is over rounds, but a slice is scored once on its pooled rows",
            f"drop `{statistic}`: with `by`, the bound must already hold in every slice",
        )
    if statistic in ("min", "max", "median") and metric.compares_models:
        raise BadAssertion(f"`{statistic}` is over rounds, but `{metric.name}` is scored once on the pooled rows")
    if assertion.is_sliced and metric.scope != "rows":
        raise BadAssertion(f"`{metric.name}` is not measured on held-out rows, so it has no slices")
    _check_perturbation(assertion, metric)
    if metric.checks_data and assertion.reference not in (None, BASELINE, TRAIN):
        raise BadAssertion(f"`{metric.name}` is about the data, which is the same for `{assertion.reference}`")
    if metric.compares_with_training and assertion.reference == TRAIN:
        raise BadAssertion(f"`{metric.name}` already compares with the training rows", "give a number as its bound")
    wants_interval = assertion.confidence or "noise" in assertion.units
    if wants_interval and not (metric.has_interval and (statistic == "mean" or assertion.compares_slices)):
        raise BadAssertion(f"`{assertion.subject()}` has no interval", "use a fixed margin")
    if isinstance(assertion.base, str):
        _check_margin(assertion, metric)
    else:
        _check_bound(assertion, metric, assertion.base)


def _check_perturbation(assertion: Assertion, metric: Metric) -> None:
    if assertion.is_against_clean and not assertion.under:
        example = f"{assertion.subject()} {assertion.operator} {assertion.written_bound} under NAME"
        raise BadAssertion("without a perturbation, `clean` is the score itself", example)
    if assertion.under and assertion.measure.perturbation:
        raise BadAssertion(f"`{assertion.measure}` already names a perturbation", "drop `under`")
    if assertion.under and (metric.scope != "rows" or metric.bounds_repeats or metric.checks_data):
        raise BadAssertion(f"`{metric.name}` does not score the held-out predictions, so it takes no `under`")


def _check_margin(assertion: Assertion, metric: Metric) -> None:
    low, high = value_range(assertion.statistic, metric)
    fixed = (amount for amount in assertion.amounts if amount.unit == "number")
    size = abs(sum(amount.direction(assertion.at_least) * amount.size for amount in fixed))
    if size >= high - low:
        raise BadAssertion(
            f"a margin of {size:g} spans the whole range of `{assertion.subject()}`",
            f"did you mean {size / 100:g} or {size:g}%?",
        )


def _check_bound(assertion: Assertion, metric: Metric, number: float) -> None:
    if not math.isfinite(number):
        raise BadAssertion(f"a bound must be a finite number, not {number}")
    subject = assertion.subject()
    low, high = value_range(assertion.statistic, metric)
    if not low <= number <= high:
        likely = number / 100 if high <= 2 and low <= number / 100 <= high else -number
        advice = f"did you mean {likely:g}?" if low <= likely <= high else ""
        raise BadAssertion(f"`{subject}` lies between {low:g} and {high:g}, so {number:g} is out of range", advice)
    if "%" in assertion.units and number == 0:
        raise BadAssertion("a percentage of zero is zero", "give the margin as a number")
    fixed = [amount for amount in assertion.amounts if amount.unit in ("number", "%")]
    number += sum(amount.direction(assertion.at_least) * amount.fixed(number) for amount in fixed)
    if cannot_fail(assertion, metric, number):
        raise BadAssertion(
            f"`{subject} {assertion.operator} {number:g}` cannot fail", "set a bound that a bad model misses"
        )
    opposite = {">=": "<", ">": "<=", "<=": ">", "<": ">="}[assertion.operator]
    if cannot_fail(replace(assertion, operator=opposite), metric, number):
        raise BadAssertion(f"`{subject} {assertion.operator} {number:g}` cannot pass")
