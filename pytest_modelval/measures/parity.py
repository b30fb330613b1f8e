"""How far a model's predictions are from another's, or from its own under a perturbation, row by row."""

from dataclasses import dataclass

import numpy as np

from pytest_modelval.measures.base import Measure, Question, Scorer
from pytest_modelval.measures.influence import MeanOf
from pytest_modelval.measures.sample import Sample
from pytest_modelval.records.numbers import formatter, number
from pytest_modelval.records.predictions import ANSWERS, Array, label_text, of_other
from pytest_modelval.records.summary import Exhibit
from pytest_modelval.spec.assertion import MeasureName
from pytest_modelval.spec.problems import GateError
from pytest_modelval.tasks.base import SHOWN_ROWS, Task, largest


class Parity(Measure):
    """Neither needs a target."""

    names = ("agreement", "max_difference")

    def scorers(self, question: Question) -> list[Scorer]:
        pair = pair_for(question.name, question.task)
        if question.metric.name == "max_difference":
            return [Scorer(question.metric, pair.largest_gap, frozenset({pair.fine}), exhibit=pair.widest_gaps)]
        share = MeanOf(pair.agrees)
        # The probabilities only order the rows that a failure lists, so a model may lack them.
        kinds = frozenset({"labels", pair.fine})
        return [Scorer(question.metric, share, kinds, influence=share.influence, exhibit=pair.disagreements)]


def pair_for(name: MeasureName, task: Task) -> Pair:
    """Return the two sets of predictions that a measure compares."""
    if task.numbers_its_answers:
        raise GateError("each model numbers its clusters in its own way, so two cannot be compared row by row")
    return Pair(name.counterpart or "", task.likelihood_output, name.perturbation is not None)


@dataclass(frozen=True)
class Pair:
    """A sample's own predictions, and those that lie beside them under another name."""

    other: str
    fine: str  # the kind of prediction that has magnitudes: values, or probabilities
    is_perturbed: bool

    @property
    def _sides(self) -> list[str]:
        return ["before", "after"] if self.is_perturbed else ["here", self.other]

    def are_both_in(self, sample: Sample, kind: str) -> bool:
        """Tell whether both sides have a kind of prediction."""
        return {kind, of_other(kind, self.other)} <= sample.predictions.outputs.keys()

    def agrees(self, sample: Sample) -> Array:
        return sample.unweighted(("agrees", self.other), lambda: self._agrees(sample))

    def _agrees(self, sample: Sample) -> Array:
        codes = sample.output("labels")
        agrees = codes == sample.output(of_other("labels", self.other))
        if agrees.ndim == 2:
            return np.asarray(agrees.all(axis=1), float)
        strays = np.flatnonzero(agrees & (codes == len(sample.classes)))
        if len(strays):
            own, theirs = self._labels(sample, strays)
            agrees[strays] = own == theirs
        return np.asarray(agrees, float)

    def _labels(self, sample: Sample, positions: Array) -> list[Array]:
        outputs = sample.predictions.outputs
        sides = []
        for kind, answers in (("labels", ANSWERS), (of_other("labels", self.other), of_other(ANSWERS, self.other))):
            if outputs[kind].ndim == 2:
                names = np.array([*sample.classes.names, "(no label)"])
                sides.append(
                    np.array([", ".join(names[row > 0]) or "(none)" for row in outputs[kind][positions]], object)
                )
                continue
            given = outputs[answers][positions] if answers in outputs else None
            labels = sample.classes.as_given(outputs[kind][positions], given)
            sides.append(np.array(list(map(label_text, labels.tolist())), object))
        return sides

    def both(self, sample: Sample) -> tuple[Array, Array]:
        """Return each side's magnitudes, with a column for each class."""
        own, theirs = sample.output(self.fine), sample.output(of_other(self.fine, self.other))
        return own.reshape(len(own), -1), theirs.reshape(len(own), -1)

    def _gaps(self, sample: Sample) -> Array:
        def compute() -> Array:
            own, theirs = self.both(sample)
            return np.asarray(np.abs(np.subtract(own, theirs, dtype=float)).max(axis=1))

        return sample.unweighted(("gaps", self.other), compute)

    def largest_gap(self, sample: Sample) -> float:
        return float(sample.counted(self._gaps(sample)).max())

    def widest_gaps(self, sample: Sample) -> Exhibit | None:
        return self.listed(sample, self._gaps(sample), "moves most" if self.is_perturbed else "differs most")

    def listed(self, sample: Sample, gaps: Array, heading: str, code: int | None = None) -> Exhibit | None:
        """Return the rows with the largest gaps, in one class or in each row's widest."""
        own, theirs = self.both(sample)
        parts = sample.data.classes or sample.data.target_parts
        rows = []
        for at in _first_of_each_row(sample, np.flatnonzero(gaps), gaps):
            column = _widest_column(sample, np.abs(own[at] - theirs[at])) if code is None else code
            pair = float(own[at, column]), float(theirs[at, column])
            label = [parts.names[column]] if parts else []
            rows.append([_place(sample, at), *label, *map(formatter(*pair), pair), number(float(gaps[at]))])
        headings = [heading, *([parts.noun] if parts else []), *self._sides, "by"]
        return Exhibit(headings, rows) if rows else None

    def disagreements(self, sample: Sample) -> Exhibit | None:
        differing = np.flatnonzero(self.agrees(sample) == 0)
        has_gaps = self.are_both_in(sample, self.fine)
        shown = _first_of_each_row(sample, differing, self._gaps(sample) if has_gaps else np.zeros(len(sample)))
        columns = [[_place(sample, at) for at in shown], *self._labels(sample, shown)]
        count = len(np.unique(sample.predictions.rows[differing]))
        headings = [f"{'widest' if has_gaps else 'first'} of {count:,} that differ", *self._sides]
        if has_gaps:
            columns.append([number(float(gap)) for gap in self._gaps(sample)[shown]])
            headings.append("probability gap")
        return Exhibit(headings, list(map(list, zip(*columns, strict=True)))) if len(shown) else None


def _first_of_each_row(sample: Sample, positions: Array, gaps: Array) -> Array:
    """The few positions with the widest gaps. A row that several rounds have scored is listed once."""
    if sample.weights is not None:
        positions = positions[sample.weights[positions] > 0]
    rows = sample.predictions.rows[positions]
    if (rows[1:] > rows[:-1]).all():
        return positions[largest(gaps[positions])]
    widest_first = positions[np.argsort(-gaps[positions], kind="stable")]
    firsts = np.unique(sample.predictions.rows[widest_first], return_index=True)[1]
    return widest_first[np.sort(firsts)[:SHOWN_ROWS]]


def _widest_column(sample: Sample, gaps: Array) -> int:
    """Two classes differ alike, but for rounding, so the positive one is shown."""
    if len(gaps) == 2 and sample.data.target_parts is None:
        return 1 if sample.classes.positive is None else sample.classes.positive
    return int(gaps.argmax())


def _place(sample: Sample, position: int) -> str:
    return sample.data.table.origin.place(sample.predictions.rows[position])
