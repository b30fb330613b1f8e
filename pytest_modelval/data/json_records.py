"""JSON Lines, and JSON arrays of objects."""

import json
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelval.data.header import FileSettings
from pytest_modelval.data.lists import holds_lists
from pytest_modelval.data.table import Origin, Table, exceeds_floats, from_frame, is_numeric
from pytest_modelval.records.predictions import label_text
from pytest_modelval.spec.problems import GateError


def read_json(content: bytes, file: FileSettings, may_be_array: bool) -> Table:
    """Read one object from each line, or one array of objects."""
    if may_be_array and content.lstrip()[:1] == b"[":
        unit = "record"
        entries = list(enumerate(_decoded(content) or [None], 1))
    else:
        lines = list(enumerate(content.split(b"\n"), 1))[file.options.skip_rows :]
        unit = "line"
        entries = [(number, _decoded(line)) for number, line in lines if line.strip()]
    for number, record in entries:
        if not isinstance(record, dict):
            raise GateError(
                f"{file.name} {unit} {number} is not a JSON object", "JSON Lines has one object on each line."
            )
    if not entries:
        raise GateError(f"{file.name} holds no rows")
    numbers, records = zip(*entries, strict=True)
    frame = pd.DataFrame(list(records))
    for name in frame.select_dtypes("float"):
        if exceeds_floats(frame[name]):  # long integers that a missing value has turned into floats
            frame[name] = pd.Series([record.get(name) for record in records], dtype=object)
    table = from_frame(frame, file.name)
    table.origin = Origin.of(file.name, unit, np.array(numbers))
    for name in table.frame.columns:
        if not (is_numeric(table.frame[name]) or holds_lists(table.frame[name])):
            table.frame[name] = table.frame[name].map(label_text, na_action="ignore")
            table.untyped.add(name)
    return table


def _decoded(text: bytes) -> Any:
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return None
