"""Lark grammars, as llguidance reads them, that allow only valid calls to real tools."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from toolboard.llm.dialects.table import MARKERS, Dialect
from toolboard.records import ToolSpec

ANY = "(?s:.*)"
_TAGS = {"xml": r"<\/?param|<\/function>", "glm": r"<\/?arg_|<\/tool_call>"}
"""What would make a value with no quotes read as one that was left open."""


def json_rule(schema: Mapping[str, Any]) -> str:
    """Any JSON that fits `schema`, with no room for endless white space."""
    spacing = {"whitespace_flexible": False, "item_separator": ", ?", "key_separator": ": ?", "lenient": True}
    return "%json " + json.dumps({**schema, "x-guidance": spacing})


def arguments_rule(tool: ToolSpec) -> str:
    return json_rule({"additionalProperties": False, **tool.parameters})


def without(*patterns: str, opening: str = "") -> str:
    """To follow a terminal: it may not start with `opening`, nor hold `patterns`, a call's marker or a reasoning tag.

    One negation for all, because llguidance's lexer grows quickly with the number of them.
    """
    # The first few characters of each marker are enough, and keep the lexer small.
    starts = dict.fromkeys(_pattern(marker[:4] if marker[0] in "<[" else marker[:-1]) for marker in MARKERS)
    anywhere = "|".join([*starts, *patterns, "<\\/?think>", r"\[\/?THINK\]"])
    return f" & ~/({opening}{'|' * bool(opening)}{ANY}({anywhere})){ANY}/"


def literal(text: str, special: Mapping[str, int]) -> str:
    """A special token is matched by its id, because no text matches it."""
    present = sorted((token for token in special if token in text), key=len, reverse=True)
    pieces = re.split(f"({'|'.join(map(re.escape, present))})", text) if present else [text]
    return " ".join(f"<[{special[piece]}]>" if piece in special else json.dumps(piece) for piece in pieces if piece)


def native_grammar(dialect: Dialect, tools: Sequence[ToolSpec], special: Mapping[str, int], answer: str = "") -> str:
    """Free text that is the final answer, or calls, with free text before them where the dialect marks their start."""
    names = "|".join(_pattern(tool.name) for tool in tools)
    rules = [
        rf"ANSWER: /[ \n]*[^\s\[{{`]{ANY}/"
        + without(r"""\{[ \t\n]*["']name""", "to=functions", opening=rf"[ \n]*({names})\("),
        r"FREE: ANSWER | /[ \n]{0,2}/",
        f"start: {literal(answer, special)} ANSWER | calls",
        "call: " + " | ".join(f"tool_{index}" for index in range(len(tools))),
    ]
    tags = _TAGS.get(dialect.arguments)
    rules.append(f"TEXT: /{ANY}/ & ~/{ANY}({tags}){ANY}/" if tags else f"TEXT: /{ANY}/")
    marker = next((marker for marker in MARKERS if dialect.opening.startswith(marker)), "")
    if not marker:
        rules.append(r"lead: /\s{0,2}/")
    elif marker in special:
        rules.append(f"lead: FREE {literal(marker, special)}")
    else:
        rules.append(f"lead[lazy]: FREE {json.dumps(marker)}")
    more = "" if dialect.separator is None else f"({literal(dialect.separator, special)} call)*"
    opening, closing = literal(dialect.opening.removeprefix(marker), special), literal(dialect.closing, special)
    rules.append(f"calls: lead {opening} call {more} {closing}")
    for index, tool in enumerate(tools):
        before, after = (literal(part.replace("NAME", tool.name), special) for part in dialect.call.split("ARGUMENTS"))
        rules.append(f"tool_{index}: {before} arguments_{index} {after}")
        if dialect.arguments == "json":
            rules.append(f"arguments_{index}: {arguments_rule(tool)}")
        else:
            rules += _pair_rules(f"arguments_{index}", tool, dialect, special)
    return "\n".join(rules)


def _pair_rules(rule: str, tool: ToolSpec, dialect: Dialect, special: Mapping[str, int]) -> list[str]:
    """Arguments as keys and values outside JSON: the required ones, then any of the others."""
    before, after, comma = {
        "xml": ("<parameter={}>\n", "\n</parameter>\n", ""),
        "glm": ("<arg_key>{}</arg_key><arg_value>", "</arg_value>", ""),
        "python": ("{}=", "", '", "'),
        "gemma": ("{}:", "", '","'),
    }[dialect.arguments]
    rules: list[str] = []
    required: list[str] = []
    optional: list[str] = []
    for index, (key, schema) in enumerate(tool.properties.items()):
        pair, opening, closing = f"{rule}_{index}", before.format(key), after
        if schema.get("type") != "string" or dialect.arguments == "python":
            python_flag = schema.get("type") == "boolean" and dialect.arguments == "python"
            value = '"True" | "False"' if python_flag else json_rule(schema)
            rules.append(f"{pair}_value: {value}")
        else:
            opening, closing = opening + dialect.quote, dialect.quote + closing
            if "enum" in schema:
                rules.append(f"{pair}_value: " + " | ".join(json.dumps(option) for option in schema["enum"]))
            elif closing in special:
                rules.append(f"{pair}_value: TEXT")
            else:
                rules.append(f"{pair}_value[lazy]: TEXT {json.dumps(closing)}")
                closing = ""
        rules.append(f"{pair}: {literal(opening, special)} {pair}_value {literal(closing, special)}")
        (required if key in tool.parameters.get("required", ()) else optional).append(pair)
    maybe = [f"({comma} {pair})?" for pair in optional]
    if required:
        options = [" ".join([f" {comma} ".join(required), *maybe])]
    else:
        options = ['""', *(" ".join([pair, *maybe[index + 1 :]]) for index, pair in enumerate(optional))]
    return [*rules, f"{rule}: {' | '.join(options)}"]


def _pattern(text: str) -> str:
    return re.sub(r"([\\.+*?()|\[\]{}^$/])", r"\\\1", text)
