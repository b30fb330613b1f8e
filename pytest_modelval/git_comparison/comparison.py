"""Runs a gate beside the git revisions that its thresholds compare with."""

import os
from contextlib import ExitStack

from msgspec.structs import replace

from pytest_modelval.git_comparison.base_run import BaseFit, BaseRun
from pytest_modelval.git_comparison.counterparts import Absent
from pytest_modelval.git_comparison.git import Revision
from pytest_modelval.git_comparison.messages import ExportedModel, ScorePredictions, Scores
from pytest_modelval.git_comparison.planning import ComparisonPlan
from pytest_modelval.git_comparison.revision_pool import RevisionPool
from pytest_modelval.jobs.dispatch import Steps, together
from pytest_modelval.jobs.flow import Flow
from pytest_modelval.jobs.runner import JobRunner
from pytest_modelval.judging.baseline import changes_between
from pytest_modelval.records.job import Job, Needs
from pytest_modelval.records.summary import ModelSummary, Reading, RevisionComparison, RowChanges, Summary
from pytest_modelval.spec.assertion import BASELINE
from pytest_modelval.spec.gate import SUFFIX, Spec
from pytest_modelval.spec.places import lies_in, real_place
from pytest_modelval.spec.problems import GateError, listing
from pytest_modelval.spec.tables import Model

_MAX_LISTED_FILES = 5
_OUT_OF_BAG_NOTE = "compared out of bag, since the corrected estimate cannot be restricted to the shared rows"


