"""Numbers as messages and reports write them."""

import math
from collections.abc import Callable

# Differences this small, relative to the numbers, come from floating point and not from the model.
TOLERANCE = 1e-11


def number(value: float | None, digits: int = 3) -> str:
    """Return one number as messages write it."""
    return "" if value is None else formatter(value, digits=digits)(value)


def formatter(*values: float, digits: int = 3) -> Callable[[float], str]:
    """Writes numbers to one precision: enough to tell the first of `values` from each of the others."""
    size = max(map(abs, values), default=0.0)
    gaps = [gap for other in values[1:] if (gap := abs(values[0] - other)) > TOLERANCE * size]
    if size and not 1e-4 <= size < 1e12:
        places = max([digits - 1, *(_exponent(size) - _exponent(gap) for gap in gaps)])
        return lambda value: f"{value:.{places}e}"
    # The first value sets the precision, unless it is next to nothing beside the others.
    exponent = _exponent(abs(values[0]) if abs(values[0]) > 1e-6 * size else size or 1.0)
    places = max([0, digits - exponent if exponent >= 0 else digits - exponent - 1, *(-_exponent(gap) for gap in gaps)])
    are_counts = size > 1 and all(float(value).is_integer() for value in values)
    return lambda value: f"{value:z,.{0 if are_counts and float(value).is_integer() else places}f}"


def _exponent(value: float) -> int:
    return math.floor(math.log10(value) + 1e-9) if math.isfinite(value) else 0
