"""Metrics of how well scores order the rows. Rows are sorted once for each class."""

import contextlib
from collections.abc import Callable
from functools import partial

import numpy as np

from pytest_modelval.measures.base import Measure, Question, Scorer, per_class_scorers, plain_scorer
from pytest_modelval.measures.influence import MeanOf, influence_on_mean
from pytest_modelval.measures.plotting import along, curve_of
from pytest_modelval.measures.sample import Sample, Undefined
from pytest_modelval.records.predictions import ROUND_OF_MARGINS, Array, Predictions
from pytest_modelval.records.summary import Curve
from pytest_modelval.spec.assertion import MeasureName
from pytest_modelval.spec.problems import GateError

_MOST_CURVES = 8
_CURVE_POINTS = 120
_ROUNDS_COMPARED = 20
_FEWEST_COMPARED = 10
_LOSS_TO_SCALE = 0.05  # of auc


def curve(sample: Sample, code: int | None) -> tuple[Array, Array]:
    """True and false positives at each threshold, from the highest. None pools all classes."""
    return sample.weighted(("curve", code), lambda: _curve(sample, code))


def _sorted(sample: Sample, code: int | None) -> tuple[Array, Array, Array | slice]:
    scores = sample.output("ranking")
    if code is None:
        scores = scores.ravel()
        hits = np.column_stack([sample.has(one) for one in range(len(sample.classes))]).ravel()
    else:
        scores = np.ascontiguousarray(scores[:, code])
        hits = sample.has(code)
    order = np.argsort(scores)[::-1]
    ordered = scores[order]
    changes = ordered[1:] != ordered[:-1]
    last_of_tie = slice(None) if changes.all() else np.append(np.flatnonzero(changes), len(order) - 1)
    rows = order // len(sample.classes) if code is None else np.ascontiguousarray(order)
    return rows, hits[order], last_of_tie


def _curve(sample: Sample, code: int | None) -> tuple[Array, Array]:
    rows, hits, last_of_tie = sample.unweighted(("sorted", code), lambda: _sorted(sample, code))
    if sample.data.weights is not None:
        assert sample.weights is not None
        weights = sample.weights[rows]
        positives = weights * hits
        negatives = weights * ~hits
    elif sample.kept is not None:
        kept = sample.kept[rows]
        positives = hits & kept
        negatives = ~hits & kept
    else:
        positives = hits
        negatives = ~hits
    return np.cumsum(positives)[last_of_tie], np.cumsum(negatives)[last_of_tie]


def _gains(cumulative: Array) -> Array:
    gains = cumulative.astype(float)
    gains[1:] -= cumulative[:-1]
    return gains


def precisions(tp: Array, fp: Array) -> Array:
    """Return the precision at each point of a curve, or 0 where nothing is selected."""
    selected = tp + fp
    return np.asarray(tp / np.where(selected > 0, selected, 1))


def _auc(tp: Array, fp: Array, _: float) -> float:
    doubled_area = np.einsum("i,i", fp[1:] - fp[:-1], tp[1:] + tp[:-1]) + fp[0] * tp[0]
    return float(doubled_area / (2 * tp[-1] * fp[-1]))


def _average_precision(tp: Array, fp: Array, _: float) -> float:
    return float(_gains(tp) @ precisions(tp, fp) / tp[-1])


def _recall_at_precision(tp: Array, fp: Array, precision: float) -> float:
    return float(tp[precisions(tp, fp) >= precision - 1e-12].max(initial=0) / tp[-1])


def _precision_at_recall(tp: Array, fp: Array, recall: float) -> float:
    return float(precisions(tp, fp)[tp / tp[-1] >= recall - 1e-12].max())


def _recall_at_specificity(tp: Array, fp: Array, specificity: float) -> float:
    return float(tp[1 - fp / fp[-1] >= specificity - 1e-12].max(initial=0) / tp[-1])


def _gini(tp: Array, fp: Array, _: float) -> float:
    return 2 * _auc(tp, fp, 0.0) - 1


def _ks(tp: Array, fp: Array, _: float) -> float:
    """Signed, so that scores which run the wrong way earn nothing."""
    return float((tp / tp[-1] - fp / fp[-1]).max())


def _lift(tp: Array, fp: Array, share: float) -> float:
    """Between two points of the curve lies a tie, which the cut takes in proportion."""
    selected = np.append(0, tp + fp)
    return float(np.interp(share * selected[-1], selected, np.append(0, tp)) / (share * tp[-1]))


