"""What workers found: scores, and the evidence that explains them. No data row is ever in here."""

from msgspec import Struct

from pytest_modelval.records.work import ModelWarning
from pytest_modelval.spec.schemes import ALL_ROWS, SCHEMES, SchemeEntry
from pytest_modelval.spec.tables import Params


class Design(Struct, frozen=True, omit_defaults=True):
    """The rows and splits behind a model's scores."""

    scheme: str
    description: str
    seed: int
    rounds: int
    rows: int
    features: int
    test_rows: float  # a round, on average
    test_to_train: float
    splits: str  # a fingerprint of the targets and the splits: runs that share it can be paired
    data: str = ""
    grouped: bool = False
    unit: str = ""  # "query" or "series", where those are the groups that intervals count
    positive: str | None = None
    block_seed: int | None = None  # which deals the rows into jackknife blocks; None if that was `seed`

    @property
    def facts(self) -> SchemeEntry:
        """The scheme's facts. A baseline may name a scheme that this release lacks."""
        return SCHEMES.get(self.scheme, ALL_ROWS)


class Spread(Struct, frozen=True):
    """How sure a score or a difference is, from each row's influence on it."""

    standard_error: float
    units: int  # the rows or groups that it rests on
    moved_by: float = 0.0  # for a difference, how many units of equal influence would account for it


class Score(Struct, frozen=True, omit_defaults=True):
    """One number, with what is needed to tell how sure it is."""

    value: float | None = None
    error: str | None = None
    label: str | None = None  # the class or the column, under [*]
    slice: str | None = None
    rows: int = 0  # distinct
    unit: str = "row"  # what `rows` counts
    basis: int | None = None  # those of them that it rests on, if not all: a recall's are its class's
    rounds: list[float] = []  # empty where there is one score
    blocks: list[float] = []  # the score without each block of rows
    trials: float | None = None  # for a proportion, the distinct rows that it is a share of
    ceilings: list[float] = []  # for a count, the most that it could be in each round
    spread: Spread | None = None
    tail: float = 0.0  # for an unbounded loss, how much worse one row that has not been seen could make it
    chance: float | None = None  # for drift, the most that as many rows reach when nothing has drifted

    @property
    def rests_on(self) -> int:
        """The size that reports give beside it."""
        return self.rows if self.basis is None else self.basis


def part_name(score: Score, with_slice: bool = True) -> str:
    """Return what reports call a score's class and slice."""
    return ", ".join(filter(None, [f"[{score.label}]" if score.label else "", score.slice if with_slice else ""]))


class Contrast(Struct, frozen=True):
    """How sure a score's difference from a reference's is, from both models' rows."""

    label: str | None
    slice: str | None
    spread: Spread
    tail: float = 0.0


class WeakSlice(Struct, frozen=True):
    """The rows on which a metric was found to be worst."""

    condition: str
    value: float
    rows: int


class LostSlice(Struct, frozen=True):
    """Rows on which a model is worse than its reference by more than it is overall."""

    condition: str
    old: float
    new: float
    rows: int


class Exhibit(Struct, frozen=True):
    """A small table that a measure offers to explain its value."""

    headings: list[str]
    rows: list[list[str]]
    bars: list[list[float]] = []  # for each row, the lengths from 0 to 1 of bars beside all but its first cell
    detail: Exhibit | None = None  # which follows it


class DriftedColumn(Struct, frozen=True):
    """A feature whose scored rows differ from its training rows by more than chance."""

    name: str
    psi: float
    remark: str  # where that was found, if not on all the rows of one round


class Reading(Struct, frozen=True):
    """The answer to one `Request`."""

    scores: list[Score] = []
    error: str | None = None
    notes: list[str] = []
    weakest: WeakSlice | None = None
    contrasts: dict[str, list[Contrast]] = {}  # by reference
    lost: dict[str, list[LostSlice]] = {}  # likewise
    exhibits: dict[str, Exhibit] = {}  # by the name of the class or slice, which is empty for all rows
    partial: dict[str, PartialComparison] = {}  # by reference, if that answered some rows with no class


