"""The orders by which the two sides of a comparison exchange rows, splits and predictions."""

from typing import ClassVar

from msgspec import Struct

from pytest_modelval.records.job import Job, Needs
from pytest_modelval.records.orders import Extension
from pytest_modelval.records.summary import RowChanges, Summary
from pytest_modelval.spec.tables import Model

_MODULE = "pytest_modelval.git_comparison.worker"


class LoadBaseRows(Extension, frozen=True):
    """Load a revision's rows, and keep them in this worker. The answer is their digest."""

    handler: ClassVar[str] = f"{_MODULE}:load_base_rows"
    activity: ClassVar[str] = "loading the data and the model"
    job: Job
    is_cacheable: bool


class ExportRows(Extension, frozen=True):
    """Write the working tree's splits to `path`, and its rows too unless `base_digest` is theirs."""

    handler: ClassVar[str] = f"{_MODULE}:export_rows"
    activity: ClassVar[str] = "exporting the rows"
    path: str
    base_digest: str


class MatchRows(Extension, frozen=True):
    """Match the loaded rows with those at `export_path`, and write the `Alignment`. The answer is a `MatchResult`."""

    handler: ClassVar[str] = f"{_MODULE}:match_base_rows"
    activity: ClassVar[str] = "matching the rows"
    export_path: str
    alignment_path: str


class MatchResult(Struct, frozen=True):
    """How the two sides' rows relate."""

    changes: RowChanges
    can_adopt_added_rows: bool  # the working tree has the revision's rows and more, in columns that its model can take
    has_scored_rows: bool  # some round scores a row that both have


class PrepareBase(Extension, frozen=True):
    """Prepare the matched job in `directory`, and write its `Alignment`. The answer is a `Plan`."""

    handler: ClassVar[str] = f"{_MODULE}:prepare_base"
    activity: ClassVar[str] = "preparing the model"
    needs: Needs
    adopts_added_rows: bool
    directory: str
    alignment_path: str


class ExportedModel(Struct, frozen=True):
    """The files with one model's outputs."""

    table: Model
    paths: list[str]
    alignment_path: str | None = None  # None if its rows and rounds are the working tree's


class ScorePredictions(Extension, frozen=True):
    """Score `models` on the working tree's rows that all alignments cover. The answer is a `Scores`."""

    handler: ClassVar[str] = f"{_MODULE}:score_predictions"
    activity: ClassVar[str] = "scoring"
    needs: Needs
    models: dict[str, ExportedModel]
    alignment_paths: list[str]


class Scores(Struct, frozen=True):
    """The scores of several models on the same rows."""

    summary: Summary
    identical_pairs: set[tuple[str, str]]  # of the models whose outputs are equal, in both orders
