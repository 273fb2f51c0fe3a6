"""A tool's JSON Schema, from whichever draft or OpenAPI file its server took it, in the one form that we check.

What cannot be checked here is left out, for the server to judge. A right call must never be refused by us.
"""

from collections.abc import Callable, Iterator
from typing import Any

from toolboard.errors import InputError
from toolboard.tasks.patterns import compile_pattern
from toolboard.tasks.schemas import target_of

_TYPES = ("string", "number", "integer", "boolean", "null", "object", "array")
_BRANCHES = ("allOf", "anyOf", "oneOf")
_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_NESTED = (*_BRANCHES, "items", "prefixItems", "additionalItems", "additionalProperties", "not", "if", "then", "else")
_STRUCTURE = ("type", "required", "$ref")
_EXACT = ("enum", "const", "pattern")
"""With a secret hidden in it, one of these would refuse the right value."""


def parameters_of(given: dict[str, Any], shown: Callable[[Any], Any]) -> dict[str, Any]:
    """`shown` hides secrets. It spares the names of arguments, since a password may be a plain word."""

    def plain(node: Any) -> Any:
        if isinstance(node, list):
            return [*map(plain, node)]
        if not isinstance(node, dict):
            return node
        made: dict[str, Any] = {}
        for key, value in _in_today_s_draft(node).items():
            if key in _BY_NAME and isinstance(value, dict):
                made[key] = {name: plain(each) if isinstance(each, dict) else {} for name, each in value.items()}
            elif _can_be_checked(key, value, given) and (key not in _EXACT or shown(value) == value):
                made[key] = plain(value) if key in _NESTED else value if key in _STRUCTURE else shown(value)
        return made

    schema = {"type": "object", **plain(given)}
    properties = schema.get("properties", {})
    for name, options in _in_branches(schema).items():
        properties.setdefault(name, options[0] if len(options) == 1 else {"anyOf": options})
    if not properties and "properties" not in schema:
        schema.setdefault("additionalProperties", True)
    return schema | {"properties": properties}


def _in_today_s_draft(node: dict[str, Any]) -> dict[str, Any]:
    node = dict(node)
    if isinstance(node.get("items"), list):
        node["prefixItems"], node["items"] = node["items"], node.pop("additionalItems", None)
    for bound, flag in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(node.get(flag), bool):
            node[flag] = node.pop(bound, None) if node[flag] else None
    if node.get("nullable") is True:
        if isinstance(node.get("type"), str):
            node["type"] = [*dict.fromkeys([node["type"], "null"])]
        if isinstance(node.get("enum"), list) and None not in node["enum"]:
            node["enum"] = [*node["enum"], None]
    if node.get("additionalProperties") == {}:
        node["additionalProperties"] = True
    return node


def _can_be_checked(key: str, value: Any, whole: dict[str, Any]) -> bool:
    match key:
        case "default" | "const":
            return True
        case "type":
            return all(each in _TYPES for each in (value if isinstance(value, list) else [value]))
        case "required" | "enum":
            return isinstance(value, list)
        case "anyOf":  # with an empty one among them, anything goes
            return isinstance(value, list) and {} not in value
        case "$ref":
            return target_of({key: value}, whole) is not None
        case "pattern":
            try:
                return isinstance(value, str) and bool(compile_pattern(value))
            except InputError:  # JavaScript's own syntax
                return False
    return value is not None and key not in _BY_NAME


def _in_branches(schema: dict[str, Any]) -> dict[str, list[Any]]:
    """The arguments that are named only behind a reference or in an alternative, each with its schemas there."""
    seen = {id(schema)}

    def below(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
        for branch in (target_of(node, schema), *(each for key in _BRANCHES for each in node.get(key, ()))):
            if isinstance(branch, dict) and id(branch) not in seen:
                seen.add(id(branch))
                yield branch
                yield from below(branch)

    found: dict[str, list[Any]] = {}
    for branch in below(schema):
        for name, each in branch.get("properties", {}).items():
            if each not in found.setdefault(name, []):
                found[name].append(each)
    return found
