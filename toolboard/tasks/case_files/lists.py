"""Lists and objects that a table keeps as text."""

import ast
import json
import re
import warnings
from typing import Any

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_MAX_LITERAL = 200_000


def as_text(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def parsed(value: Any) -> Any:
    """A list or an object from JSON, or from the way that pandas and NumPy print one. Anything else is unchanged."""
    if not isinstance(value, str) or value[:1] + value[-1:] not in ("[]", "{}"):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        if len(value) > _MAX_LITERAL:
            return value
    # NumPy puts no commas between texts, which Python would join, and wraps an inner list in array(...).
    # A quotation mark that is never closed takes the rest with it, so that no text is scanned twice.
    literal = re.sub(
        rf"({_QUOTED})(\s+(?=['\"]))?|array(?=\()|,\s*dtype=\w+|['\"](?s:.*)",
        lambda found: (found[1] or "") + ("," if found[2] else ""),
        value,
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            return json.loads(json.dumps(ast.literal_eval(literal)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return value


def split(text: str, separators: str) -> list[str]:
    """A list of texts, or the items between the first of `separators` that is there. A number keeps its commas."""
    if isinstance(items := parsed(text), list) and all(isinstance(item, str) for item in items):
        return items
    separator = next((each for each in separators if each in text), None)
    if separator is None:
        return [text]
    pattern = r"(?<!\d),|,(?!\d{3}\b)" if separator == "," else re.escape(separator)
    return [item.strip() for item in re.split(pattern, text) if item.strip()]
