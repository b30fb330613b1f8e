"""What an assertion says, once parsed."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

BASELINE, DUMMY, TRAIN = RESERVED_REFERENCES = ("baseline", "dummy", "train")
CLEAN = "clean"  # a reference too, unless a model has that name
ACROSS_SLICES = ("disparity", "ratio")
STATISTICS = ("mean", "std", "min", "max", "median", *ACROSS_SLICES)

Value = str | float | int | bool  # an int only where a float would round it


def quoted_column(name: str) -> str:
    """Return a column's name as an assertion writes it."""
    return name if name.replace(".", "_").isidentifier() else f"`{name}`"


def quoted_value(value: Value) -> str:
    """Return a value as an assertion writes it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return str(value) if isinstance(value, int) else f"{value:.15g}"


class MeasureName(Struct, frozen=True):
    """A metric with its argument, and its class or average, as in `fbeta(2)[yes]`."""

    metric: str
    argument: float | None = None
    average: str | None = None
    label: str | None = None  # a class, or a column
    every_class: bool = False  # or every feature
    other: str | None = None  # the model whose predictions it is about too
    perturbation: str | None = None  # or the one under which the same model predicts again

    @property
    def names_a_part(self) -> bool:
        """Whether it has brackets."""
        return self.label is not None or self.every_class

    @property
    def counterpart(self) -> str | None:
        """The name of the model or the perturbation that it compares with."""
        return self.other or self.perturbation

    def __str__(self) -> str:
        text = self.metric + (f"_{self.average}" if self.average else "")
        if self.argument is not None:
            text += f"({self.argument:.15g})"
        if self.counterpart:
            text += f"({self.counterpart})"
        if self.every_class:
            return f"{text}[*]"
        if self.label is None:
            return text
        return f"{text}[{quoted_value(self.label) if set(self.label) & set('*[] ') else self.label}]"


class Condition(Struct, frozen=True, eq=False):
    """One test of a `where` clause."""

    column: str
    operator: str
    values: tuple[Value, ...]

    @property
    def is_about_order(self) -> bool:
        return self.operator.startswith(("<", ">"))

    def _identity(self) -> object:
        # To Python, true equals 1. To a column of text it does not.
        return self.column, self.operator, tuple((value, isinstance(value, bool)) for value in self.values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Condition) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __str__(self) -> str:
        values = ", ".join(map(quoted_value, self.values))
        return f"{quoted_column(self.column)} {self.operator} " + (f"[{values}]" if self.operator == "in" else values)


class Slicer(Struct, frozen=True):
    """One way in which a `by` clause divides the rows."""

    column: str
    bins: int | tuple[float, ...] | None = None  # a number of quantiles, or the edges; None goes by value

    def __str__(self) -> str:
        column = quoted_column(self.column)
        if self.bins is None:
            return column
        bins = self.bins if isinstance(self.bins, int) else f"[{', '.join(map(quoted_value, self.bins))}]"
        return f"bins({column}, {bins})"


class Amount(Struct, frozen=True):
    """What is added to or taken from a bound."""

    sign: Literal["+", "-", "±"]
    unit: Literal["number", "%", "std", "noise"]
    size: float = 1.0

    def __str__(self) -> str:
        if self.unit in ("std", "noise"):
            return self.unit if self.size == 1 else f"{self.size:g} {self.unit}"
        return f"{self.size:.12g}" + ("%" if self.unit == "%" else "")

    def direction(self, at_least: bool) -> int:
        """+1 if it raises the bound, -1 if it lowers it."""
        return {"+": 1, "-": -1, "±": -1 if at_least else 1}[self.sign]

    def fixed(self, base: float) -> float:
        """Its size, for the units that need no measurement."""
        return abs(base) * self.size / 100 if self.unit == "%" else self.size


def written_slices(by: tuple[Slicer, ...], where: tuple[Condition, ...]) -> str:
    """Return the `by` and `where` clauses as an assertion writes them, each after a space."""
    text = " by " + ", ".join(map(str, by)) if by else ""
    return text + (" where " + " and ".join(map(str, where)) if where else "")


class Assertion(Struct, frozen=True):
    """A statistic of a measure on some rows, and the bound that it must meet."""

    measure: MeasureName
    operator: str
    base: float | str  # a number, or the name of a reference
    amounts: tuple[Amount, ...] = ()  # an offset with + or -, then slack with ±; each is optional
    statistic: str = "mean"
    confidence: float | None = None
    by: tuple[Slicer, ...] = ()
    where: tuple[Condition, ...] = ()
    upper_end: tuple[str, float] | None = None  # of a range, whose lower end is `operator` and `base`
    under: str | None = None  # a perturbation
    is_against_clean: bool = False  # its reference is the same fits, on the rows as they are

    @property
    def ends(self) -> list[Assertion]:
        """The one-sided assertions that must all hold: two for a range, and otherwise itself."""
        if self.upper_end is None:
            return [self]
        operator, base = self.upper_end
        return [replace(self, upper_end=None), replace(self, operator=operator, base=base, upper_end=None)]

    @property
    def at_least(self) -> bool:
        return self.operator.startswith(">")

    @property
    def reference(self) -> str | None:
        return self.base if isinstance(self.base, str) else None

    @property
    def written_base(self) -> str:
        """The number or the reference that the bound starts from."""
        return self.base if isinstance(self.base, str) else f"{self.base:.12g}"

    @property
    def written_bound(self) -> str:
        return self.written_base + "".join(f" {amount.sign} {amount}" for amount in self.amounts)

    @property
    def units(self) -> set[str]:
        return {amount.unit for amount in self.amounts}

    @property
    def is_sliced(self) -> bool:
        return bool(self.by or self.where)

    @property
    def compares_slices(self) -> bool:
        """Whether its subject is one number about all of its slices."""
        return self.statistic in ACROSS_SLICES

    @property
    def is_about_spread(self) -> bool:
        """Whether its subject tells how scores differ, and so is not on the measure's own scale."""
        return self.compares_slices or self.statistic == "std"

    def subject(self, measure: MeasureName | None = None) -> str:
        """Return what is asserted about, as in `min(recall[yes])`."""
        text = str(measure or self.measure)
        return self.perturbed(text if self.statistic == "mean" else f"{self.statistic}({text})")

    def perturbed(self, subject: str) -> str:
        """Return a subject with the perturbation that it is scored under, if any."""
        return f"{subject} under {self.under}" if self.under else subject