class GateComparison:
    """The working tree's job and, on the same cores, a job for each model of a revision."""

    def __init__(self, pool: RevisionPool, runner: JobRunner, spec: Spec, job: Job, against: Revision | None) -> None:
        self._pool = pool
        self._runner = runner
        self._spec = spec
        self._job = job
        self._against = against
        self._comparisons: dict[tuple[str, str], RevisionComparison] = {}
        self._summary = Summary()

    def run(self, needs: Needs, plans: list[ComparisonPlan]) -> Steps[Summary]:
        """Return the working tree's summary for `needs`, with a comparison for each of `plans`."""
        runs = [(plan, run) for plan in plans if (run := self._start_base(plan))]
        inputs = self._runner.read_inputs(self._spec, self._job, needs)
        with ExitStack() as stack:
            self._flow = flow = stack.enter_context(self._runner.open_flow(self._spec, self._job, traces_files=True))
            plans_made = []

            def prepare_working_tree() -> Steps[None]:
                plans_made.append((yield from flow.prepare(needs, inputs is not None)))

            def run_working_tree() -> Steps[None]:
                yield from flow.predict(plans_made[0], self._runner.open_store(self._job, inputs, plans_made[0]))
                self._summary = yield from flow.summarise()

            yield from together(prepare_working_tree(), *(run.load_rows(stack) for _, run in runs))
            yield from together(*(run.prepare(flow, stack) for _, run in runs))
            yield from together(run_working_tree(), *(run.predict() for _, run in runs))
            yield from together(*(self._compare(plan, run) for plan, run in runs))
        return replace(self._summary, comparisons=self._comparisons)

    def _start_base(self, plan: ComparisonPlan) -> BaseRun | None:
        key = plan.model, plan.reference
        name = self._spec.revisions.get(plan.reference, "")
        try:
            revision = self._against if plan.reference == BASELINE else Revision.find(name, [self._spec.file])
            assert revision
            name = revision.title
            run = BaseRun(self._pool, self._runner, revision, self._spec, self._job, plan.model)
            perturbations = tuple(plan.paired_needs.perturbations_of(plan.reference))
            run.start(plan.fit_requests, perturbations, exports=bool(plan.paired_needs.requests))
        except Absent as absence:
            self._comparisons[key] = RevisionComparison(name, absence=str(absence))
        except GateError as error:
            self._comparisons[key] = RevisionComparison(name, error=str(error))
        else:
            return run
        return None

    def _compare(self, plan: ComparisonPlan, run: BaseRun) -> Steps[None]:
        comparison = RevisionComparison(run.revision.title, rows=run.match.changes if run.match else None)
        try:
            run.finish(self._flow)
            for name in dict.fromkeys([plan.model, *plan.exported_models]):
                if error := self._summary.models[name].error:
                    raise GateError(error if name == plan.model else f"{name} has no predictions: {error}")
            assert run.fit and run.fit.summary and run.match
            scores = yield from self._score(plan, run, run.fit, [])
            changes = run.match.changes
            has_same_rows = run.match.can_adopt_added_rows or not (changes.added or changes.removed)
            second = None
            if run.fit_without_added_rows:
                second = yield from self._score(plan, run, run.fit_without_added_rows, [run.shared_rows_path])
            comparison = replace(
                comparison,
                scores=self._add_fit_readings(plan, run, scores.summary, has_same_rows),
                scores_without_added_rows=second
                and self._add_fit_readings(plan, run, second.summary, False, is_second=True),
                changes=self._list_changes(plan, run, run.fit.summary),
                notes=_list_notes(run, (plan.model, plan.reference) in scores.identical_pairs),
            )
        except GateError as error:
            comparison = replace(comparison, error=str(error))
        self._comparisons[plan.model, plan.reference] = comparison

    def _score(self, plan: ComparisonPlan, run: BaseRun, fit: BaseFit, alignment_paths: list[str]) -> Steps[Scores]:
        if not plan.paired_needs.requests:
            return Scores(Summary(), set())
        models = {name: export_model(self._flow, self._job, name) for name in plan.exported_models}
        models[plan.reference] = run.get_exported_model(fit)
        order = ScorePredictions(plan.paired_needs, models, [fit.alignment_path, *alignment_paths])
        scores: Scores = yield from self._flow.dispatcher.answer(order)
        return scores

    def _add_fit_readings(
        self, plan: ComparisonPlan, run: BaseRun, paired: Summary, has_same_rows: bool, is_second: bool = False
    ) -> Summary:
        """Return `paired` with what each side has measured on its own fits.

        `is_second`: `paired` is the comparison without added rows, and the first has judged all that it cannot.
        """
        assert run.fit and run.fit.summary
        models = dict(paired.models)
        for name, own in ((plan.model, self._summary.models[plan.model]), (plan.reference, run.fit.summary)):
            readings = {}
            for request in plan.fit_requests:
                reading = own.readings[request.key]
                out_of_bag = paired.models[name].readings.get(request.key) if name in paired.models else None
                if has_same_rows or reading.error or self._spec.metrics[request.measure.metric].takes_the_model:
                    readings[request.key] = reading
                elif out_of_bag:
                    readings[request.key] = replace(out_of_bag, notes=[*out_of_bag.notes, _OUT_OF_BAG_NOTE])
                else:
                    error = f"{request.title} is measured on each side's own rows, which differ"
                    readings[request.key] = reading if is_second or name == plan.model else Reading(error=error)
            model = models.get(name, own)
            models[name] = replace(model, readings=model.readings | readings)
        return Summary(models)

    def _list_changes(self, plan: ComparisonPlan, run: BaseRun, base: ModelSummary) -> list[str]:
        current = self._summary.models[plan.model].evidence
        assert base.evidence and current
        directory = real_place(os.path.dirname(self._spec.file))
        # Gates and baselines have their own section of the report.
        files = [
            file for file in run.list_changed_files() if not file.lower().endswith((SUFFIX, ".modelval.baseline.json"))
        ]
        files.sort(key=lambda file: not lies_in(run.revision.path_of(file), directory))
        return changes_between(base.evidence, current) + [f"files: {listing(files, _MAX_LISTED_FILES)}"] * bool(files)


def export_model(flow: Flow, job: Job, name: str) -> ExportedModel:
    """Return the outputs of the working tree's model `name`, which `flow` has run."""
    return ExportedModel(job.models.get(name, Model()), flow.get_export_paths(name))


def _list_notes(run: BaseRun, is_identical: bool) -> list[str]:
    assert run.match
    name = run.revision.name
    rows = run.match.changes
    notes = []
    if rows != RowChanges():
        scope = "; both models are scored on the rows that they share" * (
            not run.match.can_adopt_added_rows and bool(rows.added or rows.removed)
        )
        counts = f"{rows.added:,} added, {rows.removed:,} removed, {rows.changed:,} changed"
        notes.append(f"rows since {name}: {counts}{scope}")
    if packages := run.list_changed_packages():
        notes.append(f"packages since {name}: {listing(packages, 20)}")
    return notes + [f"the predictions are identical to those of {name}"] * is_identical
