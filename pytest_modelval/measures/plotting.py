"""Curves, cut down to what a report can hold."""

import numpy as np

from pytest_modelval.records.predictions import Array
from pytest_modelval.records.summary import Curve


def thinned(length: int, most: int) -> Array:
    """Return at most `most` positions, spread evenly from the first to the last."""
    return np.unique(np.linspace(0, length - 1, min(length, most)).round().astype(int))


def along(x: Array, y: Array, most: int) -> Array:
    """Return at most about `most` points of a rising curve, spread evenly over its length."""
    return np.union1d(np.searchsorted(x + y, np.linspace(0, x[-1] + y[-1], most)), [0, len(x) - 1])


def curve_of(kind: str, name: str, x: Array, y: Array, remark: str = "") -> Curve:
    """Return a curve with its coordinates rounded."""
    across, up = ([float(f"{value:.6g}") for value in axis] for axis in (x, y))
    return Curve(kind, name, across, up, remark)
