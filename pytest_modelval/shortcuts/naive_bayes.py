"""Leave-one-out for Gaussian naive Bayes, by taking each row out of its class's means and variances."""

import numpy as np

from pytest_modelval.records.predictions import Array
from pytest_modelval.shortcuts import leaving_out
from pytest_modelval.shortcuts.votes import is_close_call
from pytest_modelval.sources import traits
from pytest_modelval.sources.recipe import LeftOut, Recipe


class NaiveBayes(leaving_out.LeftOutShortcut):
    """A scaler matters only through the smoothing, which is a share of the largest scaled variance."""

    model_name = "naive Bayes"

    def solves(self, recipe: Recipe) -> bool:
        return traits.is_exactly(recipe.templates[-1], "GaussianNB")

    def solve(self, recipe: Recipe, x: Array) -> LeftOut | None:
        from scipy.special import logsumexp

        model = recipe.templates[-1]
        scales, is_doubtful = leaving_out.scales_without_each(recipe, x)
        overall, holds_a_variance = leaving_out.variances_without_each(x)
        smoothing = model.var_smoothing * (overall / scales**2).max(axis=1, keepdims=True) * scales**2
        is_doubtful = is_doubtful | holds_a_variance
        scores = np.empty((len(x), len(leaving_out.class_sizes(recipe))))
        for code in range(scores.shape[1]):
            is_member = recipe.data.known_target == code
            members = x[is_member]
            offsets = x - members.mean(axis=0)
            offsets[is_member] *= len(members) / max(len(members) - 1, 1)
            variances = np.tile(members.var(axis=0), (len(x), 1))
            variances[is_member], holds_a_variance = leaving_out.variances_without_each(members)
            is_doubtful[is_member] |= holds_a_variance
            variances += smoothing
            scores[:, code] = -0.5 * (np.log(variances) + offsets**2 / variances).sum(axis=1)
        scores += leaving_out.log_priors(recipe, model.priors)
        probabilities = np.exp(scores - logsumexp(scores, axis=1, keepdims=True))
        # Huge scores that nearly cancel have too few digits left.
        is_imprecise = scores.max(axis=1) < -1e6
        return leaving_out.of_probabilities(
            recipe, probabilities, is_doubtful | is_imprecise | is_close_call(probabilities)
        )
