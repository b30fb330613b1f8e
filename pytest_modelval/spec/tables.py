"""The one description of a gate file. Validation, the JSON Schema and the reference all come from it."""

from typing import Annotated, Any, Literal, cast

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from pytest_modelval.spec import limits
from pytest_modelval.spec.schemes import SCHEMES, SchemeEntry
from pytest_modelval.spec.sources import DUMMY, ESTIMATOR, SOURCES, SourceEntry

TaskName = Literal[
    "classification", "regression", "clustering", "multilabel", "multioutput", "ranking", "anomaly", "forecasting"
]  # fmt: skip
SchemeName = Literal[
    "holdout", "kfold", "subsample", "loocv", "bootstrap", "timeseries", "predefined", "oob", "training", "custom"
]  # fmt: skip

Returned = Literal["labels", "values", "probabilities", "ranking"]

LARGEST_SEED = 2**32 - 1


def doc(description: str, **constraints: Any) -> Meta:
    """Return the annotation that describes a key in the schema and the reference."""
    return Meta(description=description, **constraints)


Names = list[str]
SomeNames = Annotated[list[str], Meta(min_length=1)]
Params = dict[str, Any]
Cell = str | bool | int | float
Count = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(gt=0, lt=1)]
Rounds = Annotated[int, Meta(ge=1, le=limits.ROUNDS)]
Character = Annotated[str, Meta(min_length=1, max_length=1)]


