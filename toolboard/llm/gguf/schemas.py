"""From a JSON Schema to GBNF, by llama.cpp's own rules. Some of what it writes it cannot read, and then it silently
generates with no grammar at all. So each grammar is tried."""

import json
import re
from collections.abc import Callable
from typing import Any

from toolboard.errors import ModelError
from toolboard.llm.gguf.server import Refusal

_CLASSES = {r"\d": "0-9", r"\w": "A-Za-z0-9_", r"\s": " "}
_BOUNDS = ("minLength", "maxLength", "minItems", "maxItems")
_MOST_REPEATS = 100
_SIGN = "~"


def schema_grammar(schema: str, one_token: Callable[[dict[str, Any]], list[dict[str, Any]]]) -> str:
    """`one_token` gives the events of a reply. What cannot be enforced is left to the check of the finished call."""
    for rewrite in (_plainer, _looser):
        try:
            last = one_token({"json_schema": json.loads(schema, object_hook=rewrite)})[-1]
            grammar = str(last.get("generation_settings", {}).get("grammar", ""))
            trial = re.sub(r"(?m)^root ::=", f'root ::= "{_SIGN}"\nunused-root ::=', grammar)
            if "".join(event.get("content", "") for event in one_token({"grammar": trial})) == _SIGN:
                return grammar
            reason = "llama-server cannot read the grammar of its schema"
        except Refusal as error:
            reason = str(error)
    raise ModelError(f"The reply could not be constrained ({reason}); run it without --constrained.")


def _plainer(part: dict[str, Any]) -> dict[str, Any]:
    """The same in words that llama.cpp knows. It takes any `allOf` for an object, and `\\d` for two characters."""
    if isinstance(part.get("allOf"), list) and len(part["allOf"]) == 1 and "properties" not in part:
        part = {**part.pop("allOf")[0], **part}
    if isinstance(part.get("pattern"), str):
        part["pattern"] = re.sub(r"\[(?:\\.|[^\]\\])*\]|\\.", _spelt_out, part["pattern"])
    if isinstance(part.get("items"), bool):
        del part["items"]
    return part


def _spelt_out(found: re.Match[str]) -> str:
    if found[0] in _CLASSES:
        return f"[{_CLASSES[found[0]]}]"
    return re.sub(r"\\.", lambda escape: _CLASSES.get(escape[0], escape[0]), found[0])


def _looser(part: dict[str, Any]) -> dict[str, Any]:
    def is_hard(key: str, value: Any) -> bool:
        is_long = key in _BOUNDS and isinstance(value, int | float) and value > _MOST_REPEATS
        return is_long or (key == "pattern" and isinstance(value, str))

    return {key: value for key, value in _plainer(part).items() if not is_hard(key, value)}
