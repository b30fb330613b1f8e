"""Compares one subject with its bound."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from pytest_modelval.judging.inconclusive import is_inconclusive
from pytest_modelval.judging.intervals import rows_needed
from pytest_modelval.judging.margins import Margins
from pytest_modelval.judging.subjects import Subject
from pytest_modelval.records.numbers import TOLERANCE, formatter, number
from pytest_modelval.records.verdict import Fact, Part
from pytest_modelval.spec.assertion import TRAIN, Amount, Assertion
from pytest_modelval.spec.problems import GateError, plural
from pytest_modelval.spec.thresholds import value_range

COUNTS_A_ROUND = 'A count is taken in each round: for a total over all rows, set aggregate = "pooled" in [validation].'
_NO_INTERVAL = "has no interval: its scores do not vary, or are undefined without some rows"


@dataclass
class Comparison:
    """One subject, with the assertion and any reference that it is held to."""

    assertion: Assertion
    title: str  # the subject, as messages name it
    own: Subject
    reference: Subject | None
    paired: bool
    noise_level: float
    where: str = ""  # the words that name its slice
    part_count: int = 1  # of its threshold

    def __post_init__(self) -> None:
        self._better = 1 if self.assertion.at_least else -1
        self._facts: list[Fact] = []
        self._interval: tuple[float, float] | None = None
        self._error_of_interval: float | None = None

    def judge(self) -> Part:
        """Return the result, or raise if the bound cannot be worked out."""
        assertion = self.assertion
        own = self.own
        value = own.value
        rounds = [] if assertion.compares_slices else own.first.score.rounds
        std = own.std()
        base = self.reference.value if self.reference else float(assertion.base)
        bound = without_slack = without_noise = base
        for amount in assertion.amounts:
            offset = self._compute_offset(amount, base, bound)
            bound += offset
            without_noise += 0.0 if amount.unit == "noise" else offset
            without_slack = without_slack if amount.sign == "±" else bound
        margins = self._stated_margins()
        judged = value - self._better * margins.toward(-self._better) if margins else value
        margin = self._clearance(judged, bound)
        passes = self._clears(margin)
        part = Part(
            outcome="passed" if passes else "failed",
            rows=sum(one.score.rests_on for one in own.estimates),
            value=value,
            mean=value if assertion.compares_slices else own.first.value,
            std=std,
            std_is_standard_error=not rounds,
            operator=assertion.operator,
            bound=bound,
            limit=judged if margins else None,
            margin=margin,
            reference=base if self.reference else None,
            ceiling=own.ceiling,
            interval=self._interval,
            used_slack=passes and not self._clears(self._clearance(judged, without_slack)),
            rounds=rounds,
            reference_rounds=self.reference.first.score.rounds if self.reference and self.paired else [],
        )
        facts = [*self._facts, *self._remarks(part, bound, margins)]
        reason = self._sentence(part, judged, bound, base)
        part = replace(part, facts=facts, reason=reason, standard_error=self._standard_error(part))
        return self._check_is_conclusive(part, -self._clearance(value, without_noise)) if passes else part

    def _check_is_conclusive(self, part: Part, excess: float) -> Part:
        """Return `part`, or an error in its place. `excess` is by how much it misses the bound without `noise`."""
        own, reference = self.own, self.reference
        if reference is None or self.assertion.reference == TRAIN:  # training scores are often near perfect
            return part
        if not is_inconclusive(own, reference, self.paired, excess, self._better, self.part_count):
            return part
        margins = self._margins(self.noise_level)
        assert margins
        growth = rows_needed(own.first, margins, excess, self._better, self.noise_level) / own.first.score.rows
        unit = own.first.design.unit or own.first.score.unit
        row_count = sum(one.score.rows for one in own.estimates)
        needed = f"{math.ceil(round(growth * row_count, 6)):,} {plural(unit)} like these {row_count:,}"
        if unit != own.first.score.unit:
            needed = f"{growth:,.1f} times as many {plural(unit)}"
        reason = (
            f"{self._change(part, reference.value)}: inconclusive, since that is within `noise`\n"
            f"It is at least twice as far from a perfect score as {self.assertion.base}, which is significant at 90%. "
            f"About {needed} would decide it. Score more, or use a fixed margin."
        )
        return replace(part, outcome="error", reason=reason, is_inconclusive=True, used_slack=False)

    def _standard_error(self, part: Part) -> float | None:
        """Of what is compared with the bound, as far as it is known with no more work."""
        own = self.own
        rounds = own.first.score.rounds
        if self._error_of_interval or not rounds or self.assertion.statistic != "mean":
            return self._error_of_interval or own.std()
        error = own.first.error_of_rounds(part.differences or rounds)
        return error.size if error else None

    def _stated_margins(self) -> Margins | None:
        """The margins at the assertion's own confidence, if it states one."""
        level = self.assertion.confidence
        if not level:
            return None
        margins = self._margins(level)
        if margins is None:
            raise GateError(_NO_INTERVAL, "Drop `with ... confidence`, or use a proportion such as accuracy or recall.")
        self._show_interval(margins, level)
        return margins

    def _remarks(self, part: Part, bound: float, margins: Margins | None) -> Iterator[Fact]:
        assertion = self.assertion
        own = self.own
        has_failed = part.outcome == "failed"
        room = self._clearance(own.value, bound)
        if margins and assertion.confidence and has_failed and room > 0 and len(own.estimates) == 1:
            rows = rows_needed(own.first, margins, room, -self._better, assertion.confidence)
            unit = own.first.design.unit or own.first.score.unit
            if unit == own.first.score.unit:
                yield Fact(f"{plural(unit)} needed", f"about {rows:,} that score as these {own.first.score.rows:,} do")
            else:  # more rows of the same ones would not help
                yield Fact(
                    f"{plural(unit)} needed", f"about {rows / own.first.score.rows:,.1f} times as many like these"
                )
        if not part.rounds and part.std is not None and "std" in (*assertion.units, assertion.statistic):
            yield Fact("std", "there is one score, so this is its standard error")
        is_beyond_ceiling = part.ceiling is not None and assertion.at_least and bound > part.ceiling
        if part.rounds and has_failed and is_beyond_ceiling:
            yield Fact("out of reach", f"a round allows at most {part.ceiling:,.6g}. {COUNTS_A_ROUND}")

    def _clearance(self, value: float, bound: float) -> float:
        size = max(abs(value), abs(bound), 1e-3 * (self.own.metric.high == 1))
        return 0.0 if abs(value - bound) <= TOLERANCE * size else self._better * (value - bound)

    def _clears(self, clearance: float) -> bool:
        return clearance > 0 or (clearance == 0 and self.assertion.operator.endswith("="))

    def _margins(self, level: float) -> Margins | None:
        if self.reference is None:
            return self.own.margins(level)
        return self.own.margins_against(self.reference, self.paired, level)

    def _show_interval(self, margins: Margins, level: float) -> None:
        value = self.own.value
        lowest, highest = value_range(self.assertion.statistic, self.own.metric)
        low = max(value - margins.below, lowest)
        high = min(value + margins.above, highest)
        self._interval = low, high
        self._error_of_interval = margins.standard_error
        write = formatter(value, low, high)
        limits = f"{write(low)} to {write(high)}, each limit one-sided at {level * 100:.6g}%"
        self._facts.append(Fact("interval", f"{limits}; {margins.method}"))

    def _compute_offset(self, amount: Amount, base: float, start: float) -> float:
        """Return what `amount` adds to the bound. `start` is `base` with any earlier amount applied."""
        direction = amount.direction(self.assertion.at_least)
        if amount.unit in ("number", "%"):
            if amount.unit == "%" and self._clearance(base, 0.0) == 0:
                raise GateError(
                    f"is compared with a percentage of {self.assertion.base}, which is zero",
                    "Give the margin as a number.",
                )
            return direction * amount.fixed(base)
        loosens = direction != self._better
        margins = None
        if amount.unit == "std":
            size = amount.size * (self.reference or self.own).needed_std()
        elif margins := self._margins(self.noise_level):
            size = margins.toward(-direction)
            self._show_interval(margins, self.noise_level)
        elif loosens and self._clears(self._clearance(self.own.value, start)):
            size = 0.0  # it passes without any slack
        else:
            raise GateError(_NO_INTERVAL, "Use a fixed margin instead of `noise`.")
        if loosens:
            size = self._capped(size, amount, start)
        if margins and loosens and size:
            caught = size * margins.caught_drop(-direction) + direction * (start - base)
            change = f"a {'drop' if (caught > 0) == (direction < 0) else 'rise'} of {number(abs(caught))}"
            self._facts.append(Fact("catches", f"{change}, four times in five"))
        return direction * size

    def _capped(self, slack: float, amount: Amount, base: float) -> float:
        """An unstable model must not buy a pass with its own spread."""
        if self.reference is None:
            perfect = self.own.perfect
            cap = abs(base - (perfect or 0.0)) / 2
            rule = "half the bound's distance from " + ("zero" if perfect is None else "a perfect score")
        elif amount.unit == "noise":
            margins = self.reference.margins(self.noise_level)
            cap = 2 * margins.toward(-self._better) if margins else 0.0
            rule = f"twice the margin of {self.assertion.base} itself"
        else:
            return slack
        if slack > cap:
            text = f"{amount} is {number(slack)}, capped at {number(cap)}: {rule}"
            self._facts.append(Fact("slack", text, is_detail=True))
        return min(slack, cap)

    def _sentence(self, part: Part, judged: float, bound: float, base: float) -> str:
        assertion = self.assertion
        value = self.own.value
        write = formatter(bound, value, judged)
        shows_std = part.std is not None and assertion.statistic == "mean" and (part.rounds or "std" in assertion.units)
        measured = f"{self.title} {write(value)}" + (f" ± {write(part.std or 0.0)}" if shows_std else "")
        # A miss gives the reference's value with the change.
        shows_base = self.reference and assertion.amounts and part.outcome == "passed"
        origin = f"{assertion.base} {write(base)}" if shows_base else assertion.written_base
        for amount in assertion.amounts:
            origin += f" {'+' if amount.direction(assertion.at_least) > 0 else '-'} {amount}"
        target = write(bound) + (f" ({origin})" if self.reference or assertion.amounts else "")
        wrong_side, right_side = ("below", "above") if assertion.at_least else ("above", "below")
        if part.outcome == "passed":
            return (
                f"{measured} meets {assertion.operator} {target}"
                + (" with its slack" if part.used_slack else "")
                + self.where
            )
        shortfall = -self._clearance(value, bound)
        if self._clears(-shortfall) and assertion.confidence:
            miss = f"may be {wrong_side} {target}: its {assertion.confidence * 100:g}% limit is {write(judged)}"
        elif shortfall:
            miss = f"is {wrong_side} {target} by {write(shortfall)}"
        else:
            miss = f"is not {right_side} {target}"
        return f"{self._change(part, base)}: it {miss}" if self.reference else f"{measured} {miss}{self.where}"

    def _change(self, part: Part, old: float) -> str:
        """As in "auc fell by 0.042, 0.912 → 0.870, worse in 9 of 10 folds"."""
        new = self.own.value
        write = formatter(old, new)
        if self._clearance(new, old):
            verb = "rose" if new > old else "fell"
            text = f"{self.title}{self.where} {verb} by {write(abs(new - old))}, {write(old)} → {write(new)}"
        else:
            text = f"{self.title}{self.where} stayed at {write(new)}"
        if not part.differences or self.assertion.is_about_spread:
            return text
        worse = sum(
            self._clearance(own, theirs) < 0 for own, theirs in zip(part.rounds, part.reference_rounds, strict=True)
        )
        side = "lower" if self.assertion.at_least else "higher"
        word = side if self.own.metric.better in (None, side) else "worse"
        return f"{text}, {word} in {worse:,} of {len(part.rounds):,} {self.own.first.design.facts.round_noun}s"
