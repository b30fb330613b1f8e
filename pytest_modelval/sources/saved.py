"""A saved model: a file, an MLflow folder or a URI."""

from pytest_modelval.records.job import Job
from pytest_modelval.sources.artifact import load_artifact
from pytest_modelval.sources.prefitted import Prefitted
from pytest_modelval.spec import sources
from pytest_modelval.spec.problems import shown_path
from pytest_modelval.spec.tables import Model, Params
from pytest_modelval.usercode.bundled_code import BundledCode


class Saved(Prefitted):
    """Its format is told from its content."""

    facts = sources.SAVED

    def __init__(self, job: Job, model: Model, saved_params: Params) -> None:
        place = model.artifact or ""
        code = BundledCode()
        self._artifact = code.load(lambda: load_artifact(place, job.folder))
        super().__init__(job, model, saved_params, self._artifact.model, code, f"{shown_path(place, job.folder)} holds")
        self.notes += self._artifact.notes

    @property
    def description(self) -> str:
        return f"saved {self.kind}"

    def count_bytes(self) -> int:
        return self._artifact.size
