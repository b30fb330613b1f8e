"""How far ahead each scored row lies."""

import numpy as np

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.schemes.splits import Splits

HORIZON = "horizon"


def add_horizons(data: Dataset, splits: Splits) -> None:
    """Give the rows the instants since training ended, if each is scored once and after its training rows."""
    if splits.rounds != (splits.one_pass or 1):
        return
    instants = np.arange(len(data)) if data.instants is None else data.instants
    horizons = np.zeros(len(data), int)
    for number in range(splits.rounds):
        training, scored = splits[number]
        horizons[scored] = instants[scored] - instants[training].max()
        if horizons[scored].min() < 1:
            return
    # No round scores the other rows, but they must add no slice and move no bin.
    is_scored = horizons > 0
    horizons[~is_scored] = np.resize(horizons[is_scored], np.count_nonzero(~is_scored))
    data.horizons = horizons
    if data.table.lookup(HORIZON) is None:
        data.table.frame[HORIZON] = horizons
        data.bookkeeping.add(HORIZON)
