"""Every built-in metric as plain data, so that a file is checked without importing a numerical library."""

from math import inf
from typing import Any, Literal

from msgspec import Struct

from pytest_modelval.spec.tables import CustomMetric, TaskName

AVERAGES = ("macro", "micro", "weighted", "samples")

Input = Literal[
    "labels", "ranking", "probabilities", "values", "clusters", "silhouettes", "memberships", "repeats",
    "rows", "whole fit", "clock", "counterpart", "model", "columns", "both sets", "expectations",
    "intervals", "history",
]  # fmt: skip


class Metric(Struct, frozen=True):
    """What the rest of the code may know about a metric, in place of its name."""

    name: str
    about: str
    task: TaskName | None
    needs: Input
    better: Literal["higher", "lower"] | None = "higher"
    low: float = 0.0
    high: float = 1.0
    per_class: bool = False
    argument: Literal["positive", "share", "whole", "quantile", "power", "name", "perturbation"] | None = None
    # For a proportion, the rows that it is a share of.
    share_of: Literal["all", "positives", "negatives", "selected", "rejected"] | None = None
    # A total over rows, which pooling must not multiply by the number of repeats.
    additive: bool = False
    has_interval: bool = True
    # What it is taken on: held-out rows, the model that a round has fitted, or one fit on all rows.
    scope: Literal["rows", "round", "whole fit"] = "rows"
    pools: bool = True  # rows that different fits have predicted can be scored together
    has_632: bool = False
    is_symmetric: bool = False  # it is the same for either of two classes
    high_with_two_classes: float | None = None
    reads_cutoff: bool = False
    bounds_repeats: bool = False  # of training rows among the scored ones
    needs_target: bool = True
    grows_with_rows: bool = False  # though it is no total of held-out rows
    is_timing: bool = False  # and so is never cached
    runs_alone: bool = False
    is_custom: bool = False
    per_column: bool = False
    compares_with_training: bool = False  # so random splits leave it nothing to find
    # Which verdicts a batch can be too small for. A plain share is a fact, until it is compared with training's.
    doubted: Literal["misses against train", "misses", "all"] | None = None

    @property
    def compares_models(self) -> bool:
        """Whether it sets each row's prediction beside another's, and so is scored once, on pooled rows."""
        return self.argument in ("name", "perturbation")

    @property
    def per_output(self) -> bool:
        """Whether it may be about one of several outputs."""
        return self.needs == "values"

    @property
    def checks_data(self) -> bool:
        """Whether it is about the rows alone, and so is judged whatever becomes of the model."""
        return self.needs == "columns"

    @property
    def takes_the_model(self) -> bool:
        """Whether it is about the model as its owner runs it, so that no shortcut may stand in."""
        return self.needs in ("clock", "model")

    @property
    def worse(self) -> int:
        """+1 if a higher score is worse, and otherwise -1."""
        return 1 if self.better == "lower" else -1

    @property
    def has_tail(self) -> bool:
        """Whether one row can make it worse without limit."""
        worst = self.high if self.better == "lower" else -self.low
        return worst == inf and self.needs in ("values", "probabilities", "history")

    @property
    def perfect(self) -> float | None:
        end = {"higher": self.high, "lower": self.low, None: inf}[self.better]
        return None if abs(end) == inf else end


def _family(task: TaskName | None, needs: Input, **entries: tuple[str, dict[str, Any]]) -> dict[str, Metric]:
    return {name: Metric(name, about, task, needs, **traits) for name, (about, traits) in entries.items()}


