"""Counts each text's terms once, for a vectorizer that is fitted on many sets of the same texts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pytest_modelval.shortcuts.base import Shortcut
from pytest_modelval.shortcuts.corpus import Corpus, Vocabulary
from pytest_modelval.sources import traits
from pytest_modelval.sources.recipe import Recipe
from pytest_modelval.sources.stages import Stage

_NOTE = "exact shortcut: each text's terms are counted once"
_OF_ANALYSIS = ("analyzer", "lowercase", "ngram_range", "stop_words", "strip_accents", "token_pattern")
_MOST_COUNTS_KEPT = 100_000_000  # for all the ways of analysing that a search tries
_TRIAL_TEXTS = 30


class CountedTerms(Shortcut):
    """The vocabulary, its limits and the weights still come from each fit's training rows alone."""

    def declines(self, recipe: Recipe) -> str | None:
        if recipe.scheme.is_one_split and recipe.model.search is None:
            return "there is one fit"
        if recipe.model.fit_params or not any(map(_is_plain_vectorizer, recipe.stages)):
            return "no step is a plain CountVectorizer or TfidfVectorizer"
        return None

    def apply(self, recipe: Recipe) -> Recipe:
        corpora = recipe.data.remembered.setdefault(CountedTerms, {})
        stages = [
            replace(stage, make=partial(_Vectorizer, stage.fresh, _Analysis(stage.template, corpora)))
            if _is_plain_vectorizer(stage)
            else stage
            for stage in recipe.stages
        ]
        return replace(recipe, stages=stages, native_pipeline=None, notes=(*recipe.notes, _NOTE))


def _is_plain_vectorizer(stage: Stage) -> bool:
    step = stage.template
    if not traits.is_exactly(step, "CountVectorizer", "TfidfVectorizer"):
        return False
    calls_out = any(callable(value) for name, value in step.get_params().items() if name != "dtype")
    limits_are_valid = all(
        (type(limit) is int and limit > 0) or (type(limit) is float and 0 <= limit <= 1)
        for limit in (step.min_df, step.max_df)
    ) and (step.max_features is None or (type(step.max_features) is int and step.max_features > 0))
    return limits_are_valid and not calls_out and step.vocabulary is None and step.input == "content"


class _Analysis:
    """One vectorizer's settings, and the corpus that it shares with all that analyse texts alike."""

    def __init__(self, template: Any, corpora: dict[str, Corpus]) -> None:
        self.template = template
        self.is_confirmed: bool | None = None
        self._corpora = corpora

    def corpus(self) -> Corpus:
        key = repr([getattr(self.template, name) for name in _OF_ANALYSIS])
        if key not in self._corpora:
            if sum(corpus.counts.nnz for corpus in self._corpora.values()) > _MOST_COUNTS_KEPT:
                self._corpora.clear()
            self._corpora[key] = Corpus(self.template.build_analyzer())
        return self._corpora[key]


class _Vectorizer:
    """Hands anything unusual to the real one, which then has its own words for it."""

    def __init__(self, make_real: Callable[[], Any], analysis: _Analysis) -> None:
        self._make_real = make_real
        self._analysis = analysis

    def fit_transform(self, texts: Any, labels: Any = None) -> Any:
        analysis = self._analysis
        if _are_texts(texts) and self._is_confirmed(list(texts)):
            counted = Vocabulary(analysis.template, analysis.corpus())
            if (matrix := counted.fit_transform(list(texts))) is not None:
                self._counted, self._training_texts = counted, texts
                return matrix
        self._real = self._make_real()
        return self._real.fit_transform(texts)

    def transform(self, texts: Any) -> Any:
        if not hasattr(self, "_real"):
            if _are_texts(texts):
                return self._counted.transform(list(texts))
            self._real = self._make_real().fit(self._training_texts)
        return self._real.transform(texts)

    def _is_confirmed(self, texts: list[str]) -> bool:
        """A real fit on a few texts checks the parameters, and shows that terms are chosen and weighed alike."""
        analysis = self._analysis
        if analysis.is_confirmed is None:
            few = texts[:_TRIAL_TEXTS]
            real = self._make_real().set_params(min_df=1, max_df=1.0)
            real.set_params(max_features=real.max_features and _TRIAL_TEXTS)
            try:
                theirs = real.fit_transform(few)
            except ValueError, TypeError:
                return False
            ours = Vocabulary(real, Corpus(real.build_analyzer())).fit_transform(few)
            is_alike = type(ours) is type(theirs) and (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
            analysis.is_confirmed = is_alike and bool(abs(ours - theirs).max() < 1e-6)
        return analysis.is_confirmed


def _are_texts(texts: Any) -> bool:
    return getattr(texts, "ndim", 1) == 1 and hasattr(texts, "__len__") and set(map(type, texts)) <= {str, np.str_}
