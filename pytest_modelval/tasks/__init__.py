"""What is predicted: one file for each task."""

from pytest_modelval.spec.tables import TaskName
from pytest_modelval.tasks.anomaly import Anomaly
from pytest_modelval.tasks.base import Task
from pytest_modelval.tasks.classification import Classification
from pytest_modelval.tasks.clustering import Clustering
from pytest_modelval.tasks.forecasting import Forecasting
from pytest_modelval.tasks.multilabel import Multilabel
from pytest_modelval.tasks.multioutput import Multioutput
from pytest_modelval.tasks.ranking import Ranking
from pytest_modelval.tasks.regression import Regression

_KINDS = Classification, Regression, Clustering, Multilabel, Multioutput, Ranking, Anomaly, Forecasting
TASKS: dict[TaskName, Task] = {kind.name: kind() for kind in _KINDS}
