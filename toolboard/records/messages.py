"""Chat messages in OpenAI's form, brought into the one shape that templates and servers are given."""

import json
from typing import Any

from toolboard.records.images import read_image, with_images

IMAGE_PARTS = ("image_url", "input_image", "image")
_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant", "tool": "tool"}


def read_messages(given: Any, context: Any = None) -> list[dict[str, Any]]:
    """Each has text as its `content`, and each call has an id, with an object as its arguments. Raises `ValueError`.

    A turn's images are brought out of its content, into `images`. `context` is that of the validation.
    """
    if not isinstance(given, list) or not all(isinstance(turn, dict) for turn in given):
        raise ValueError("messages must be a list of objects, each with a role and a content")
    messages: list[dict[str, Any]] = []
    unanswered: list[tuple[Any, dict[str, Any]]] = []
    for place, turn in enumerate(given):
        if (role := _ROLES.get(str(turn.get("role")))) is None:
            raise ValueError(f"a message's role is {turn.get('role')!r}; use system, user, assistant or tool")
        text, shown = split_content(turn.get("content"))
        images = [read_image(each, context) for each in (*listed(turn.get("images")), *shown)]
        if images and role not in ("user", "tool"):
            raise ValueError(f"a message of the {role}'s holds an image; only the user's and a tool's can")
        message = with_images({"role": role, "content": text}, images)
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


def split_content(content: Any) -> tuple[str, list[Any]]:
    """A message's text, and what each of its images is given as."""
    if not isinstance(content, list):
        return "" if content is None else content if isinstance(content, str) else json.dumps(content), []
    texts = [part for part in content if image_of_part(part) is None]
    if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in texts):
        raise ValueError("a message holds something other than text and images")
    images = [image for image in map(image_of_part, content) if image is not None]
    return "\n".join(part["text"] for part in texts), images


def image_of_part(part: Any) -> Any:
    """The URL, the path or the image in a part of OpenAI's, Anthropic's, LangChain's, MCP's or transformers' form."""
    if not isinstance(part, dict) or part.get("type") not in IMAGE_PARTS:
        return None
    inner = next((part[key] for key in ("image_url", "source") if isinstance(part.get(key), dict)), part)
    if data := inner.get("base64") or inner.get("data"):
        return f"data:;base64,{data}"
    return next((inner[key] for key in ("url", "image_url", "image", "path") if inner.get(key) is not None), None)


def listed(given: Any) -> list[Any]:
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def with_image_parts(message: dict[str, Any]) -> dict[str, Any]:
    """In OpenAI's form again, with its images as data URLs."""
    if not message.get("images"):
        return message
    parts = [{"type": "image_url", "image_url": {"url": image.data_url()}} for image in message["images"]]
    rest = {key: value for key, value in message.items() if key != "images"}
    return {**rest, "content": [*parts, {"type": "text", "text": message["content"]}]}


def _call(call: Any, call_id: str) -> dict[str, Any]:
    function = call.get("function", call) if isinstance(call, dict) else None
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise ValueError("a call in the messages has no name")
    arguments = function.get("arguments") or {}
    arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    if not isinstance(arguments, dict):
        raise ValueError(f"the arguments of {function['name']} in the messages are not an object")
    return {"id": call_id, "type": "function", "function": {"name": function["name"], "arguments": arguments}}
