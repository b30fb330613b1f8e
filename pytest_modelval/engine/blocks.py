"""Scores without each block of rows in turn: for a baseline file, and where no row's own influence is known."""

from collections.abc import Callable, Sequence

import numpy as np

from pytest_modelval.engine.spread import FEWEST_OWN_UNITS, ranks_of, stretches_of
from pytest_modelval.engine.study import Study
from pytest_modelval.measures.sample import Sample
from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.problems import GateError

BLOCKS = 20


def fill_blocks(study: Study, sample: Sample, wanted: Sequence[tuple[list[float], Callable[[Sample], float]]]) -> None:
    """Fill each list with its formula's value without each block, or leave it empty if one has no value."""
    blocks = _blocks(study, sample.predictions.rows)
    count = int(blocks.max()) + 1
    if count < 2:
        return
    for block in range(count):
        remaining = sample.keeping(blocks != block)
        for values, formula in wanted:
            try:
                if len(values) == block:
                    values.append(formula(remaining))
            except GateError:
                values.clear()


def _blocks(study: Study, rows: Array) -> Array:
    """Each row's block. A row's copies, and a group's rows, share one."""
    in_time = study.job.validation.facts.is_chronological
    unit_of = study.independent_units
    if study.unit and unit_of is not None:
        in_time = study.data.series is not None and len(np.unique(unit_of[rows])) < FEWEST_OWN_UNITS
    if in_time:
        unit_of = study.data.instants
    ranks = ranks_of(rows if unit_of is None else unit_of[rows], len(study.data))
    if in_time:
        return stretches_of(ranks).astype(np.uint8)
    count = int(ranks.max()) + 1
    # The legacy generator's stream is frozen, so blocks stay paired with a baseline's across NumPy releases.
    block_of_unit = np.random.RandomState(study.job.block_seed).permutation(count) % BLOCKS
    return np.asarray(block_of_unit.astype(np.uint8)[ranks])