_LOWER: dict[str, Any] = {"better": "lower"}
_LOSS = _LOWER | {"high": inf}
_TOTAL: dict[str, Any] = {"high": inf, "additive": True}
_CLASS: dict[str, Any] = {"per_class": True}
_ANY_SIGN: dict[str, Any] = {"low": -inf, "high": inf}
_BALANCE = _ANY_SIGN | {"better": None}
_CRITERION = _ANY_SIGN | {"has_interval": False, "scope": "whole fit", "grows_with_rows": True}
_UNLABELLED: dict[str, Any] = {"needs_target": False}
_TIMING = _LOSS | _UNLABELLED | {"scope": "round", "is_timing": True}
_BUDGET = _LOSS | _UNLABELLED | {"scope": "whole fit", "has_interval": False}
_COMPARED = _UNLABELLED | {"argument": "name"}
_MOVED = _UNLABELLED | _CLASS | {"argument": "perturbation", "better": None, "share_of": "all"}
_OF_COLUMN = _LOWER | _UNLABELLED | {"per_column": True}
_DRIFT = _LOWER | _UNLABELLED | {"compares_with_training": True, "has_interval": False}
_PSI = _DRIFT | _LOSS | {"doubted": "misses"}
_PER_FIT: dict[str, Any] = {"pools": False}  # each fit numbers its clusters in its own way

