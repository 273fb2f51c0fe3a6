"""The calls that a user's function or service says that it made, so that routes and policies can be checked."""

import json
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_openai_messages

from toolboard.records import PlayedCall


def reported_calls(outputs: dict[Any, Any]) -> list[list[PlayedCall]]:
    """For each reply that had any: from `tool_calls`, from `intermediate_steps`, or from its newest messages."""
    if isinstance(steps := outputs.get("intermediate_steps"), list):
        pairs = [each for each in steps if isinstance(each, tuple | list) and hasattr(each[0], "tool")]
        if pairs:
            return [[_call({"name": action.tool, "args": action.tool_input}, result)] for action, result in pairs]
    given = [outputs] if outputs.get("tool_calls") else outputs.get("messages", outputs.get("output"))
    messages = [
        convert_to_openai_messages(each) if isinstance(each, BaseMessage) else each
        for each in (given if isinstance(given, list) else [given])
    ]
    turns: list[Any] = [each for each in messages if isinstance(each, dict)]
    turns = turns[max((at for at, turn in enumerate(turns, 1) if turn.get("role") == "user"), default=0) :]
    results = {turn["tool_call_id"]: turn.get("content") for turn in turns if turn.get("tool_call_id")}
    listed = [turn["tool_calls"] for turn in turns if isinstance(turn.get("tool_calls"), list) and turn["tool_calls"]]
    return [[_call(call, results.get(call.get("id"))) for call in map(_as_dict, calls)] for calls in listed]


def _as_dict(call: Any) -> dict[str, Any]:
    """A bare name will do."""
    if hasattr(call, "model_dump"):
        return dict(call.model_dump())
    return call if isinstance(call, dict) else {"name": call}


def _call(call: dict[str, Any], result: Any) -> PlayedCall:
    function = call["function"] if isinstance(call.get("function"), dict) else call
    arguments: Any = next((function[key] for key in ("arguments", "args", "input") if function.get(key)), {})
    try:
        arguments = json.loads(arguments if isinstance(arguments, str) else json.dumps(arguments, default=str))
    except ValueError:
        arguments = {"input": arguments}
    return PlayedCall(
        name=str(function.get("name") or function.get("tool")),
        arguments=arguments if isinstance(arguments, dict) else {"input": arguments},
        observation="" if result is None else str(result),
    )
