"""The `react` strategy: Thought, an Action as a JSON blob, Observation, until Final Answer."""

import json
from collections.abc import Sequence
from typing import Any

from toolboard.llm.chat import Message
from toolboard.llm.dialects.grammar import ANY, arguments_rule, without
from toolboard.records import Image, ToolSpec
from toolboard.records.images import with_images
from toolboard.targets.agent import AgentSession
from toolboard.targets.briefing import Example
from toolboard.targets.react_format import is_complete

FORMAT = """To use a tool, reply in this form, and wait for the Observation:
Thought: what to do next
Action: {"action": "tool name", "action_input": {"argument name": value}}

When you are done, reply in this form:
Thought: why you are done
Final Answer: the answer"""

SINGLE_TURN = "You have one reply. To make several calls, give the Action a JSON list of them."
TO_THE_USER = "The user sees only your Final Answer, and can reply. To ask them something, ask it there."
REMINDER = 'Reply with Action: {"action": ..., "action_input": {...}} or with Final Answer: ...'


def solve(session: AgentSession, asked: Sequence[Message]) -> str:
    briefing = session.briefing
    tools = session.toolbox.specs
    parts = [briefing.instructions, "Tools:\n" + "\n".join(map(_describe, tools)), FORMAT]
    if session.single_turn or session.has_user:
        parts.append(SINGLE_TURN if session.single_turn else TO_THE_USER)
    system = {"role": "system", "content": "\n\n".join(filter(None, parts))}
    opening = [
        system,
        *(turn for turn in asked if turn["role"] == "system"),
        *(turn for example in briefing.examples for turn in _turns(example)),
        *(_in_react_form(turn) for turn in asked if turn["role"] != "system"),
    ]
    messages = session.thread(opening, asked)
    messages[0] = system  # the tools may differ from the last turn's
    grammar = react_grammar(tools, session.single_turn) if session.entrant.constrained else None
    while True:
        reply = session.ask(messages, "react", stop=["\nObservation:"], is_complete=is_complete, grammar=grammar)
        if reply.final is not None:
            messages.append({"role": "assistant", "content": reply.text or "(empty)"})
            return reply.final
        calls = session.carry_out(reply)
        observation = calls[0].observation if calls else f"Error: {reply.error} {REMINDER}"
        # Generation stops at the blob's last brace, before the model can close a fence that it opened.
        text = reply.text + "\n```" * (reply.text.count("```") % 2)
        images = calls[0].images if calls else []
        messages += [{"role": "assistant", "content": text or "(empty)"}, _observation(observation, images)]


def react_grammar(tools: Sequence[ToolSpec], several: bool) -> str:
    labels = without(
        r"(?i:action|final[ _]answer)[ 0-9*]*:", r"""["'](action|action_input|arguments|parameters|args)["']"""
    )
    rules = [
        r'start: /\s{0,2}/ ("Thought:" THOUGHT "\n")? ("Action: " action | "Final Answer:" ANSWER)',
        rf"THOUGHT: /[^\n]+/{labels}",
        rf"ANSWER: / ?[^\s*]{ANY}/{without()}",
        "action: call" + (' | "[" call (", " call)* "]"' if several else ""),
        "call: " + " | ".join(f"tool_{index}" for index in range(len(tools))),
    ]
    for index, tool in enumerate(tools):
        opening = json.dumps(f'{{"action": {json.dumps(tool.name)}, "action_input": ')
        rules += [f'tool_{index}: {opening} arguments_{index} "}}"', f"arguments_{index}: {arguments_rule(tool)}"]
    return "\n".join(rules)


def _turns(example: Example) -> list[Message]:
    thoughts = iter(example.all_thoughts)
    turns = [_with_a_thought(turn, next(thoughts) if turn["role"] == "assistant" else "") for turn in example.asked]
    for call in example.calls:
        blob = json.dumps({"action": call.name, "action_input": call.arguments}, ensure_ascii=False)
        thought = next(thoughts) or f"I need {call.name}."
        turns += [
            {"role": "assistant", "content": f"Thought: {thought}\nAction: {blob}"},
            _observation(call.observation, call.images),
        ]
    thought = next(thoughts) or "I am done."
    return [*turns, {"role": "assistant", "content": f"Thought: {thought}\nFinal Answer: {example.answer}"}]


def _with_a_thought(turn: Message, thought: str) -> Message:
    """Were "I am done" the only thought in the examples, a small model would begin with it."""
    written = _in_react_form({**turn, "content": thought} if thought and turn.get("tool_calls") else turn)
    if turn["role"] != "assistant" or written["content"].startswith("Thought:"):
        return written
    calls = turn.get("tool_calls")
    thought = thought or (f"I need {calls[0]['function']['name']}." if calls else "I must reply to the user.")
    return {**written, "content": f"Thought: {thought}\n{written['content']}"}


def _in_react_form(turn: Message) -> Message:
    """A turn of a case's own history, as if it had been played in this strategy."""
    if turn["role"] != "assistant":
        return _observation(turn["content"], turn.get("images", ())) if turn["role"] == "tool" else turn
    functions = [call["function"] for call in turn.get("tool_calls", ())]
    blobs = [{"action": each["name"], "action_input": each["arguments"]} for each in functions]
    if not blobs:
        return {"role": "assistant", "content": f"Final Answer: {turn['content']}"}
    action = json.dumps(blobs if len(blobs) > 1 else blobs[0], ensure_ascii=False)
    thought = f"Thought: {turn['content']}\n" if turn["content"] else ""
    return {"role": "assistant", "content": f"{thought}Action: {action}"}


def _observation(text: str, images: Sequence[Image] = ()) -> Message:
    return with_images({"role": "user", "content": f"Observation: {text}"}, images)


def _describe(tool: ToolSpec) -> str:
    """A signature, which costs far fewer tokens than a JSON Schema. Whatever it cannot say stays as JSON."""
    required = tool.parameters.get("required", ())
    arguments = [
        f"{name}{'' if name in required else '?'}: {_type(schema)}" for name, schema in tool.properties.items()
    ]
    return f"{tool.name}({', '.join(arguments)}): {' '.join(tool.description.split())}"


def _type(schema: dict[str, Any]) -> str:
    return str(schema["type"]) if schema.keys() == {"type"} else json.dumps(schema, ensure_ascii=False)
