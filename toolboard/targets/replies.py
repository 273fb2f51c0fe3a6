"""A reply is calls, a final answer or an error: always exactly one of the three."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from toolboard.errors import InputError
from toolboard.llm.chat import Completion
from toolboard.llm.dialects.readers import WrittenCall
from toolboard.llm.dialects.reasoning import closing_tags, split_reasoning
from toolboard.llm.dialects.scanner import Unreadable, read_literal
from toolboard.llm.dialects.table import read_calls
from toolboard.llm.dialects.unknown_forms import holds_call, holds_call_markup
from toolboard.records import ReplyFault, ToolCall, ToolSpec
from toolboard.targets.binding import Binding, bind
from toolboard.targets.react_format import Action, read_action
from toolboard.tasks.environment import Tool, spec_of

READING_REVISION = 3
"""Raise this when any reply is read in a new way: that alters what is played, and not only how it is scored."""

Form = Literal["react", "native", "plain"]
"""`plain` looks for no calls: all the text after any reasoning is the answer."""

_UNKNOWN_FORM = "it holds a call in a form that is not known"


@dataclass(frozen=True)
class Reply:
    calls: list[ToolCall] = field(default_factory=list)
    final: str | None = None
    error: str | None = None
    # The rest is for Toolboard's own use.
    fault: ReplyFault | None = None
    bindings: list[Binding] = field(default_factory=list)
    """Every call that was attempted. If one is faulty, none is in `calls`."""
    thought: str = ""
    reasoning: str = ""
    repairs: list[str] = field(default_factory=list)
    text: str = ""
    """What goes into the history: no reasoning, and nothing after the action."""


def parse_reply(text: str, tools: Iterable[Tool | ToolSpec | dict[str, Any]] = (), strategy: str = "react") -> Reply:
    """Reads a model's reply as `react` or `native` does. No text makes it raise, and none is evaluated."""
    if strategy not in ("react", "native", "langchain"):
        raise InputError(f"There is no strategy called {strategy!r}; use react or native.")
    return read_reply(Completion(text), [spec_of(tool) for tool in tools], "react" if strategy == "react" else "native")


def answer_in(text: str) -> tuple[str, str | None]:
    """The reasoning and the answer in a text from elsewhere, such as a log. None if the reasoning never ends."""
    reasoning, answer = _split(Completion(text), (), "plain")
    return reasoning, None if answer is None else answer.strip()


def read_reply(completion: Completion, tools: Sequence[ToolSpec], form: Form, single_turn: bool = False) -> Reply:
    """`single_turn` is for cases whose first reply is graded: all its calls count, typed as they were written."""
    reasoning, text = _split(completion, tools, form)
    reply = Reply(reasoning=completion.reasoning or reasoning, text=(text or "").strip())
    cut_off = replace(reply, fault="cut_off", error="The reply was cut off by the token limit.")
    if text is None:
        return replace(cut_off, error="The reasoning was cut off before any reply.")
    try:
        action = _read(replace(completion, text=text), tools, form)
    except Unreadable as problem:
        unreadable = replace(reply, fault="unreadable_reply", error=f"The reply could not be read: {problem}.")
        return unreadable if completion.finish == "stop" else cut_off
    if completion.finish != "stop" and not action.closed:
        return cut_off

    calls = action.calls[:1] if form == "react" and not single_turn else action.calls
    bindings = [bind(call, tools, verbatim=single_turn) for call in calls]
    repairs = list(dict.fromkeys([*action.repairs, *(repair for each in bindings for repair in each.repairs)]))
    reply = replace(reply, thought=action.thought, bindings=bindings, repairs=repairs, text=text[: action.end].strip())
    if faulty := next((each for each in bindings if each.fault), None):
        return replace(reply, fault=faulty.fault, error=faulty.error)
    return replace(reply, calls=[each.call for each in bindings], final=action.final)


def _split(completion: Completion, tools: Sequence[ToolSpec], form: Form) -> tuple[str, str | None]:
    reasoning, text = split_reasoning(completion.text)
    if text and closing_tags(text) and not (reasoning or completion.reasoning or _tags_are_data(text, tools, form)):
        return split_reasoning(completion.text, opened_by_prompt=True)
    return reasoning, text


def _read(completion: Completion, tools: Sequence[ToolSpec], form: Form) -> Action:
    text = completion.text
    if completion.malformed:
        raise Unreadable("it holds a malformed call")
    if completion.calls and form != "plain":
        # A server's parser may take a call out of a ReAct reply too, and that is no fault of the model's.
        calls = [WrittenCall(name, _decoded(arguments)) for name, arguments in completion.calls]
        return Action(text.strip(), calls, end=len(text), closed=False)
    if not text.strip():
        raise Unreadable("it is empty")
    if form == "react":
        return _read_react(text, tools)
    if form == "native":
        if (reading := read_calls(text, [tool.name for tool in tools])).calls:
            return Action(reading.prose, reading.calls, repairs=reading.repairs, end=len(text), closed=False)
        if holds_call(text, tools):
            raise Unreadable(_UNKNOWN_FORM)
    return Action(final=text.strip(), end=len(text), closed=False)


def _read_react(text: str, tools: Sequence[ToolSpec]) -> Action:
    """A thought is free to quote calls, so only markup there keeps the answer from counting."""
    action = read_action(text)
    if action.final and (holds_call_markup(action.thought, tools) or holds_call(action.final, tools)):
        raise Unreadable(_UNKNOWN_FORM)
    return action


def _decoded(arguments: Any) -> Any:
    """Servers send arguments as JSON text."""
    return read_literal(arguments) if isinstance(arguments, str) and arguments.strip() else arguments


def _tags_are_data(text: str, tools: Sequence[ToolSpec], form: Form) -> bool:
    """Whether every tag that might end reasoning stands inside a string of a call."""
    try:
        action = _read(Completion(text), tools, form)
    except Unreadable:
        return False
    in_a_blob = action.final if action.closed and text[: action.end].endswith("}") else ""
    strings = json.dumps([[call.arguments, call.positional] for call in action.calls] + [in_a_blob])
    return closing_tags(strings) >= max(1, closing_tags(text[: action.end])) and not closing_tags(text[action.end :])
