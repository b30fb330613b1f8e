"""Parses assertions. Any text gives either an `Assertion` or a `BadAssertion` that points into it."""

import math
import re
from collections.abc import Callable, Collection
from decimal import Decimal
from typing import Literal, NoReturn

from msgspec.structs import replace

from pytest_modelval.spec import limits
from pytest_modelval.spec.assertion import (
    CLEAN,
    RESERVED_REFERENCES,
    STATISTICS,
    Amount,
    Assertion,
    Condition,
    MeasureName,
    Slicer,
    Value,
)
from pytest_modelval.spec.catalogue import ALIASES, AVERAGES, Metric, look_up
from pytest_modelval.spec.misspellings import meant_metric
from pytest_modelval.spec.problems import suggestion

_WORD = r"[^\W\d]\w*"
_UNSIGNED = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_NUMBER = rf"[+-]?{_UNSIGNED}"
_QUOTED = r"""'(?:[^']|'')*'|"[^"]*\""""
_OPERATOR = ">=|<=|>|<|≥|≤"
_SPELLINGS = {"≥": ">=", "≤": "<="}
_MIRRORED = str.maketrans("<>", "><")
_SPACE = re.compile(r"\s*")
_ARGUMENTS: dict[str, tuple[str, str, Callable[[float], bool]]] = {
    "positive": ("a number above 0", "2", lambda number: 0 < number < 1e6),
    "share": ("a number above 0 and at most 1", "0.9", lambda number: 0 < number <= 1),
    "quantile": ("a number above 0 and at most 0.999", "0.99", lambda number: 0 < number <= 0.999),
    "power": (
        "a number from 1 to 10, or from -10 to 0",
        "1.5",
        lambda number: abs(number) <= 10 and not 0 < number < 1,
    ),
    "whole": ("a whole number from 1", "3", lambda number: number >= 1 and number.is_integer()),
}


class BadAssertion(Exception):
    """What is wrong with an assertion, and where in its text."""

    def __init__(self, message: str, advice: str = "", span: tuple[int, int] | None = None) -> None:
        super().__init__(message)
        self.advice = advice
        self.span = span


def starts_with_operator(text: str) -> bool:
    """Tell whether an assertion leaves its subject to its key."""
    return text.lstrip().startswith(tuple("<>≥≤="))


