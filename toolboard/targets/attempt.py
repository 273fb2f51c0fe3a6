"""One episode while it runs. Every strategy asks the model and calls tools through this, under its limits."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Any

from toolboard.errors import Cancelled, ToolboardError
from toolboard.llm.chat import Channel, ChatModel, Message, Request
from toolboard.records import Case, Entrant, Outcome, Passage, PlayedCall, Step, ToolCall, fingerprint
from toolboard.targets.replies import Form, Reply, read_reply
from toolboard.tasks.toolbox import Toolbox


class Ended(BaseException):
    """A limit was reached. Not an `Exception`, so that an agent's own error handling cannot swallow it."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome: Outcome = outcome


@dataclass(frozen=True)
class Watcher:
    on_text: Callable[[Channel, str], None] = lambda channel, piece: None
    on_steps: Callable[[list[Step]], None] = lambda steps: None
    on_context: Callable[[list[Passage]], None] = lambda passages: None


def step_limit(entrant: Entrant, case: Case) -> int:
    """Room for the reference solution, the answer and a few mistakes."""
    if case.expected_steps is None:
        return entrant.max_steps or 10
    return entrant.max_steps or len(case.expected_steps) * 3 // 2 + 4


@dataclass
class Attempt:
    model: ChatModel
    entrant: Entrant
    case: Case
    toolbox: Toolbox
    seed: str
    cancel: Event
    watcher: Watcher
    steps: list[Step] = field(default_factory=list)
    fault: ToolboardError | None = None
    """Kept as well as raised, in case a user's agent catches it."""
    _prompt: str = ""

    @property
    def single_turn(self) -> bool:
        return self.case.tools is not None

    def ask(self, messages: Sequence[Message], form: Form, **options: Any) -> Reply:
        """Makes one step. `options` are those of a `Request`."""
        if self.cancel.is_set():
            raise Cancelled
        if self.single_turn and self.steps:
            raise Ended("gave_up" if self.steps[0].fault else "answered")
        if len(self.steps) >= step_limit(self.entrant, self.case):
            raise Ended("step_limit")
        request = Request(
            messages=list(messages),
            max_tokens=self.entrant.max_tokens,
            thinking=self.entrant.thinking,
            temperature=self.entrant.temperature,
            seed=int(fingerprint([self.seed, len(self.steps)]), 16),
            on_text=self.watcher.on_text,
            cancel=self.cancel,
            **options,
        )
        started = time.perf_counter()
        completion = self._guard(lambda: self.model.chat(request))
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
                prompt_tokens=completion.prompt_tokens,
                cached_tokens=completion.cached_tokens,
                completion_tokens=completion.completion_tokens,
                reasoning_tokens=completion.reasoning_tokens,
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
        return self._add(self._guard(lambda: self.toolbox.call(call)))

    def reject(self, call: ToolCall, error: str) -> PlayedCall:
        return self._add(PlayedCall(name=call.name, arguments=call.arguments, observation=f"Error: {error}", ok=False))

    def carry_out(self, reply: Reply) -> list[PlayedCall]:
        """Runs a reply's calls in order. If one of them is faulty, none runs."""
        if reply.error is None:
            return [self.call(call) for call in reply.calls]
        return [self.reject(each.call, each.error or "Not run, as another call was faulty.") for each in reply.bindings]

    def amend(self, **changes: Any) -> None:
        """Changes the latest step. An agent that calls a tool before it asks the model gets an empty step."""
        self.steps[-1:] = [(self.steps[-1] if self.steps else Step(text="")).model_copy(update=changes)]
        self.watcher.on_steps(list(self.steps))

    def _add(self, call: PlayedCall) -> PlayedCall:
        self.amend(calls=[*(self.steps[-1].calls if self.steps else ()), call])
        return call

    def _guard(self, work: Callable[[], Any]) -> Any:
        try:
            return work()
        except ToolboardError as error:
            self.fault = error
            raise
