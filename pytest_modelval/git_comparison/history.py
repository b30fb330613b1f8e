"""Scores the model of each commit on the working tree's splits, or bisects the commits."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from pytest_modelval.git_comparison.base_run import BaseRun
from pytest_modelval.git_comparison.comparison import export_model
from pytest_modelval.git_comparison.counterparts import Absent
from pytest_modelval.git_comparison.git import Revision
from pytest_modelval.git_comparison.messages import ExportedModel, ScorePredictions, Scores
from pytest_modelval.git_comparison.revision_pool import RevisionPool
from pytest_modelval.jobs.dispatch import Steps
from pytest_modelval.jobs.runner import JobRunner
from pytest_modelval.judging.baseline import Baselines
from pytest_modelval.judging.judge import Judge
from pytest_modelval.judging.needs import find_revision_references, needs_of
from pytest_modelval.judging.references import reading_of
from pytest_modelval.records.history import CommitScore
from pytest_modelval.records.job import Job, Needs, Request
from pytest_modelval.records.summary import RowChanges
from pytest_modelval.records.verdict import Verdict
from pytest_modelval.spec.gate import Check, Spec
from pytest_modelval.spec.problems import GateError

Commit = tuple[Revision, str]  # with its subject
_BAR_WIDTH = 16


@dataclass(frozen=True)
class _Predictions:
    """One commit's outputs, in a directory of their own."""

    revision: Revision
    model: ExportedModel
    row_changes: RowChanges
    directory: str


