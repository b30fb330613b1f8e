"""What is measured: one file for each family of metrics.

Each formula is written once, over weighted rows, and so serves a round, a slice and a jackknife block.
"""

from pytest_modelval.measures.balance import Balance
from pytest_modelval.measures.base import Measure, Question, Scorer
from pytest_modelval.measures.budgets import Budgets
from pytest_modelval.measures.clustering import AgreementWithLabels
from pytest_modelval.measures.columns import ColumnChecks
from pytest_modelval.measures.coverage import IntervalMetrics
from pytest_modelval.measures.criteria import InformationCriteria
from pytest_modelval.measures.custom import CustomMetrics
from pytest_modelval.measures.deviances import Deviances
from pytest_modelval.measures.drift_auc import DriftAuc
from pytest_modelval.measures.labels import LabelMetrics
from pytest_modelval.measures.memberships import CaseLikelihood
from pytest_modelval.measures.movement import Movement
from pytest_modelval.measures.multilabel import MultilabelMetrics
from pytest_modelval.measures.outputs import EachOutput
from pytest_modelval.measures.overlap import Overlap
from pytest_modelval.measures.parity import Parity
from pytest_modelval.measures.prediction_drift import PredictionDrift
from pytest_modelval.measures.probabilities import ProbabilityMetrics
from pytest_modelval.measures.queries import QueryMetrics
from pytest_modelval.measures.ranking import RankingMetrics
from pytest_modelval.measures.regression import ValueMetrics
from pytest_modelval.measures.risk import RiskMetrics
from pytest_modelval.measures.scaled_error import ScaledError
from pytest_modelval.measures.silhouette import Silhouette
from pytest_modelval.measures.size import Size
from pytest_modelval.measures.timings import Timings
from pytest_modelval.spec.catalogue import Metric
from pytest_modelval.spec.problems import GateError

MEASURES: list[Measure] = [
    LabelMetrics(),
    RankingMetrics(),
    ProbabilityMetrics(),
    RiskMetrics(),
    ValueMetrics(),
    Deviances(),
    Balance(),
    IntervalMetrics(),
    ScaledError(),
    QueryMetrics(),
    MultilabelMetrics(),
    EachOutput(lambda metric: measure_of(metric)),
    AgreementWithLabels(),
    Silhouette(),
    CaseLikelihood(),
    InformationCriteria(),
    Timings(),
    Budgets(),
    Parity(),
    Movement(),
    Size(),
    Overlap(),
    ColumnChecks(),
    DriftAuc(),
    PredictionDrift(),
]


def measure_of(metric: Metric) -> Measure:
    """Return the family that a metric belongs to."""
    return next((measure for measure in MEASURES if metric.name in measure.names), CustomMetrics())


def scorers_for(question: Question) -> list[Scorer]:
    """Return the scorers that answer a question, or raise if nothing can."""
    metric = question.metric
    task = question.task
    if not task.takes(metric):
        raise GateError(
            f"{metric.name} is a {metric.task} metric, but this is {task.name}",
            "Choose another metric, or set `task` on the model.",
        )
    measure = next((measure for measure in MEASURES if measure.takes_over(question)), None)
    if measure is None and metric.per_output and question.name.names_a_part:
        why = "your own metric is given them all" if question.data.target_parts else "there is one target"
        raise GateError(f"{question.name} is about one of several outputs, but {why}")
    return (measure or measure_of(metric)).scorers(question)
