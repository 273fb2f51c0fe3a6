"""Plays one case with one entrant, and returns the episode, not yet scored."""

import sys
import time
from dataclasses import dataclass, replace
from threading import Event

from toolboard.errors import describe
from toolboard.llm.chat import ChatModel
from toolboard.rag.retriever import Retriever
from toolboard.records import Case, Entrant, Episode, Outcome
from toolboard.targets import direct
from toolboard.targets.attempt import Attempt, Ended, Watcher
from toolboard.targets.briefing import Briefing
from toolboard.targets.passages import Reading, with_passages
from toolboard.targets.strategies import Solver, from_log
from toolboard.tasks.task import Task
from toolboard.tasks.toolbox import Toolbox


@dataclass(frozen=True)
class Player:
    model: ChatModel
    entrant: Entrant
    task: Task
    solve: Solver
    briefing: Briefing
    seed: int
    cancel: Event
    retriever: Retriever | None = None

    def play(self, case: Case, trial: int, watcher: Watcher) -> tuple[Episode, BaseException | None]:
        """The episode, and the fault that left it unscored, if any. Raises only `Cancelled`."""
        started, attempt, output, state, fault = time.time(), None, None, None, None
        outcome: Outcome = "answered"
        reading = self.retriever and Reading(self.retriever, case, watcher.on_context)
        try:
            task, asked = self.task, case
            if reading and self.retriever and self.retriever.settings.mode == "agentic":
                task = replace(task, tools=[reading.search], environment=None, max_observation=sys.maxsize)
            elif reading:
                asked = case.model_copy(
                    update={"question": with_passages(case.question, reading.retrieve(case.question))}
                )
            with Toolbox(task, case, self.cancel) as toolbox:
                seed = f"{self.seed}/{case.id}/{trial}"
                attempt = Attempt(self.model, self.entrant, asked, toolbox, seed, self.cancel, watcher)
                try:
                    strategy_matters = toolbox.specs or self.entrant.agent or self.solve is from_log
                    output = (self.solve if strategy_matters else direct.solve)(attempt, self.briefing)
                except Ended as ended:
                    outcome = ended.outcome
                if attempt.fault:
                    raise attempt.fault
                state = toolbox.read_state()
        except (Exception, SystemExit) as error:
            outcome, fault = "error", error
        episode = Episode(
            case_id=case.id,
            trial=trial,
            question=case.question,
            output=output,
            state=state,
            outcome=outcome,
            error=fault and describe(fault),
            context=reading.passages if reading else [],
            steps=attempt.steps if attempt else [],
            started=round(started, 3),
            seconds=round(time.time() - started, 3),
        )
        return episode, fault