def as_names(value: str | list[str] | None) -> list[str]:
    """Return the columns of a key that takes one name or a list."""
    return [value] if isinstance(value, str) else value or []


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of a gate file."""


class Read(Section, frozen=True):
    """How to read data files, where they do not say so themselves."""

    sep: Annotated[
        Character | None, doc('The separator; `" "` means any run of spaces. By default the header settles it.')
    ] = None
    encoding: Annotated[str, doc("The text encoding, such as `cp1252` or `utf-16`.")] = "utf-8"
    decimal: Annotated[Literal[".", ","] | None, doc("The decimal mark.")] = None
    thousands: Annotated[Character | None, doc("The mark between groups of digits.")] = None
    skip_rows: Annotated[int, doc("Lines to pass over at the top of each file.", ge=0)] = 0
    names: Annotated[SomeNames | None, doc("Column names, for a file with no header.")] = None
    quoting: Annotated[
        bool | None, doc("`false`: quotes are ordinary text. `true`: a quoted cell may span whole rows.")
    ] = None
    missing: Annotated[list[str | float], doc("More markers for a missing value, such as `-200`.")] = []
    text: Annotated[Names, doc("Columns taken as typed, never as numbers.")] = []
    lists: Annotated[
        dict[str, Annotated[str, Meta(min_length=1)]], doc("For each column of lists, the text that parts their items.")
    ] = {}
    time_format: Annotated[str | None, doc("The `strptime` format of the time column.")] = None
    sheet: Annotated[str | Count | None, doc("The worksheet's name, or its position from 1.")] = None

    @property
    def stated_decimal(self) -> str | None:
        return self.decimal or {".": ",", ",": "."}.get(self.thousands or "")


class DatasetTable(Section, frozen=True):
    """The rows, and what each column is for."""

    path: Annotated[str | None, doc("A file or glob: delimited text, Parquet, JSON Lines, ARFF or xlsx.")] = None
    builtin: Annotated[
        Literal["iris", "wine", "breast_cancer", "digits", "diabetes"] | None,
        doc("A data set that ships with scikit-learn."),
    ] = None
    loader: Annotated[str | None, doc("`module:function` returning a DataFrame, `(X, y)` or a Bunch.")] = None
    params: Annotated[Params, doc("Keyword arguments for the loader.")] = {}
    test: Annotated[str | None, doc("A given test file or glob, read like `path`.")] = None
    held_out: Annotated[bool, doc("States that the saved model saw none of these rows.")] = False
    target: Annotated[str | SomeNames | None, doc("The column to predict, or several: labels, or numbers.")] = None
    features: Annotated[
        SomeNames | None, doc("The columns that the model sees. By default, all that have no other role.")
    ] = None
    ignore: Annotated[Names, doc("Columns that are not features.")] = []
    trusted: Annotated[Names, doc("Features that are true inputs, though they seem to give the answer away.")] = []
    id: Annotated[str | None, doc("The column that identifies a row, and joins a predictions file.")] = None
    positive: Annotated[
        str | bool | int | float | None,
        doc("The class that binary metrics are about. Not needed for 0/1, -1/1 or booleans."),
    ] = None
    groups: Annotated[str | None, doc("A column whose values never straddle a split.")] = None
    time: Annotated[
        str | Annotated[Names, Meta(min_length=1, max_length=2)] | None,
        doc("A column, or a date and a time column, that orders the rows."),
    ] = None
    query: Annotated[str | None, doc("For ranking: the column whose rows are ordered among themselves.")] = None
    series: Annotated[str | SomeNames | None, doc("For forecasts: the columns that tell one series from another.")] = (
        None
    )
    weights: Annotated[str | None, doc("A column of row weights, for the fit and the score.")] = None
    max_rows: Annotated[
        Annotated[int, Meta(ge=2)] | None, doc("Use a seeded sample of this size, stratified for classifiers.")
    ] = None
    missing_target: Annotated[Literal["error", "drop"], doc("What to do with a row that has no target.")] = "error"
    read: Annotated[Read, doc("How to read the files.")] = field(default_factory=Read)

    @property
    def time_columns(self) -> list[str]:
        return as_names(self.time)

    @property
    def targets(self) -> list[str]:
        return as_names(self.target)

    @property
    def unit_columns(self) -> list[str]:
        """Those that tell one query, or one series, from another."""
        return as_names(self.query) + as_names(self.series)


class Splitting(Section, frozen=True):
    """How rows are divided between training and scoring."""

    scheme: Annotated[
        SchemeName | None, doc("By default `kfold`; `holdout` with a test file; `timeseries` with a time column.")
    ] = None
    folds: Annotated[Rounds | None, doc("For `kfold` (10; 5 inside a search) and `timeseries` (5).")] = None
    repeats: Annotated[Rounds | None, doc("How many times `kfold` is reshuffled and run (1).")] = None
    rounds: Annotated[Rounds | None, doc("For `subsample` (10) and `bootstrap` (100).")] = None
    test_size: Annotated[
        Count | Share | None, doc("A count or a fraction (0.2). For `timeseries`, a count of instants.")
    ] = None
    estimate: Annotated[
        Literal["oob", ".632", ".632+", "optimism"] | None, doc("The bootstrap estimate; out of bag by default.")
    ] = None
    gap: Annotated[Annotated[int, Meta(ge=0)] | None, doc("Instants left out between training and test rows (0).")] = (
        None
    )
    window: Annotated[Count | None, doc("Train on at most this many of the latest instants.")] = None
    column: Annotated[str | None, doc("For `predefined`: the column that holds each row's fold.")] = None
    splitter: Annotated[str | None, doc("For `custom`: any scikit-learn splitter, by import path.")] = None
    params: Annotated[Params | None, doc("Keyword arguments for the splitter.")] = None
    shuffle: Annotated[bool | None, doc("Shuffle before splitting. On by default, except with `time`.")] = None
    stratify: Annotated[
        bool | None, doc("Keep class shares. On by default for classifiers, except under `bootstrap`.")
    ] = None
    aggregate: Annotated[
        Literal["mean", "pooled"] | None, doc("Average the rounds' scores, or score their pooled rows once.")
    ] = None

    @classmethod
    def under(cls, scheme: SchemeEntry, **keys: Any) -> Splitting:
        """Return a table that names a scheme."""
        return cls(**keys, scheme=cast(SchemeName, scheme.name))

    @property
    def facts(self) -> SchemeEntry:
        """The scheme's facts."""
        return SCHEMES[self.scheme]

    @property
    def stated_rounds(self) -> int:
        """The number of rounds, or 1 where only the data can tell."""
        folds = self.folds or self.facts.default_folds or 1
        return self.rounds or self.facts.default_rounds or folds * (self.repeats or 1)

    @property
    def is_632(self) -> bool:
        """Whether the estimate is one of Efron's corrections."""
        return self.estimate in (".632", ".632+")

    @property
    def is_corrected(self) -> bool:
        """Whether the estimate corrects the score of one fit on all rows, as Efron's and Harrell's do."""
        return self.estimate not in (None, "oob")

    @property
    def is_pooled(self) -> bool:
        """Whether the rounds' rows are scored together."""
        return self.facts.is_always_pooled or self.aggregate == "pooled"


