"""What workers are asked to do."""

import os
from functools import cached_property
from typing import Literal

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from pytest_modelval.spec.assertion import BASELINE, TRAIN, Assertion, Condition, MeasureName, Slicer, written_slices
from pytest_modelval.spec.catalogue import METRICS
from pytest_modelval.spec.secrets import variables_in
from pytest_modelval.spec.tables import (
    CustomMetric,
    DatasetTable,
    Model,
    Params,
    Perturbation,
    TaskName,
    Validation,
)

# The number of the extra round that fits all training rows.
WHOLE_FIT = -1
# A model's name, and the perturbation under which it predicts, if any.
View = tuple[str, str | None]


class Request(Struct, frozen=True):
    """One thing to measure for one model."""

    measure: MeasureName
    by: tuple[Slicer, ...] = ()
    where: tuple[Condition, ...] = ()
    each_round: bool = False  # even where scores are otherwise pooled
    slice_errors: bool = False  # a standard error costs more than a slice's score, so it is asked for
    has_limits: bool = False  # which need its tail, its difference from a reference, or blocks for a baseline
    on_train: bool = False
    under: str | None = None  # a perturbation

    @classmethod
    def of(cls, assertion: Assertion) -> Request:
        """Return what must be measured for an assertion."""
        asks_for_limits = assertion.confidence is not None or "noise" in assertion.units
        is_recorded = assertion.reference == BASELINE
        uncertain = asks_for_limits or is_recorded or "std" in (*assertion.units, assertion.statistic)
        metric = METRICS.get(assertion.measure.metric)
        # Other limits need nothing more, so a cached summary can serve them.
        need_rows = assertion.reference is not None or metric is None or metric.has_tail
        return cls(
            assertion.measure,
            assertion.by,
            assertion.where,
            each_round=assertion.statistic in ("min", "max", "median"),
            slice_errors=assertion.is_sliced and uncertain,
            has_limits=is_recorded or (asks_for_limits and need_rows),
            under=assertion.under,
        )

    @classmethod
    def of_reference(cls, assertion: Assertion) -> Request:
        """Return what must be measured for an assertion's reference. No perturbation reaches training rows."""
        on_train = assertion.reference == TRAIN
        under = None if on_train or assertion.is_against_clean else assertion.under
        return replace(cls.of(assertion), on_train=on_train, under=under)

    def counterpart_of(self, model: str) -> View | None:
        """Return the predictions that its measure sets beside a model's, if it names any."""
        measure = self.measure
        if measure.perturbation:
            return model, measure.perturbation
        return (measure.other, self.under) if measure.other else None

    @property
    def is_sliced(self) -> bool:
        return bool(self.by or self.where)

    @property
    def title(self) -> str:
        text = str(self.measure) + (" in each round" if self.each_round else "")
        text += f" under {self.under}" if self.under else ""
        return text + written_slices(self.by, self.where)

    @property
    def key(self) -> str:
        return repr(self)


class Pairing(Struct, frozen=True):
    """One request of a model, to be compared row by row with the same of a reference."""

    model: str
    reference: str
    request: Request
    is_against_clean: bool = False

    @property
    def sides(self) -> list[tuple[str, Request]]:
        """The model and the request whose score is judged, and then those of its reference."""
        if self.is_against_clean:
            return [(self.model, self.request), (self.model, replace(self.request, under=None))]
        return [(self.model, self.request), (self.reference, self.request)]


class Needs(Struct, frozen=True, dict=True):
    """All that the selected thresholds want. Workers compute this and no more."""

    requests: dict[str, list[Request]]
    pairings: list[Pairing] = []
    data_fingerprint: bool = False
    curves: bool = False
    # The models whose outputs are written to files for a later order, each with the perturbations to predict under.
    exports: dict[str, tuple[str, ...]] = {}
    is_compared: bool = False  # later orders use the prepared study
    exports_all_outputs: bool = False  # and not only those that `requests` need

    def as_set(self) -> set[str]:
        """Return each need as text, so that one run's can be compared with another's."""
        wanted = {f"{model}::{request.key}" for model, requests in self.requests.items() for request in requests}
        wanted |= set(map(repr, self.pairings))
        return wanted | {flag for flag in ("data_fingerprint", "curves") if getattr(self, flag)}

    def contrasted(self, model: str) -> set[Request]:
        """Return a model's requests whose difference from another model's needs limits."""
        return self._contrasted_by_model.get(model, set())

    @cached_property
    def _contrasted_by_model(self) -> dict[str, set[Request]]:
        found: dict[str, set[Request]] = {}
        for name, request in (side for pairing in self.pairings for side in pairing.sides):
            if request.has_limits:
                found.setdefault(name, set()).add(request)
        return found

    def get_requests(self, model: str, perturbation: str | None) -> list[Request]:
        """Return the requests of `model` that are measured under `perturbation`."""
        return self._requests_by_view.get((model, perturbation), [])

    @cached_property
    def _requests_by_view(self) -> dict[View, list[Request]]:
        found: dict[View, list[Request]] = {}
        for model, requests in self.requests.items():
            for request in requests:
                found.setdefault((model, request.under), []).append(request)
        return found

    def perturbations_of(self, model: str) -> list[str]:
        """Return the names of those under which a model must predict."""
        asked = (request.under for request in self.requests.get(model, ()) if request.under)
        return list(dict.fromkeys([*asked, *self.exports.get(model, ())]))


class DataFile(Struct, frozen=True):
    """One file of a data set."""

    path: str
    partition: tuple[tuple[str, str], ...] = ()  # the columns that folders named `column=value` hold
    may_lack_target: bool = False
    may_have_empty_rows: bool = False  # a row of empty cells is data, and not a spacer


class Job(Struct, frozen=True):
    """A gate file with its paths resolved and its bounds left out. With the files' bytes, it fixes every score."""

    folder: str
    dataset: DatasetTable
    files: list[DataFile]
    test_files: list[DataFile]
    models: dict[str, Model]
    saved_params: dict[str, Params]
    validation: Validation
    model_seed: int
    block_seed: int  # deals the rows into jackknife blocks
    metrics: dict[str, CustomMetric]
    perturbations: dict[str, Perturbation]
    tasks_asked: tuple[TaskName, ...]  # what the metrics in the file imply
    reads_cutoff: bool  # a metric does, even with more than two classes
    needs_target: bool  # a threshold does
    checks_drift: bool
    predicts_training_rows: bool  # to compare the outputs, so given predictions must cover them
    measures_the_model: bool  # its time or its size, so it must run with no shortcut
    bounds_overlap: bool  # a threshold says how many scored rows may repeat training rows
    sliced_columns: list[str]
    matched_columns: list[str]  # those of them that are told apart by value, and not only by order
    # Where the user's own modules are found. Empty if the gate runs library code only.
    import_folders: tuple[str, ...] = ()
    own_code_models: tuple[str, ...] = ()  # those whose fits, or whose search's metric, run any of it
    live_folder: str | None = None  # with the objects that a Python caller has put into the gate
    sabotage: Literal["dummy", "shuffled labels"] | None = None

    def secrets(self, *models: str) -> dict[str, str]:
        """Return the variables that are set, of those that its `params` name. With `models`, no other model's."""
        own = [(self.models[name], self.saved_params.get(name)) for name in models or self.models]
        names = variables_in(to_builtins([self.dataset, self.validation, self.metrics, self.perturbations, own]))
        return {name: os.environ[name] for name in sorted(names) if name in os.environ}
