"""What the reports are made from."""

from dataclasses import dataclass, field

from pytest_modelval.records.verdict import GateChange, Verdict


@dataclass(frozen=True)
class RunResults:
    """A run's verdicts and, if it was judged against a git revision, what has happened to the gates since."""

    verdicts: list[Verdict]
    revision: str | None = None
    gate_changes: list[GateChange] = field(default_factory=list)

    @property
    def changes_title(self) -> str:
        return f"Changes to the gates since {self.revision}"
