"""Matches a call as written to a tool: by its name, and by the types in its schema. Nothing is guessed."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from toolboard.llm.dialects.readers import WrittenCall
from toolboard.llm.dialects.scanner import Text, Unreadable, read_literal
from toolboard.records import ReplyFault, ToolCall, ToolSpec
from toolboard.tasks.schemas import schema_fault


@dataclass(frozen=True)
class Binding:
    call: ToolCall
    repairs: list[str] = field(default_factory=list)
    fault: ReplyFault | None = None
    error: str | None = None


def bind(raw: WrittenCall, tools: Sequence[ToolSpec], verbatim: bool = False) -> Binding:
    """With `verbatim`, values stay as the model typed them, for a grader that judges the types itself."""
    as_written = ToolCall(name=raw.name, arguments=raw.arguments if isinstance(raw.arguments, dict) else {})
    tool = _find(raw.name, tools)
    if tool is None:
        error = f"There is no tool called {raw.name[:60]!r}. The tools are: {', '.join(each.name for each in tools)}."
        return Binding(as_written, fault="unknown_tool", error=error)
    repairs: list[str] = []
    try:
        arguments = _by_name(raw, tool, repairs)
        arguments = {
            key: _typed(value, tool.properties.get(key, {}), verbatim, repairs) for key, value in arguments.items()
        }
        if not verbatim:
            _validate(arguments, tool)
    except Unreadable as problem:
        error = f"Invalid arguments for {tool.name}: {problem}. It takes: {', '.join(tool.properties) or 'nothing'}."
        return Binding(as_written, fault="invalid_arguments", error=error)
    return Binding(ToolCall(name=tool.name, arguments=arguments), repairs)


def _find(name: str, tools: Sequence[ToolSpec]) -> ToolSpec | None:
    names = {tool.name.replace(".", "_"): tool for tool in tools} | {tool.name: tool for tool in tools}
    return names.get(name) or names.get(name.removeprefix("functions."))


def _by_name(raw: WrittenCall, tool: ToolSpec, repairs: list[str]) -> dict[str, Any]:
    names, given = list(tool.properties), raw.arguments
    decoded = given
    with contextlib.suppress(Unreadable):
        while isinstance(decoded, str):
            decoded = read_literal(decoded)
    takes_text = len(names) == 1 and "string" in _types(tool.properties[names[0]])
    if isinstance(given, str) and isinstance(decoded, dict) and not (takes_text and decoded.keys() - set(names)):
        given = decoded
        repairs.append("arguments encoded as text")
    if given is None or (isinstance(given, str) and not takes_text and (decoded is None or not given.strip())):
        given = {}
    if not isinstance(given, dict):
        if len(names) != 1 and not (isinstance(given, list) and len(given) == len(names)):
            raise Unreadable("they must be an object with a key for each")
        given = {names[0]: given} if len(names) == 1 else dict(zip(names, given, strict=True))
        repairs.append("arguments without names")
    by_place = dict(zip(names, raw.positional, strict=False))
    if len(by_place) < len(raw.positional) or by_place.keys() & given.keys():
        raise Unreadable("there are too many")
    return {**by_place, **given}


def _typed(value: Any, schema: Any, verbatim: bool, repairs: list[str]) -> Any:
    types = _types(schema)
    if isinstance(value, Text):
        with contextlib.suppress(Unreadable):
            literal = read_literal(value)
            if "string" not in types or (literal is None and "null" in types):
                return literal
        return str(value)
    if verbatim or not types:
        return value
    if isinstance(value, str) and "string" not in types:
        with contextlib.suppress(Unreadable):
            value = read_literal(value)
            repairs.append("value in quotes")
    elif type(value) is int and types <= {"string", "null"}:
        value = str(value)
        repairs.append("text without quotes")
    return value


def _types(schema: Any) -> set[str]:
    if not isinstance(schema, dict):
        return set()
    named = schema.get("type", [])
    options = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
    listed = {"string"} if any(isinstance(each, str) for each in schema.get("enum", ())) else set()
    return listed.union([named] if isinstance(named, str) else named, *map(_types, options))


def _validate(arguments: dict[str, Any], tool: ToolSpec) -> None:
    unknown = [key for key in arguments if key not in tool.properties]
    if unknown and not tool.parameters.get("additionalProperties"):
        raise Unreadable(f"it has no argument {', '.join(unknown)[:100]}")
    if fault := schema_fault(arguments, tool.parameters):
        raise Unreadable(fault)
