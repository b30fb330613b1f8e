"""The number that an assertion is about, for one class or slice, with its uncertainty."""

import contextlib
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pytest_modelval.judging.across_slices import ACROSS, AcrossSlices, Uncertain
from pytest_modelval.judging.differences import difference_margins
from pytest_modelval.judging.intervals import Estimate
from pytest_modelval.judging.margins import Margins, unpaired
from pytest_modelval.judging.paired_slices import PairedSlice, compute_disparity_margins, compute_ratio_margins
from pytest_modelval.records.summary import Contrast, Design, Score, part_name
from pytest_modelval.spec.catalogue import Metric
from pytest_modelval.spec.problems import GateError

_OVER_ROUNDS: dict[str, Callable[[list[float]], float]] = {"min": min, "max": max, "median": statistics.median}


@dataclass(frozen=True)
class Subject:
    """A statistic of one estimate or, where slices are compared, of one for each slice."""

    statistic: str
    metric: Metric
    estimates: list[Estimate]
    contrasts: Sequence[Contrast | None] = ()  # for a reference: of each estimate with the subject's

    @property
    def first(self) -> Estimate:
        return self.estimates[0]

    @property
    def extremes(self) -> tuple[Estimate, Estimate]:
        return max(self.estimates, key=lambda one: one.value), min(self.estimates, key=lambda one: one.value)

    @property
    def _across(self) -> AcrossSlices | None:
        return ACROSS.get(self.statistic)

    @property
    def value(self) -> float:
        if self._across:
            highest, lowest = self.extremes
            return self._across.value(highest.value, lowest.value)
        if self.statistic == "std":
            return self.needed_std()
        rounds = self.first.score.rounds
        return _OVER_ROUNDS[self.statistic](rounds) if rounds and self.statistic != "mean" else self.first.value

    @property
    def perfect(self) -> float | None:
        """The best that it could be, unless that is no spread at all, or there is no best."""
        if self._across:
            return self._across.perfect
        return None if self.statistic == "std" else self.metric.perfect

    @property
    def ceiling(self) -> float | None:
        """For a count, the most that any model could score on these rounds."""
        if self._across:
            return self._across.ceiling([ceiling for one in self.estimates for ceiling in one.score.ceilings])
        ceilings = self.first.score.ceilings
        if not ceilings:
            return None
        if self.statistic == "std":
            return max(ceilings)
        return _OVER_ROUNDS.get(self.statistic, statistics.fmean)(ceilings)

    def std(self) -> float | None:
        """Return its spread, if it has one."""
        if not self._across:
            return self.first.std()
        highest, lowest = self.extremes
        high_std = highest.std()
        low_std = lowest.std()
        if high_std is None or low_std is None:
            return None
        return self._across.std(highest.value, lowest.value, high_std, low_std)

    def needed_std(self) -> float:
        """Return its spread, or raise."""
        std = self.std()
        if std is None:
            raise GateError("has one score and no standard error, so there is no `std`", "Use a fixed margin.")
        return std

    def margins(self, level: float) -> Margins | None:
        """Return the distances to its confidence limits, if it has any."""
        if not self._across:
            return self.first.margins(self.metric, level)
        each = [Uncertain(one.value, margins) for one in self.estimates if (margins := one.margins(self.metric, level))]
        return self._across.margins(each) if len(each) == len(self.estimates) else None

    def margins_against(self, reference: Subject, paired: bool, level: float) -> Margins | None:
        """Return the same for its difference from a reference."""
        if not self._across:
            return difference_margins(self.first, reference.first, paired, self.metric, level, reference.contrasts[0])
        slices = self._pair_slices(reference, level) if paired else None
        compute_margins = compute_ratio_margins if self.statistic == "ratio" else compute_disparity_margins
        margins = compute_margins(slices) if slices else None
        return margins or unpaired(self.margins(level), reference.margins(level))

    def _pair_slices(self, reference: Subject, level: float) -> list[PairedSlice] | None:
        """Return both models' results for each slice, or None if one has no interval."""
        slices = []
        for own, theirs, contrast in zip(self.estimates, reference.estimates, reference.contrasts, strict=True):
            own_margins, their_margins = own.margins(self.metric, level), theirs.margins(self.metric, level)
            difference = difference_margins(own, theirs, True, self.metric, level, contrast)
            if not (own_margins and their_margins and difference):
                return None
            slices.append(
                PairedSlice(Uncertain(own.value, own_margins), Uncertain(theirs.value, their_margins), difference)
            )
        return slices


def recorded_values(
    scores: list[Score], design: Design, statistic: str, metric: Metric, min_slice: int
) -> dict[str, float]:
    """Return the value of each part of a threshold, by its name, from scores that were recorded."""
    compares_slices = statistic in ACROSS
    parts: dict[str, list[Estimate]] = {}
    for score in scores:
        if not (compares_slices and score.rows < min_slice):
            parts.setdefault(part_name(score, with_slice=not compares_slices), []).append(Estimate(score, design))
    values = {}
    for name, estimates in parts.items():
        with contextlib.suppress(GateError):
            values[name] = Subject(statistic, metric, estimates).value
    return values
