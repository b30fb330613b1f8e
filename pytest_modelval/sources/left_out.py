"""Completes and confirms a leave-one-out that a shortcut has solved, with real fits."""

import warnings
from collections.abc import Callable

import numpy as np

from pytest_modelval.records.predictions import Outputs
from pytest_modelval.sources.recipe import LeftOut
from pytest_modelval.usercode.deadline import within_timeout

_MOST_DOUBTFUL = 1 / 8  # beyond this share of the rows, all cores fit every round sooner than one fits these


def confirmed(solved: LeftOut, refit_without: Callable[[int], Outputs]) -> Outputs | None:
    """Return every row's outputs, or None if real fits disagree, warn or fail."""
    doubtful = np.flatnonzero(solved.is_doubtful)
    sure = np.flatnonzero(~solved.is_doubtful)
    if len(doubtful) > _MOST_DOUBTFUL * len(solved.is_doubtful):
        return None
    checked = {int(sure[0]), int(sure[solved.difficulty[sure].argmax()]), int(sure[-1])}
    for row in [*checked, *doubtful.tolist()]:
        try:
            with within_timeout(f"leaving out row {row + 1:,}"), warnings.catch_warnings(action="error"):
                real = refit_without(row)
        except Exception:  # the rounds will report it
            return None
        for name, values in solved.outputs.items():
            if name not in real.values:
                return None
            if row not in checked:
                values[row] = real.values[name][0]
            elif not np.allclose(values[row], real.values[name][0], rtol=0, atol=solved.tolerance):
                return None
    return Outputs(solved.outputs, real.absent)
