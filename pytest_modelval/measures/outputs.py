"""A metric of values, taken on one of several outputs or averaged over all of them."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from pytest_modelval.measures.base import Measure, Question, Scorer, class_codes
from pytest_modelval.measures.influence import Influence
from pytest_modelval.measures.sample import Sample
from pytest_modelval.spec.catalogue import Metric
from pytest_modelval.spec.problems import GateError


@dataclass(frozen=True)
class EachOutput(Measure):
    """The bare metric is the plain average, as in scikit-learn."""

    family_of: Callable[[Metric], Measure]
    names = ()

    def takes_over(self, question: Question) -> bool:
        metric = question.metric
        has_outputs = question.data.target_parts is not None and question.data.classes is None
        return has_outputs and metric.needs in ("values", "expectations") and not metric.is_custom

    def scorers(self, question: Question) -> list[Scorer]:
        name = question.name
        if name.average:
            raise GateError(f"{name} is about classes, but this is {question.task.name}")
        plain = replace(question, name=structs.replace(name, label=None, every_class=False))
        (scorer,) = self.family_of(question.metric).scorers(plain)
        outputs = question.classes.names
        if not name.names_a_part:
            return [_averaged(scorer, list(range(len(outputs))))]
        codes = [code for code in class_codes(question) if code is not None]
        return [replace(_averaged(scorer, [code]), label=outputs[code] if name.every_class else None) for code in codes]


def _averaged(scorer: Scorer, codes: list[int]) -> Scorer:
    def mean_of(influence: Influence | None) -> Influence | None:
        if influence is None:
            return None
        return lambda sample: np.mean([influence(sample.of_output(code)) for code in codes], axis=0)

    def formula(sample: Sample) -> float:
        return statistics.fmean(scorer(sample.of_output(code)) for code in codes)

    return replace(scorer, formula=formula, influence=mean_of(scorer.influence), pull=mean_of(scorer.pull))
