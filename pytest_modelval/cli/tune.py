"""`modelval tune`"""

import argparse
import math
import os
from typing import NamedTuple

from pytest_modelval.cli.console import progress_line, say
from pytest_modelval.jobs.params_file import holds_saved_params, write_params
from pytest_modelval.jobs.resolve import absolute
from pytest_modelval.records.files import check_writable
from pytest_modelval.records.numbers import formatter
from pytest_modelval.records.orders import Trial
from pytest_modelval.report.text import columns, wrapped
from pytest_modelval.session.session import Session, Settings
from pytest_modelval.spec import space
from pytest_modelval.spec.gate import Spec, joined_id, read_specs
from pytest_modelval.spec.places import sibling
from pytest_modelval.spec.problems import GateError, counted, listing, shown_path, suggestion

_SHOWN = 5


def main(options: argparse.Namespace) -> int:
    """Search for each model's best parameters, and return the exit code."""
    targets = _targets(options)
    if options.output and len(targets) > 1:
        names = listing(target.title for target in targets)
        raise GateError("--output takes the parameters of one model", f"Choose one of {names} with --model or --case.")
    owners: dict[str, _Target] = {}
    for target in targets:
        path = os.path.abspath(options.output) if options.output else target.default_path
        _check_replaceable(path, target)
        if (other := owners.setdefault(path, target)) is not target:
            problem = f"{other.title} and {target.title} would both be saved to {shown_path(path)}"
            raise GateError(problem, "Give each its own `params_from`, or choose one with --model or --case.")
    with Session(Settings(jobs=options.jobs), progress_line()) as session:
        for path, target in owners.items():
            _tune(session, target, path, options.seed)
    return 0


class _Target(NamedTuple):
    """One model of one case."""

    spec: Spec
    model: str

    @property
    def title(self) -> str:
        return joined_id(self.spec.case, self.model if self.spec.has_named_models else None)

    @property
    def default_path(self) -> str:
        spec = self.spec
        if named := spec.models[self.model].params_from:
            return absolute(spec, (*spec.model_path(self.model), "params_from"), named)
        return sibling(spec.file, spec.case, f"{self.model}.params.json" if spec.has_named_models else "params.json")


def _targets(options: argparse.Namespace) -> list[_Target]:
    specs = read_specs(options.file)
    cases = [spec.case for spec in specs if spec.case]
    if options.case and options.case not in cases:
        raise GateError(f"{shown_path(specs[0].file)} has no case `{options.case}`", suggestion(options.case, cases))
    chosen = [spec for spec in specs if options.case in (None, spec.case)]
    searched = [_Target(spec, name) for spec in chosen for name, model in spec.models.items() if model.search]
    targets = [target for target in searched if options.model in (None, target.model)]
    if not targets:
        names = listing(dict.fromkeys(target.model for target in searched))
        advice = f"These have one: {names}." if searched else "Add [model.search.space] with the values to try."
        raise GateError(f"{options.model or shown_path(specs[0].file)} has no search to tune", advice)
    return targets


def _check_replaceable(path: str, target: _Target) -> None:
    if path.endswith(".toml"):
        raise GateError(f"parameters are saved as JSON, so they cannot go in {shown_path(path)}")
    if path != target.default_path and os.path.isfile(path) and not holds_saved_params(path):
        raise GateError(f"--output would replace {shown_path(path)}, which `modelval tune` did not write")
    check_writable(path)


def _tune(session: Session, target: _Target, path: str, seed: int | None) -> None:
    spec, name = target

    def announce(candidates: int, fits: int) -> None:
        size = f"{counted(candidates, 'candidate')}, {counted(fits, 'fit')}"
        say(f"{target.title}: {size}" if target.title else size)

    metric, winner, trials = session.tune(spec, name, seed, announce)
    for line in _leaders(metric, winner.inner, trials):
        say(line)
    failed = [trial for trial in trials if trial.error]
    if failed:
        reason = (failed[0].error or "").partition("\n")[0]
        say(
            "\n".join(
                wrapped(
                    f"{counted(len(failed), 'candidate')} failed, first {space.describe(failed[0].params)}: {reason}"
                )
            )
        )
    write_params(path, winner.params, metric, winner.inner)
    say(f"saved {space.describe(winner.params)} to {shown_path(path)}")
    if not spec.models[name].params_from:
        say(f'To use it, replace the search with params_from = "{shown_path(path, os.path.dirname(spec.file))}".')
    say("These scores chose the winner, so they flatter it. The gate's own score does not.")


def _leaders(metric: str, best: float, trials: list[Trial]) -> list[str]:
    scored = [(math.fsum(trial.scores) / len(trial.scores), trial) for trial in trials if trial.error is None]
    leaders = sorted(scored, key=lambda entry: round(abs(entry[0] - best), 12))[:_SHOWN]
    write = formatter(*(score for score, _ in leaders))
    return columns(
        [[metric, "parameters"], *([write(score), space.describe(trial.params)] for score, trial in leaders)],
        "><",
        flexible=1,
    )
