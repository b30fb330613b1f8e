"""Texts' counts of terms, and each fit's choice among those terms."""

import itertools
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from pytest_modelval.records.predictions import Array

_OF_WEIGHTING = ("norm", "use_idf", "smooth_idf", "sublinear_tf")


class Corpus:
    """The counts of every text seen so far, with the terms in alphabetical order."""

    def __init__(self, analyse: Callable[[str], list[str]]) -> None:
        from scipy import sparse

        self._analyse = analyse
        self._rows: dict[str, int] = {}
        self._ids: dict[str, int] = defaultdict(itertools.count().__next__)  # in order of first sight
        self.columns = np.empty(0, np.int32)  # by id
        self.counts = sparse.csr_matrix((0, 0), dtype=np.int32)

    def counts_of(self, texts: list[str]) -> Any:
        """Return a row for each text. A new text may add columns."""
        if unseen := [text for text in dict.fromkeys(texts) if text not in self._rows]:
            self._add(unseen)
        return self.counts[np.fromiter(map(self._rows.__getitem__, texts), int, len(texts))]

    def _add(self, texts: list[str]) -> None:
        from scipy import sparse

        ids, counts, ends = array("i"), array("i"), [0]
        for text in texts:
            tally = Counter(self._analyse(text))
            ids.extend(map(self._ids.__getitem__, tally))
            counts.extend(tally.values())
            ends.append(len(ids))
        terms = list(self._ids)
        columns = np.empty(len(terms), np.int32)
        columns[sorted(range(len(terms)), key=terms.__getitem__)] = np.arange(len(terms))
        old = self.counts
        moved = columns[np.argsort(self.columns)]
        blocks = [(old.data, moved[old.indices], old.indptr), (np.asarray(counts), columns[np.asarray(ids)], ends)]
        kept, added = (sparse.csr_matrix(block, shape=(len(block[2]) - 1, len(terms))) for block in blocks)
        added.sort_indices()
        self.counts = sparse.vstack([kept, added], format="csr")
        self.columns = columns
        self._rows |= zip(texts, itertools.count(len(self._rows)))


class Vocabulary:
    """One fit's choice of the corpus's terms, and their weights."""

    def __init__(self, settings: Any, corpus: Corpus) -> None:
        self._settings = settings
        self._corpus = corpus
        self._weighting: Any = None

    def fit_transform(self, texts: list[str]) -> Any:
        """Return the training texts' features, or None if no term is left."""
        counts = self._counts(texts)
        columns = self._chosen(counts)
        if not len(columns):
            return None
        self._ids = np.argsort(self._corpus.columns)[columns]  # which outlast the corpus's growth
        if not hasattr(self._settings, "use_idf"):
            return counts[:, columns]
        from sklearn.feature_extraction.text import TfidfTransformer

        counts = counts[:, columns]
        self._weighting = TfidfTransformer(**{name: getattr(self._settings, name) for name in _OF_WEIGHTING})
        return self._weighting.fit(counts).transform(counts, copy=False)

    def transform(self, texts: list[str]) -> Any:
        """Return other texts' features."""
        counts = self._counts(texts)
        counts = counts[:, self._corpus.columns[self._ids]]
        return self._weighting.transform(counts, copy=False) if self._weighting else counts

    def _counts(self, texts: list[str]) -> Any:
        counts = self._corpus.counts_of(texts)
        counts.data = (np.ones_like(counts.data) if self._settings.binary else counts.data).astype(self._settings.dtype)
        return counts

    def _chosen(self, counts: Any) -> Array:
        settings = self._settings
        fewest, most = (
            limit if isinstance(limit, int) else limit * counts.shape[0] for limit in (settings.min_df, settings.max_df)
        )
        frequencies = np.bincount(counts.indices, minlength=counts.shape[1])
        columns = np.flatnonzero((frequencies >= max(fewest, 1)) & (frequencies <= most))
        if settings.max_features is None or len(columns) <= settings.max_features:
            return columns
        totals = np.asarray(counts.sum(axis=0)).ravel()[columns]
        return np.sort(columns[(-totals).argsort()[: settings.max_features]])  # scikit-learn's choice among equals
