"""Has a bagged ensemble keep its out-of-bag predictions."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from pytest_modelval.sources import traits
from pytest_modelval.sources.stages import Stage
from pytest_modelval.spec.problems import GateError


def ask_for_oob(stages: list[Stage]) -> None:
    """Switch on the last step's out-of-bag predictions, or raise if it has none."""
    *earlier, last = (stage.template for stage in stages if stage.template is not None and not stage.is_automatic)
    if "oob_score" not in traits.parameters(last):
        raise GateError(
            f"{type(last).__name__} has no out-of-bag estimate", 'Use a bagged ensemble, or scheme = "bootstrap".'
        )
    for step in earlier:
        unsupervised = traits.package_of(step) == "sklearn" and not any(
            traits.tags(member) is None or traits.tags(member).target_tags.required for member in traits.family(step)
        )
        if not unsupervised:
            raise GateError(
                f"{type(step).__name__} could see the labels of out-of-bag rows",
                'Use scheme = "bootstrap", which refits every step.',
            )
    last.set_params(oob_score=True)


@contextmanager
def checking_every_row_is_left_out() -> Iterator[None]:
    """scikit-learn only warns of a row that no tree has left out."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    for warning in caught:
        if "do not have OOB scores" in str(warning.message):
            raise GateError(
                "some rows are in every tree's bag, so they have no out-of-bag prediction", "Raise `n_estimators`."
            )
        warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
