"""The size of a fitted model as a pickle."""

import pickle

from pytest_modelval.spec.problems import GateError


class _Counter:
    """A file that keeps nothing, so that a large model is not held twice."""

    def __init__(self) -> None:
        self.size = 0

    def write(self, content: bytes) -> None:
        self.size += memoryview(content).nbytes


def pickled_size(model: object) -> int:
    """Return the number of bytes that pickling a model gives."""
    import cloudpickle  # which also takes a lambda among a pipeline's steps

    counter = _Counter()
    try:
        cloudpickle.dump(model, counter, pickle.DEFAULT_PROTOCOL)
    except (pickle.PicklingError, TypeError) as error:
        raise GateError(f"the model cannot be pickled: {error}", "Save it, and name it as `artifact`.") from None
    return counter.size
