"""Each source of models' keys and facts, as plain data. `sources/` fits and predicts."""

from msgspec import Struct


class SourceEntry(Struct, frozen=True):
    """What the rest of the code may know about a source, in place of its name."""

    name: str
    keys: tuple[str, ...] = ()  # any of which chooses it
    keys_combine: bool = False
    file_keys: tuple[str, ...] = ()  # which name the files that it reads
    own_keys: tuple[str, ...] = ()  # under any other source these are errors
    runs_a_model: bool = True
    trains: bool = False
    can_be_refitted: bool = False
    has_training_score: bool = False
    needs_unseen_rows: bool = False  # it may have been fitted on the data set's own
    predicts_in_batches: bool = False  # and each row once, so one worker runs all of its rounds
    noun: str = "model"


ESTIMATOR = SourceEntry(
    "estimator",
    ("estimator", "steps"),
    own_keys=("params", "preprocess", "fit_params", "early_stopping", "params_from", "search"),
    trains=True,
    can_be_refitted=True,
    has_training_score=True,
)
SAVED = SourceEntry(
    "saved",
    ("artifact",),
    file_keys=("artifact",),
    own_keys=("classes", "returns"),
    can_be_refitted=True,
    needs_unseen_rows=True,
    noun="saved model",
)
LOADED = SourceEntry(
    "loaded",
    ("load",),
    own_keys=("params", "classes", "returns"),
    can_be_refitted=True,
    needs_unseen_rows=True,
    noun="fitted model",
)
FUNCTION = SourceEntry(
    "function",
    ("function",),
    own_keys=("params", "classes", "returns", "batch_size"),
    needs_unseen_rows=True,
    predicts_in_batches=True,
    noun="function's model",
)
GIVEN = SourceEntry(
    "given",
    ("predicted", "probabilities", "ranking", "lower", "upper"),
    keys_combine=True,
    file_keys=("predictions",),
    own_keys=("classes",),
    runs_a_model=False,
)
DUMMY = SourceEntry("dummy", runs_a_model=False, has_training_score=True)

SOURCES = (ESTIMATOR, SAVED, LOADED, FUNCTION, GIVEN, DUMMY)
