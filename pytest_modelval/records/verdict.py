"""The result of one threshold for one model."""

from typing import Literal, Self

from msgspec import Struct
from msgspec.structs import replace

from pytest_modelval.records.summary import Evidence, Exhibit, LostSlice, RowChanges, WeakSlice
from pytest_modelval.spec.gate import joined_id
from pytest_modelval.spec.problems import Location

Outcome = Literal["passed", "failed", "warned", "error", "skipped", "xfailed"]


class Fact(Struct, frozen=True):
    """A headed line that helps to explain a comparison."""

    heading: str
    text: str
    is_detail: bool = False  # left out of the run's summary


class Part(Struct, frozen=True, kw_only=True):
    """One comparison. A threshold with `by` or `[*]` makes several."""

    name: str = ""
    outcome: Literal["passed", "failed", "error", "ignored"]
    reason: str = ""
    rows: int = 0
    unit: str = "row"  # what `rows` counts
    value: float | None = None
    mean: float | None = None  # of the measure, whichever statistic `value` is
    std: float | None = None
    std_is_standard_error: bool = False
    operator: str = ""  # for a range, that of the nearer end
    bound: float | None = None  # after slack
    far_bound: float | None = None  # a range's other end
    limit: float | None = None  # under `confidence`, what is held to the bound in place of the value
    margin: float | None = None  # by how much it clears the bound; negative for a miss
    standard_error: float | None = None  # of the value, or of its difference from a reference
    reference: float | None = None
    ceiling: float | None = None  # for a count, the most that it could be
    interval: tuple[float, float] | None = None
    used_slack: bool = False
    is_within_chance: bool = False  # and so not judged, since its rows are too few for its bound
    is_inconclusive: bool = False  # and so not judged: much worse than its reference, but within `noise`
    rounds: list[float] = []
    reference_rounds: list[float] = []  # the reference's scores on the same splits
    facts: list[Fact] = []

    @property
    def differences(self) -> list[float]:
        """Each round's score less the reference's, if both have rounds."""
        pairs = zip(self.rounds, self.reference_rounds, strict=False)
        return [own - theirs for own, theirs in pairs]


class BaselineChange(Struct, frozen=True):
    """What recording a baseline did to one value."""

    subject: str
    old: float | None
    new: float
    worse: bool


class GateChange(Struct, frozen=True):
    """One thing that a change has done to a gate itself."""

    gate: str
    text: str
    weakens: bool  # it may let through a model that the gate would have stopped
    location: Location | None = None


class Verdict(Struct, frozen=True, kw_only=True):
    """The result of one threshold for one model. It is true only if the threshold passed."""

    id: str
    file: str = ""
    case: str | None = None
    name: str = ""
    model: str | None = None
    outcome: Outcome
    reason: str = ""  # a line that stands alone, and any advice
    message: str = ""  # the whole report, as pytest shows it
    subject: str = ""  # as in min(recall[yes])
    statistic: str = "mean"
    measure: str = ""  # as in recall[yes]
    operator: str = ""  # for a range, that of the nearer end
    is_range: bool = False
    reference_name: str | None = None
    revision: str | None = None  # the git revision that it is compared with
    confidence: float | None = None
    rests_on_target: bool = True  # so the model's misses help to explain it
    location: Location | None = None
    value: float | None = None
    std: float | None = None
    bound: float | None = None
    margin: float | None = None
    interval: tuple[float, float] | None = None
    rounds: list[float] = []
    cached: bool = False
    is_inconclusive: bool = False  # as its deciding part is
    accepted: str | None = None  # the reason in the `accept` that made it a warning
    deciding: Part | None = None  # the part that came closest to failing, or failed by most
    parts: list[Part] = []
    notes: list[str] = []
    row_changes: RowChanges | None = None  # since the revision
    changes: list[str] = []  # what else differs from the baseline's run
    weakest: WeakSlice | None = None
    lost: list[LostSlice] = []  # against the reference
    newly_wrong: str = ""
    exhibit: Exhibit | None = None
    recorded: list[BaselineChange] = []
    evidence: Evidence | None = None
    evidence_under: Evidence | None = None  # its perturbation

    def __bool__(self) -> bool:
        return self.outcome == "passed"

    def as_error(self, reason: str) -> Self:
        """Return the verdict of a threshold that could not be judged after all."""
        return replace(self, outcome="error", reason=reason, is_inconclusive=False)

    def as_skipped(self, reason: str) -> Self:
        """Return the verdict of a threshold that is not to be judged."""
        return replace(self, outcome="skipped", reason=reason)

    def uncompared(self) -> Self:
        """Return the verdict of a threshold that was measured, and held to no bound."""
        return replace(self, margin=None, deciding=None, parts=[])

    def as_expected_to_fail(self) -> Self:
        """Return the verdict under `xfail`, which applies only if `is_excusable`."""
        return replace(self, outcome="xfailed") if self.is_excusable else self

    def as_warned(self) -> Self:
        """Return the verdict of a threshold whose miss is only a warning, if `is_excusable`."""
        return replace(self, outcome="warned") if self.is_excusable else self

    @property
    def is_excusable(self) -> bool:
        """Whether it is a miss, or an inconclusive comparison, which a larger change would have made a miss."""
        return self.outcome == "failed" or (self.outcome == "error" and self.is_inconclusive)

    @property
    def limit(self) -> float | None:
        """Under `confidence`, the limit that its margin is taken from."""
        return self.deciding.limit if self.deciding else None

    @property
    def is_missed(self) -> bool:
        """Whether it was judged and did not meet its bound, however that is excused."""
        return self.outcome in ("failed", "warned", "xfailed")

    @property
    def evidence_of_miss(self) -> Evidence | None:
        """Where the predictions that it scored are wrong, if that helps to explain it."""
        return (self.evidence_under or self.evidence) if self.is_missed and self.rests_on_target else None

    @property
    def needs_attention(self) -> bool:
        return self.is_red or self.outcome == "warned"

    @property
    def headline(self) -> str:
        return self.reason.partition("\n")[0]

    @property
    def is_red(self) -> bool:
        return self.outcome in ("failed", "error")

    @property
    def gate_id(self) -> str:
        return joined_id(self.file, self.case)

    @property
    def model_id(self) -> str:
        return joined_id(self.gate_id, self.model)

    def __repr__(self) -> str:
        return f"<{self.id} {self.outcome}: {self.headline}>"
