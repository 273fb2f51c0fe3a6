"""Messages with images, in the forms that templates and servers take.

A turn's `content` becomes a list of parts, so that each image stays beside its own text when turns are joined.
"""

from collections.abc import Callable, Sequence
from typing import Any

from toolboard.llm.chat import Message
from toolboard.records.images import Image

Part = dict[str, Any]


def images_in(messages: Sequence[Message]) -> list[Image]:
    """In the order in which the model meets them."""
    return [part["image"] for turn in messages for part in parts_of(turn) if part["type"] == "image"]


def parts_of(turn: Message) -> list[Part]:
    if isinstance(turn["content"], list):
        return turn["content"]
    images = [{"type": "image", "image": image} for image in turn.get("images") or ()]
    return images if images and not turn["content"] else [*images, _text(turn["content"])]


def in_parts(turn: Message) -> Message:
    """A turn that has no image stays as it is."""
    plain = {key: value for key, value in turn.items() if key != "images"}
    return {**plain, "content": parts_of(turn)} if turn.get("images") else plain


def joined(first: Message, second: Message) -> str | list[Part]:
    """The content of two turns that become one."""
    if isinstance(first["content"], str) and isinstance(second["content"], str):
        return f"{first['content']}\n\n{second['content']}"
    before, after = parts_of(first), parts_of(second)
    if before[-1]["type"] == "image":
        return [*before, *after]
    if after[0]["type"] == "image":
        return [*before[:-1], _text(f"{before[-1]['text']}\n\n"), *after]
    # As one part, because some templates trim each, and would run two words together.
    return [*before[:-1], _text(f"{before[-1]['text']}\n\n{after[0]['text']}"), *after[1:]]


def tool_images_as_user(messages: Sequence[Message]) -> list[Message]:
    """Moves them to user turns after the last result, since nothing may stand between a call and its results."""
    turns: list[Message] = []
    moved: list[Message] = []
    for turn in messages:
        if turn["role"] != "tool":
            turns, moved = [*turns, *moved], []
        elif turn.get("images"):
            moved.append({"role": "user", "content": f"Returned by {turn['name']}.", "images": turn["images"]})
            turn = {**turn, "content": turn["content"] or "The image follows.", "images": []}
        turns.append(turn)
    return [*turns, *moved]


def with_images_as(write: Callable[[Image], Part], turn: Message) -> Message:
    """For a turn that is in parts already, or has no image."""
    if not isinstance(turn["content"], list):
        return turn
    parts = [write(part["image"]) if part["type"] == "image" else part for part in turn["content"]]
    is_text = all(part["type"] == "text" for part in parts)
    return {**turn, "content": "".join(part["text"] for part in parts) if is_text else parts}


def _text(text: str) -> Part:
    return {"type": "text", "text": text}