OF_CURVE: dict[str, Callable[[Array, Array, float], float]] = {
    "auc": _auc,
    "average_precision": _average_precision,
    "recall_at_precision": _recall_at_precision,
    "precision_at_recall": _precision_at_recall,
    "recall_at_specificity": _recall_at_specificity,
    "gini": _gini,
    "ks": _ks,
    "lift": _lift,
}


def _shares(sample: Sample, measure: MeasureName) -> Array:
    return sample.support() if measure.average == "weighted" else np.ones(len(sample.classes))


def per_class(sample: Sample, measure: MeasureName, code: int | None) -> float:
    """Return a metric for one class, or its average over all if `code` is None."""
    if code is None and measure.average != "micro":
        shares = _shares(sample, measure)
        if not shares.any():
            raise Undefined(f"none of {len(sample):,} rows has any label")
        values = [per_class(sample, measure, code) if share else 0.0 for code, share in enumerate(shares)]
        return float(np.average(values, weights=shares))
    tp, fp = curve(sample, code)
    if code is None and not (tp[-1] and fp[-1]):
        raise Undefined(f"{len(sample):,} rows have no label, or all have every one")
    if code is not None and not (tp[-1] and fp[-1]):
        raise sample.lacks("are other than" if tp[-1] else "are", code)
    return OF_CURVE[measure.metric](tp, fp, measure.argument or 0.0)


def _influence_on_auc(tp: Array, fp: Array) -> tuple[Array, Array]:
    """From DeLong's placements: the share of the other side that a row is ranked rightly against."""
    area = _auc(tp, fp, 0.0)
    of_positive = 1 - (fp - _gains(fp) / 2) / fp[-1]
    of_negative = (tp - _gains(tp) / 2) / tp[-1]
    return (of_positive - area) / tp[-1], (of_negative - area) / fp[-1]


def _influence_on_gini(tp: Array, fp: Array) -> tuple[Array, Array]:
    of_positive, of_negative = _influence_on_auc(tp, fp)
    return 2 * of_positive, 2 * of_negative


def _influence_on_average_precision(tp: Array, fp: Array) -> tuple[Array, Array]:
    """A row changes the precision at its own threshold and at every lower one."""
    precision = precisions(tp, fp)
    pull = _gains(tp) / np.where(tp + fp > 0, tp + fp, 1)
    upward = np.cumsum((pull * (1 - precision))[::-1])[::-1]
    downward = np.cumsum((pull * precision)[::-1])[::-1]
    return (precision + upward - _average_precision(tp, fp, 0.0)) / tp[-1], -downward / tp[-1]


# At each threshold, the influence of one unit of weight on a positive row there, and on a negative one.
_INFLUENCES = {
    "auc": _influence_on_auc,
    "gini": _influence_on_gini,
    "average_precision": _influence_on_average_precision,
}


def _influence(sample: Sample, measure: MeasureName, code: int | None) -> Array:
    if code is None and measure.average != "micro":
        return _influence_on_average(sample, measure)
    rows, hits, last_of_tie = sample.unweighted(("sorted", code), lambda: _sorted(sample, code))
    weights = None if sample.weights is None else sample.weights[rows]
    positives = int(np.count_nonzero(hits))
    negatives = len(hits) - positives
    if min(positives, negatives) < 2:
        raise Undefined("it rests on one row")
    of_positive, of_negative = _INFLUENCES[measure.metric](*curve(sample, code))
    tied = np.diff(np.arange(len(rows))[last_of_tie], prepend=-1)
    # Leaving a row out moves the score a little more than a small change in its weight suggests.
    of_positive = np.repeat(of_positive * positives / (positives - 1), tied)
    of_negative = np.repeat(of_negative * negatives / (negatives - 1), tied)
    each = np.where(hits, of_positive, of_negative)
    return np.bincount(rows, each if weights is None else each * weights, len(sample))


def _influence_on_average(sample: Sample, measure: MeasureName) -> Array:
    shares = _shares(sample, measure)
    total = np.zeros(len(sample))
    values = np.zeros(len(shares))
    for code in np.flatnonzero(shares).tolist():
        total += _influence(sample, measure, code) * (shares[code] / shares.sum())
        values[code] = per_class(sample, measure, code)
    if measure.average == "weighted":  # a row also adds to its own class's share
        excess = values - np.average(values, weights=shares)
        own = sample.truth @ excess if sample.truth.ndim == 2 else excess[sample.truth]
        total += influence_on_mean(sample, own) * (sample.total / shares.sum())
    return total


