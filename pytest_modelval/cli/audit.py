"""`modelval audit`: tests the thresholds, as they test the model."""

import argparse
import os

from pytest_modelval.cli.console import progress_line, say
from pytest_modelval.git_comparison.git import Revision
from pytest_modelval.jobs.resolve import Variation
from pytest_modelval.judging.verdicts import on_baseline
from pytest_modelval.records.numbers import formatter
from pytest_modelval.records.verdict import Verdict
from pytest_modelval.report.text import columns, wrapped
from pytest_modelval.session.session import Selection, Session, Settings
from pytest_modelval.spec.gate import Spec, joined_id, read_specs
from pytest_modelval.spec.problems import GateError, shown_path
from pytest_modelval.spec.tables import LARGEST_SEED

_WORDS = {"passed": "PASSES", "failed": "rejected", "error": "not judged"}


def main(options: argparse.Namespace) -> int:
    """Audit the gates that the options name, and return the exit code."""
    specs = [spec for spec in read_specs(options.file) if spec.checks_to_judge]
    if not specs:
        raise GateError("every threshold is skipped, so there is nothing to audit")
    folder = options.baseline_dir and os.path.abspath(options.baseline_dir)
    all_are_judged = True
    against = None if options.against is None else Revision.find(options.against, [specs[0].file])
    with Session(Settings(jobs=options.jobs, baseline_folder=folder, against=against), progress_line()) as session:
        for spec in specs:
            if spec is not specs[0]:
                say("")
            all_are_judged &= _audit(session, spec, options.seeds)
    return int(not all_are_judged)


def _audit(session: Session, spec: Spec, seed_count: int) -> bool:
    """Print the audit of one case, and tell whether every threshold was judged."""
    checks = spec.checks_to_judge
    name = shown_path(spec.file)
    seeds = [(spec.validation.seed + offset) % (LARGEST_SEED + 1) for offset in range(seed_count)]
    # A baseline pairs only with its own splits, so for those thresholds only the model's seed varies.
    reseeded = [
        Selection(spec, f"{name}, seed {seed}", own, variation)
        for seed in seeds
        for own, variation in (
            ([check for check in checks if not on_baseline(check)], Variation(seed=seed)),
            ([check for check in checks if on_baseline(check)], Variation(model_seed=seed)),
        )
        if own
    ]
    sabotaged = [
        Selection(spec, f"{name}, dummy", checks, Variation(sabotage="dummy")),
        Selection(spec, f"{name}, shuffled labels", checks, Variation(sabotage="shuffled labels")),
    ]
    *runs, dummy, shuffled = session.verdicts_in_turn(reseeded + sabotaged)
    by_check = {check.name: [run[check.name] for run in runs if check.name in run] for check in checks}
    # No model, good or bad, has any bearing on a check of the data.
    bad = {one.name: [dummy[one.name], shuffled[one.name]] if one.measured_as == one.model else [] for one in checks}
    say(f"{joined_id(name, spec.case)}: {len(seeds)} seeds from {seeds[0]}, a dummy, and shuffled labels\n")
    rows = [_row(check, verdicts, bad[check]) for check, verdicts in by_check.items()]
    say("\n".join(columns([["threshold", "passes", "flips", "values", "dummy", "shuffled"], *rows], "<>>><<")) + "\n")
    findings = [text for check, verdicts in by_check.items() for text in _findings(check, verdicts, bad[check])]
    for text in findings or ["Every threshold passes with every seed, and neither bad model passes any."]:
        say("\n".join(wrapped(text, "", "- " if findings else "")))
    return not any(verdict.outcome == "error" for verdicts in by_check.values() for verdict in verdicts)


def _flips(verdicts: list[Verdict]) -> int:
    """The runs that disagree with the majority."""
    passes = sum(map(bool, verdicts))
    return min(passes, len(verdicts) - passes)


def _row(name: str, verdicts: list[Verdict], bad: list[Verdict]) -> list[str]:
    values = [verdict.value for verdict in verdicts if verdict.value is not None] or None
    write = formatter(min(values), max(values)) if values else str
    return [
        name,
        f"{sum(map(bool, verdicts))}/{len(verdicts)}",
        f"{_flips(verdicts) / len(verdicts):.0%}",
        f"{write(min(values))} to {write(max(values))}" if values else "",
        *([_WORDS[verdict.outcome] for verdict in bad] or ["", ""]),
    ]


def _findings(name: str, verdicts: list[Verdict], bad: list[Verdict]) -> list[str]:
    findings = []
    if errors := [verdict for verdict in verdicts if verdict.outcome == "error"]:
        findings.append(f"{name} was not judged with {len(errors)} of {len(verdicts)} seeds: {errors[0].reason}")
    elif _flips(verdicts):
        findings.append(f"{name} is flaky: its bound lies within the noise. Move it, or add `± noise` or `repeats`.")
    elif not verdicts[0]:
        findings.append(f"{name} fails with every seed.")
    fooled = [what for what, verdict in zip(("a dummy", "a model of shuffled labels"), bad, strict=False) if verdict]
    if fooled:
        findings.append(
            f"{name} passes {' and '.join(fooled)}, so it does not show that the model has learnt anything."
        )
    return findings
