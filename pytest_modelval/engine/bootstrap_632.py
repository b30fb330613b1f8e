"""Efron's .632 estimate, and Efron and Tibshirani's .632+."""

import numpy as np

from pytest_modelval.engine.batch import Batch
from pytest_modelval.engine.measuring import losses_of
from pytest_modelval.engine.study import Study
from pytest_modelval.measures.sample import Sample


def corrected_loss(study: Study, batch: Batch) -> float:
    """Return the mean loss, between that of the fit on all rows and that out of bag."""
    assert batch.apparent is not None and batch.losses is not None and batch.times_scored is not None
    sample = Sample(study.data, batch.apparent)
    apparent = sample.mean(losses_of(study, batch.apparent))
    left_out = batch.times_scored > 0
    out_of_bag = sample.keeping(left_out).mean(batch.losses / np.where(left_out, batch.times_scored, 1))
    loss = 0.368 * apparent + 0.632 * out_of_bag
    if study.job.validation.estimate != ".632+":
        return loss
    uninformed = study.task.no_information_loss(study.data, batch.apparent)
    capped = min(out_of_bag, uninformed)
    overfitting = (capped - apparent) / (uninformed - apparent) if capped > apparent else 0.0
    return loss + (capped - apparent) * 0.368 * 0.632 * overfitting / (1 - 0.368 * overfitting)