class Parser:
    """Reads one assertion, or one subject, from left to right."""

    def __init__(
        self, text: str, metrics: dict[str, Metric], models: Collection[str] = (), perturbations: Collection[str] = ()
    ) -> None:
        if len(text) > limits.ASSERTION_CHARACTERS:
            raise BadAssertion(f"an assertion may have at most {limits.ASSERTION_CHARACTERS:,} characters")
        self._text = text
        self._metrics = metrics
        self._models = list(models)
        self._perturbations = list(perturbations)
        self._references = list(dict.fromkeys([*RESERVED_REFERENCES, *models, CLEAN]))
        self._start = self._at = 0

    def whole_subject(self) -> tuple[str, MeasureName]:
        """Return the statistic and the measure, which must be all of the text."""
        subject = self._subject()
        self._end("expected nothing after the metric")
        return subject

    def whole_assertion(self, subject: tuple[str, MeasureName] | None = None) -> Assertion:
        """The assertion; `subject` is given when the text starts at the operator."""
        first_number = None if subject else self._take(_NUMBER)
        if first_number:
            assertion = self._range(self._number(first_number))
        else:
            statistic, measure = subject or self._subject()
            assertion = Assertion(measure, self._operator(), self._base(), self._parse_amounts(), statistic)
        if self._take(r"with\b"):
            assertion = replace(assertion, confidence=self._confidence())
        if self._take(r"under\b"):
            assertion = replace(assertion, under=self._name_among(self._perturbations, "a perturbation"))
            self._check_is_perturbation(assertion.under or "")
        if self._take(r"by\b"):
            assertion = replace(assertion, by=self._slicers())
        if self._take(r"where\b"):
            conditions = [self._condition()]
            while self._take(r"and\b"):
                conditions.append(self._condition())
            assertion = replace(assertion, where=tuple(conditions))
        self._end(
            "expected the end of the assertion", "after the bound come `with`, `under`, `by` and `where`, in that order"
        )
        return replace(assertion, is_against_clean=assertion.base == CLEAN and CLEAN not in self._models)

    def _operator(self, advice: str = "") -> str:
        operator = self._need(_OPERATOR, "one of >=, >, <= and <", advice)
        return _SPELLINGS.get(operator, operator)

    def _range(self, first: float) -> Assertion:
        example = "a range is written 0.8 <= accuracy <= 0.95, and one bound accuracy >= 0.8"
        first_end = (self._operator(example).translate(_MIRRORED), first)
        statistic, measure = self._subject()
        operator = self._operator(example)
        if operator[0] == first_end[0][0]:
            self._refuse("the two operators of a range point the same way", example)
        second_end = (operator, self._number(self._need(_NUMBER, "a number", "a range lies between two numbers")))
        (lower_operator, low), upper_end = (first_end, second_end) if operator[0] == "<" else (second_end, first_end)
        if low > upper_end[1] or (low == upper_end[1] and (lower_operator, upper_end[0]) != (">=", "<=")):
            self._refuse("nothing lies in this range, so it cannot pass")
        if self._amount():
            self._refuse("a range takes no slack or margin", "move its ends, or write two thresholds")
        return Assertion(measure, lower_operator, low, statistic=statistic, upper_end=upper_end)

    def _subject(self) -> tuple[str, MeasureName]:
        statistic = self._take(rf"(?:{'|'.join(STATISTICS)})(?=\s*\()")
        if not statistic:
            return "mean", self._measure()
        self._take(r"\(")
        measure = self._measure()
        self._need(r"\)", "`)`")
        return statistic, measure

    def _measure(self) -> MeasureName:
        word = self._need(_WORD, "a metric or an operator", 'for example: accuracy = ">= 0.9"')
        found = (word, None) if word in self._metrics else look_up(word[:100])
        if found is None:
            self._refuse(f"unknown metric `{word}`", self._advice_for_metric(word))
        metric = self._metrics[found[0]]
        average = found[1]
        if average and not metric.per_class:
            self._refuse(f"`{metric.name}` is not a per-class metric, so it has no {average} average")
        if metric.compares_models:
            measure = replace(self._compared(metric), average=average)
        else:
            measure = MeasureName(metric.name, self._argument(metric), average)
        if not self._take(r"\["):
            if metric.per_column:
                self._refuse(f"`{word}` is about a column", f"write {word}[age], or {word}[*] for every feature")
            return measure
        if average or not (metric.per_class or metric.per_column or metric.per_output):
            whole = "features, so it takes no [column]" if metric.checks_data else "classes, so it takes no [class]"
            self._refuse(f"`{word}` is about all {whole}")
        quoted = self._take(rf"{_QUOTED}|`[^`]*`" if metric.per_column else _QUOTED)
        wanted = "a column or `*`" if metric.per_column else "a class or `*`"
        label = _unquote(quoted) if quoted else self._need(r"[^\]]+", wanted).strip()
        self._need(r"\]", "`]`")
        return replace(measure, every_class=True) if label == "*" and not quoted else replace(measure, label=label)

    def _advice_for_metric(self, word: str) -> str:
        if word.startswith("neg_") and (found := look_up(word[4:100])):
            return f'losses are positive here: write {found[0]} = "<= ..."'
        averaged = [f"{name}_{way}" for name, metric in self._metrics.items() if metric.per_class for way in AVERAGES]
        match = meant_metric(word, [*self._metrics, *ALIASES, *averaged])
        return f"did you mean `{match}`?" if match else 'name a metric, as in: my_test = "accuracy >= 0.9"'

    def _argument(self, metric: Metric) -> float | None:
        if metric.argument is None:
            if self._take(r"\("):
                self._refuse(f"`{metric.name}` takes no argument")
            return None
        wanted, example, accepts = _ARGUMENTS[metric.argument]
        self._need(r"\(", f"an argument, as in `{metric.name}({example})`")
        number = self._finite(self._need(_NUMBER, wanted))
        if not accepts(number):
            self._refuse(f"`{metric.name}` takes {wanted}")
        self._need(r"\)", "`)`")
        return number

    def _compared(self, metric: Metric) -> MeasureName:
        takes_models = metric.argument == "name"
        kinds = "another model or a perturbation" if takes_models else "a perturbation"
        wanted = f"the name of {kinds}, as in `{metric.name}({'original' if takes_models else 'richer'})`"
        self._need(r"\(", wanted)
        name = self._need(r"`[^`]*`|[^)]*[^)\s]", wanted).strip("`")
        known = [*self._models, *self._perturbations]
        if not takes_models:
            self._check_is_perturbation(name)
        elif name not in known:
            advice = "name it in a [models.NAME] table with gated = false, or in [perturbations.NAME]"
            is_near = known and name not in RESERVED_REFERENCES
            problem = f"`{name}` is no model or perturbation of this file"
            self._refuse(problem, suggestion(name, known) if is_near else advice)
        self._need(r"\)", "`)`")
        if name in self._perturbations:
            return MeasureName(metric.name, perturbation=name)
        return MeasureName(metric.name, other=name)

    def _check_is_perturbation(self, name: str) -> None:
        known = self._perturbations
        if name not in known:
            advice = suggestion(name, known) if known else f"add a [perturbations.{name}] table"
            self._refuse(f"`{name}` is no perturbation of this file", advice)

    def _name_among(self, names: list[str], wanted: str) -> str:
        # Longest first, since a name may hold a hyphen.
        present = (name for name in names if name in self._text)
        known = [rf"{re.escape(name)}(?!\w)" for name in sorted(present, key=len, reverse=True)]
        return self._need("|".join([*known, "`[^`]*`", _WORD]), wanted).strip("`")

    def _base(self) -> float | str:
        if digits := self._take(_NUMBER):
            return self._number(digits)
        name = self._name_among(self._references, "a number or a reference")
        if name not in self._references:
            self._refuse(f"unknown reference `{name}`", suggestion(name, self._references))
        return name

    def _number(self, digits: str) -> float:
        number = self._finite(digits)
        if self._take("%"):
            self._refuse("a bound is not a percentage", f"did you mean {number / 100:g}?")
        return number

    def _parse_amounts(self) -> tuple[Amount, ...]:
        amounts: list[Amount] = []
        while amount := self._amount():
            amounts.append(amount)
            if len(amounts) > 1 and [one.sign == "±" for one in amounts] != [False, True]:
                self._refuse("a bound takes one `+` or `-`, and then one `±`", "for example: baseline - 0.005 ± noise")
            if sum(one.unit in ("std", "noise") for one in amounts) > 1:
                self._refuse("a bound takes only one of `std` and `noise`", "give the other amount as a number")
        return tuple(amounts)

    def _amount(self) -> Amount | None:
        symbol = self._take(r"\+/-|±|\+|-")
        if not symbol:
            return None
        signs: dict[str, Literal["+", "-", "±"]] = {"+": "+", "-": "-", "±": "±", "+/-": "±"}
        sign = signs[symbol]
        if self._take(r"noise\b"):
            return Amount(sign, "noise")
        if self._take(r"std\b"):
            return Amount(sign, "std")
        size = self._finite(self._need(_UNSIGNED, "a number, a percentage, `std` or `noise`"))
        if self._take("%"):
            return Amount(sign, "%", size)
        return Amount(sign, "std" if self._take(r"std\b") else "number", size)

    def _confidence(self) -> float:
        level = self._finite(self._need(_UNSIGNED, "a level, as in `with 95% confidence`"))
        if not 50 < level <= 99.9999:
            self._refuse("a confidence level is above 50% and below 100%", "for example: with 95% confidence")
        self._need(r"%\s*confidence\b", "`% confidence`")
        return level / 100

    def _column(self) -> str:
        return self._need(r"`[^`]+`|[^\W\d][\w.]*", "a column", "odd column names go in backticks").strip("`")

    def _slicers(self) -> tuple[Slicer, ...]:
        slicers = [self._slicer()]
        while self._take(","):
            slicers.append(self._slicer())
            if slicers[-1].column.casefold() in (other.column.casefold() for other in slicers[:-1]):
                self._refuse(f"`by` names `{slicers[-1].column}` twice")
        return tuple(slicers)

    def _slicer(self) -> Slicer:
        if not self._take(r"bins\s*\("):
            return Slicer(self._column())
        examples = "bins(age, 4) makes quarters, and bins(age, [40, 65]) cuts at those ages"
        column = self._column()
        self._need(",", "`,`", examples)
        bins = self._edges() if self._take(r"\[") else self._bin_count(examples)
        self._need(r"\)", "`)`", examples)
        return Slicer(column, bins)

    def _bin_count(self, advice: str) -> int:
        count = self._finite(self._need(_NUMBER, "a number of bins or a list of edges", advice))
        if not (count.is_integer() and 2 <= count <= limits.SLICES):
            self._refuse(f"the number of bins is a whole number from 2 to {limits.SLICES:,}", advice)
        return int(count)

    def _edges(self) -> tuple[float, ...]:
        edges = [self._finite(self._need(_NUMBER, "a number"))]
        while self._take(","):
            edges.append(self._finite(self._need(_NUMBER, "a number")))
            if edges[-1] <= edges[-2]:
                self._refuse("each edge must be above the one before")
        self._need(r"\]", "`]`")
        return tuple(edges)

    def _condition(self) -> Condition:
        column = self._column()
        operator = self._need(rf"==|!=|{_OPERATOR}|in\b", "one of ==, !=, <, <=, >, >= and in")
        if operator != "in":
            return Condition(column, _SPELLINGS.get(operator, operator), (self._value(),))
        self._need(r"\[", "`[`")
        values = [self._value()]
        while self._take(","):
            values.append(self._value())
        self._need(r"\]", "`]`")
        return Condition(column, operator, tuple(values))

    def _value(self) -> Value:
        if quoted := self._take(_QUOTED):
            return _unquote(quoted)
        if word := self._take(r"(?i:true|false)\b"):
            return word.lower() == "true"
        digits = self._need(_NUMBER, "a value", "text goes in single quotes: region == 'north'")
        number = self._finite(digits)
        is_long_integer = abs(number) >= 1e15 and digits.lstrip("+-").isdecimal()
        return int(Decimal(digits)) if is_long_integer else number

    def _finite(self, digits: str) -> float:
        if not math.isfinite(number := float(digits)):
            self._refuse("this number is too large")
        return number

    def _take(self, pattern: str) -> str | None:
        space = _SPACE.match(self._text, self._at)
        match = re.compile(pattern).match(self._text, space.end() if space else self._at)
        if match is None:
            return None
        self._start, self._at = match.span()
        return match[0]

    def _need(self, pattern: str, wanted: str, advice: str = "") -> str:
        found = self._take(pattern)
        if found is None:
            if not self._take(r"\S+"):
                self._start = self._at = len(self._text)
            self._refuse(f"expected {wanted}", advice)
        return found

    def _end(self, message: str, advice: str = "") -> None:
        if extra := self._take(r"\S+"):
            self._refuse(message, "write decimals with a point" if re.match(",[0-9]", extra) else advice)

    def _refuse(self, message: str, advice: str = "") -> NoReturn:
        raise BadAssertion(message, advice, (self._start, self._at))


def _unquote(text: str) -> str:
    return text[1:-1].replace("''", "'") if text[0] == "'" else text[1:-1]