METRICS: dict[str, Metric] = {
    **_family(
        "classification",
        "labels",
        accuracy=("Share of rows labelled rightly", {"share_of": "all", "has_632": True}),
        error_rate=("1 - accuracy", _LOWER | {"share_of": "all", "has_632": True}),
        hamming_loss=("Share of all labels that are wrong; with one a row, `error_rate`", _LOWER),
        errors=("Rows labelled wrongly", _LOWER | _TOTAL),
        balanced_accuracy=("Mean recall over the classes", {}),
        precision=("tp / (tp + fp)", _CLASS | {"share_of": "selected"}),
        recall=("tp / (tp + fn)", _CLASS | {"share_of": "positives"}),
        specificity=("tn / negatives", _CLASS | {"share_of": "negatives"}),
        fallout=("1 - specificity", _CLASS | _LOWER | {"share_of": "negatives"}),
        fdr=("1 - precision", _CLASS | _LOWER | {"share_of": "selected"}),
        npv=("tn / (tn + fn)", _CLASS | {"share_of": "rejected"}),
        jaccard=("tp / (tp + fp + fn)", _CLASS),
        f1=("Harmonic mean of precision and recall", _CLASS),
        fbeta=("F-score that weighs recall β times as much", _CLASS | {"argument": "positive"}),
        mcc=("Matthews correlation", {"low": -1.0}),
        kappa=("Cohen's kappa", {"low": -1.0}),
        selection_rate=("Share of rows given the class", _CLASS | {"better": None, "share_of": "all"}),
        tp=("True positives", _CLASS | _TOTAL),
        fp=("False positives", _CLASS | _LOWER | _TOTAL),
        tn=("True negatives", _CLASS | _TOTAL),
        fn=("False negatives", _CLASS | _LOWER | _TOTAL),
    ),
    **_family(
        "classification",
        "ranking",
        auc=("Area under the ROC curve, one class against the rest", _CLASS | {"is_symmetric": True}),
        average_precision=("Step-wise area under the precision-recall curve", _CLASS),
        recall_at_precision=("Best recall at this precision or more", _CLASS | {"argument": "share"}),
        precision_at_recall=("Best precision at this recall or more", _CLASS | {"argument": "share"}),
        recall_at_specificity=("Best recall at this specificity or more", _CLASS | {"argument": "share"}),
        gini=("2 `auc` - 1", _CLASS | {"is_symmetric": True, "low": -1.0}),
        ks=("Largest lead of the true positive rate over the false one", _CLASS | {"is_symmetric": True}),
        lift=(
            "The class's rate in this top share of rows, over its rate in all",
            _CLASS | {"argument": "share", "high": inf},
        ),
        top_k_accuracy=("Share with the true class in the top k", {"argument": "whole", "share_of": "all"}),
    ),
    **_family(
        "classification",
        "probabilities",
        log_loss=("Mean of -ln p", _LOSS),
        brier=(
            "Squared error of the probabilities; at most 1 with two classes",
            _LOWER | {"high": 2.0, "high_with_two_classes": 1.0},
        ),
        ece=("Calibration error over 10 equal-width bins", _LOWER),
        log_score=("Mean of ln p", {"low": -inf, "high": 0.0}),
        log_lift=("Mean ln of p over its class's share of the scored rows", _ANY_SIGN),
        probability_rmse=("Root mean of (1 - p)²", _LOWER),
        calibration_slope=("Of a logistic fit on the logit; 1 is calibrated", _CLASS | _BALANCE),
        calibration_intercept=("Likewise, with the slope held at 1; 0 is calibrated", _CLASS | _BALANCE),
        net_benefit=(
            "tp/n - fp/n × t/(1 - t), acting at a probability of t or more",
            _CLASS | {"argument": "quantile", "low": -inf},
        ),
        pass_rate=("Share whose top class is right with p above `cutoff`", {"share_of": "all", "reads_cutoff": True}),
    ),
    **_family(
        "regression",
        "values",
        mse=("Mean squared error", _LOSS | {"has_632": True}),
        rmse=("Root mean squared error", _LOSS),
        mae=("Mean absolute error", _LOSS),
        rss=("Residual sum of squares", _LOWER | _TOTAL),
        r2=("Coefficient of determination", {"low": -inf}),
        explained_variance=("1 - the errors' variance over the target's", {"low": -inf}),
        median_ae=("Median absolute error", _LOSS),
        max_error=("Largest absolute error", _LOSS | {"has_interval": False}),
        mape=("Mean absolute error relative to the target, as a fraction", _LOSS),
        pinball=("Quantile loss", _LOSS | {"argument": "share"}),
        rmsle=("Root mean squared error of ln(1 + value)", _LOSS),
        poisson_deviance=("Mean Poisson deviance", _LOSS),
        gamma_deviance=("Mean gamma deviance", _LOSS),
        tweedie_deviance=("Mean Tweedie deviance, with this power", _LOSS | {"argument": "power"}),
        wape=("Total absolute error over the total absolute target", _LOSS),
        smape=("Mean of twice the absolute error over the sum of both sizes", _LOWER | {"high": 2.0}),
        bias=("Mean of predicted - true", _BALANCE),
    ),
    **_family(
        "regression",
        "intervals",
        coverage=("Share of rows whose target lies within their interval, ends included", {"share_of": "all"}),
        interval_width=("Mean of upper - lower", _LOSS),
    ),
    **_family(
        "forecasting", "history", mase=("Mean of each error over its series' seasonal change in training", _LOSS)
    ),
    **_family(
        "ranking",
        "ranking",
        ndcg=("Discounted gain of a query's top k, over the best possible", {"argument": "whole"}),
        mrr=("1 over the rank of a query's first relevant row", {}),
        precision_at=("Relevant rows in a query's top k, over k", {"argument": "whole"}),
        recall_at=("Share of a query's relevant rows that are in its top k", {"argument": "whole"}),
    ),
    **_family(
        None,
        "expectations",
        observed_to_expected=(
            "Sum of the target over the sum of the values, or of the class's probabilities",
            _CLASS | {"better": None, "high": inf},
        ),
    ),
    **_family(
        "clustering",
        "clusters",
        rand=("Rand index", _PER_FIT),
        ari=("Adjusted Rand index", _PER_FIT | {"low": -1.0}),
        mutual_info=("Mutual information, in nats", _PER_FIT | {"high": inf}),
        nmi=("Mutual information over the mean entropy", _PER_FIT),
        ami=("Mutual information adjusted for chance", _PER_FIT | {"low": -1.0}),
    ),
    **_family("clustering", "silhouettes", silhouette=("Mean silhouette; needs no target", _PER_FIT | {"low": -1.0})),
    **_family(
        "clustering", "memberships", case_likelihood=("Mean probability of the best cluster; needs no target", {})
    ),
    **_family(
        None,
        "whole fit",
        log_likelihood=("Of one fit on all rows", _CRITERION),
        aic=("2k - 2 log_likelihood", _CRITERION | _LOWER),
        bic=("k ln n - 2 log_likelihood", _CRITERION | _LOWER),
    ),
    **_family(
        None,
        "clock",
        fit_time=("Seconds to fit, a round", _TIMING),
        score_time=("Seconds to predict, a round", _TIMING),
    ),
    **_family(
        None,
        "model",
        latency=(
            "Seconds to predict one row, at this quantile",
            _BUDGET | {"argument": "quantile", "is_timing": True, "runs_alone": True},
        ),
        model_size=("Bytes of the artifact, or of the fitted model pickled", _BUDGET),
    ),
    **_family(
        "classification",
        "counterpart",
        agreement=("Share of rows with the same label as under NAME", _COMPARED | {"share_of": "all"}),
    ),
    **_family(
        None,
        "counterpart",
        max_difference=(
            "Largest difference from NAME in a value, or in a class's probability",
            _COMPARED | _LOSS | {"has_interval": False},
        ),
        rises=("Share of changed rows whose value, or probability of the class, goes up under NAME", _MOVED),
        falls=("Share of changed rows whose value, or probability of the class, goes down under NAME", _MOVED),
    ),
    **_family(
        None,
        "columns",
        missing=("Share of missing cells", _OF_COLUMN | {"share_of": "all", "doubted": "misses against train"}),
        unseen=(
            "Share of rows with a category that training lacks, or a number outside its range",
            _OF_COLUMN | {"share_of": "all", "compares_with_training": True},
        ),
        psi=("Population stability index, against the training rows", _OF_COLUMN | _PSI),
        drift_auc=("How well a classifier tells scored rows from training rows", _DRIFT | {"doubted": "all"}),
    ),
    **_family(None, "both sets", prediction_psi=("`psi` of the model's output", _PSI | {"scope": "round"})),
    **_family(None, "rows", size=("Held-out rows", _TOTAL | _UNLABELLED | {"has_interval": False})),
    **_family(
        None,
        "repeats",
        overlap=(
            "Share of held-out rows whose features occur in training",
            _LOWER | _UNLABELLED | {"share_of": "all", "bounds_repeats": True},
        ),
    ),
}

