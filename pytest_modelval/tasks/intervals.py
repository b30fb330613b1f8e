"""Reads prediction intervals, as a matrix of lower and upper ends."""

import numpy as np

from pytest_modelval.data.given import GivenColumns
from pytest_modelval.records.predictions import Array, RowError
from pytest_modelval.spec.problems import GateError
from pytest_modelval.tasks.base import RawOutput


def given_intervals(columns: GivenColumns, lower: str, upper: str) -> Array:
    """Return the intervals in two columns."""
    ends = np.column_stack([columns.numbers(lower, "lower"), columns.numbers(upper, "upper")])
    columns.refuse(ends[:, 0] > ends[:, 1], f"has `{lower}` above `{upper}`", "Sort each row's two ends.")
    return ends


def returned_intervals(raw: RawOutput) -> Array:
    """Return a pair of arrays, a matrix with two columns, or MAPIE's predictions and such a matrix."""
    answer = raw.values
    if isinstance(answer, tuple | list) and len(answer) == 2:
        is_after_predictions = np.shape(answer[1])[:2] == (raw.rows, 2)
        answer = answer[1] if is_after_predictions else np.column_stack(answer)
    ends = np.asarray(answer)
    if ends.shape not in ((raw.rows, 2), (raw.rows, 2, 1)):
        problem = f"{raw.caller} returned the shape {ends.shape} for {raw.rows:,} rows"
        raise GateError(problem, "Return the lower and the upper ends, at one level.")
    ends = raw.finite(raw.numbers(ends.reshape(-1, 2)).astype(float))
    if (are_crossed := ends[:, 0] > ends[:, 1]).any():
        raise RowError(f"{raw.caller} returned a lower end above the upper one", int(are_crossed.argmax()))
    return ends
