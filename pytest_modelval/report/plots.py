"""The geometry of the HTML report's plots. The template draws it as SVG."""

import math
from dataclasses import dataclass

from msgspec.structs import replace

from pytest_modelval.records.summary import Curve
from pytest_modelval.records.verdict import Part
from pytest_modelval.report.phrases import Change

_MOST_DOTS = 40
_BINS = 30
_TITLES = {
    "roc": ("ROC", "false positive rate", "true positive rate", "a guess"),
    "precision-recall": ("Precision and recall", "recall", "precision", ""),
    "calibration": ("Calibration", "predicted probability", "observed share", "calibrated"),
    "residuals": ("Residuals", "predicted", "predicted - true", "no error"),
}


@dataclass(frozen=True)
class Scale:
    """Maps values to percentages of an axis."""

    low: float
    high: float

    @classmethod
    def covering(cls, values: list[float]) -> Scale:
        low = min(values)
        high = max(values)
        padding = (high - low) * 0.1 if high - low > 1e-9 * abs(high) else abs(high) * 0.05 or 1.0
        return cls(low - padding, high + padding)

    def __call__(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        rough = (self.high - self.low) / 5
        unit = 10 ** math.floor(math.log10(rough))
        step = next(unit * multiple for multiple in (1, 2, 5, 10) if unit * multiple >= rough * 0.999)
        values = [index * step for index in range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)]
        return [(self(value), f"{value:,.10g}" if abs(value) < 1e6 else f"{value:.3g}") for value in values]


@dataclass(frozen=True)
class Strip:
    """One part against its bound."""

    part: Part
    scale: Scale
    dots: list[tuple[float, int]]  # a place along the axis, and a row for those that would overlap
    bars: list[tuple[float, float, float]]  # a start, a width, and a height from 0 to 1


def strips(parts: list[Part], with_rounds: bool) -> list[Strip]:
    """Parts on one shared scale."""
    drawn = [part for part in parts if part.value is not None]
    rounds = {id(part): part.rounds if with_rounds else [] for part in drawn}
    marks = [
        mark
        for part in drawn
        for mark in (part.value, part.bound, part.far_bound, part.reference, *(part.interval or ()), *rounds[id(part)])
        if mark is not None
    ]
    scale = Scale.covering(marks or [0.0])
    return [_strip(part, scale, rounds.get(id(part), [])) for part in parts]


def strip_of_changes(part: Part, change: Change) -> Strip:
    """A part with its reference at zero, and each round's difference from it."""
    shifted = replace(
        part, value=change.value, bound=change.bound, far_bound=None, reference=0.0, interval=change.interval
    )
    return strips([replace(shifted, rounds=change.differences)], with_rounds=True)[0]


def _strip(part: Part, scale: Scale, rounds: list[float]) -> Strip:
    places = sorted(map(scale, rounds))
    if len(places) <= _MOST_DOTS:
        return Strip(
            part,
            scale,
            [(place, sum(place - other < 1.5 for other in places[:index]) % 5) for index, place in enumerate(places)],
            [],
        )
    width = max((places[-1] - places[0]) / _BINS, 1.0)
    counts = [0] * (int((places[-1] - places[0]) / width) + 1)
    for place in places:
        counts[int((place - places[0]) / width)] += 1
    return Strip(
        part,
        scale,
        [],
        [(places[0] + index * width, width * 0.9, count / max(counts)) for index, count in enumerate(counts) if count],
    )


@dataclass(frozen=True)
class Chart:
    """One plot, with its axes and its lines."""

    kind: str
    title: str
    x_title: str
    y_title: str
    guide: str  # what its dashed line means
    x: Scale
    y: Scale
    series: list[tuple[str, list[tuple[float, float]]]]
    remark: str


def charts(curves: list[Curve]) -> list[Chart]:
    """Return a chart for each kind of curve."""
    found = []
    for kind, titles in _TITLES.items():
        own = [curve for curve in curves if curve.kind == kind]
        if not own:
            continue
        x, y = (
            (Scale.covering(own[0].x), Scale.covering([*own[0].y, 0.0]))
            if kind == "residuals"
            else (Scale(0, 1), Scale(0, 1))
        )
        series = [
            (curve.name, [(x(across), y(up)) for across, up in zip(curve.x, curve.y, strict=True)]) for curve in own
        ]
        found.append(Chart(kind, *titles, x, y, series, own[0].remark))
    return found
