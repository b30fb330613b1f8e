"""Spreads one model's search over the workers."""

import math

from pytest_modelval.jobs.dispatch import Dispatcher, Steps
from pytest_modelval.records.orders import Propose, SearchInTurn, SearchPlan, Trial, TryCandidates
from pytest_modelval.spec import space
from pytest_modelval.spec.tables import Params, Search

Trials = dict[int, list[Trial]]  # by round


class SearchFlow:
    """The order of one search's work."""

    def __init__(self, dispatcher: Dispatcher, model: str, search: Search, plan: SearchPlan, cores: int) -> None:
        self._dispatcher = dispatcher
        self._model = model
        self._search = search
        self._plan = plan
        self._cores = cores

    def trials(self, rounds: list[int], seed: int) -> Steps[Trials]:
        """Try every candidate inside each of some rounds."""
        if not rounds:
            return {}
        if self._search.strategy != "bayes":
            return (yield from self._try(dict.fromkeys(rounds, space.candidates(self._search, seed))))
        if len(rounds) < self._cores:
            return (yield from self._in_step(rounds))
        whole_searches = [SearchInTurn(self._model, number, self._plan.candidates) for number in rounds]
        found = yield from self._dispatcher.answers(list(map(self._dispatcher.item, whole_searches)))
        return dict(zip(rounds, found, strict=True))

    def _in_step(self, rounds: list[int]) -> Steps[Trials]:
        """Too few rounds to fill the cores, so each trial's inner splits are spread over them."""
        histories: Trials = {number: [] for number in rounds}
        for _ in range(self._plan.candidates):
            asking = [self._dispatcher.item(Propose(self._model, history)) for history in histories.values()]
            proposals = yield from self._dispatcher.answers(asking)
            proposed = {number: [params] for number, params in zip(rounds, proposals, strict=True)}
            for number, trials in (yield from self._try(proposed, pinned=True)).items():
                histories[number] += trials
        return histories

    def _try(self, candidates: dict[int, list[Params]], pinned: bool = False) -> Steps[Trials]:
        pieces = self._pieces(candidates)
        items = [
            self._dispatcher.item(order, lane=place if pinned else None) for place, (order, _) in enumerate(pieces)
        ]
        merged = {number: [Trial(params) for params in own] for number, own in candidates.items()}
        for (order, start), trials in zip(pieces, (yield from self._dispatcher.answers(items)), strict=True):
            for index, trial in enumerate(trials, start):
                so_far = merged[order.round][index]
                scores = so_far.scores + trial.scores
                merged[order.round][index] = Trial(
                    so_far.params, scores, so_far.error or trial.error, so_far.note or trial.note
                )
        return merged

    def _pieces(self, candidates: dict[int, list[Params]]) -> list[tuple[TryCandidates, int]]:
        """Each order, with the position of its first candidate."""
        shares = max(1, min(self._plan.inner_splits, math.ceil(8 * self._cores / len(candidates))))
        # Dividing a split's candidates means doing their shared work again, so do that only to fill the cores.
        wanted = self._cores * (1 if self._plan.shares_work else 4)
        divisions = math.ceil(wanted / (shares * len(candidates)))
        pieces = []
        for number, own in candidates.items():
            size = math.ceil(len(own) / divisions)
            for share in range(shares):
                for start in range(0, len(own), size):
                    pieces.append((TryCandidates(self._model, number, share, shares, own[start : start + size]), start))
        return pieces
