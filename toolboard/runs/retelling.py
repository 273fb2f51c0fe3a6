"""A stored episode as the conversation that a model with no worked examples would have had, had it done the same.

The stored replies go through the real player and the real strategy, so the prompt is the one that a student meets here.
No model is asked and no tool is called: observations, passages and the user's words come from the episode.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from threading import Event

from toolboard.llm.adaptation import Adaptations
from toolboard.llm.chat import Completion, Message, ModelInfo, Request, call_messages
from toolboard.llm.vision.parts import images_in, parts_of, with_images_as
from toolboard.rag.retriever import Retriever
from toolboard.records import Case, Entrant, Episode, Image, PlayedCall, Record, RunInfo, Step, ToolCall
from toolboard.records.prompts import PROMPT_REVISION
from toolboard.runs.player import Player
from toolboard.targets.agent import Agent, AgentSession
from toolboard.targets.briefing import brief
from toolboard.targets.session import Stage, Watcher
from toolboard.targets.strategies import strategy_of
from toolboard.tasks.mcp.servers import servers_of
from toolboard.tasks.task import Task
from toolboard.tasks.toolbox import tools_of

NOT_RETOLD = "their replies cannot be written as a clean conversation"
_INFO = ModelInfo("stored replies", "log", "none", concurrency=1)


class Conversation(Record):
    messages: list[Message]
    tools: list[Message]
    """Empty where the prompt itself lists them."""
    images: list[Image] = []
    """One for each part of the messages that is `{"type": "image"}`. With any, every content is a list of parts."""


class Unfit(Exception):
    """Its text says why such episodes cannot be retold."""


class Reteller:
    """A target that gives one run's stored replies. It retells one episode at a time."""

    info = _INFO

    def __init__(self, task: Task, run: RunInfo) -> None:
        is_ours = not (run.entrant.target or run.is_log)
        self.strategy = "react" if is_ours and run.entrant.strategy == "react" else "native"
        self._entrant = Entrant(
            model=_INFO.name,
            system_prompt=run.entrant.system_prompt,
            shots=0,
            max_steps=run.entrant.max_steps if is_ours else None,
            prompt_revision=PROMPT_REVISION,
        )
        self._solve = strategy_of(run.settings.model_copy(update={"strategy": self.strategy}))
        self._briefing, self._variant = brief(task, self._entrant, run.variant, Event()), run.variant
        # Otherwise every episode would start its own servers.
        self._task = replace(task, tools=tools_of(task), environment=None) if servers_of(task) else task
        self._script = _Script([])

    def retell(self, case: Case, episode: Episode) -> Conversation:
        """Replies that could not be used are dropped, with the errors that they drew. Raises `Unfit`."""
        said = [step.user for step in episode.steps if step.user is not None]
        if said and self._variant and self._variant.mode not in ("agentic", "closed-book", "long-context"):
            raise Unfit("it is not stored which passages came with which turn")
        steps = [step for step in episode.steps if not step.fault]
        self._script = script = _Script(steps[:1] if case.tools is not None else steps)
        task = replace(self._task, user=(lambda case, messages: None) if episode.has_user else None)
        retriever = Retriever(self._variant, lambda question: episode.context, []) if self._variant else None
        player = Player(self, task, 0, Event(), retriever)
        again, _ = player.play(case.model_copy(update={"turns": said}), 0, Watcher())
        if again.outcome != "answered" or not script.steps or _deeds(again.steps) != _deeds(script.steps):
            raise Unfit(NOT_RETOLD)
        first, last = script.requests[0], script.requests[-1]
        if any((each.tools, each.messages[0]) != (first.tools, first.messages[0]) for each in script.requests):
            raise Unfit("their tools changed during the conversation")
        # Trainers look for images in the user's turns only.
        messages, tools = Adaptations(images_as_user=True).apply([*last.messages, script.last_reply()], last.tools)
        if images := images_in(messages):
            in_parts = ({**turn, "content": parts_of(turn)} for turn in messages)
            messages = [with_images_as(lambda image: {"type": "image"}, turn) for turn in in_parts]
        return Conversation(messages=messages, tools=[tool.as_function() for tool in tools], images=images)

    def open(self, stage: Stage) -> AgentSession:
        self._script.is_react = self.strategy == "react" and bool(stage.toolbox.specs)
        agent = Agent(self._script, self._entrant, self._solve, self._briefing)
        return _Session(stage, agent, [call for step in self._script.steps for call in step.calls])

    def peak_memory(self) -> None:
        return None


class _Session(AgentSession):
    def __init__(self, stage: Stage, agent: Agent, played: Sequence[PlayedCall]) -> None:
        super().__init__(stage, agent)
        self._played = iter(played)

    def call(self, call: ToolCall) -> PlayedCall:
        stored = next(self._played)
        return self.record(stored.model_copy(update={"name": call.name, "arguments": call.arguments}))


class _Script:
    """A model that gives stored replies in the form that was asked for, whatever repairs they needed."""

    info = _INFO

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps, self.is_react = steps, False
        self.requests: list[Request] = []

    def chat(self, request: Request) -> Completion:
        step = self.steps[len(self.requests)]
        self.requests.append(request)
        if self.is_react:
            return Completion(_in_react_form(step))
        calls = [(call.name, call.arguments) for call in step.calls]
        return Completion(step.thought if calls else step.final or "", calls=calls)

    def last_reply(self) -> Message:
        step = self.steps[-1]
        if step.calls and not self.is_react:
            return call_messages(step.thought, [(call, "") for call in step.calls], len(self.requests[-1].messages))[0]
        return {"role": "assistant", "content": _in_react_form(step) if self.is_react else step.final}

    def prepare(self, uses_tools: bool) -> list[str]:
        return []

    def peak_memory(self) -> None:
        return None

    def close(self) -> None:
        pass


def _in_react_form(step: Step) -> str:
    thought = f"Thought: {step.thought}\n" if step.thought else ""
    blobs = [{"action": call.name, "action_input": call.arguments} for call in step.calls]
    if not blobs:
        return f"{thought}Final Answer: {step.final}"
    return f"{thought}Action: {json.dumps(blobs if len(blobs) > 1 else blobs[0], ensure_ascii=False)}"


def _deeds(steps: Sequence[Step]) -> list[object]:
    """What a grader sees of each."""
    return [[(call.name, call.arguments) for call in step.calls] or step.final for step in steps]
