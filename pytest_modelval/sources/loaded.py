"""A fitted model that the user's own code fetches or builds."""

from pytest_modelval.records.job import Job
from pytest_modelval.sources.artifact import checking_version
from pytest_modelval.sources.pickled_size import pickled_size
from pytest_modelval.sources.prefitted import Prefitted
from pytest_modelval.spec import sources
from pytest_modelval.spec.tables import Model, Params
from pytest_modelval.usercode.bundled_code import BundledCode
from pytest_modelval.usercode.network import tracing_connections
from pytest_modelval.usercode.objects import build
from pytest_modelval.usercode.randomness import seed_globally


class Loaded(Prefitted):
    """`load` is called once in each worker that needs the model."""

    facts = sources.LOADED

    def __init__(self, job: Job, model: Model, saved_params: Params) -> None:
        path = model.load or ""
        notes: list[str] = []
        seed_globally(job.model_seed)
        code = BundledCode()
        with checking_version(f"the model from {path}", notes), tracing_connections():
            self._obtained = obtained = code.load(lambda: build(path, model.params))
        super().__init__(job, model, saved_params, obtained, code, f"{path} gave")
        self.notes += notes

    @property
    def description(self) -> str:
        return f"{self.kind} from {self.model.load}"

    def count_bytes(self) -> int:
        with self._code.activate():
            return pickled_size(self._obtained)
