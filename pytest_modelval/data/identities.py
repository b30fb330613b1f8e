"""Labels, groups, folds, slices and times, whose values name things and must neither merge nor part."""

from collections.abc import Iterable

import pandas as pd

from pytest_modelval.data.cells import Role, are_booleans, as_text, typed
from pytest_modelval.data.table import EXACT_INTEGERS, Table, exceeds_floats, folded, is_numeric
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Read


def keep_spellings(table: Table, names: Iterable[str], options: Read) -> None:
    """Set aside the text of these columns, before any of them is typed."""
    table.read_as_text = set(table.untyped)
    wanted = set(map(folded, names)) - set(map(folded, options.text))
    for name in table.frame.columns:
        if folded(name) in wanted and table.frame[name].dtype.kind not in "biufMm":
            table.spelt[name] = table.frame[name]


def identity(table: Table, name: str, options: Read, role: Role = "feature") -> pd.Series:
    """Return a column as numbers if those keep all of its values apart, and otherwise as text."""
    if name not in table.identities:
        values = _typed_or_text(table, name, options, role)
        table.identities[name] = _kept_apart(table, values, options) if name in table.spelt else values
    return table.identities[name]


def _typed_or_text(table: Table, name: str, options: Read, role: Role) -> pd.Series:
    try:
        return typed(table, name, options, role)
    except GateError:
        if role == "target":  # there a stray word would become a class
            raise
        return as_text(table, name, options)


def _kept_apart(table: Table, values: pd.Series, options: Read) -> pd.Series:
    name = str(values.name)
    is_rounded = values.dtype.kind == "f" and exceeds_floats(values)
    if is_numeric(values):
        if not is_rounded and values.nunique() == table.spelt[name][values.notna()].nunique():
            return values
    elif len(table.origin.sources) == 1 or not _may_clash(values):
        return values
    words = as_text(table, name, options).where(values.notna())
    if are_booleans(list(map(str, words.dropna().unique()))):
        return values
    numbers = values if is_numeric(values) else pd.to_numeric(words, errors="coerce")
    clashes = _clashes(words, numbers, table)
    if not len(clashes):
        return words if is_rounded else values
    in_one_file = clashes.duplicated(["number", "source"]).any()
    # pandas writes whole numbers as 7.0 once one of them is missing.
    without_point = clashes["word"].str.removesuffix(".0")
    are_whole = (numbers.dropna() % 1 == 0).all()
    differ_in_format = are_whole and without_point.nunique() == clashes["number"].nunique()
    if in_one_file and not differ_in_format:
        return words
    if differ_in_format and not in_one_file:
        return values if is_numeric(values) else words.mask(numbers.notna(), words.str.removesuffix(".0"))
    raise _doubt(table, name, clashes)


def _may_clash(words: pd.Series) -> bool:
    """Whether any two of a column's words are one number."""
    distinct = pd.Series(words.dropna().unique()).astype(str)
    return not pd.to_numeric(distinct, errors="coerce").dropna().is_unique


def _clashes(words: pd.Series, numbers: pd.Series, table: Table) -> pd.DataFrame:
    """Each file's first row with each spelling, of the numbers that have several."""
    cells = pd.DataFrame({"word": words, "number": numbers, "source": table.origin.source_of})
    spellings = cells.dropna().drop_duplicates(["word", "source"])
    is_exact = spellings["number"].abs() < EXACT_INTEGERS
    digits = spellings["word"].astype(str).str.lstrip("0")
    spellings = spellings.assign(number=pd.factorize(spellings["number"].astype(object).where(is_exact, digits))[0])
    return spellings[spellings.groupby("number")["word"].transform("nunique") > 1]


def _doubt(table: Table, name: str, clashes: pd.DataFrame) -> GateError:
    alike = clashes[clashes["number"] == clashes["number"].iloc[0]].drop_duplicates("word")["word"]
    (first_row, first), (second_row, second) = alike.iloc[:2].items()
    return GateError(
        f"{table.origin.place(second_row)}: `{second}` in `{name}` may or may not be the `{first}` "
        f"of {table.origin.place(first_row)}",
        f'Spell it one way or, if they are two values, set text = ["{name}"] in [dataset.read].',
    )
