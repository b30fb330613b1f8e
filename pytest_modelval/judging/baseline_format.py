"""Format 1 of the baseline file. Its field names and entry keys cannot change without a migration."""

from msgspec import Struct

from pytest_modelval.records.job import Request
from pytest_modelval.records.summary import Design, Evidence, Score, Spread
from pytest_modelval.spec.assertion import written_slices

FORMAT = 1


def format_entry_key(request: Request) -> str:
    """Return the key under which the scores of `request` are stored."""
    key = str(request.measure) + (" in each round" if request.each_round else "")
    key += f" under {request.under}" if request.under else ""
    return key + written_slices(request.by, request.where)


class StoredSpread(Struct, frozen=True):
    """The stored form of `Spread`."""

    standard_error: float
    units: int
    moved_by: float = 0.0


class StoredScore(Struct, frozen=True, omit_defaults=True):
    """The stored form of a `Score` that has a value."""

    value: float | None = None
    label: str | None = None
    slice: str | None = None
    rows: int = 0
    unit: str = "row"
    rounds: list[float] = []
    blocks: list[float] = []
    trials: float | None = None
    spread: StoredSpread | None = None
    tail: float = 0.0
    chance: float | None = None

    @classmethod
    def from_score(cls, score: Score) -> StoredScore:
        """Return the stored form of `score`."""
        spread = score.spread
        return cls(
            value=score.value,
            label=score.label,
            slice=score.slice,
            rows=score.rows,
            unit=score.unit,
            rounds=score.rounds,
            blocks=score.blocks,
            trials=score.trials,
            spread=StoredSpread(spread.standard_error, spread.units, spread.moved_by) if spread else None,
            tail=score.tail,
            chance=score.chance,
        )

    def to_score(self) -> Score:
        """Return the score that this record stores."""
        spread = self.spread
        return Score(
            value=self.value,
            label=self.label,
            slice=self.slice,
            rows=self.rows,
            unit=self.unit,
            rounds=self.rounds,
            blocks=self.blocks,
            trials=self.trials,
            spread=Spread(spread.standard_error, spread.units, spread.moved_by) if spread else None,
            tail=self.tail,
            chance=self.chance,
        )


class StoredDesign(Struct, frozen=True, omit_defaults=True):
    """The stored form of `Design`, which the JSON report has too."""

    scheme: str
    description: str
    seed: int
    rounds: int
    rows: int
    features: int
    test_rows: float
    test_to_train: float
    splits: str
    data: str = ""
    grouped: bool = False
    unit: str = ""
    positive: str | None = None
    block_seed: int | None = None

    @classmethod
    def from_design(cls, design: Design) -> StoredDesign:
        """Return the stored form of `design`."""
        return cls(
            scheme=design.scheme,
            description=design.description,
            seed=design.seed,
            rounds=design.rounds,
            rows=design.rows,
            features=design.features,
            test_rows=design.test_rows,
            test_to_train=design.test_to_train,
            splits=design.splits,
            data=design.data,
            grouped=design.grouped,
            unit=design.unit,
            positive=design.positive,
            block_seed=design.block_seed,
        )

    def to_design(self) -> Design:
        """Return the design that this record stores."""
        return Design(
            scheme=self.scheme,
            description=self.description,
            seed=self.seed,
            rounds=self.rounds,
            rows=self.rows,
            features=self.features,
            test_rows=self.test_rows,
            test_to_train=self.test_to_train,
            splits=self.splits,
            data=self.data,
            grouped=self.grouped,
            unit=self.unit,
            positive=self.positive,
            block_seed=self.block_seed,
        )


class StoredRun(Struct, frozen=True):
    """The model, the splits and the library versions behind some recorded scores."""

    estimator: str
    design: StoredDesign
    params: dict[str, str]
    versions: dict[str, str]

    @classmethod
    def from_evidence(cls, evidence: Evidence) -> StoredRun:
        """Return the run that `evidence` describes."""
        assert evidence.design
        return cls(evidence.estimator, StoredDesign.from_design(evidence.design), evidence.params, evidence.versions)


class StoredEntry(Struct, frozen=True):
    """One measure's recorded scores, and the key of the run that they came from."""

    run: str
    scores: list[StoredScore]

    def to_scores(self) -> list[Score]:
        """Return the scores that this entry stores."""
        return [score.to_score() for score in self.scores]


class StoredBaseline(Struct):
    """A whole baseline file."""

    format: int = FORMAT
    models: dict[str, dict[str, StoredEntry]] = {}  # by model, and then by `format_entry_key`
    runs: dict[str, StoredRun] = {}
