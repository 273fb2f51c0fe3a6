"""Finds out what a chat template drops or rejects, and rewrites conversations so that nothing is lost.

A part reaches the prompt if making that part longer makes the prompt longer. That needs only the prompt's size,
so the same probe serves a local template and a server.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from toolboard.llm.chat import Message, call_messages
from toolboard.llm.vision.parts import in_parts, joined, tool_images_as_user
from toolboard.records import ToolCall, ToolSpec

Measure = Callable[[list[Message], Sequence[ToolSpec]], int | None]
"""The size of the prompt, or None if the conversation is rejected."""

PROBE_TOOL = "look_up"
PROBE_QUESTION = "Where is the parcel?"
_SHORT, _LONG = "one", "one two three four five six seven eight nine ten eleven twelve"
_NOTES = {
    "fold_system": "drops or rejects a system turn, so that text opens the first user turn",
    "describe_tools": "offers no tools that can be used, so the system turn describes them",
    "calls_as_text": "cannot carry past calls, so they are written into its turns as text",
    "results_as_user": "cannot carry tool results, so they are sent as user turns",
    "arguments_as_json": "takes arguments only as JSON text, so they are encoded",
    "split_parallel": "takes one call a turn, so parallel calls become separate turns",
}


@dataclass(frozen=True)
class Adaptations:
    fold_system: bool = False
    describe_tools: bool = False
    calls_as_text: bool = False
    results_as_user: bool = False
    arguments_as_json: bool = False
    split_parallel: bool = False
    images_as_user: bool = False
    """A tool's images follow its result, in a user turn."""

    def notes(self) -> list[str]:
        return [f"The chat template {note}." for name, note in _NOTES.items() if getattr(self, name)]

    def apply(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> tuple[list[Message], Sequence[ToolSpec]]:
        turns = _split_parallel(messages) if self.split_parallel else list(messages)
        if self.images_as_user and not self.results_as_user:
            turns = tool_images_as_user(turns)
        if self.describe_tools and tools:
            system = [turn for turn in turns if turn["role"] == "system"]
            others = [turn for turn in turns if turn["role"] != "system"]
            turns, tools = [*system, {"role": "system", "content": _describe(tools)}, *others], ()
        return _merge_neighbours([in_parts(self._rewrite(turn)) for turn in turns]), tools

    def _rewrite(self, turn: Message) -> Message:
        if turn["role"] == "system" and self.fold_system:
            return {**turn, "role": "user"}
        if turn["role"] == "tool" and self.results_as_user:
            text = f"<tool_response>{turn['content']}</tool_response>"
            return {"role": "user", "content": text, "images": turn.get("images")}
        if turn.get("tool_calls") and self.calls_as_text:
            calls = _json([call["function"] for call in turn["tool_calls"]])
            return {"role": "assistant", "content": f"{turn['content']}\n<tool_call>{calls}</tool_call>".lstrip()}
        return encode_arguments(turn) if self.arguments_as_json else turn


PLAIN_TEXT_TOOLS = {"describe_tools": True, "calls_as_text": True, "results_as_user": True}


def probe(measure: Measure, uses_tools: bool) -> Adaptations:
    def reaches(part: str, adaptations: Adaptations, parallel: bool = False) -> bool:
        sizes = [
            measure(*adaptations.apply(*probe_conversation({part: text}, part != "system", parallel)))
            for text in (_SHORT, _LONG)
        ]
        return sizes[0] is not None and sizes[1] is not None and sizes[1] > sizes[0]

    found = Adaptations(fold_system=not reaches("system", Adaptations()))
    if not uses_tools:
        return found
    as_text = replace(found, calls_as_text=True, results_as_user=True)
    if not reaches("tool", as_text):
        return replace(found, **PLAIN_TEXT_TOOLS)
    for candidate in (found, replace(found, arguments_as_json=True)):
        if reaches("argument", candidate) and reaches("result", candidate):
            both = reaches("argument", candidate, parallel=True) and reaches("result", candidate, parallel=True)
            return replace(candidate, split_parallel=not both)
    return as_text


def probe_conversation(
    texts: dict[str, str], with_tools: bool, parallel: bool = False
) -> tuple[list[Message], list[ToolSpec]]:
    """A conversation with the given texts in its parts: system, tool, argument, result."""
    messages = [
        {"role": "system", "content": texts.get("system", "Be brief.")},
        {"role": "user", "content": PROBE_QUESTION},
    ]
    if not with_tools:
        return messages, []
    parameters = {"type": "object", "properties": {"key": {"type": "string", "description": "A key."}}}
    tool = ToolSpec(name=PROBE_TOOL, description=texts.get("tool", "Looks up."), parameters=parameters)
    first = (ToolCall(name=PROBE_TOOL, arguments={"key": "first"}), "first")
    last = (ToolCall(name=PROBE_TOOL, arguments={"key": texts.get("argument", "last")}), texts.get("result", "last"))
    return [*messages, *call_messages("", [first, last] if parallel else [last], len(messages))], [tool]


def encode_arguments(turn: Message) -> Message:
    if not turn.get("tool_calls") or isinstance(turn["tool_calls"][0]["function"]["arguments"], str):
        return turn
    calls = [
        {**call, "function": {**call["function"], "arguments": _json(call["function"]["arguments"])}}
        for call in turn["tool_calls"]
    ]
    return {**turn, "tool_calls": calls}


def _describe(tools: Sequence[ToolSpec]) -> str:
    listing = "\n".join(_json(tool.model_dump()) for tool in tools)
    return (
        f"You can call these tools:\n<tools>\n{listing}\n</tools>\n\n"
        "To call tools, reply in exactly this form, and wait for the results:\n"
        '<tool_call>[{"name": "tool name", "arguments": {"argument name": "value"}}]</tool_call>\n'
        "To give your final answer, reply in plain text."
    )


def _split_parallel(messages: Sequence[Message]) -> list[Message]:
    calls = {call["id"]: call for turn in messages for call in turn.get("tool_calls", ())}
    turns, text = [], ""
    for turn in messages:
        if turn.get("tool_calls"):
            text = turn["content"]
            continue
        if turn["role"] == "tool" and turn["tool_call_id"] in calls:
            turns.append({"role": "assistant", "content": text, "tool_calls": [calls[turn["tool_call_id"]]]})
            text = ""
        turns.append(turn)
    return turns


def _merge_neighbours(turns: list[Message]) -> list[Message]:
    """Many templates insist that roles alternate."""
    merged: list[Message] = []
    for turn in turns:
        if merged and turn["role"] == merged[-1]["role"] and turn["role"] in ("system", "user"):
            turn = {"role": turn["role"], "content": joined(merged.pop(), turn)}
        merged.append(turn)
    return merged


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