ALIASES = {
    "sensitivity": "recall",
    "cross_entropy": "log_loss",
    "mad": "mae",
    "ppv": "precision",
    "auroc": "auc",
    "auprc": "average_precision",
    "roc_auc": "auc",
    "roc_auc_ovr": "auc_macro",
    "roc_auc_ovr_weighted": "auc_weighted",
    "matthews_corrcoef": "mcc",
    "cohen_kappa": "kappa",
    "zero_one_loss": "error_rate",
    "brier_score_loss": "brier",
    "mean_squared_error": "mse",
    "root_mean_squared_error": "rmse",
    "mean_absolute_error": "mae",
    "median_absolute_error": "median_ae",
    "mean_absolute_percentage_error": "mape",
    "mean_pinball_loss": "pinball",
    "root_mean_squared_log_error": "rmsle",
    "mean_poisson_deviance": "poisson_deviance",
    "mean_gamma_deviance": "gamma_deviance",
    "mean_tweedie_deviance": "tweedie_deviance",
    "v_measure": "nmi",
    "adjusted_rand": "ari",
    "normalized_mutual_info": "nmi",
    "adjusted_mutual_info": "ami",
}


def look_up(word: str) -> tuple[str, str | None] | None:
    """The built-in metric and the average that a word spells."""
    for spelling in (word, word.removesuffix("_score")):
        name = ALIASES.get(spelling, spelling)
        if name in METRICS:
            return name, None
        stem, _, average = name.rpartition("_")
        if average in AVERAGES and (found := look_up(stem)) and not found[1]:
            is_another_function = average == "samples" and not METRICS[found[0]].per_class  # silhouette_samples
            return None if is_another_function else (found[0], average)
    return None


def with_custom(custom: dict[str, CustomMetric]) -> dict[str, Metric]:
    """Return the catalogue with the user's own metrics added."""
    return METRICS | {
        name: Metric(
            name,
            entry.function,
            "regression" if entry.needs == "values" else "classification",
            entry.needs,
            entry.better,
            low=entry.range[0] if entry.range else -inf,
            high=entry.range[1] if entry.range else inf,
            is_custom=True,
        )
        for name, entry in custom.items()
    }
