"""Plays one case with one entrant, and returns the episode, not yet scored."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event

from toolboard.agents import native, react
from toolboard.agents.attempt import Attempt, Ended, Watcher
from toolboard.agents.briefing import Briefing
from toolboard.errors import describe
from toolboard.llm.chat import ChatModel
from toolboard.records import Case, Entrant, Episode, Outcome
from toolboard.tasks.task import Task
from toolboard.tasks.toolbox import Toolbox

Solver = Callable[[Attempt, Briefing], str]
SOLVERS: dict[str, Solver] = {"react": react.solve, "native": native.solve}


@dataclass(frozen=True)
class Player:
    model: ChatModel
    entrant: Entrant
    task: Task
    solve: Solver
    briefing: Briefing
    seed: int
    cancel: Event

    def play(self, case: Case, trial: int, watcher: Watcher) -> tuple[Episode, Exception | None]:
        """The episode, and the fault that left it unscored, if any. Raises only `Cancelled`."""
        started, attempt, output, state, fault = time.time(), None, None, None, None
        outcome: Outcome = "answered"
        try:
            with Toolbox(self.task, case, self.cancel) as toolbox:
                seed = f"{self.seed}/{case.id}/{trial}"
                attempt = Attempt(self.model, self.entrant, case, toolbox, seed, self.cancel, watcher)
                try:
                    output = self.solve(attempt, self.briefing)
                except Ended as ended:
                    outcome = ended.outcome
                if attempt.fault:
                    raise attempt.fault
                state = toolbox.read_state()
        except Exception as error:
            outcome, fault = "error", error
        episode = Episode(
            case_id=case.id,
            trial=trial,
            question=case.question,
            output=output,
            state=state,
            outcome=outcome,
            error=fault and describe(fault),
            steps=attempt.steps if attempt else [],
            started=round(started, 3),
            seconds=round(time.time() - started, 3),
        )
        return episode, fault