class Validation(Splitting, frozen=True):
    """The validation scheme, and how its scores are judged."""

    seed: Annotated[int, doc("Seeds the splits and every unset `random_state`.", ge=0, le=LARGEST_SEED)] = 0
    season: Annotated[Count | None, doc("For forecasts: the instants in one season (1).")] = None
    confidence: Annotated[float, doc("The one-sided level behind `noise`.", gt=0.5, lt=1)] = 0.99
    min_slice: Annotated[int, doc("The fewest distinct rows on which a slice is judged.", ge=1)] = 30
    small_slices: Annotated[
        Literal["error", "ignore"], doc("Whether a smaller slice fails as not judged, or is only listed.")
    ] = "error"
    timeout: Annotated[
        Annotated[float, Meta(gt=0, le=1e6)] | None,
        doc("Seconds allowed for one fit, or one call of a loader or a metric."),
    ] = None


class Range(Section, frozen=True):
    """Numbers to search between. Integer ends give integers."""

    min: Annotated[int | float, doc("The lowest value.")]
    max: Annotated[int | float, doc("The highest value, which is included.")]
    step: Annotated[int | float | None, doc("A grid's step; with `log`, in decades.")] = None
    log: Annotated[bool, doc("Spread the values evenly on a logarithmic scale.")] = False


class Search(Section, frozen=True):
    """Tuning, run inside each round's training rows."""

    space: Annotated[Params, doc("For each parameter: a value, a list, or `{ min, max, step, log }`.", min_length=1)]
    strategy: Annotated[Literal["grid", "random", "bayes"], doc("How candidates are chosen.")] = "grid"
    trials: Annotated[
        Annotated[int, Meta(ge=1, le=limits.CANDIDATES)] | None, doc("Candidates for `random` and `bayes` (20).")
    ] = None
    metric: Annotated[
        str | None, doc("The measure that picks the winner. By default the task's own, such as `accuracy` or `r2`.")
    ] = None
    validation: Annotated[Splitting, doc("The inner splits.")] = field(default_factory=Splitting)


class Step(Section, frozen=True):
    """One step of a pipeline."""

    estimator: Annotated[str, doc("A class, factory or instance, by import path.")]
    params: Annotated[Params, doc("Its keyword arguments.")] = {}
    name: Annotated[str | None, doc("Its name in a search. By default, the class name in lower case.")] = None
    columns: Annotated[
        str | SomeNames | None, doc("The columns that it replaces. One bare name is passed as one dimension.")
    ] = None
    stateless: Annotated[bool, doc("It learns nothing, as a pretrained encoder does, so it runs once on all rows.")] = (
        False
    )


