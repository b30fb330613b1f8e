"""Search spaces, and the candidates that a grid or a random search takes from them."""

import itertools
import math
import random
from decimal import Decimal
from typing import Any

import msgspec

from pytest_modelval.spec.tables import Params, Range, Search

Dimension = Range | list[Any]
DEFAULT_TRIALS = 20


def is_range(value: Any) -> bool:
    """Tell whether a value in a search space is a range."""
    return isinstance(value, dict) and bool(value.keys() & {"min", "max"})


def is_integer(span: Range) -> bool:
    """Tell whether a range gives whole numbers."""
    return isinstance(span.min, int) and isinstance(span.max, int) and (span.log or not isinstance(span.step, float))


def dimensions(search: Search) -> dict[str, Dimension]:
    """Sorted by name, as scikit-learn orders a grid, so that the same one of equal candidates comes first."""
    return {name: _dimension(value) for name, value in sorted(search.space.items())}


def _dimension(value: Any) -> Dimension:
    if is_range(value):
        return msgspec.convert(value, Range)
    return value if isinstance(value, list) else [value]


def grid_size(search: Search) -> int:
    """The number of grid points, without listing them. Rounding to integers may merge a few."""
    return math.prod(
        len(entry) if isinstance(entry, list) else _steps(entry) + 1 for entry in dimensions(search).values()
    )


def candidate_count(search: Search) -> int:
    """Return how many candidates a search tries."""
    if search.strategy == "grid":
        return len(candidates(search, 0))
    return int(min(search.trials or DEFAULT_TRIALS, math.prod(map(_choices, dimensions(search).values()))))


def candidates(search: Search, seed: int) -> list[Params]:
    """Every candidate of a grid, or distinct seeded draws."""
    space = dimensions(search)
    if search.strategy == "grid":
        axes = [entry if isinstance(entry, list) else _grid_points(entry) for entry in space.values()]
        return [dict(zip(space, values, strict=True)) for values in itertools.product(*axes)]
    generator = random.Random(seed)
    wanted = candidate_count(search)
    drawn: dict[str, Params] = {}
    while len(drawn) < wanted:
        candidate = {name: value_at(entry, generator.random()) for name, entry in space.items()}
        drawn[repr(candidate)] = candidate
    return list(drawn.values())


def value_at(entry: Dimension, position: float) -> Any:
    """The value that lies a share `position` of the way along a dimension."""
    if isinstance(entry, list):
        return entry[min(int(position * len(entry)), len(entry) - 1)]
    low, high = _ends(entry)
    value = low + position * (high - low)
    value = math.exp(value) if entry.log else value
    return min(max(round(value) if is_integer(entry) else value, entry.min), entry.max)


def position_of(entry: Range, value: float) -> float:
    """Return where a value lies in its range, from 0 to 1."""
    low, high = _ends(entry)
    return ((math.log(value) if entry.log else value) - low) / (high - low)


def _ends(entry: Range) -> tuple[float, float]:
    # Half a unit more at each end gives every integer the same width.
    low, high = (entry.min - 0.5, entry.max + 0.5) if is_integer(entry) else (entry.min, entry.max)
    return (math.log(low), math.log(high)) if entry.log else (low, high)


def _choices(entry: Dimension) -> float:
    if isinstance(entry, list):
        return len(set(map(repr, entry)))
    return entry.max - entry.min + 1 if is_integer(entry) else math.inf


def _step(entry: Range) -> Decimal:
    if entry.step is not None or entry.log:
        return Decimal(str(entry.step or 1))
    tenth = _span(entry) / 10
    return Decimal(max(1, int(tenth))) if is_integer(entry) else tenth


def _span(entry: Range) -> Decimal:
    # Decimals, because in binary 0.1 + 0.1 + 0.1 overshoots 0.3.
    low = Decimal(str(entry.min))
    high = Decimal(str(entry.max))
    return (high / low).log10() if entry.log else high - low


def _steps(entry: Range) -> int:
    return max(1, math.ceil(_span(entry) / _step(entry) - Decimal("1e-9")))


def _grid_points(entry: Range) -> list[Any]:
    low = Decimal(str(entry.min))
    step = _step(entry)
    points = [low * 10 ** (step * index) if entry.log else low + step * index for index in range(_steps(entry))]
    points.append(Decimal(str(entry.max)))
    return list(dict.fromkeys(round(point) if is_integer(entry) else float(point) for point in points))


def describe(params: Params) -> str:
    """Return a candidate's parameters as reports show them."""
    return ", ".join(f"{name}={_shown(value)}" for name, value in params.items())


def _shown(value: Any) -> str:
    if isinstance(value, dict) and "estimator" in value:
        return f"{str(value['estimator']).rpartition('.')[2]}({describe(value.get('params', {}))})"
    if isinstance(value, float):
        return f"{value:.4g}"
    return "None" if value == {"none": True} else str(value)
