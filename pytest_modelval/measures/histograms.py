"""Counts training rows and scored rows in the same bins, and tells how far apart the counts are."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
import pandas as pd

from pytest_modelval.data.variables import Variable
from pytest_modelval.records.predictions import Array
from pytest_modelval.records.summary import Exhibit

FLOOR = 1e-4  # of a share, so that an empty bin has a logarithm
_DECILES = np.arange(1, 10) / 10
_MOST_CATEGORIES_SHOWN = 10
_ROWS_A_BIN_FOR_THE_FORMULA = 100
_SIMULATED_CELLS = 240_000
_DRAWS = (500, 20_000)
_SECONDS_A_DAY = 86_400
_BELOW, _UP_TO = "left", "right"  # the side of its value that a cut lies on


class Bins(ABC):
    """Drawn from the training rows. The last holds the missing cells."""

    training: Array  # the count in each
    is_unseen: Array  # for each, whether its values lie outside what training has
    psi_bins: Array  # for each, the coarser bin that the index counts it in

    @abstractmethod
    def count(self, values: Array) -> Array:
        """Return how many of some values lie in each bin."""

    @abstractmethod
    def are_unseen(self, values: Array) -> Array:
        """Return a mask of the values that lie outside what training has."""

    @abstractmethod
    def shown(self, scored: Array) -> list[tuple[str, Array]]:
        """Return the lines of a table: each with its name, and the bins that it stands for."""


def bins_of(variable: Variable, training_values: Array) -> Bins:
    """Return the bins for a variable, given its values in the training rows."""
    if variable.categories is None:
        return _Deciles(training_values, variable.holds_dates)
    return _Categories(training_values, variable.categories)


class _Deciles(Bins):
    """A value that several deciles share has a bin to itself, or a rare flag could rise unseen."""

    def __init__(self, values: Array, holds_dates: bool) -> None:
        self._holds_dates = holds_dates
        ordered = _ordered(values)
        edges, ties = np.unique(
            _deciles(ordered[np.isfinite(ordered)] if _has_infinity(ordered) else ordered), return_counts=True
        )
        inner = {(edge, _BELOW) for edge in edges.tolist()} | {(edge, _UP_TO) for edge in edges[ties > 1].tolist()}
        self._range = (float(ordered[0]), float(ordered[-1])) if len(ordered) else (math.inf, -math.inf)
        ends = [(self._range[0], _BELOW), (self._range[1], _UP_TO)] if len(ordered) else []
        self._cuts = sorted({*inner, *ends})
        self.training = self._counted(ordered, len(values))
        self.is_unseen = np.zeros(len(self.training), bool)
        self.is_unseen[[0, -2]] = True
        self.psi_bins = np.cumsum([0, *(cut in inner for cut in self._cuts), 1])

    def count(self, values: Array) -> Array:
        return self._counted(_ordered(values), len(values))

    def are_unseen(self, values: Array) -> Array:
        return np.asarray((values < self._range[0]) | (values > self._range[1]))

    def _counted(self, ordered: Array, rows: int) -> Array:
        places = [ordered.searchsorted(value, side) for value, side in self._cuts]  # type: ignore[call-overload]
        return np.diff([0, *places, len(ordered), rows])

    def shown(self, scored: Array) -> list[tuple[str, Array]]:
        names = ["any value"]
        if cuts := self._cuts:
            written = self._written([value for value, _ in cuts])
            spans = zip(cuts, cuts[1:], written, written[1:], strict=False)
            inner = [self._span(*span) for span in spans]
            names = [f"below {written[0]}", *inner, f"above {written[-1]}"]
        lines = [(name + " (unseen)" * bool(self.is_unseen[at]), np.array([at])) for at, name in enumerate(names)]
        return [*lines, ("missing", np.array([len(names)]))]

    def _span(self, low: tuple[float, str], high: tuple[float, str], start: str, end: str) -> str:
        if low[0] == high[0]:
            return start
        return f"{'over ' * (low[1] == _UP_TO)}{start} to {'under ' * (high[1] == _BELOW)}{end}"

    def _written(self, values: list[float]) -> list[str]:
        if self._holds_dates:
            moments = pd.to_datetime(np.array(values, np.int64).astype("datetime64[s]"))
            by_day = values[-1] - values[0] > 30 * _SECONDS_A_DAY or not np.mod(values, _SECONDS_A_DAY).any()
            return list(moments.strftime("%Y-%m-%d" if by_day else "%Y-%m-%d %H:%M"))
        for digits in (3, 5, 8, 12, 17):
            written = [np.format_float_positional(value, digits, fractional=False, trim="-") for value in values]
            if len(set(written)) == len(set(values)):
                break
        return [text if len(text) < 20 else f"{value:.6g}" for text, value in zip(written, values, strict=True)]


def _ordered(values: Array) -> Array:
    """The values that are present, in order."""
    ordered = np.sort(values)
    return ordered[: ordered.searchsorted(np.nan)].astype(float, copy=False)


def _has_infinity(ordered: Array) -> bool:
    return bool(len(ordered) and np.isinf(ordered[[0, -1]]).any())


def _deciles(ordered: Array) -> Array:
    """As `numpy.quantile` interpolates, without its second sort."""
    if not len(ordered):
        return ordered
    places = _DECILES * (len(ordered) - 1)
    low = ordered[np.floor(places).astype(int)]
    return np.asarray(low + (ordered[np.ceil(places).astype(int)] - low) * (places % 1))


class _Categories(Bins):
    def __init__(self, codes: Array, names: list[str]) -> None:
        self._names = names
        self.training = self.count(codes)
        self.is_unseen = np.append(self.training[:-1] == 0, False)
        self.psi_bins = np.where(self.is_unseen, len(self.training), np.arange(len(self.training)))

    def count(self, values: Array) -> Array:
        return np.roll(np.bincount(values + 1, minlength=len(self._names) + 1), -1)

    def are_unseen(self, values: Array) -> Array:
        return np.asarray(self.is_unseen[values])

    def shown(self, scored: Array) -> list[tuple[str, Array]]:
        moves = np.abs(scored / scored.sum() - self.training / self.training.sum())[:-1]
        occurring = np.flatnonzero((scored + self.training)[:-1])
        most_moved, rest = np.split(occurring[np.argsort(-moves[occurring], kind="stable")], [_MOST_CATEGORIES_SHOWN])
        codes = sorted(most_moved.tolist(), key=lambda code: (-self.training[code], -scored[code]))
        lines = [(self._names[code] + " (unseen)" * bool(self.is_unseen[code]), np.array([code])) for code in codes]
        for own, ending in ((rest[~self.is_unseen[rest]], ""), (rest[self.is_unseen[rest]], " (unseen)")):
            lines.append((f"{len(own):,} more{ending}", own))
        return [*lines, ("missing", np.array([len(self._names)]))]


@dataclass(frozen=True)
class Histogram:
    """Some scored rows, counted in the training rows' bins."""

    name: str
    bins: Bins
    scored: Array

    @cached_property
    def _counts(self) -> tuple[Array, Array]:
        training, scored = (np.bincount(self.bins.psi_bins, counts) for counts in (self.bins.training, self.scored))
        occurs = training + scored > 0
        return training[occurs].astype(int), scored[occurs].astype(int)

    def psi(self) -> float:
        """Return the population stability index."""
        return float(_psi(*self._counts))

    def psi_by_chance(self, risk: float) -> float:
        """Return the index that the same rows, dealt at random into sets of these sizes, exceed with some risk."""
        training, scored = self._counts
        both = training + scored
        freedom = len(both) - 1
        if not freedom:
            return 0.0
        # Wilson and Hilferty's quantile of chi-square, which the index follows where no bin is nearly empty.
        normal = NormalDist().inv_cdf(1 - risk)
        chi_square = freedom * (1 - 2 / (9 * freedom) + normal * math.sqrt(2 / (9 * freedom))) ** 3
        by_formula = float(chi_square * (1 / training.sum() + 1 / scored.sum()))
        if both.min() * min(training.sum(), scored.sum()) / both.sum() >= _ROWS_A_BIN_FOR_THE_FORMULA:
            return by_formula
        dealt = _dealt(both, scored.sum())
        return max(by_formula, float(np.quantile(_psi(both - dealt, dealt), 1 - risk, method="higher")))

    def missing_by_chance(self, risk: float) -> float:
        """Return the same for the scored rows' share of missing cells."""
        both = self.bins.training + self.scored
        if not both[-1]:
            return 0.0
        dealt = _dealt(np.array([both[:-1].sum(), both[-1]]), self.scored.sum())
        return float(np.quantile(dealt[:, 1], 1 - risk, method="higher") / self.scored.sum())

    def exhibit(self) -> Exhibit:
        """Return both distributions, side by side."""
        sides = [counts / counts.sum() for counts in (self.bins.training, self.scored)]
        lines = {name: [float(side[own].sum()) for side in sides] for name, own in self.bins.shown(self.scored)}
        lines = {name: shares for name, shares in lines.items() if any(shares)}
        longest = max(map(max, lines.values()))
        rows = [[name, *map(_percentage, shares)] for name, shares in lines.items()]
        bars = [[round(share / longest, 3) for share in shares] for shares in lines.values()]
        return Exhibit([self.name, "training", "scored"], rows, bars)


def histogram_of(variable: Variable, training: Array | slice, scored: Array | slice) -> Histogram:
    """Return the histogram of two sets of a variable's rows."""
    bins = bins_of(variable, variable.values[training])
    return Histogram(variable.name, bins, bins.count(variable.values[scored]))


def _psi(training: Array, scored: Array) -> Array:
    before, after = (np.maximum(counts / counts.sum(-1, keepdims=True), FLOOR) for counts in (training, scored))
    return np.asarray(((after - before) * np.log(after / before)).sum(-1))


def _dealt(counts: Array, rows: int) -> Array:
    """The counts of many random sets of some of the rows. The seed is fixed, so no verdict depends on the gate's."""
    draws = int(np.clip(_SIMULATED_CELLS // len(counts), *_DRAWS))
    return np.random.default_rng(0).multivariate_hypergeometric(counts, rows, draws)


def _percentage(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"