class Model(Section, frozen=True):
    """The model: an estimator, a pipeline, a fitted model, a function, or predictions made elsewhere."""

    estimator: Annotated[str | None, doc("A class, factory or instance: `sklearn.svm.SVC`, `churn.models:build`.")] = (
        None
    )
    params: Annotated[Params, doc("Its keyword arguments; `step__name` reaches into a pipeline.")] = {}
    steps: Annotated[Annotated[list[Step], Meta(min_length=1)] | None, doc("A pipeline, run in order.")] = None
    artifact: Annotated[
        str | None, doc("A saved model: joblib, pickle, skops, ONNX, a booster's file, or an MLflow folder or URI.")
    ] = None
    load: Annotated[str | None, doc("`module:function`, called with `params`, that returns a fitted model.")] = None
    function: Annotated[str | None, doc("`module:function`, called with a frame of rows and `params`.")] = None
    returns: Annotated[
        Returned | None, doc("What a function, or a model that does not say, gives. By default labels or values.")
    ] = None
    batch_size: Annotated[Count | None, doc("The most rows in one call of `function` (1,024).")] = None
    classes: Annotated[
        Annotated[list[str | bool | int | float], Meta(min_length=2, max_length=limits.CLASSES)] | None,
        doc("The labels behind a model's codes or columns. By default sorted, or of two the positive one last."),
    ] = None
    refit: Annotated[bool, doc("Discard the fit of a saved or already fitted model, and fit it in each round.")] = False
    predicted: Annotated[
        str | SomeNames | None, doc("A column of labels or values predicted elsewhere, or one for each target.")
    ] = None
    probabilities: Annotated[
        Annotated[dict[str, str], Meta(min_length=1)] | None, doc("For each class, its column of probabilities.")
    ] = None
    ranking: Annotated[str | None, doc("A column of scores that rise with the positive class, or with relevance.")] = (
        None
    )
    lower: Annotated[str | None, doc("A column with the lower end of each row's prediction interval.")] = None
    upper: Annotated[str | None, doc("A column with its upper end.")] = None
    predictions: Annotated[str | None, doc("A file that holds those columns, joined on `dataset.id`.")] = None
    features: Annotated[SomeNames | None, doc("This model's own columns, in place of the data set's lists.")] = None
    ignore: Annotated[Names | None, doc("Columns that this model does not see, in place of `dataset.ignore`.")] = None
    revision: Annotated[
        Annotated[str, Meta(min_length=1)] | None,
        doc("A git revision, such as a tag. The gate's model at that revision is a reference."),
    ] = None
    task: Annotated[TaskName | None, doc("By default from the estimator, the target or the metrics.")] = None
    cutoff: Annotated[
        Annotated[float, Meta(ge=0, lt=1)] | None, doc("Predict the positive class above this probability.")
    ] = None
    preprocess: Annotated[
        Literal["auto"] | None, doc("Impute, scale and one-hot encode the columns that no step names.")
    ] = None
    fit_params: Annotated[Params, doc("Keyword arguments for `fit`.")] = {}
    early_stopping: Annotated[Share | None, doc("The share of training rows set aside as `eval_set`.")] = None
    params_from: Annotated[str | None, doc("A file of parameters, as `modelval tune` writes.")] = None
    n_parameters: Annotated[
        Annotated[float, Meta(ge=0, le=1e15)] | None, doc("k for `aic` and `bic`, where it cannot be derived.")
    ] = None
    threads: Annotated[
        Annotated[int, Meta(ge=1, le=256)] | None,
        doc("BLAS, OpenMP and PyTorch threads for each fit. Fewer fits then run at once."),
    ] = None
    search: Annotated[Search | None, doc("Tune parameters inside each round.")] = None
    gated: Annotated[bool, doc("`false`: held to no threshold, and only a reference for the others.")] = True

    @property
    def source(self) -> SourceEntry:
        """The facts of its source. A table that names none stands for the dummy."""
        named = next((source for source in SOURCES if any(getattr(self, key) for key in source.keys)), DUMMY)
        return ESTIMATOR if self.refit and named.can_be_refitted else named

    @property
    def files(self) -> dict[str, str]:
        """The paths that its source reads, by key."""
        return {key: path for source in SOURCES for key in source.file_keys if (path := getattr(self, key))}

    @property
    def has_own_columns(self) -> bool:
        """Whether it has its own `features` or `ignore`."""
        return self.features is not None or self.ignore is not None

    def view_of(self, dataset: DatasetTable) -> DatasetTable:
        """Return [dataset] with this model's own lists of columns in their places."""
        if self.features is not None:
            return replace(dataset, features=self.features, ignore=self.ignore or [])
        if self.ignore is None:
            return dataset
        ignored = {name.casefold() for name in self.ignore}
        features = dataset.features and [name for name in dataset.features if name.casefold() not in ignored]
        return replace(dataset, features=features, ignore=self.ignore)

    @property
    def given_columns(self) -> list[str]:
        """The columns of its predictions, if they were made elsewhere."""
        others = self.ranking, self.lower, self.upper, *(self.probabilities or {}).values()
        return [*as_names(self.predicted), *filter(None, others)]

    @property
    def dataset_columns(self) -> list[str]:
        """Those of its columns of predictions that are in the data set itself."""
        return [] if self.predictions else self.given_columns


class CustomMetric(Section, frozen=True):
    """A metric of your own."""

    function: Annotated[str, doc("`module:function`, called as scikit-learn's metrics are.")]
    better: Annotated[Literal["higher", "lower"], doc("The metric's direction.")]
    needs: Annotated[Literal["labels", "probabilities", "ranking", "values"], doc("The predictions that it takes.")]
    params: Annotated[Params, doc("More keyword arguments.")] = {}
    columns: Annotated[Names, doc("Columns of the scored rows, each passed by keyword.")] = []
    range: Annotated[
        Annotated[list[float], Meta(min_length=2, max_length=2)] | None,
        doc("Its lowest and highest values, which may be `inf`. A bounded metric gets no heavy-tail correction."),
    ] = None

    @property
    def range_problem(self) -> str | None:
        """Why `range` is invalid, if it is."""
        is_valid = self.range is None or self.range[0] < self.range[1]
        return None if is_valid else f"range must be [low, high] with low < high, got {self.range}"