class HistoryRun:
    """Runs one check on several commits. Its revision reference, if it has one, stands for an earlier commit."""

    def __init__(self, pool: RevisionPool, runner: JobRunner, spec: Spec, job: Job, check: Check) -> None:
        self._pool = pool
        self._runner = runner
        self._spec = spec
        self._job = job
        self._check = check
        self._reference = next(iter(find_revision_references(spec, check, has_base_revision=True)), None)
        self._needs = needs_of([check], baseline_is_model=True)
        self._perturbations = tuple(
            dict.fromkeys(name for model in self._needs.requests for name in self._needs.perturbations_of(model))
        )
        self._title = runner.progress.title

    def score_commits(self, commits: list[Commit]) -> Steps[list[CommitScore]]:
        """Return the score of each of `commits` that has the model, with its change from the one before."""
        results = []
        previous = None
        with self._open_working_tree() as prepare:
            yield from prepare
            for index, (revision, subject) in enumerate(commits):
                self._show_progress(index, len(commits))
                try:
                    current = yield from self._predict(revision)
                except Absent:
                    continue
                except GateError as error:
                    results.append(CommitScore(revision.commit, subject, "error", error=str(error)))
                    continue
                try:
                    results.append((yield from self._measure_change(current, previous, subject)))
                except GateError as error:
                    results.append(CommitScore(revision.commit, subject, "error", error=str(error)))
                if previous:
                    shutil.rmtree(previous.directory, ignore_errors=True)
                previous = current
        return results

    def bisect(self, commits: list[Commit]) -> Steps[tuple[list[CommitScore], list[str]]]:
        """Return the commits that were run, and the first that fails the check against the first of `commits`."""
        results: dict[int, CommitScore] = {}
        run_count = 2 + (len(commits) - 2).bit_length()

        def judge(index: int, predictions: _Predictions | None = None) -> Steps[str]:
            revision, subject = commits[index]
            self._show_progress(min(len(results), run_count - 1), run_count)
            try:
                predictions = predictions or (yield from self._predict(revision))
                verdict, _ = yield from self._judge(predictions, first)
                results[index] = _convert_verdict(verdict, predictions, subject)
            except (Absent, GateError) as error:
                results[index] = CommitScore(revision.commit, subject, "error", error=str(error))
            return results[index].status

        with self._open_working_tree() as prepare:
            yield from prepare
            self._show_progress(0, run_count)
            try:
                first = yield from self._predict(commits[0][0])
            except Absent as absence:
                raise GateError(str(absence), "Give --since a revision that has it.") from None
            good, bad = 0, len(commits) - 1
            # Against itself, the first commit can fail only a strict bound, which says nothing about it.
            status = yield from judge(0, first)
            if self._reference:
                results[0] = replace(results[0], status="first", change=None, margin=None, error=None)
            elif status != "passed":
                problem = f"{self._check.name} does not pass at {first.revision.title} either"
                raise GateError(problem, results[0].error or "Give --since an earlier revision.")
            status = (yield from judge(bad)) if bad else "passed"
            if status == "error":
                raise GateError(f"{self._check.name} cannot be judged at the last commit", results[bad].error or "")
            while status == "failed" and (untried := [index for index in range(good + 1, bad) if index not in results]):
                middle = untried[len(untried) // 2]
                outcome = yield from judge(middle)
                good, bad = (middle if outcome == "passed" else good), (middle if outcome == "failed" else bad)
        suspects = [revision.commit for revision, _ in commits[good + 1 : bad + 1]] if status == "failed" else []
        return [results[index] for index in sorted(results)], suspects

    @contextmanager
    def _open_working_tree(self) -> Iterator[Steps[None]]:
        """Yield the steps that make the splits, and that run any reference which is no revision, such as `dummy`."""
        model = self._check.model
        others = {
            name: requests for name, requests in self._needs.requests.items() if name not in (model, self._reference)
        }
        requests: dict[str, list[Request]] = others | {model: []}
        needs = Needs(
            requests, exports=dict.fromkeys(requests, self._perturbations), is_compared=True, exports_all_outputs=True
        )

        def prepare() -> Steps[None]:
            plan = yield from self._flow.prepare(needs)
            yield from self._flow.predict(replace(plan, models={name: plan.models[name] for name in others}), None)
            for name, summary in (yield from self._flow.summarise()).models.items():
                if summary.error:
                    raise GateError(f"the reference {name} has no score: {summary.error}")
            self._other_models = {name: export_model(self._flow, self._job, name) for name in others}

        with self._runner.open_flow(self._spec, self._job, traces_files=True) as self._flow:
            yield prepare()

    def _predict(self, revision: Revision) -> Steps[_Predictions]:
        """Run the model of `revision` on its own rows, and keep only its outputs."""
        with ExitStack() as stack:
            stack.callback(self._pool.close)
            run = BaseRun(self._pool, self._runner, revision, self._spec, self._job, self._check.model)
            run.start([], self._perturbations, exports=True)
            yield from run.load_rows(stack)
            yield from run.prepare(self._flow, stack, prefers_own_rows=True)
            yield from run.predict()
            run.finish(self._flow)
            assert run.fit and run.match
            model = run.get_exported_model(run.fit)
            directory = self._runner.make_directory()
            *paths, alignment_path = (shutil.move(path, directory) for path in (*model.paths, run.fit.alignment_path))
            return _Predictions(
                revision, ExportedModel(model.table, paths, alignment_path), run.match.changes, directory
            )

    def _judge(self, current: _Predictions, reference: _Predictions) -> Steps[tuple[Verdict, Scores]]:
        models = {self._check.model: current.model} | ({self._reference: reference.model} if self._reference else {})
        alignment_paths = [model.alignment_path for model in models.values() if model.alignment_path]
        scores: Scores = yield from self._flow.dispatcher.answer(
            ScorePredictions(self._needs, models | self._other_models, alignment_paths)
        )
        judge = Judge(self._spec, self._check, scores.summary, self._title)
        return judge.verdict(Baselines(os.devnull), reference.revision.title if self._reference else None), scores

    def _measure_change(self, current: _Predictions, previous: _Predictions | None, subject: str) -> Steps[CommitScore]:
        assert self._reference
        verdict, scores = yield from self._judge(current, previous or current)
        request = Request.of(self._check.threshold.assertion)
        new, old = (
            reading_of(scores.summary, name, request)[0].scores[0] for name in (self._check.model, self._reference)
        )
        if new.value is None or old.value is None:
            raise GateError(f"{request.title} {new.error or old.error}")
        result = CommitScore(current.revision.commit, subject, "first", new.value, row_changes=current.row_changes)
        if previous is None:
            return result
        if (self._check.model, self._reference) in scores.identical_pairs:
            return replace(result, status="unchanged", change=0.0)
        bound = verdict.parts[0].bound if verdict.parts and "noise" in self._check.threshold.assertion.units else None
        return replace(
            result,
            status="changed",
            change=new.value - old.value,
            margin=None if bound is None else abs(bound - old.value),
        )

    def _show_progress(self, done_count: int, total_count: int) -> None:
        progress = self._runner.progress
        filled = _BAR_WIDTH * done_count // total_count
        progress.title = f"[{'#' * filled}{'-' * (_BAR_WIDTH - filled)}] commit {done_count + 1:,} of {total_count:,}"
        progress.fits = progress.batches = progress.started_fits = 0


def _convert_verdict(verdict: Verdict, predictions: _Predictions, subject: str) -> CommitScore:
    status: Literal["passed", "failed", "error"] = (
        "passed" if verdict else "failed" if verdict.is_excusable else "error"
    )
    reference = verdict.deciding.reference if verdict.deciding and verdict.revision else None
    change = None if verdict.value is None or reference is None else verdict.value - reference
    error = verdict.reason if status == "error" else None
    return CommitScore(
        predictions.revision.commit,
        subject,
        status,
        verdict.value,
        change,
        row_changes=predictions.row_changes,
        error=error,
    )
