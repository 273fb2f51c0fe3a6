"""A model under a strategy, as a target."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from toolboard.errors import Cancelled, ToolboardError
from toolboard.llm.chat import ChatModel, Completion, Message, ModelInfo, Request, check_sight
from toolboard.llm.vision.viewing import Blind, Viewing
from toolboard.records import Case, Entrant, PlayedCall, Step, ToolCall, fingerprint
from toolboard.targets.briefing import Briefing
from toolboard.targets.replies import Form, Reply, read_reply
from toolboard.targets.session import Ended, Session, Stage


def step_limit(entrant: Entrant, case: Case) -> int:
    """For one turn: room for the reference solution, the answer and a few mistakes."""
    if case.expected_steps is None:
        return entrant.max_steps or 10
    return entrant.max_steps or len(case.expected_steps) * 3 // 2 + 4


def counts_of(completion: Completion) -> dict[str, Any]:
    """As fields of a step."""
    names = ("prompt_tokens", "cached_tokens", "completion_tokens", "reasoning_tokens", "passes", "drafted")
    return {name: getattr(completion, name) for name in names}


Strategy = Callable[["AgentSession", Sequence[Message]], str]


@dataclass(frozen=True)
class Agent:
    model: ChatModel
    entrant: Entrant
    strategy: Strategy
    briefing: Briefing

    @property
    def info(self) -> ModelInfo:
        return self.model.info

    def open(self, stage: Stage) -> "AgentSession":
        return AgentSession(stage, self)

    def peak_memory(self) -> int | None:
        return self.model.peak_memory()


class AgentSession(Session):
    """Every strategy asks the model and calls tools through this, under the entrant's limits."""

    def __init__(self, stage: Stage, agent: Agent) -> None:
        super().__init__(stage)
        self.model, self.entrant, self._strategy = agent.model, agent.entrant, agent.strategy
        self.briefing = agent.briefing.for_case(stage.case)
        self.memory: dict[str, Any] = {}
        """What the strategy keeps from one turn to the next."""
        self._fault: ToolboardError | None = None
        """Kept as well as raised, in case a user's agent catches it."""
        self._prompt = ""

    def respond(self, messages: Sequence[Message]) -> str:
        try:
            answer = self._strategy(self, messages)
        except Ended:
            if not self._fault:
                raise
        if self._fault:
            raise self._fault
        return answer

    @property
    def single_turn(self) -> bool:
        return self.case.tools is not None

    def thread(self, opening: list[Message], asked: Sequence[Message]) -> list[Message]:
        """The list that a strategy adds its replies to. It lasts from turn to turn, so that no prompt is read twice."""
        messages: list[Message] = self.memory.setdefault("thread", [])
        messages += asked[-1:] if messages else opening
        return messages

    def ask(self, messages: Sequence[Message], form: Form, **options: Any) -> Reply:
        """Makes one step. `options` are those of a `Request`."""
        if self.cancel.is_set():
            raise Cancelled
        if self.single_turn and self.steps:
            raise Ended("gave_up" if self.steps[0].fault else "answered")
        if len(self.turn) >= step_limit(self.entrant, self.case):
            raise Ended("step_limit")
        request = Request(
            messages=list(messages),
            max_tokens=self.entrant.max_tokens,
            thinking=self.entrant.thinking,
            sampling=self.entrant.sampling,
            seed=int(fingerprint([self.seed, len(self.steps)]), 16),
            on_text=self.watcher.on_text,
            cancel=self.cancel,
            viewing=Viewing.of(self.entrant),
            **options,
        )
        self.watcher.on_request(request)
        started = time.perf_counter()
        completion = self.guard(lambda: self.model.chat(request))
        reply = read_reply(completion, request.tools or self.toolbox.specs, form, self.single_turn)
        if completion.finish == "context_full" and not completion.text:
            reply = Reply(reasoning=completion.reasoning)
        kept = len(os.path.commonprefix([self._prompt, completion.prompt]))  # noqa: RUF071  (text, not paths)
        self._prompt = completion.prompt
        self.steps.append(
            Step(
                text=completion.text,
                reasoning=reply.reasoning,
                thought=reply.thought,
                final=reply.final,
                fault=reply.fault,
                error=reply.error,
                repairs=reply.repairs,
                **counts_of(completion),
                seconds=round(time.perf_counter() - started, 3),
                prompt_kept=kept,
                prompt_added=completion.prompt[kept:],
            )
        )
        self.watcher.on_steps(list(self.steps))
        if completion.finish == "context_full" and not reply.calls:
            raise Ended("context_full")
        if reply.fault == "cut_off":
            raise Ended("cut_off")
        return reply

    def call(self, call: ToolCall) -> PlayedCall:
        played: PlayedCall = self.guard(lambda: self.toolbox.call(call))
        if played.images and self.toolbox.has_servers and not self.guard(self._can_see):
            # Whoever chose an MCP server for its text cannot stop it from adding an image.
            played = played.model_copy(update={"images": [], "is_unseen": True})
        return self.record(played)

    def reject(self, call: ToolCall, error: str) -> PlayedCall:
        return self.record(
            PlayedCall(name=call.name, arguments=call.arguments, observation=f"Error: {error}", ok=False)
        )

    def carry_out(self, reply: Reply) -> list[PlayedCall]:
        """Runs a reply's calls in order. If one of them is faulty, none runs."""
        if reply.error is None:
            return [self.call(call) for call in reply.calls]
        return [self.reject(each.call, each.error or "Not run, as another call was faulty.") for each in reply.bindings]

    def _can_see(self) -> bool:
        try:
            check_sight(self.model, Viewing())
        except Blind:
            return False
        return True

    def guard(self, work: Callable[[], Any]) -> Any:
        try:
            return work()
        except ToolboardError as error:
            self._fault = error
            raise
