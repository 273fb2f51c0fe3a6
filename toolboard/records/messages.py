"""Chat messages in OpenAI's form, brought into the one shape that templates and servers are given."""

import json
from typing import Any

_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant", "tool": "tool"}


def read_messages(given: Any) -> list[dict[str, Any]]:
    """Each has text as its `content`, and each call has an id, with an object as its arguments. Raises `ValueError`."""
    if not isinstance(given, list) or not all(isinstance(turn, dict) for turn in given):
        raise ValueError("messages must be a list of objects, each with a role and a content")
    messages: list[dict[str, Any]] = []
    unanswered: list[tuple[Any, dict[str, Any]]] = []
    for place, turn in enumerate(given):
        if (role := _ROLES.get(str(turn.get("role")))) is None:
            raise ValueError(f"a message's role is {turn.get('role')!r}; use system, user, assistant or tool")
        message: dict[str, Any] = {"role": role, "content": _text(turn.get("content"))}
        if role == "assistant" and turn.get("tool_calls"):
            # Mistral's templates accept only ids of nine letters and digits.
            calls = [_call(call, f"h{place:04d}{index:04d}") for index, call in enumerate(turn["tool_calls"])]
            unanswered = [(old.get("id"), new) for old, new in zip(turn["tool_calls"], calls, strict=True)]
            message["tool_calls"] = calls
        if role == "tool":
            if not unanswered:
                raise ValueError("a tool's message must follow the assistant's call")
            at = next((at for at, (old, _) in enumerate(unanswered) if old == turn.get("tool_call_id")), 0)
            _, call = unanswered.pop(at)
            message |= {"tool_call_id": call["id"], "name": call["function"]["name"]}
        messages.append(message)
    if not any(turn["role"] == "user" for turn in messages):
        raise ValueError("the messages have no turn of the user's")
    return messages


def _text(content: Any) -> str:
    if not isinstance(content, list):
        return "" if content is None else content if isinstance(content, str) else json.dumps(content)
    if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in content):
        raise ValueError("a message holds something other than text, such as an image")
    return "\n".join(part["text"] for part in content)


def _call(call: Any, call_id: str) -> dict[str, Any]:
    function = call.get("function", call) if isinstance(call, dict) else None
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise ValueError("a call in the messages has no name")
    arguments = function.get("arguments") or {}
    arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    if not isinstance(arguments, dict):
        raise ValueError(f"the arguments of {function['name']} in the messages are not an object")
    return {"id": call_id, "type": "function", "function": {"name": function["name"], "arguments": arguments}}