def _is_in_top(sample: Sample, k: float) -> Array:
    """Whether each row's class is among the k that score highest."""
    if k >= len(sample.classes):
        raise GateError(f"top_k_accuracy({k:g}) cannot fail with {len(sample.classes)} classes", "Lower k.")
    return sample.unweighted("rank of truth", lambda: _rank_of_truth(sample)) < k


def _rank_of_truth(sample: Sample) -> Array:
    scores = sample.output("ranking")
    truth = sample.truth[:, np.newaxis]
    own = np.take_along_axis(scores, truth, axis=1)
    # Ties fall as in scikit-learn: to the later class, or with two classes to the first.
    codes = np.arange(scores.shape[1])
    wins_ties = codes < truth if len(codes) == 2 else codes > truth
    return np.asarray(((scores > own) | ((scores == own) & wins_ties)).sum(axis=1))


class RankingMetrics(Measure):
    """Areas and points on the ROC and precision-recall curves, and top-k accuracy."""

    names = (*OF_CURVE, "top_k_accuracy")

    def scorers(self, question: Question) -> list[Scorer]:
        if question.metric.per_class:
            return per_class_scorers(
                question, per_class, influence=_influence if question.metric.name in _INFLUENCES else None
            )
        if question.model.ranking and not question.model.probabilities:
            raise GateError("top_k_accuracy needs a score for each class, and `ranking` gives one for all")
        top_k = MeanOf(partial(_is_in_top, k=question.name.argument or 0.0))
        return [plain_scorer(question, top_k, influence=top_k.influence)]

    def doubt_about_pooling(self, sample: Sample) -> str | None:
        """Several fits' margins may order the rows much worse together than each does alone."""
        pooled = sample.predictions
        if not {ROUND_OF_MARGINS, "ranking"} <= pooled.outputs.keys():
            return None
        round_of = pooled.outputs[ROUND_OF_MARGINS]
        auc = partial(per_class, measure=MeasureName("auc", average="weighted"), code=None)
        alone = []
        compared = []
        for number in np.unique(round_of)[:_ROUNDS_COMPARED]:
            positions = np.flatnonzero(round_of == number)
            with contextlib.suppress(Undefined):
                if len(positions) >= _FEWEST_COMPARED:
                    alone.append(auc(Sample(sample.data, pooled.take(positions))))
                    compared.append(positions)
        if len(alone) < 2:
            return None
        together = auc(Sample(sample.data, pooled.take(np.concatenate(compared))))
        if np.mean(alone) - together <= _LOSS_TO_SCALE:
            return None
        return (
            f"the rounds' margins do not share a scale: their auc is {np.mean(alone):.3f} alone "
            f"and {together:.3f} pooled\n"
            "Use a model with `predict_proba`, or wrap this one in sklearn.calibration.CalibratedClassifierCV."
        )

    def curves(self, sample: Sample) -> list[Curve]:
        outputs = sample.predictions.outputs
        scores = outputs.get("probabilities", outputs.get("ranking"))
        if scores is None:
            return []
        ranked = Sample(sample.data, Predictions(sample.predictions.rows, {"ranking": scores}))
        codes = _plotted_classes(ranked)
        is_partial = len(sample.classes) > 2 and len(codes) < len(sample.classes)
        remark = f"the {len(codes)} of {len(sample.classes):,} with the lowest AUC" * is_partial
        return [one for code in codes for one in _curves_of_class(ranked, code, remark)]


def _plotted_classes(sample: Sample) -> list[int]:
    codes = list(range(len(sample.classes)))
    if len(codes) == 2 and sample.truth.ndim == 1:
        codes = [1 if sample.classes.positive is None else sample.classes.positive]
    curves = {code: curve(sample, code) for code in codes}
    areas = {code: _auc(tp, fp, 0) for code, (tp, fp) in curves.items() if tp[-1] and fp[-1]}
    return sorted(areas, key=areas.__getitem__)[:_MOST_CURVES]


def _curves_of_class(sample: Sample, code: int, remark: str) -> list[Curve]:
    tp, fp = curve(sample, code)
    shown = along(tp / tp[-1], fp / fp[-1], _CURVE_POINTS)
    name = sample.classes.names[code]
    recall = np.append(0, tp[shown] / tp[-1])
    fallout = np.append(0, fp[shown] / fp[-1])
    precision = precisions(tp, fp)[shown]
    return [
        curve_of("roc", name, fallout, recall, remark),
        curve_of("precision-recall", name, recall, np.append(precision[0], precision), remark),
    ]
