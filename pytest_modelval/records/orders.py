"""What the engine can be asked to do, and what it answers when it has prepared a job."""

from typing import ClassVar

from msgspec import Struct

from pytest_modelval.records.job import WHOLE_FIT, Job, Needs
from pytest_modelval.records.summary import Summary
from pytest_modelval.spec.tables import Params


class SearchPlan(Struct, frozen=True):
    """The size of one round's search."""

    candidates: int
    inner_splits: int  # 0 if candidates are scored on their pooled inner splits, which one order must then hold
    fits_a_candidate: int
    shares_work: bool  # between the candidates of one split


class StoragePlan(Struct, frozen=True):
    """What the cache needs to know about one model's held-out predictions."""

    fingerprint: str  # of the rows and the splits, as the model is given them
    size: int  # roughly, in bytes
    suffices: bool  # nothing that is asked needs the fitted models themselves


class ModelPlan(Struct, frozen=True):
    """The work for one model."""

    rounds: int = 0
    whole_fit: bool = False
    whole_fit_runs_alone: bool = False
    may_skip_rounds: bool = False  # all of them may be predicted at once
    is_cheap: bool = False  # no model runs, so its rounds need no spreading
    in_one_order: bool = False  # one worker remembers the rows that it has predicted
    search: SearchPlan | None = None
    storage: StoragePlan | None = None
    error: str | None = None

    @property
    def round_numbers(self) -> list[int]:
        """Every round that is to be run."""
        return ([WHOLE_FIT] if self.whole_fit else []) + list(range(self.rounds))

    def fits_in(self, rounds: int) -> int:
        """Return the number of fits in some of its rounds."""
        searching = self.search.candidates * self.search.fits_a_candidate if self.search else 0
        return 0 if self.is_cheap or self.in_one_order else rounds * (1 + searching)


class Plan(Struct, frozen=True):
    """What preparing a job found to do."""

    models: dict[str, ModelPlan]
    cells: int
    loader_output: str = ""
    summary: Summary | None = None  # if so little was to do that it has been done


class Trial(Struct, frozen=True):
    """A candidate's scores on inner splits, or why it has none."""

    params: Params
    scores: list[float] = []
    error: str | None = None
    note: str = ""  # of a shortcut that the search took


class Prepare(Struct, frozen=True):
    """Load and check a job. The answer is a `Plan`."""

    job: Job
    needs: Needs
    is_cacheable: bool  # so fingerprints are worth taking
    activity: ClassVar[str] = "loading the data and the model"


class RunRounds(Struct, frozen=True):
    """Fit, predict and measure some rounds, and leave a batch of results in a file."""

    model: str
    numbers: list[int]
    trials: dict[int, list[Trial]]
    batch_file: str
    predictions_file: str | None = None  # where to leave the rounds' predictions too
    runs_alone: bool = False


class Chunk(Struct, frozen=True):
    """The predictions that one order left, as a stretch of a cache entry."""

    start: int
    size: int
    checksum: str


class ReplayRounds(Struct, frozen=True):
    """As `RunRounds`, from stored predictions. The answer is whether they are intact and hold all that is asked."""

    model: str
    path: str
    chunk: Chunk
    batch_file: str


def get_export_name(batch_file: str) -> str:
    """Return the name of the file with the exported outputs behind `batch_file`."""
    return f"{batch_file}.outputs"


class PredictAtOnce(Struct, frozen=True):
    """As `RunRounds` for all of leave-one-out, without the rounds. The answer is whether that could be done."""

    model: str
    batch_file: str


class TryCandidates(Struct, frozen=True):
    """Score candidates on one of several equal shares of a round's inner splits. The answer is their trials."""

    model: str
    round: int
    share: int
    shares: int
    candidates: list[Params]


class SearchInTurn(Struct, frozen=True):
    """Run a whole Bayesian search in one round. The answer is its trials."""

    model: str
    round: int
    trials: int


class Propose(Struct, frozen=True):
    """Choose a Bayesian search's next candidate."""

    model: str
    history: list[Trial]


class Choose(Struct, frozen=True):
    """Pick a search's winner. The answer is the metric's name and the winner."""

    model: str
    round: int
    trials: list[Trial]


class Summarise(Struct, frozen=True):
    """Gather each model's batches. The answer is a `Summary`."""

    batch_files: dict[str, list[str]]


class Extension(Struct, frozen=True):
    """An order of a higher layer. A worker calls `handler` with it, the job's directory and the `Handler`."""

    handler: ClassVar[str]  # `module:function`
    activity: ClassVar[str]  # for the message if its worker dies


BatchOrder = RunRounds | ReplayRounds | PredictAtOnce
FitOrder = RunRounds | PredictAtOnce | TryCandidates | SearchInTurn
PreparedOrder = BatchOrder | FitOrder | Propose | Choose | Summarise
Order = Prepare | Extension | PreparedOrder
