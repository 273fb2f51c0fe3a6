"""The objects and lists that stand in a text, among prose and stray brackets."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from toolboard.llm.dialects.scanner import Scanner, Unreadable

MAX_VALUES = 1000
"""How many brackets of one text are tried."""

_START = re.compile(r'\{|\[\s*+[\[{"\]\d-]')
_MEANT_AS_JSON = re.compile(r"""(?:[\[\s]|\{(?=[\[{])){0,200}\{\s*+["']?[\w .-]{1,80}["']?\s*+:""")
_PLACEHOLDER = re.compile(r"\.\.\.|…|<[\w ]+>|string")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\\n]|\\.){0,2000}+"|[\[\]{}]')


@dataclass(frozen=True)
class Embedded:
    value: Any
    """None where it cannot be read."""
    start: int
    valid: bool
    """Whether it is JSON with no repair."""

    def fields_of(self, schema: Mapping[str, Any]) -> int:
        """How many of the schema's properties it has."""
        return len(self.value.keys() & schema.get("properties", {}).keys()) if isinstance(self.value, dict) else 0

    @property
    def is_blank_form(self) -> bool:
        """As {"town": "..."} or {"town": "<town>"}, which shows the shape of an answer and is none."""
        values = self.value.values() if isinstance(self.value, dict) else ()
        return bool(values) and all(isinstance(each, str) and _PLACEHOLDER.fullmatch(each) for each in values)


def embedded_json(text: str) -> Iterator[Embedded]:
    """Only outermost values: a part of an object that is broken or cut off is never taken for a whole one."""
    position = 0
    for _ in range(MAX_VALUES):
        if not (found := _START.search(text, position)):
            return
        start, scanner = found.start(), Scanner(text, found.start())
        try:
            value = scanner.value()
        except Unreadable:
            yield Embedded(None, start, valid=False)
            position = _end_of_brackets(text, start) if _MEANT_AS_JSON.match(text, start) else start + 1
        else:
            position = scanner.position
            yield Embedded(value, start, is_json(text[start:position]))


def is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def _end_of_brackets(text: str, start: int) -> int:
    depth = 0
    for found in _STRING_OR_BRACKET.finditer(text, start):
        depth += (found[0] in ("[", "{")) - (found[0] in ("]", "}"))
        if depth == 0:
            return found.end()
    return len(text)
