"""Tells columns of dates, ids, free text or lists from columns of categories."""

from enum import StrEnum

import numpy as np
import pandas as pd

from pytest_modelval.data.table import is_numeric

_SAMPLE = 5000
_FEWEST_FOR_AN_ID = 20
_DATE = "|".join(
    [
        r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}",  # 2024-12-31
        r"\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}",  # 31/12/24
        r"\d{1,2}:\d\d",  # 23:59
        r"[A-Za-z,. ]{3,22}\d{1,2},? \d{4}",  # December 31, 2024
        r"\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4}",  # 31-Dec-24
    ]
)


class Content(StrEnum):
    """What a column may hold that is neither numbers nor categories."""

    DATES = "dates"
    OBJECTS = "lists or objects"
    FREE_TEXT = "free text"
    IDS = "ids"


def unsuitable(column: pd.Series) -> Content | None:
    """Why one-hot encoding this column would be meaningless, if it would."""
    if is_numeric(column):
        return None
    if column.dtype.kind in "Mm":
        return Content.DATES
    present = column.dropna()
    cells = present.iloc[:: len(present) // _SAMPLE + 1]
    if any(isinstance(cell, list | dict | np.ndarray | bytes) for cell in cells.iloc[:20]):
        return Content.OBJECTS
    words = cells.astype(str)
    if len(words) and words.str.match(_DATE).mean() > 0.9:
        return Content.DATES
    if words.nunique() < max(_FEWEST_FOR_AN_ID, len(words) / 2):
        return None
    return Content.FREE_TEXT if words.str.count(" ").mean() > 1 else Content.IDS
