"""Rewrites the docs' generated tables from the code: python docs/generate.py"""

import json
import re
from pathlib import Path

import msgspec

from pytest_modelval.plugin.options import OPTIONS
from pytest_modelval.spec import catalogue, limits, tables
from pytest_modelval.spec.shapes import describe

SECTIONS = {
    "Top level": tables.GateTable,
    "[dataset]": tables.DatasetTable,
    "[dataset.read]": tables.Read,
    "[model] and [models.NAME]": tables.Model,
    "Each of `steps`": tables.Step,
    "[model.search]": tables.Search,
    "A range in [model.search.space]": tables.Range,
    "[validation]": tables.Validation,
    "A threshold's long form": tables.LongThreshold,
    "A threshold's `accept`": tables.Accept,
    "[metrics.NAME]": tables.CustomMetric,
    "[perturbations.NAME]": tables.Perturbation,
    "[against]": tables.Against,
    "[cache]": tables.CacheTable,
}

ARGUMENTS = {
    None: "",
    "positive": "(2)",
    "share": "(0.9)",
    "quantile": "(0.99)",
    "whole": "(3)",
    "power": "(1.5)",
    "name": "(NAME)",
    "perturbation": "(NAME)",
}


def table(heading, rows):
    return "\n".join("| " + " | ".join(row) + " |" for row in [heading, ["---"] * len(heading), *rows])


def keys():
    def row(field):
        has_default = field.default not in (None, msgspec.NODEFAULT)
        default = "required" if field.required else f"`{json.dumps(field.default)}`" if has_default else ""
        return [f"`{field.encode_name}`", describe(field.type), default, field.type.__metadata__[-1].description]

    return "\n\n".join(
        f"## {title}\n\n" + table(["Key", "Value", "Default", "Meaning"], map(row, msgspec.structs.fields(kind)))
        for title, kind in SECTIONS.items()
    )


def options():
    rows = [
        [f"`--modelval-{name} {placeholder or ''}".strip() + "`", text] for name, (placeholder, text) in OPTIONS.items()
    ]
    return table(["Option", "Does"], rows)


def metrics():
    def row(metric):
        name = metric.name + ARGUMENTS[metric.argument] + "[COLUMN]" * metric.per_column
        aliases = [f"`{alias}`" for alias, target in catalogue.ALIASES.items() if target == metric.name]
        span = f"{metric.low:g} to {metric.high:g}".replace("inf", "∞")
        return [
            f"`{name}`" + " †" * metric.per_class,
            metric.about,
            metric.needs,
            metric.better or "",
            span,
            ", ".join(aliases),
        ]

    return "\n\n".join(
        f"## {(task or 'any task').capitalize()}\n\n"
        + table(
            ["Metric", "Meaning", "Needs", "Better", "Range", "Also spelt"],
            [row(metric) for metric in catalogue.METRICS.values() if metric.task == task],
        )
        for task in ("classification", "regression", "clustering", "ranking", "forecasting", None)
    )


def sizes():
    rows = {
        "Bytes in a gate file": limits.FILE_BYTES,
        "Bytes in a data set's files, as stored and as decompressed": limits.DATA_BYTES,
        "Depth of nested tables and arrays": limits.NESTING,
        "Files in a chain of `extends`": limits.EXTENDS,
        "Cases in a file": limits.CASES,
        "Tests in a file: cases × models × thresholds": limits.TESTS,
        "Characters in an assertion": limits.ASSERTION_CHARACTERS,
        "Rounds": limits.ROUNDS,
        "Candidates in a search": limits.CANDIDATES,
        "Fits for one file, over all of its cases": limits.FITS,
        "Slices of one `by`": limits.SLICES,
        "Classes": limits.CLASSES,
        "Bytes of pooled predictions, or of a custom splitter's splits": limits.KEPT_BYTES,
    }
    return table(["What", "At most"], [[name, f"{limit:,}"] for name, limit in rows.items()])


def regenerated(text):
    makers = {maker.__name__: maker for maker in (keys, options, metrics, sizes)}
    pattern = r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(pattern, lambda match: f"{match[1]}\n{makers[match[2]]()}\n\n{match[3]}", text, flags=re.DOTALL)


if __name__ == "__main__":
    for page in Path(__file__).parent.glob("*.md"):
        page.write_text(regenerated(page.read_text("utf-8")), "utf-8")
