"""Finds the JSON in a reply, which may have a sentence or a code fence around it."""

import json
import re
from typing import Any

from toolboard.llm.dialects.scanner import Scanner, Unreadable


def read_json(reply: str) -> tuple[Any, bool]:
    """The first object or list, or None; and whether it was valid JSON with no repair."""
    start = re.search(r'\{|\[\s*[\[{"\]\d-]', reply)
    scanner = Scanner(reply, start.start() if start else 0)
    try:
        value = scanner.value()
    except Unreadable:
        return None, False
    try:
        json.loads(reply[start.start() : scanner.position] if start else reply)
    except ValueError:
        return (value if start else None), False
    return value, True
