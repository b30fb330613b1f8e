"""The global random generators, which code without a `random_state` draws from."""

import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np


class RandomState(NamedTuple):
    """The state of every global generator."""

    numpy: Any
    python: Any
    torch: Any

    @classmethod
    def now(cls) -> RandomState:
        """Return the state of the global generators."""
        torch = sys.modules.get("torch")
        return cls(np.random.get_state(), random.getstate(), torch.get_rng_state() if torch else None)

    def restore(self) -> None:
        """Put the global generators back in this state."""
        np.random.set_state(self.numpy)
        random.setstate(self.python)
        if self.torch is not None:
            sys.modules["torch"].set_rng_state(self.torch)


class _SeedingTorchOnImport:
    """Code may import PyTorch and draw from it in one go, with no moment between for us to seed it."""

    seed = 0

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "torch" else None
        if spec is None or spec.loader is None:
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_seed(module: ModuleType) -> None:
            execute(module)
            module.manual_seed(cls.seed)

        loader.exec_module = execute_and_seed
        return spec


def seed_globally(seed: int) -> None:
    """Seed every global generator, so that a result depends neither on the run nor on which worker had the task."""
    np.random.seed(seed)
    random.seed(seed)
    _SeedingTorchOnImport.seed = seed
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


@contextmanager
def keeping_random_state() -> Iterator[None]:
    """Within this, the global generators may be seeded. Afterwards they are as they were."""
    state = RandomState.now()
    sys.meta_path.insert(0, _SeedingTorchOnImport)
    try:
        yield
    finally:
        sys.meta_path.remove(_SeedingTorchOnImport)
        state.restore()
