"""Finds out from prompt counts whether Ollama has dropped part of a conversation, which it does without a word.

It drops the oldest turns that are not system turns. So a conversation is whole if making its first such turn longer
makes the prompt longer. Some versions count only the tokens that were not in their cache, so a low count proves
nothing, and every probe starts with random digits that no cache can hold.
"""

import json
import secrets
import threading
from collections.abc import Callable, Sequence

from toolboard.llm.chat import Message
from toolboard.llm.vision.parts import Part
from toolboard.records import ToolSpec

Count = Callable[[Sequence[Message], Sequence[ToolSpec]], int | None]

_PADDING = 16
"""Words. Half as many tokens is more than random digits can differ by."""
_MOST_BYTES_PER_TOKEN = 6
_IMAGE_BYTES = 8192
"""What an image counts as: enough for the tokens of a large one."""


class Truncation:
    """Probes cost the server two readings of the prompt, so they are made only near the end of its context."""

    def __init__(self) -> None:
        self._room = 0
        """Tokens that the context is known to hold."""
        self._has_no_more = False
        self._lock = threading.Lock()

    def happened(self, messages: Sequence[Message], tools: Sequence[ToolSpec], counted: int, count: Count) -> bool:
        if self._holds(_room_needed(messages, tools, counted), count):
            return False
        plain, padded = (count(_uncached(messages, words), tools) for words in (0, _PADDING))
        return plain is not None and padded is not None and padded - plain < _PADDING / 2

    def _holds(self, tokens: int, count: Count) -> bool:
        with self._lock:
            if tokens > self._room and not self._has_no_more:
                words = tokens * 3 // 2
                counted = count(_uncached([{"role": "user", "content": ""}], words), ()) or 0
                self._room, self._has_no_more = max(self._room, counted), counted < words
            return tokens <= self._room


def _room_needed(messages: Sequence[Message], tools: Sequence[ToolSpec], counted: int) -> int:
    """A context of this size would have had room for one more turn, so none was dropped."""
    size = sum(map(_size, [*messages, *(tool.as_function() for tool in tools)]))
    if size > _MOST_BYTES_PER_TOKEN * counted:  # much was dropped, or much was cached
        return size // 2
    return counted + max([_PADDING, *(_size(turn) for turn in messages[:-1] if turn["role"] != "system")])


def _size(part: object) -> int:
    text = json.dumps(part, ensure_ascii=False, default=lambda image: " " * _IMAGE_BYTES)
    return len(text.encode(errors="replace"))


def _uncached(messages: Sequence[Message], padding: int) -> list[Message]:
    turns = [dict(turn) for turn in messages]
    first = next((turn for turn in turns if turn["role"] != "system"), turns[0])
    first["content"] = _between("", first["content"], " and" * padding)
    turns[0]["content"] = _between(f"{secrets.randbelow(10**9):09d} ", turns[0]["content"], "")
    return turns


def _between(before: str, content: str | list[Part], after: str) -> str | list[Part]:
    if isinstance(content, str):
        return before + content + after
    parts = [{"type": "text", "text": before}, *content, {"type": "text", "text": after}]
    return [part for part in parts if part.get("text") != ""]