class PartialComparison(Struct, frozen=True):
    """A model's and its reference's readings, on only the rows that the reference answered with a class."""

    candidate: Reading
    reference: Reading


class Confusion(Struct, frozen=True):
    """A confusion matrix."""

    labels: list[str]
    counts: list[list[int]]  # truth by row; a further column counts predictions that are no class


class Residual(Struct, frozen=True):
    """One row's error, and where the row is."""

    place: str
    error: float  # predicted minus true


class Curve(Struct, frozen=True):
    """The points of one line in a plot."""

    kind: str
    name: str
    x: list[float]
    y: list[float]
    remark: str = ""  # on what its plot leaves out


class Winner(Struct, frozen=True):
    """What a search chose in one round."""

    round: int
    params: Params
    inner: float
    outer: float | None
    note: str = ""  # of a shortcut that the search took


class SearchReport(Struct, frozen=True):
    """What a search tried, and what it chose in each round."""

    strategy: str
    metric: str
    candidates: int
    winners: list[Winner]
    outer: float | None  # over all rounds
    failures: list[str]


class Diagnosis(Struct, frozen=True):
    """Where a model is wrong, in its task's own terms."""

    confusion: Confusion | None = None
    misses: str = ""
    misses_ranked: bool = False
    residuals: list[Residual] = []
    tables: list[Exhibit] = []


class Evidence(Struct, frozen=True):
    """What a report says about one model, whichever threshold it is showing."""

    estimator: str = ""
    design: Design | None = None
    params: dict[str, str] = {}
    features: list[str] = []  # kept only for a baseline
    versions: dict[str, str] = {}
    notes: list[str] = []
    warnings: list[ModelWarning] = []
    round_sizes: list[int] = []
    explained_rounds: int | None = None  # if what follows rests on only the first few
    confusion: Confusion | None = None
    misses: str = ""
    misses_ranked: bool = False
    residuals: list[Residual] = []
    tables: list[Exhibit] = []
    newly_wrong: dict[str, str] = {}
    curves: list[Curve] = []
    search: SearchReport | None = None
    drifted: list[DriftedColumn] = []
    moved: Exhibit | None = None  # under a perturbation, the rows whose predictions it moved most


class ModelSummary(Struct, frozen=True):
    """One model's readings, by request, or why it has none."""

    readings: dict[str, Reading] = {}
    evidence: Evidence | None = None
    error: str | None = None
    under: dict[str, Evidence] = {}  # by perturbation
    cached: bool = False  # no round was fitted for it


class RowChanges(Struct, frozen=True):
    """How the working tree's rows differ from a git revision's."""

    added: int = 0
    removed: int = 0
    changed: int = 0


class RevisionComparison(Struct, frozen=True):
    """One model's comparison with its counterpart in a git revision, or why there is none."""

    revision: str  # as reports name it
    # Both models' scores, with the counterpart under the reference's name. A threshold must hold in each summary.
    scores: Summary | None = None
    scores_without_added_rows: Summary | None = None
    absence: str | None = None  # why the revision has no counterpart
    error: str | None = None
    rows: RowChanges | None = None
    changes: list[str] = []
    notes: list[str] = []


class Summary(Struct, frozen=True):
    """All that was measured for one job, by model."""

    models: dict[str, ModelSummary] = {}
    error: str | None = None
    comparisons: dict[tuple[str, str], RevisionComparison] = {}  # by model and reference

    @property
    def is_whole(self) -> bool:
        """Whether everything that was asked could be measured."""
        readings = [reading for model in self.models.values() for reading in model.readings.values()]
        errors = [model.error for model in self.models.values()] + [reading.error for reading in readings]
        return not self.error and not any(errors)
