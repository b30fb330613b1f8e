"""Sorts one model's requests by how each is answered, and sets aside those that cannot be."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property

from pytest_modelval.data import slices
from pytest_modelval.data.grouping import grouping
from pytest_modelval.data.units import check_queries_are_whole
from pytest_modelval.engine.predictor import OutputRequest, Predictor
from pytest_modelval.measures import scorers_for
from pytest_modelval.measures.base import Scorer
from pytest_modelval.records.job import Request
from pytest_modelval.records.predictions import CONFIDENCE
from pytest_modelval.spec import limits
from pytest_modelval.spec.assertion import written_slices
from pytest_modelval.spec.catalogue import Metric
from pytest_modelval.spec.problems import GateError

_MOST_EXPLAINED_ROUNDS = 10
_MOST_EXPLAINED_ROWS = 1_000_000
_MOST_EXPLAINED_SCORES = 20_000_000

Scorers = dict[Request, list[Scorer]]


class ScoringPlan:
    """Each request is scored in each round, on the pooled rows, or on one fit of all rows."""

    def __init__(
        self, predictor: Predictor, requests: Collection[Request], is_perturbed: bool, is_exported: bool = False
    ) -> None:
        """`is_perturbed`: other plans score the same fits under perturbations, and compare with these rows."""
        self._is_perturbed = is_perturbed
        self._is_exported = is_exported
        self._is_only_exported = is_exported and not (requests or is_perturbed)
        self._shows_moves = is_perturbed or any(request.under for request in requests)
        self._predictor = predictor
        self._study = predictor.study
        self.each_round: Scorers = {}
        self.pooled: Scorers = {}
        self.whole_fit: Scorers = {}
        self.corrected: list[Request] = []  # the .632 or optimism estimates among those of each round
        self.errors: dict[Request, str] = {}
        self._pooled_requests = dict.fromkeys((False, True), OutputRequest())  # by `on_train`
        for request in requests:
            try:
                self._place(request)
            except GateError as error:
                self.errors[request] = str(error)

    @property
    def needs_rounds(self) -> bool:
        """Whether any request is about held-out rows."""
        return bool(self.each_round or self.pooled) or self._is_perturbed or self._is_exported

    @property
    def needs_fits(self) -> bool:
        """Whether a round's held-out predictions are not enough, and its fitted model must be at hand."""
        scored = self.each_round | self.pooled
        are_of_the_fit = (request.on_train or own[0].metric.scope != "rows" for request, own in scored.items())
        return self._is_perturbed or bool(self.optimistic) or any(are_of_the_fit)

    @property
    def optimistic(self) -> Scorers:
        """The requests whose apparent score is corrected for its optimism."""
        return {} if self._study.job.validation.is_632 else {one: self.each_round[one] for one in self.corrected}

    @property
    def runs_alone(self) -> bool:
        """Whether its fit on all rows is timed in a way that other work would disturb."""
        return any(scorers[0].metric.runs_alone for scorers in self.whole_fit.values())

    @property
    def needs_only_pooled_predictions(self) -> bool:
        """Whether nothing is asked about a round itself."""
        has_row_values = bool(self.pooled_request(on_train=False).row_values)
        return self.needs_rounds and not (self.each_round or self.needs_fits or has_row_values)

    def scorers_of(self, request: Request) -> list[Scorer]:
        """Return a request's scorers, or none if it is not about held-out rows or cannot be answered."""
        return self.each_round.get(request) or self.pooled.get(request, [])

    @cached_property
    def compared_on_labels(self) -> Scorers:
        """The requests on labels that are compared with a reference whose answers may be no class."""
        compared = self._study.compared_with_unfitted
        requests = (self.each_round | self.pooled).items()
        return {request: own for request, own in requests if request in compared and "labels" in own[0].kinds}

    def worth_following(self, requests: Iterable[Request]) -> set[Request]:
        """Return those of some requests for which each row's influence can be added up over the rounds."""
        study = self._study
        if study.job.validation.facts.is_chronological:
            return set()
        most_scorers = max(1, _MOST_EXPLAINED_SCORES // len(study.data))
        return {request for request in requests if 0 < len(self.each_round.get(request, ())) <= most_scorers}

    def pooled_request(self, on_train: bool) -> OutputRequest:
        """Return what is kept from every round."""
        return self._pooled_requests[on_train]

    def request(self, on_train: bool) -> OutputRequest:
        """Return all that a round must find out about its held-out rows, or its training rows."""
        request = OutputRequest.of(_scorers(self.each_round, on_train)) | self.pooled_request(on_train)
        if self._is_exported and self._study.needs.exports_all_outputs and not on_train:
            request |= OutputRequest(frozenset(self._study.task.stored_outputs))
        return request

    @cached_property
    def explained_rounds(self) -> int:
        """How many of the first rounds are kept to explain a failure."""
        splits = self._study.splits
        if self._is_only_exported or not (self._study.data.has_scored_labels and self._predictor.source.predicts):
            return 0
        affordable = max(1, _MOST_EXPLAINED_ROWS // len(splits[0][1]))
        return splits.one_pass or min(_MOST_EXPLAINED_ROUNDS, affordable)

    @cached_property
    def explanation_request(self) -> OutputRequest:
        """What is kept from those rounds. It has a number for each class only if that is little."""
        study = self._study
        task = self._study.task
        asked = self.request(on_train=False)
        needed = task.kinds_to_explain(asked.kinds, self._predictor.rule)
        wanted = {
            task.main_output,
            *needed,
            *(asked.kinds & asked.kept),
            *([task.likelihood_output] if self._shows_moves and not task.numbers_its_answers else []),
            *(task.curve_kinds if study.needs.curves else ()),
        }
        rows = self.explained_rounds * len(study.splits[0][1])
        affordable = {
            kind for kind in wanted if rows * task.width(kind, study.data) <= max(rows, _MOST_EXPLAINED_SCORES)
        }
        kept = OutputRequest.of_kinds(affordable, across_fits=study.splits.rounds > 1)
        kinds = kept.kinds if task.main_output in needed else kept.kinds - {task.main_output}
        return OutputRequest(kinds, kept=kept.kept | {CONFIDENCE, *(values.kind for values in asked.row_values)})

    def _place(self, request: Request) -> None:
        study = self._study
        model = self._predictor.source.model
        question = study.question(request.measure, self._predictor.source)
        if request.on_train and not model.source.has_training_score:
            raise GateError("`train` needs a model that is fitted here")
        metric = question.metric
        scheme = question.scheme
        has_one_set = scheme.scores_training_rows or (metric.checks_data and not scheme.has_separate_training_rows)
        if request.on_train and (has_one_set or metric.scope != "rows" or metric.bounds_repeats):
            raise GateError(f"here {metric.name} has no separate training score, so the comparison could not fail")
        if request.on_train and metric.compares_models:
            raise GateError(f"{metric.name} compares held-out rows, so it has no training score")
        if perturbation := request.under or request.measure.perturbation:
            self._check_perturbable(perturbation, request)
        scorers = scorers_for(replace(question, splits=None) if request.on_train else question)
        divisions = [slices.matching(study.data, request.where)]
        if request.by:
            divisions.append(grouping(study.data, request.by)[0])
        for values in divisions if request.is_sliced and study.counts_queries(metric) else ():
            check_queries_are_whole(study.data, values, f"`{written_slices(request.by, request.where).strip()}`")
        self._home_of(request, scorers[0])[request] = scorers
        if request in self.pooled:
            self._pooled_requests[request.on_train] |= OutputRequest.of(
                scorers[:1], across_fits=study.splits.rounds > 1
            )

    def _check_perturbable(self, perturbation: str, request: Request) -> None:
        validation = self._study.job.validation
        self._study.data.change(perturbation)
        if validation.facts.scores_out_of_bag:
            raise GateError("an ensemble's out-of-bag predictions cannot be perturbed", 'Use scheme = "bootstrap".')
        if validation.is_corrected and not request.measure.counterpart:
            problem = f"the {validation.estimate} estimate scores training rows, which no perturbation reaches"
            raise GateError(problem, "Remove `estimate` to score out of bag.")

    def _home_of(self, request: Request, scorer: Scorer) -> Scorers:
        study = self._study
        metric = scorer.metric
        validation = self._study.job.validation
        if metric.scope != "rows":
            return self.whole_fit if metric.scope == "whole fit" else self.each_round
        if metric.compares_models:
            self._check_poolable(request, scorer)
            return self.pooled
        if validation.is_corrected and metric.needs_target and not (request.on_train or request.each_round):
            self._check_correctable(request, metric)
            self.corrected.append(request)
            return self.each_round
        if request.each_round and validation.facts.is_always_pooled and study.units is None:
            raise GateError("leave-one-out is pooled into one score, so it has no min, max or median over rounds")
        if study.splits.rounds == 1:
            return self.pooled
        if request.each_round or not (study.is_pooled or request.is_sliced):
            return self.each_round
        self._check_poolable(request, scorer)
        return self.pooled

    def _check_correctable(self, request: Request, metric: Metric) -> None:
        validation = self._study.job.validation
        has_estimate = not validation.is_632 or (metric.has_632 and self._study.task.has_632)
        if request.is_sliced or not has_estimate:
            metrics = "accuracy, error_rate and mse" if validation.is_632 else "metrics"
            raise GateError(
                f"the {validation.estimate} estimate is defined for {metrics} on all rows, not for {request.title}",
                "Remove `estimate` to score out of bag.",
            )

    def _check_poolable(self, request: Request, scorer: Scorer) -> None:
        study = self._study
        if not scorer.metric.pools:
            raise GateError(
                "each round numbers its clusters in its own way, so rounds cannot be pooled",
                'Use scheme = "training" or "holdout".',
            )
        size = 0
        for on_train, rows in zip((True, False), study.splits[0], strict=True):
            kept = self.pooled_request(on_train).kept
            if on_train == request.on_train:
                kept |= OutputRequest.of([scorer], across_fits=True).kept
            if kept or on_train == request.on_train:
                columns = 1 + sum(study.task.width(kind, study.data) for kind in kept)
                size += 8 * columns * study.splits.rounds * len(rows)
        if size > limits.KEPT_BYTES:
            raise GateError(
                f"pooling {study.splits.rounds:,} rounds would hold {size / 1e9:.1f} GB of predictions; "
                f"the limit is {limits.KEPT_BYTES / 1e9:g} GB",
                "Use fewer rounds, or set `dataset.max_rows`.",
            )


def _scorers(scorers: Scorers, on_train: bool) -> list[Scorer]:
    return [own[0] for request, own in scorers.items() if request.on_train == on_train]
