"""Chooses one winner on the development cases.

Candidates are screened on the same few cases in three waves: large changes to the baseline, small changes to the
leader, and the small changes that helped, together. Then the better half plays more cases, until one is left.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from statistics import fmean

from toolboard.errors import InputError
from toolboard.planning.plan import Plan
from toolboard.records import Case
from toolboard.tuning.candidates import BASELINE, MOST_CANDIDATES, Candidate, forms, refinements
from toolboard.tuning.examples import from_episodes, from_keys
from toolboard.tuning.trials import Trials

_FOR_SCREENING = 0.55
_FOR_REWRITING = 0.35
_FEWEST_CASES = 5
_USUAL_CASES = 10
"""To screen on. With fewer, the ranking is mostly chance, so a small budget tries fewer candidates instead."""
_FEWEST_CANDIDATES = 4


class Search:
    def __init__(self, trials: Trials) -> None:
        self._trials, self._plan, self._split = trials, trials.plan, trials.plan.split
        self._for_rewriting = int(trials.left * _FOR_REWRITING) if self._plan.reflector else 0
        plays = trials.left - self._for_rewriting
        screening = int(plays * _FOR_SCREENING)
        size = max(screening // MOST_CANDIDATES, min(_USUAL_CASES, max(screening // 7, _FEWEST_CASES)))
        self._screen = self._split.development[:size]
        if len(self._split.development) < 2 * size:  # there are few cases to halve on, so screening may take more
            screening = plays - len(self._split.lessons) - 2 * (len(self._split.development) - len(self._screen))
        self._room = min(max(screening // len(self._screen), _FEWEST_CANDIDATES), plays // len(self._screen))
        self._field: list[Candidate] = []
        self._tried: set[object] = set()

    def winner(self) -> Candidate:
        self._trials.stage = "Trying large changes"
        first = self._plan.first
        answered = from_keys(first, self._split.lessons, self._trials.folder.path) if self._split.seed is None else None
        self._enter(BASELINE, [BASELINE, *forms(first, answered)], max(self._room * 3 // 5, _FEWEST_CANDIDATES))
        self._refine(self._ranked(self._field, self._screen)[0], answered is not None)
        if self._plan.reflector:
            from toolboard.tuning.rewriting import rewritten

            self._trials.stage = "Rewriting the instructions"
            leader = self._ranked(self._field, self._screen)[0]
            self._field += rewritten(self._trials, leader, self._screen, self._for_rewriting)
        return self._halve()

    def _refine(self, leader: Candidate, has_keys: bool) -> None:
        self._trials.stage = "Trying small changes"
        plan, room = self._plan_of(leader), self._room - len(self._field)
        # With no calls and no passages to show, its own right answers would add nothing to the answer keys.
        own = self._own_examples(leader, plan) if room > 0 and (plan.has_tools or not has_keys) else None
        entered = self._enter(leader, refinements(plan, own), room - 1 if room > 2 else room)
        ranked = self._ranked([leader, *entered], self._screen)
        together = Candidate()
        for better in ranked[: ranked.index(leader)]:
            if not together.changes.keys() & entered[better].changes.keys():
                together = Candidate(
                    changes=together.changes | entered[better].changes, names=together.names | entered[better].names
                )
        self._enter(leader, [together], 1)

    def _own_examples(self, leader: Candidate, plan: Plan) -> Candidate | None:
        lessons = self._split.lessons
        is_affordable = self._trials.left - self._for_rewriting >= len(lessons) + len(self._screen)
        cannot_be_shown = plan.task.user or (plan.variant and (plan.has_tools or plan.variant.shows_pages))
        if cannot_be_shown or not is_affordable:
            return None
        scores = self._trials.play(leader, lessons)
        episodes = self._trials.episodes(leader, lessons)
        solved = [(case, episodes[case.id]) for case in lessons if scores.get(case.id, 0) >= 1]
        return from_episodes(plan, solved, self._trials.folder.path)

    def _enter(self, parent: Candidate, changes: Iterable[Candidate], most: int) -> dict[Candidate, Candidate]:
        """Screens the parent with each change, up to so many. Gives each new candidate, with its change."""
        entered = {}
        fresh = ((each, change) for change in changes if self._is_new(each := parent.plus(change, self._plan.baseline)))
        for candidate, change in itertools.islice(fresh, max(most, 0)):
            if self._trials.left - self._for_rewriting < len(self._screen):
                break
            self._trials.play(candidate, self._screen)
            if not self._trials.is_dropped(candidate):
                self._field.append(candidate)
                entered[candidate] = change
        return entered

    def _is_new(self, candidate: Candidate) -> bool:
        """Not if it is refused, as a grammar is for a server, or comes to the same as an earlier one."""
        try:
            plan = self._plan_of(candidate)
        except InputError:
            if candidate == BASELINE:
                raise
            return False
        identity = plan.describe().entrant.model_copy(update={"name": None}).id, plan.variant
        is_new = identity not in self._tried
        self._tried.add(identity)
        return is_new

    def _halve(self) -> Candidate:
        field, cases, development = self._field, self._screen, self._split.development
        while len(field := self._ranked(field, cases)[: math.ceil(len(field) / 2)]) > 1:
            self._trials.stage = f"Comparing the best {len(field)}"
            rounds = math.ceil(math.log2(len(field)))
            cases = development[: len(cases) + self._trials.left // rounds // len(field)]
            for candidate in field:
                self._trials.play(candidate, cases)
        return field[0]

    def _ranked(self, field: Sequence[Candidate], cases: Sequence[Case]) -> list[Candidate]:
        """By the mean lead over the others, case by case, so that an unscored case counts neither for nor against.

        Of equals, the one that was tried first comes first, and that is the baseline.
        """
        scores = {candidate: self._trials.scores(candidate, cases) for candidate in field}
        given = {case.id: [each[case.id] for each in scores.values() if case.id in each] for case in cases}

        def lead(candidate: Candidate) -> float:
            leads = [score - fmean(given[case]) for case, score in scores[candidate].items()]
            return round(fmean(leads), 9) if leads else -math.inf

        return sorted(field, key=lambda candidate: (-lead(candidate), self._field.index(candidate)))

    def _plan_of(self, candidate: Candidate) -> Plan:
        return self._plan.plan(candidate.changes, self._split.development, "development")
