"""Clustering."""

import pytest
from samples import DATA, IRIS, X, labelled, validation
from sklearn import cluster, metrics
from sklearn.mixture import GaussianMixture


def test_a_search_by_bic_finds_the_number_of_clusters(project):
    project.write("data.csv", labelled(300, (0, 1, 2)).assign(x0=lambda rows: rows["x0"] + 9 * rows["y"]))
    model = '[model]\nestimator = "sklearn.mixture.GaussianMixture"\nsearch = { metric = "bic", space.n_components = { min = 1, max = 5 } }'
    verdict = project.one(DATA, model, validation(scheme="holdout"), "[thresholds]\nari = 0.99")
    assert (verdict.evidence.search.winners[0].params, verdict.outcome) == ({"n_components": 3}, "passed")


def test_clustering_without_a_target_and_without_predict(project):
    project.write("data.csv", rows := labelled()[X])
    data, training = '[dataset]\npath = "data.csv"', validation(scheme="training")
    model = '[model]\nestimator = "sklearn.cluster.AgglomerativeClustering"'
    silhouette, ari = project.run(data, model, training, "[thresholds]\nsilhouette = 0.1\nari = 0.1")
    assert silhouette.value == pytest.approx(
        metrics.silhouette_score(rows, cluster.AgglomerativeClustering().fit_predict(rows))
    )
    assert ari.headline == "ari compares clusters with labels"
    assert 'Use scheme = "training"' in project.error(data, model, "[thresholds]\nsilhouette = 0.1")
    mixture = '[model]\nestimator = "sklearn.mixture.GaussianMixture"\nparams.n_components = 2'
    expected = GaussianMixture(2, random_state=0).fit(rows).predict_proba(rows).max(axis=1).mean()
    assert project.value(data, mixture, training, "[thresholds]\ncase_likelihood = 0.6") == pytest.approx(expected)
    assert "cannot be pooled" in project.error(IRIS, mixture, validation(aggregate="pooled"), "[thresholds]\nari = 0.1")
