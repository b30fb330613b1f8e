"""Leave-one-out for least squares and ridge, from one pass over the data and equal to real refits."""

import numpy as np

from pytest_modelval.records.predictions import Array
from pytest_modelval.shortcuts.leaving_out import LEAST_REMAINING, LeftOutShortcut, of_values
from pytest_modelval.sources import traits
from pytest_modelval.sources.recipe import LeftOut, Recipe

_WORST_CONDITION = 1e6  # of the normal equations; rounding then costs under 1e-9
_CELLS_AT_ONCE = 1 << 19


class LeastSquares(LeftOutShortcut):
    """Its only scaler is StandardScaler."""

    model_name = "least squares"

    def solves(self, recipe: Recipe) -> bool:
        *scalers, last = recipe.templates
        if not traits.is_exactly(last, "LinearRegression", "Ridge") or last.positive:
            return False
        if getattr(last, "solver", "auto") not in ("auto", "cholesky", "svd"):
            return False
        if type(getattr(last, "alpha", 0.0)) not in (int, float) or len(recipe.data) <= recipe.data.feature_count + 2:
            return False
        return not scalers or (traits.is_exactly(scalers[0], "StandardScaler") and last.fit_intercept)

    def solve(self, recipe: Recipe, x: Array) -> LeftOut | None:
        *scalers, last = recipe.templates
        rescales = bool(scalers) and scalers[0].with_std
        solved = _solve(x, recipe.data.known_target, getattr(last, "alpha", 0.0), last.fit_intercept, rescales)
        if solved is None:
            return None
        values, leverages = solved
        return of_values(recipe, values, np.zeros(len(values), bool), leverages)


def _solve(x: Array, y: Array, alpha: float, centred: bool, rescales: bool) -> tuple[Array, Array] | None:
    """The predictions and the rows' leverages. `x` is overwritten."""
    n, p = x.shape
    mean = y.mean() if centred else 0.0
    if centred:
        x = x[:, np.ptp(x, axis=0) > 0]  # a constant column has no effect in any round
        x -= x.mean(axis=0)
        p = x.shape[1]
    y = y - mean
    squares = np.einsum("ij,ij->j", x, x)
    if not p or not squares.all():
        return None
    # Removing a row also moves the mean, which enlarges that row's own contribution.
    growth = n / (n - 1) if centred else 1.0
    penalties = alpha * (squares / (n - 1) if rescales else np.ones(p))
    units = np.sqrt(squares + penalties)
    x /= units
    normal = x.T @ x + np.diag(penalties / units**2)
    moments = x.T @ y
    # Without a penalty or a scaler, scikit-learn drops directions that are small in the columns' own units.
    lopsided = not (alpha or rescales) and np.linalg.cond(normal * np.outer(units, units)) > 1e10
    if lopsided or not np.linalg.cond(normal) < _WORST_CONDITION:
        return None
    pulled = np.linalg.solve(normal, x.T).T
    leverages = growth * np.einsum("ij,ij->i", pulled, x)
    own_share = growth * (x**2).max(axis=0) * units**2 / squares
    if leverages.max() > 1 - LEAST_REMAINING or (rescales and own_share.max() > 1 - LEAST_REMAINING):
        return None
    if not (rescales and alpha):
        errors = growth * (y - pulled @ moments) / (1 - leverages)
        return y + mean - errors, leverages
    # Each round's scaler has its own variances, and so its own penalties: one small system a row.
    fitted = np.empty(n)
    step = max(1, _CELLS_AT_ONCE // p**2)
    diagonal = np.arange(p)
    for start in range(0, n, step):
        rows = x[start : start + step]
        targets = y[start : start + step, np.newaxis]
        systems = normal - growth * rows[:, :, np.newaxis] * rows[:, np.newaxis, :]
        systems[:, diagonal, diagonal] -= alpha * growth * rows**2 / (n - 1)
        coefficients = np.linalg.solve(systems, (moments - growth * rows * targets)[..., np.newaxis])[..., 0]
        fitted[start : start + step] = growth * np.einsum("ij,ij->i", rows, coefficients)
    return mean - y / (n - 1) + fitted, leverages
