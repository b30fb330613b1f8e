"""The JSON Schema of a gate file, for editors."""

from typing import Any

import msgspec

from pytest_modelval.spec.catalogue import AVERAGES, METRICS
from pytest_modelval.spec.tables import GateTable, Range

_ANY_VALUE = {"type": ["array", "string", "number", "boolean", "object"], "additionalProperties": True}


def json_schema() -> dict[str, Any]:
    """Return the schema, made from the tables' own types."""
    (_, span), tables = msgspec.json.schema_components([GateTable, Range], ref_template="#/definitions/{name}")
    tables = _without_nulls(tables)
    for table in tables.values():
        # A file that extends another may leave any key to it.
        table.pop("required", None)
    root = tables.pop("GateTable")
    tables["Search"]["properties"]["space"]["additionalProperties"] = {"anyOf": [span, _ANY_VALUE]}
    root["properties"]["cases"]["additionalProperties"] = {"$ref": "#"}
    thresholds = root["properties"]["thresholds"]
    thresholds["properties"] = {
        name: {"description": f"{metric.about}. " + (f"{metric.better.title()} is better." if metric.better else "")}
        | thresholds["additionalProperties"]
        for metric in METRICS.values()
        if not metric.argument
        for name in [metric.name, *(f"{metric.name}_{average}" for average in AVERAGES if metric.per_class)]
    }
    return {"$schema": "http://json-schema.org/draft-07/schema#", **root, "definitions": tables}


def _without_nulls(node: Any) -> Any:
    """TOML has no null: an optional key is simply left out."""
    if isinstance(node, list):
        return [_without_nulls(item) for item in node if item != {"type": "null"}]
    if not isinstance(node, dict):
        return node
    cleaned = {key: _without_nulls(value) for key, value in node.items() if value is not None}
    if cleaned.get("type") == "object":  # Tombi takes silence to mean that no other key is allowed
        cleaned.setdefault("additionalProperties", True)
    if len(cleaned.get("anyOf", ())) == 1 and "$ref" not in cleaned["anyOf"][0]:
        cleaned |= cleaned.pop("anyOf")[0]
    return cleaned
