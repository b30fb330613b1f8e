"""`modelval history`: shows at which commits a model's predictions changed, or finds the first that fails."""

import argparse
import dataclasses
from typing import Literal

from msgspec.structs import replace

from pytest_modelval.cli.console import progress_line, say
from pytest_modelval.git_comparison.counterparts import Absent, Counterparts
from pytest_modelval.git_comparison.gates import EarlierGates
from pytest_modelval.git_comparison.git import Revision
from pytest_modelval.git_comparison.history import Commit, HistoryRun
from pytest_modelval.git_comparison.planning import needs_fitted_model
from pytest_modelval.jobs.resolve import Variation, make_job
from pytest_modelval.judging.needs import find_revision_references
from pytest_modelval.judging.verdicts import on_baseline
from pytest_modelval.records.history import CommitScore, ModelHistory
from pytest_modelval.report import history as history_report
from pytest_modelval.report.formats import check_reports, write_report_file
from pytest_modelval.runtime.queue import Progress
from pytest_modelval.session.session import Selection, Session, Settings
from pytest_modelval.spec.assertion import BASELINE, TRAIN, Amount, Assertion
from pytest_modelval.spec.gate import Check, Spec, joined_id, read_specs
from pytest_modelval.spec.problems import GateError, listing, shown_path
from pytest_modelval.spec.thresholds import direction_of

_OPTION_PREFIX = "--"


def main(options: argparse.Namespace) -> int:
    """Print the history that the options ask for, and return the exit code."""
    paths = {name: path for name in ("json", "html") if (path := getattr(options, name))}
    check_reports(paths, _OPTION_PREFIX)
    specs = read_specs(options.file)
    selected = _select_bisected(specs, options.bisect) if options.bisect else _select_measured(specs, options.threshold)
    commits = _list_commits(specs[0], options.since)
    histories = []
    with Session(Settings(jobs=options.jobs), progress_line()) as session:
        for spec, check in selected:
            histories.append(_run_history(session, spec, check, commits, options))
            say("\n".join([""] * (len(histories) > 1) + history_report.format_lines(histories[-1])))
    for name, path in paths.items():
        render = history_report.render_json if name == "json" else history_report.render_html
        write_report_file(name, path, render(histories), _OPTION_PREFIX)
    has_no_score = any(all(commit.value is None for commit in history.commits) for history in histories)
    return int(has_no_score or any(history.first_failing for history in histories))


def _list_commits(spec: Spec, since_name: str | None) -> list[Commit]:
    head = Revision.find("HEAD", [spec.file])
    if since_name is None:
        return head.list_first_parent_commits(None)
    since = Revision.find(since_name, [spec.file])
    if not since.merge_base or since.merge_base.commit != since.commit:
        advice = f"Use --since {since_name}... for their merge base. In a shallow clone, run git fetch --unshallow."
        raise GateError(f"{since_name} is not an ancestor of HEAD", advice)
    return [(since, since.read_subject()), *head.list_first_parent_commits(since)]


def _can_follow(spec: Spec, check: Check) -> bool:
    """Return whether `check` can be judged from exported predictions alone."""
    is_about_predictions = check.measured_as == check.model and not needs_fitted_model(spec, check)
    has_one_revision = len(find_revision_references(spec, check, has_base_revision=True)) < 2
    return is_about_predictions and has_one_revision and check.threshold.assertion.reference != TRAIN


def _find_named(specs: list[Spec], name: str) -> list[tuple[Spec, Check]]:
    found = [(spec, check) for spec in specs for check in spec.checks if name in (check.name, check.threshold.name)]
    if not found:
        names = (check.name for spec in specs for check in spec.checks)
        raise GateError(
            f"{shown_path(specs[0].file)} has no threshold `{name}`", f"Its thresholds are {listing(names)}."
        )
    return found


def _select_bisected(specs: list[Spec], name: str) -> list[tuple[Spec, Check]]:
    found = _find_named(specs, name)
    if len(found) > 1:
        raise GateError(
            f"`{name}` is {len(found)} thresholds", f"Name one of {listing(check.name for _, check in found)}."
        )
    if not _can_follow(*found[0]):
        raise GateError(f"`{name}` cannot be bisected, since held-out predictions are not enough to judge it")
    return found


def _select_measured(specs: list[Spec], name: str | None) -> list[tuple[Spec, Check]]:
    """Return for each gated model a check that compares one measure with the previous commit's."""
    candidates = _find_named(specs, name) if name else [(spec, check) for spec in specs for check in spec.checks]
    selected: dict[tuple[str | None, str], tuple[Spec, Check]] = {}
    for spec, check in sorted(candidates, key=lambda pair: not on_baseline(pair[1])):
        measure, where, under = (getattr(check.threshold.assertion, key) for key in ("measure", "where", "under"))
        metric = spec.metrics[measure.metric]
        amounts = (Amount("±", "noise"),) if metric.has_interval else ()
        assertion = Assertion(
            measure, "<=" if metric.better == "lower" else ">=", BASELINE, amounts, where=where, under=under
        )
        paired = Check(check.model, replace(check.threshold, assertion=assertion), check.name, check.measured_as)
        if _can_follow(spec, paired) and not (measure.every_class or measure.other):
            selected.setdefault((spec.case, check.model), (spec, paired))
    if not selected:
        raise GateError(
            "no threshold has one score of the held-out predictions to follow", "Add one, such as accuracy = 0.9."
        )
    return list(selected.values())


def _run_history(
    session: Session, spec: Spec, check: Check, commits: list[Commit], options: argparse.Namespace
) -> ModelHistory:
    name = joined_id(shown_path(spec.file), spec.case, check.model if spec.has_named_models else None)
    progress = Progress(name)
    runner = session.create_runner(Selection(spec, name, [check]), progress)
    run = HistoryRun(session.get_revision_pool(), runner, spec, make_job(spec, Variation()), check)
    assertion = check.threshold.assertion
    is_lower_better = direction_of(assertion.statistic, spec.metrics[assertion.measure.metric]) == "lower"
    better: Literal["higher", "lower"] = "lower" if is_lower_better else "higher"
    measure = assertion.subject() + "".join(
        f" {'and' if index else 'where'} {one}" for index, one in enumerate(assertion.where)
    )
    if options.since is None:
        commits = _drop_commits_before_gate(spec, commits)
    if options.bisect:
        scores, first_failing = session.run_steps(run.bisect(commits), progress)
        return ModelHistory(name, measure, better, len(commits), scores, check.name, first_failing)
    scores = session.run_steps(run.score_commits(commits), progress)
    return ModelHistory(name, measure, better, len(commits), _mark_largest_drop(scores, is_lower_better))


def _drop_commits_before_gate(spec: Spec, commits: list[Commit]) -> list[Commit]:
    """Return the last run of `commits` that all have a counterpart of the gate."""
    for index in reversed(range(len(commits))):
        try:
            revision = dataclasses.replace(commits[index][0])  # so that its list of files is not kept
            Counterparts(EarlierGates(revision)).find_gate(spec)
        except Absent as absence:
            if index == len(commits) - 1:
                raise GateError(str(absence), "Commit the gate first.") from None
            return commits[index + 1 :]
        except GateError:  # a malformed gate is that commit's error
            continue
    return commits


def _mark_largest_drop(scores: list[CommitScore], is_lower_better: bool) -> list[CommitScore]:
    drops = [(score.change or 0.0) * (1 if is_lower_better else -1) for score in scores]
    worst = drops.index(max(drops)) if max(drops, default=0.0) > 0 else None
    return [replace(score, is_largest_drop=index == worst) for index, score in enumerate(scores)]
