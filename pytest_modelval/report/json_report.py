"""The JSON report. Its keys are written out here, so that no internal name is part of the format."""

from typing import Any

import msgspec

from pytest_modelval.judging.baseline_format import StoredDesign
from pytest_modelval.records.summary import Evidence, Exhibit, SearchReport
from pytest_modelval.records.verdict import Part, Verdict
from pytest_modelval.report import phrases
from pytest_modelval.report.run import RunResults

FORMAT = 1

JsonObject = dict[str, Any]


def render(run: RunResults) -> bytes:
    """Return the JSON report of `run`."""
    evidence_by_model = {model: phrases.evidence_of(own) for model, own in phrases.by_model(run.verdicts).items()}
    report = {
        "format": FORMAT,
        "assertions": list(map(_convert_verdict, run.verdicts)),
        "models": [_convert_evidence(model, evidence) for model, evidence in evidence_by_model.items() if evidence],
        "against": run.revision,
        "gate_changes": [{"gate": one.gate, "text": one.text, "weakens": one.weakens} for one in run.gate_changes],
    }
    return msgspec.json.format(msgspec.json.encode(report)) + b"\n"


def _convert_verdict(verdict: Verdict) -> JsonObject:
    rows = verdict.row_changes
    return {
        "id": verdict.id,
        "file": verdict.file,
        "case": verdict.case,
        "model": verdict.model,
        "name": verdict.name,
        "outcome": verdict.outcome,
        "subject": verdict.subject,
        "operator": verdict.operator,
        "value": verdict.value,
        "std": verdict.std,
        "bound": verdict.bound,
        "margin": verdict.margin,
        "limit": verdict.limit,
        "interval": verdict.interval,
        "rounds": verdict.rounds,
        "cached": verdict.cached,
        "message": verdict.message,
        "notes": verdict.notes,
        "changes": verdict.changes,
        "lost": [
            {"condition": one.condition, "old": one.old, "new": one.new, "rows": one.rows} for one in verdict.lost
        ],
        "exhibit": verdict.exhibit and _convert_table(verdict.exhibit),
        "revision": verdict.revision,
        "accepted": verdict.accepted,
        "row_changes": rows and {"added": rows.added, "removed": rows.removed, "changed": rows.changed},
        "line": verdict.location.line if verdict.location else None,
        "parts": list(map(_convert_part, verdict.parts)),
    }


def _convert_part(part: Part) -> JsonObject:
    return {
        "name": part.name,
        "outcome": part.outcome,
        "rows": part.rows,
        "unit": part.unit,
        "value": part.value,
        "std": part.std,
        "operator": part.operator,
        "bound": part.bound,
        "margin": part.margin,
        "reference": part.reference,
        "interval": part.interval,
        "limit": part.limit,
        "used_slack": part.used_slack,
        "differences": part.differences,
    }


def _convert_evidence(model_id: str, evidence: Evidence) -> JsonObject:
    confusion = evidence.confusion
    return {
        "id": model_id,
        "estimator": evidence.estimator,
        "design": evidence.design and StoredDesign.from_design(evidence.design),
        "params": evidence.params,
        "versions": evidence.versions,
        "confusion": confusion and {"labels": confusion.labels, "counts": confusion.counts},
        "tables": list(map(_convert_table, evidence.tables)),
        "search": evidence.search and _convert_search(evidence.search),
        "notes": evidence.notes,
        "warnings": [{"message": warning.message, "count": warning.count} for warning in evidence.warnings],
    }


def _convert_table(table: Exhibit) -> JsonObject:
    detail = table.detail and _convert_table(table.detail)
    return {"headings": table.headings, "rows": table.rows, "bars": table.bars, "detail": detail}


def _convert_search(search: SearchReport) -> JsonObject:
    winners = [
        {"round": one.round, "params": one.params, "inner": one.inner, "outer": one.outer, "note": one.note}
        for one in search.winners
    ]
    return {
        "strategy": search.strategy,
        "metric": search.metric,
        "candidates": search.candidates,
        "winners": winners,
        "outer": search.outer,
        "failures": search.failures,
    }
