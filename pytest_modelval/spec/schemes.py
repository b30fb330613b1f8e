"""Each validation scheme's keys and facts, as plain data. `schemes/` makes the splits."""

from msgspec import Struct


class SchemeEntry(Struct, frozen=True):
    """What the rest of the code may know about a scheme, in place of its name."""

    name: str | None
    keys: tuple[str, ...] = ()  # under any other scheme these are errors
    required_key: str | None = None
    default_folds: int | None = None
    default_inner_folds: int | None = None  # inside a search, if that differs
    default_rounds: int | None = None
    fewest_folds: int = 1
    round_noun: str = "round"
    is_one_split: bool = False  # which a test file can stand for, and which tuning can leave alone
    needs_shuffling: bool = False  # without it every round would be the same
    is_chronological: bool = False
    trains_on_the_future: bool = False  # if the rows have an order
    is_always_pooled: bool = False
    leaves_rows_out_singly: bool = False
    scores_out_of_bag: bool = False
    scores_training_rows: bool = False
    has_separate_training_rows: bool = True


HOLDOUT = SchemeEntry("holdout", ("test_size",), is_one_split=True)
KFOLD = SchemeEntry(
    "kfold",
    ("folds", "repeats"),
    default_folds=10,
    default_inner_folds=5,
    fewest_folds=2,
    round_noun="fold",
    trains_on_the_future=True,
)
SUBSAMPLE = SchemeEntry(
    "subsample", ("rounds", "test_size"), default_rounds=10, needs_shuffling=True, trains_on_the_future=True
)
LOOCV = SchemeEntry("loocv", trains_on_the_future=True, is_always_pooled=True, leaves_rows_out_singly=True)
BOOTSTRAP = SchemeEntry(
    "bootstrap", ("rounds", "estimate"), default_rounds=100, needs_shuffling=True, trains_on_the_future=True
)
TIMESERIES = SchemeEntry(
    "timeseries", ("folds", "gap", "test_size", "window"), default_folds=5, round_noun="fold", is_chronological=True
)
PREDEFINED = SchemeEntry("predefined", ("column",), required_key="column", round_noun="fold")
OOB = SchemeEntry("oob", leaves_rows_out_singly=True, scores_out_of_bag=True, has_separate_training_rows=False)
TRAINING = SchemeEntry("training", scores_training_rows=True)
CUSTOM = SchemeEntry("custom", ("splitter", "params"), required_key="splitter")
# For a file in which no model is fitted.
ALL_ROWS = SchemeEntry(None, has_separate_training_rows=False)

SCHEMES = {
    entry.name: entry
    for entry in (HOLDOUT, KFOLD, SUBSAMPLE, LOOCV, BOOTSTRAP, TIMESERIES, PREDEFINED, OOB, TRAINING, CUSTOM, ALL_ROWS)
}


def default_scheme(rows_have_an_order: bool) -> SchemeEntry:
    """Return the scheme for a file or a search that names none."""
    return TIMESERIES if rows_have_an_order else KFOLD
