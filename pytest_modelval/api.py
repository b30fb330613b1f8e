"""Runs a gate from a test, a script or a notebook."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, overload

from msgspec.structs import replace

from pytest_modelval.git_comparison.changes import gate_changes
from pytest_modelval.git_comparison.git import Revision
from pytest_modelval.jobs.resolve import Variation
from pytest_modelval.judging.judge import blank_verdict
from pytest_modelval.judging.verdicts import under_marks
from pytest_modelval.records.verdict import GateChange, Verdict
from pytest_modelval.report import notebook
from pytest_modelval.report.explanation import explain
from pytest_modelval.report.run import RunResults
from pytest_modelval.report.table import summary_lines
from pytest_modelval.session.live_gate import LiveGate
from pytest_modelval.session.session import Selection, Session, Settings
from pytest_modelval.spec.declared import declared_metrics
from pytest_modelval.spec.gate import Check, Spec, read_specs
from pytest_modelval.spec.problems import GateError, shown_path
from pytest_modelval.spec.tables import LARGEST_SEED
from pytest_modelval.usercode import live

__all__ = ["GateError", "Results", "Verdict", "run"]


class Results(Sequence[Verdict]):
    """A file's verdicts, by position or by name. True only if some were judged and none failed or erred."""

    def __init__(self, verdicts: dict[str, Verdict], revision: str | None, changes: list[GateChange]) -> None:
        self.gate_changes = changes
        self._revision = revision
        self._by_name = verdicts
        self._verdicts = list(verdicts.values())

    @overload
    def __getitem__(self, key: int | str) -> Verdict: ...
    @overload
    def __getitem__(self, key: slice) -> list[Verdict]: ...
    def __getitem__(self, key: int | str | slice) -> Verdict | list[Verdict]:
        return self._by_name[key] if isinstance(key, str) else self._verdicts[key]

    def __iter__(self) -> Iterator[Verdict]:
        return iter(self._verdicts)

    def __len__(self) -> int:
        return len(self._verdicts)

    @property
    def passed(self) -> bool:
        return not any(verdict.is_red for verdict in self) and any(verdict.outcome != "skipped" for verdict in self)

    def __bool__(self) -> bool:
        return self.passed

    def _repr_html_(self) -> str:
        return notebook.render(self._verdicts)

    def __repr__(self) -> str:
        failures = [verdict.message + "\n" for verdict in self if verdict.needs_attention]
        return "\n".join(
            [
                *failures,
                *(line for line, _ in summary_lines(RunResults(self._verdicts, self._revision, self.gate_changes))),
            ]
        )


def run(
    path: str | os.PathLike[str] | Mapping[str, Any],
    *,
    jobs: int | None = None,
    seed: int | None = None,
    against: str | None = None,
    metrics: Mapping[str, Mapping[str, Any]] | None = None,
) -> Results:
    """Judge every threshold of a gate, as pytest would. A malformed gate raises `GateError`.

    `path` is a gate file, or its tables as a dict, which may hold frames, models and functions.
    `jobs`, `seed` and `against` are as the --modelval options of those names. `metrics` is what the
    `pytest_modelval_metrics` hook would return.
    """
    if (jobs or 0) < 0 or not 0 <= (seed or 0) <= LARGEST_SEED:
        raise GateError(f"`jobs` is at least 0, and `seed` lies between 0 and {LARGEST_SEED}")
    shared_metrics = declared_metrics([metrics or {}])
    if not isinstance(path, Mapping):
        specs = read_specs(path, shared_metrics)
        revision = None if against is None else Revision.find(against, [specs[0].file])
        return _results(specs, Settings(jobs=jobs, against=revision), Variation(seed))
    if against is not None:
        raise GateError("`against` needs a gate file, since git has no earlier version of a dict")
    gate = LiveGate(path)
    specs = gate.specs(shared_metrics)
    if jobs == 0 or (jobs is None and not gate.is_worth_workers(specs)):
        with live.holding(gate.objects):
            return _results(specs, Settings(jobs=0), Variation(seed))
    with tempfile.TemporaryDirectory(prefix="modelval-") as folder:
        live.save(gate.objects, folder)
        return _results(specs, Settings(jobs=jobs), Variation(seed, live_folder=folder))


def _results(specs: list[Spec], settings: Settings, variation: Variation) -> Results:
    name = shown_path(specs[0].file)
    revision = settings.against
    selections = [Selection(spec, name, checks, variation) for spec in specs if (checks := spec.checks_to_judge)]
    judged: dict[str, Verdict] = {}
    with Session(settings) as session:
        for verdicts in session.verdicts_in_turn(selections):
            judged |= verdicts
    settled = {check.name: _settled(spec, check, name, judged) for spec in specs for check in spec.checks}
    if revision is None:
        return Results(settled, None, [])
    return Results(settled, revision.title, gate_changes(revision, [specs[0].file], os.curdir))


def _settled(spec: Spec, check: Check, file: str, judged: dict[str, Verdict]) -> Verdict:
    if check.threshold.skip is None:
        verdict = under_marks(check, judged[check.name])
    else:
        verdict = blank_verdict(spec, check, file).as_skipped(check.threshold.skip)
    return replace(verdict, message=explain(verdict))
