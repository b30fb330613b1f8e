"""What a perturbation has made of some columns."""

from dataclasses import dataclass, replace

import pandas as pd

from pytest_modelval.data.cells import as_text
from pytest_modelval.data.table import Table
from pytest_modelval.records.predictions import Array, label_text
from pytest_modelval.spec.tables import Read


@dataclass(frozen=True)
class ChangedColumns:
    """Whole columns, of which only the scored rows mean anything."""

    columns: dict[str, pd.Series]
    changed: Array  # a mask of the rows in which any of them differs

    def applied_to(self, table: Table, options: Read) -> Table:
        """Return a table with these columns in place of its own. The others are shared, and not copied."""
        frame = table.frame.copy(deep=False)
        spelt = dict(table.spelt)
        for name, column in self.columns.items():
            frame[name] = column
            if name in spelt:
                spelt[name] = _spelt_as_before(column, table.frame[name], as_text(table, name, options))
        return replace(
            table, frame=frame, untyped=table.untyped - self.columns.keys(), spelt=spelt, identities={}, zero_padded={}
        )


def _spelt_as_before(column: pd.Series, before: pd.Series, spellings: pd.Series) -> pd.Series:
    """A saved model may know the 7 of a column as 007."""
    firsts = ~before.duplicated()
    known = dict(zip(before[firsts], spellings[firsts], strict=True))
    return column.astype(object).map(lambda cell: known.get(cell, label_text(cell)), na_action="ignore")
