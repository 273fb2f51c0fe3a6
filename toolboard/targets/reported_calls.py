"""The calls that a user's function or service says that it made, so that routes and policies can be checked."""

import json
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_openai_messages

from toolboard.records import PlayedCall
from toolboard.text import excerpt

_CALL_BLOCKS = ("tool_use", "function_call", "tool_call")


def reported_calls(outputs: dict[Any, Any]) -> list[list[PlayedCall]]:
    """For each reply that had any: from `intermediate_steps`, from `tool_calls`, or from its newest messages.

    Raises `ValueError` for one that cannot be read, which must not pass for no call.
    """
    if steps := _listed(outputs.get("intermediate_steps")):
        pairs = (each if isinstance(each, tuple | list) and len(each) == 2 else (each, None) for each in steps)
        return [[_call(_fields(action), {"content": result})] for action, result in pairs]
    given = [outputs] if outputs.get("tool_calls") else outputs.get("messages", outputs.get("output"))
    turns = [_message(each) for each in (given if isinstance(given, list) else [given])]
    turns = turns[max((at for at, turn in enumerate(turns, 1) if _is_the_user_s(turn)), default=0) :]
    parts = [part for turn in turns for part in (turn, *_blocks(turn))]
    results = {part[key]: part for part in parts for key in ("tool_call_id", "tool_use_id") if part.get(key)}
    replies = ([_call(call, results.get(call.get("id"), {})) for call in _calls_in(turn)] for turn in turns)
    return [calls for calls in replies if calls]


def _message(given: Any) -> dict[str, Any]:
    if isinstance(given, BaseMessage):
        return {**convert_to_openai_messages([given])[0], "is_error": getattr(given, "status", None) == "error"}
    return _fields(given) if isinstance(given, dict) or hasattr(given, "model_dump") else {}


def _blocks(turn: dict[str, Any]) -> list[dict[str, Any]]:
    content = turn.get("content")
    return [each for each in content if isinstance(each, dict)] if isinstance(content, list) else []


def _is_the_user_s(turn: dict[str, Any]) -> bool:
    """Anthropic's API gives a tool's result the user's role."""
    is_result = any("tool_use_id" in block for block in _blocks(turn))
    return turn.get("role", turn.get("type")) in ("user", "human") and not is_result


def _calls_in(turn: dict[str, Any]) -> list[dict[str, Any]]:
    blocks = [part for part in (turn, *_blocks(turn)) if part.get("type") in _CALL_BLOCKS]
    return [_fields(call) for call in _listed(turn.get("tool_calls") or turn.get("function_call"))] or blocks


def _listed(value: Any) -> list[Any]:
    value = json.loads(value) if isinstance(value, str) and value.lstrip().startswith(("[", "{")) else value
    return list(value) if isinstance(value, list | tuple) else [value] if value else []


def _fields(given: Any) -> dict[str, Any]:
    """A bare name will do for a call."""
    if hasattr(given, "model_dump"):
        return dict(given.model_dump())
    return given if isinstance(given, dict) else getattr(given, "__dict__", {"name": given})


def _call(call: dict[str, Any], result: dict[str, Any]) -> PlayedCall:
    function = call["function"] if isinstance(call.get("function"), dict) else call
    name = next((function[key] for key in ("name", "tool", "tool_name", "function") if function.get(key)), None)
    if not isinstance(name, str) or "(" in name:
        raise ValueError(f"{excerpt(str(call))} names no tool")
    keys = ("arguments", "args", "input", "tool_input", "parameters")
    arguments: Any = next((function[key] for key in keys if function.get(key)), {})
    try:
        arguments = json.loads(arguments if isinstance(arguments, str) else json.dumps(arguments, default=str))
    except ValueError:
        arguments = {"input": arguments}
    return PlayedCall(
        name=name,
        arguments=arguments if isinstance(arguments, dict) else {"input": arguments},
        observation=str(result.get("content") or ""),
        ok=not result.get("is_error"),
    )
