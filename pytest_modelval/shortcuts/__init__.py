"""Faster ways to the same predictions: one file for each."""

from typing import Any

from pytest_modelval.shortcuts.arrays import Arrays
from pytest_modelval.shortcuts.auto import DirectAuto
from pytest_modelval.shortcuts.base import Shortcut
from pytest_modelval.shortcuts.boosting_lengths import BoostingLengths
from pytest_modelval.shortcuts.checks_once import ChecksOnce
from pytest_modelval.shortcuts.counted_terms import CountedTerms
from pytest_modelval.shortcuts.discriminant import Discriminant
from pytest_modelval.shortcuts.forest_sizes import ForestSizes
from pytest_modelval.shortcuts.least_squares import LeastSquares
from pytest_modelval.shortcuts.linear import DirectLinear
from pytest_modelval.shortcuts.naive_bayes import NaiveBayes
from pytest_modelval.shortcuts.neighbour_counts import NeighbourCounts
from pytest_modelval.shortcuts.neighbours_left_out import NeighboursLeftOut
from pytest_modelval.shortcuts.pickled_copies import PickledCopies
from pytest_modelval.shortcuts.scaler import DirectScaler
from pytest_modelval.shortcuts.shared_steps import SharedPrefix
from pytest_modelval.shortcuts.top_class import TopClass
from pytest_modelval.sources.recipe import Calling, Recipe

# Each sees the recipe as those before it have left it.
SHORTCUTS: list[Shortcut] = [
    Arrays(),
    ChecksOnce(),
    DirectScaler(),
    DirectLinear(),
    DirectAuto(),
    PickledCopies(),
    TopClass(),
    CountedTerms(),
    SharedPrefix(),
    ForestSizes(),
    BoostingLengths(),
    NeighbourCounts(),
    LeastSquares(),
    NaiveBayes(),
    Discriminant(),
    NeighboursLeftOut(),
]


def sped_up(recipe: Recipe) -> Recipe:
    """Return a recipe with every shortcut that applies to it."""
    for shortcut in SHORTCUTS:
        if shortcut.declines(recipe) is None:
            recipe = shortcut.apply(recipe)
    return recipe


def sped_up_fitted(last_step: Any, calling: Calling) -> Calling:
    """Return the fastest way to call a model that was fitted elsewhere."""
    for shortcut in SHORTCUTS:
        calling = shortcut.for_fitted(last_step, calling)
    return calling
