"""Chat messages, tools and calls as files hold them, brought to OpenAI's form."""

from typing import Any

from toolboard.errors import InputError
from toolboard.records.image_marks import as_url
from toolboard.records.messages import IMAGE_PARTS, image_of_part, listed
from toolboard.tasks.case_files.lists import as_text, parsed, split

Message = dict[str, Any]

SLOT = ""
"""Among a turn's images: the place of one that a column gives."""

_ROLES = {
    **dict.fromkeys(("human", "prompter", "example_user"), "user"),
    **dict.fromkeys(("gpt", "chatgpt", "bing", "bard", "model", "ai", "bot", "example_assistant"), "assistant"),
    **dict.fromkeys(("observation", "function", "function_response"), "tool"),
}


def is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(_is_turn, value))


def as_chat(question: Any) -> Any:
    """The parts of one message, with an image among them, become that message. Anything else stays."""
    is_parts = isinstance(question, list) and not is_chat(question) and any(map(_is_image, question))
    return [{"role": "user", "content": question}] if is_parts else question


def _is_turn(turn: Any) -> bool:
    if isinstance(turn, list):
        return len(turn) == 2 and turn[0] in ("system", "user", "assistant", "human", "ai")
    return isinstance(turn, dict) and bool(turn.keys() & {"role", "from", "content"})


def read_chat(turns: list[Any]) -> list[Message]:
    """From OpenAI's form, old or new, ShareGPT's or LangChain's."""
    return [_message({"role": turn[0], "content": turn[1]} if isinstance(turn, list) else turn) for turn in turns]


def read_history(value: Any) -> list[Message]:
    """Messages, or Alpaca's pairs of a question and its answer."""
    if is_chat(value):
        return read_chat(value)
    if not isinstance(value, list) or not all(isinstance(pair, list) and len(pair) == 2 for pair in value):
        raise ValueError("it is neither messages nor pairs of a question and its answer")
    return [{"role": role, "content": pair[at]} for pair in value for at, role in enumerate(("user", "assistant"))]


def read_turns(value: Any) -> list[str]:
    """A list of texts or of the user's messages, or one cell with each on a line or between bars."""
    turns = parsed(value)
    if not isinstance(turns, list | dict):
        return split(as_text(turns), "\n|")
    messages = read_chat(list(turns)) if is_chat(turns) else []
    if messages and all(turn["role"] == "user" for turn in messages):
        if any(turn.get("images") for turn in messages):
            raise InputError("a later turn cannot hold an image; write the conversation out under `messages`")
        return [text_of(turn) for turn in messages]
    if not isinstance(turns, list) or any(isinstance(turn, dict | list) for turn in turns):
        raise ValueError("it is not a list of what the user says")
    return [as_text(turn) for turn in turns]


def text_of(message: Message) -> str:
    content = message.get("content")
    if not isinstance(content, list):
        return as_text(content)
    if not all(isinstance(part, dict) and "text" in part for part in content):
        raise ValueError("a message holds something other than text and images")
    return "\n".join(as_text(part["text"]) for part in content)


def last_text(turns: list[Any]) -> str:
    turn = turns[-1]
    return as_text(turn[1] if isinstance(turn, list) else turn.get("content", turn.get("value")))


def reply_in(value: Any) -> Any:
    """The text of a chat's last message, or of one message of the assistant's. Anything else stays as it is."""
    if isinstance(value, dict) and value.get("role") == "assistant" and isinstance(value.get("content"), str):
        return value["content"] or value
    return last_text(value) if is_chat(value) else value


def read_tools(tools: list[Any]) -> list[Any]:
    """From OpenAI's form or Anthropic's, as well as our own."""
    specs = [tool.get("function", tool) if isinstance(tool, dict) else tool for tool in tools]
    return [
        {key.replace("input_schema", "parameters"): value for key, value in spec.items() if value is not None}
        if isinstance(spec, dict)
        else spec
        for spec in specs
    ]


def read_calls(calls: list[Any]) -> list[Any]:
    functions = [call.get("function", call) if isinstance(call, dict) else call for call in calls]
    return [
        {"name": each.get("name"), "arguments": parsed(each.get("arguments") or each.get("args") or {})}
        if isinstance(each, dict)
        else each
        for each in functions
    ]


def _is_image(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in IMAGE_PARTS


def _message(turn: dict[str, Any]) -> Message:
    role = str(turn.get("role") or turn.get("from") or turn.get("type") or "user").lower()
    if role == "system" and turn.get("name") in ("example_user", "example_assistant"):  # OpenAI's worked examples
        role = turn["name"]
    content, calls = turn.get("content", turn.get("value")), turn.get("tool_calls") or turn.get("function_call")
    if role == "function_call":
        role, content, calls = "assistant", None, content
    message = {"role": _ROLES.get(role, role), "content": content, "tool_call_id": turn.get("tool_call_id")}
    parts = [part for part in content if _is_image(part)] if isinstance(content, list) else []
    if sources := [*listed(turn.get("images")), *(image_of_part(part) or SLOT for part in parts)]:
        message["images"] = [as_url(as_text(each)) for each in sources]
        message["content"] = text_of(
            {"content": [part for part in content or () if not _is_image(part)] if parts else content}
        )
    if calls:
        calls = parsed(calls.strip()) if isinstance(calls, str) else calls
        calls = calls if isinstance(calls, list) else [calls]
        if not all(isinstance(call, dict) for call in calls):
            raise ValueError("a call in the messages is not a JSON object")
        message["tool_calls"] = [
            {"id": old.get("id"), "function": new} for old, new in zip(calls, read_calls(calls), strict=True)
        ]
    return message