class Perturbation(Section, frozen=True):
    """A change to the scored rows' columns, as the file has them."""

    set: Annotated[dict[str, Cell], doc("For each column, the value that every row gets.")] = {}
    add: Annotated[dict[str, float], doc("For each column, a number to add.")] = {}
    scale: Annotated[dict[str, float], doc("For each column, a number to multiply by.")] = {}
    swap: Annotated[
        dict[str, Annotated[list[Cell], Meta(min_length=2, max_length=2)]],
        doc("For each column, two of its values to exchange."),
    ] = {}
    blank: Annotated[Names, doc("Columns that are made missing.")] = []
    shuffle: Annotated[Names, doc("Columns that are permuted together among the scored rows.")] = []
    jitter: Annotated[
        dict[str, Annotated[float, Meta(gt=0)]], doc("For each column, the size of normal noise, in its deviations.")
    ] = {}
    function: Annotated[str | None, doc("`module:function`, from a frame to one with the same rows. It runs last.")] = (
        None
    )
    params: Annotated[Params, doc("Keyword arguments for the function.")] = {}

    @property
    def edits(self) -> list[tuple[str, str, Any]]:
        """Each key that names a column, with that column and the value given for it."""
        tables = {key: getattr(self, key) for key in self.__struct_fields__ if key not in ("function", "params")}
        return [
            (key, column, table[column] if isinstance(table, dict) else None)
            for key, table in tables.items()
            for column in table
        ]


class Accept(Section, frozen=True):
    """Lets one change through a threshold on `baseline`, under `--modelval-against`."""

    reason: Annotated[str, doc("Why the change is accepted. Every report shows it.")]
    drop: Annotated[
        Annotated[float, Meta(gt=0)] | None,
        doc("The largest drop that is accepted. Without it, only a comparison that cannot be decided is."),
    ] = None


class LongThreshold(Section, frozen=True):
    """A threshold with marks."""

    assertion: Annotated[str | float, doc("The assertion, or a bare number.")] = field(name="assert")
    warn: Annotated[bool, doc("A miss, or an inconclusive comparison, is only a warning.")] = False
    xfail: Annotated[str | None, doc("Why a miss, or an inconclusive comparison, is expected.")] = None
    skip: Annotated[str | None, doc("Why this threshold is not judged.")] = None
    accept: Annotated[Accept | None, doc("Accepts this change's drop against a git revision.")] = None
    min_slice: Annotated[Count | None, doc("Overrides `validation.min_slice` for this threshold.")] = None
    marks: Annotated[Names, doc("pytest marks for this threshold.")] = []


class CacheTable(Section, frozen=True):
    """Lets a gate that runs your own code be cached."""

    depends_on: Annotated[Names | None, doc("Globs of every file that your code reads.")] = None


class Against(Section, frozen=True):
    """What a git revision needs beside its tracked files, and the gate's counterpart in it."""

    shared: Annotated[Names, doc("Untracked files, directories or globs that are the same for both revisions.")] = []
    setup: Annotated[
        SomeNames | None, doc("A program and its arguments, run at the root of the checkout to build untracked files.")
    ] = None
    env: Annotated[
        dict[str, str | bool],
        doc("Environment variables for the revision alone. `true` keeps the inherited value, and `false` unsets it."),
    ] = {}
    gate: Annotated[str | None, doc("The revision's gate file, with `::` and a case if it has several.")] = None
    model: Annotated[str | None, doc("The name of the revision's model.")] = None


class GateTable(Section, frozen=True):
    """A pytest-modelval gate: a data set, a model, a validation scheme and thresholds."""

    extends: Annotated[str | None, doc("A file to inherit from. Tables merge; arrays replace.")] = None
    marks: Annotated[Names, doc("pytest marks for every threshold.")] = []
    dataset: Annotated[DatasetTable, doc("The rows, and what each column is for.")] = field(
        default_factory=DatasetTable
    )
    model: Annotated[Model | None, doc("The model to judge. Checks of the data need none.")] = None
    models: Annotated[dict[str, Model], doc("Several named models, run on the same splits.")] = {}
    validation: Annotated[Validation, doc("The validation scheme.")] = field(default_factory=Validation)
    thresholds: Annotated[
        dict[str, str | float | LongThreshold], doc("One test a key: an assertion, or a bare number.")
    ] = {}
    metrics: Annotated[dict[str, CustomMetric], doc("Metrics of your own, by name.")] = {}
    perturbations: Annotated[dict[str, Perturbation], doc("Changes to the scored rows, by name.")] = {}
    cases: Annotated[
        dict[str, Params], doc("Run the file once for each of these tables, merged over it.", min_length=1)
    ] = {}
    against: Annotated[Against, doc("How a git revision is run.")] = field(default_factory=Against)
    cache: Annotated[CacheTable, doc("What your own code reads.")] = field(default_factory=CacheTable)
