"""One model of a study, with all that a worker has built for it."""

import copy
from dataclasses import replace

from pytest_modelval.engine.predictor import Predictor
from pytest_modelval.engine.sabotage import sabotaged
from pytest_modelval.engine.scoring_plan import ScoringPlan
from pytest_modelval.engine.search import Tuner
from pytest_modelval.engine.study import Study
from pytest_modelval.records.job import Job
from pytest_modelval.shortcuts import sped_up, sped_up_fitted
from pytest_modelval.sources.base import Attachment, Source
from pytest_modelval.sources.no_model import NoModel
from pytest_modelval.sources.registry import make_source
from pytest_modelval.spec.gate import DATA
from pytest_modelval.spec.tables import Model


class Experiment:
    """A source attached to a study's data, with its scoring plan and its search."""

    def __init__(self, study: Study, name: str, source: Source | None = None) -> None:
        """`source` is the model's, if this worker has made it already."""
        job = study.job
        source = source or source_of(job, name)
        if name.endswith(DATA):  # a broken cell counts, however little its row weighs
            study = replace(study, data=replace(study.data.seen_by(name.removesuffix(DATA)), weights=None))
        self.study = study
        self.name = name
        self.source = sabotaged(source, job) if name in job.models else source
        study.task.check_model(self.source.model, study.data, job.reads_cutoff)
        # A timing or a size is of the model as its owner runs it.
        speed_up = (lambda recipe: recipe) if job.measures_the_model else sped_up
        self.source.attach(
            Attachment(study.data.seen_by(name), study.task, study.loaded.get(name), speed_up, sped_up_fitted)
        )
        self.predictor = Predictor(study, self.source)
        self.tuner = Tuner(self.predictor) if self.source.model.search else None
        self.under: str | None = None
        self.views: dict[str, Experiment] = {}  # by perturbation: the same fits, scored on the changed rows
        self.views = {perturbation: self._view(perturbation) for perturbation in study.needs.perturbations_of(name)}
        is_perturbed = any(view.scoring.needs_rounds for view in self.views.values())
        self.scoring: ScoringPlan = self._scoring(is_perturbed)

    def _view(self, perturbation: str) -> Experiment:
        view = copy.copy(self)
        view.under = perturbation
        view.tuner = None
        view.scoring = view._scoring(is_perturbed=False)
        return view

    def _scoring(self, is_perturbed: bool) -> ScoringPlan:
        needs = self.study.needs
        return ScoringPlan(
            self.predictor, needs.get_requests(self.name, self.under), is_perturbed, self.name in needs.exports
        )


def source_of(job: Job, name: str) -> Source:
    """Import, build or load one of a job's models, the dummy, or what stands for none."""
    if name.endswith(DATA):
        return NoModel(job, Model(), {})
    return make_source(job, job.models.get(name, Model()), job.saved_params.get(name, {}))
