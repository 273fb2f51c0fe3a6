"""The schema of an extraction: a JSON Schema or a pydantic model, from code or from a file."""

import contextlib
import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from langchain_core.utils.json_schema import dereference_refs
from pydantic import BaseModel
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable

from toolboard.errors import InputError, describe
from toolboard.files import read_text
from toolboard.tasks.validation import validator_of
from toolboard.tasks.values import MOST_DEPTH, UnfitValue, plain_value
from toolboard.usercode.references import Reference

FREE_TEXT = "x-free-text"
"""Marks a field whose wording may vary. It is scored by overlap, and does not decide `correct`."""

CHECK_SECONDS = 2
MOST_WRITTEN_OUT = 100_000
"""Parts of an extraction's schema, which goes into every prompt without references."""
_DEEP = 30
"""When validation runs out of stack, a value this deep is to blame, and otherwise the schema."""


def read_schema(reference: str) -> dict[str, Any]:
    """From FILE.json or FILE.py:MODEL."""
    if Reference.parse(reference).name:
        return plain_schema(Reference.parse(reference).load())
    try:
        return plain_schema(json.loads(read_text(Path(reference))))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{Path(reference).name} is not JSON ({error}); give a JSON Schema or FILE.py:MODEL."
        ) from error


def plain_schema(source: object) -> dict[str, Any]:
    schema = source.model_json_schema() if isinstance(source, type) and issubclass(source, BaseModel) else source
    if not isinstance(schema, dict) or not schema.get("properties"):
        raise InputError("The schema must be a pydantic model, or a JSON Schema of an object with properties.")
    check_schema(schema)
    _refuse_blow_up(schema)
    try:
        return {key: value for key, value in dereference_refs(schema).items() if key not in ("$defs", "definitions")}
    except RecursionError:
        raise InputError("The schema is too deep with its references written out; simplify it.") from None
    except (KeyError, ValueError) as error:
        raise InputError(f"The schema refers to something outside itself ({describe(error)}).") from error


def check_schema(schema: dict[str, Any]) -> None:
    try:
        plain_value(schema, "The JSON Schema", allow_nan=True)
        with validator_of(Draft202012Validator.META_SCHEMA, 2 * CHECK_SECONDS, check_patterns=True) as validator:
            error = next(validator.iter_errors(schema), None)
    except UnfitValue as unfit:
        raise InputError(str(unfit)) from None
    except RecursionError:
        raise InputError("The JSON Schema is nested too deeply.") from None
    if error:
        raise InputError(f"The JSON Schema is not valid ({error.message[:200]}).")
    _refuse_loops(schema)


def schema_fault(value: object, schema: dict[str, Any]) -> str | None:
    """What is wrong with the value. Raises `InputError` when it is the schema's fault that there is no telling."""
    try:
        with validator_of(schema, CHECK_SECONDS) as validator:
            error = best_match(validator.iter_errors(value))
    except Unresolvable as unknown:
        raise InputError(f"The JSON Schema refers to {unknown.ref[:200]}, which is not within it.") from None
    except RecursionError:
        try:
            plain_value(value, "it", allow_nan=True, most_depth=_DEEP)
        except UnfitValue:
            _refuse_loops(schema)
            return "it is nested too deeply"
        raise InputError("The JSON Schema's references go round in a loop, or too deep.") from None
    return f"{''.join(f'{part}: ' for part in error.absolute_path)}{error.message[:200]}" if error else None


def _parts(node: object) -> Iterator[Any]:
    yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _parts(child)


def target_of(node: object, schema: dict[str, Any]) -> Any:
    """What the node's `$ref` points to, if it has one that is a path within the schema."""
    if isinstance(node, dict) and isinstance(reference := node.get("$ref"), str) and re.match("#(/|$)", reference):
        with contextlib.suppress(Unresolvable, TypeError, ValueError):
            return Registry().resolver_with_root(Resource.opaque(schema)).lookup(reference).contents
    return None


def _refuse_loops(schema: dict[str, Any]) -> None:
    """A schema may refer to itself for a part of the value, but not for the same value."""
    cleared: set[int] = set()

    def visit(node: object, path: tuple[int, ...]) -> None:
        if not isinstance(node, dict) or id(node) in cleared:
            return
        if id(node) in path or len(path) > MOST_DEPTH:
            raise InputError("The JSON Schema's references go round in a loop, or too deep.")
        listed = [each for key in ("allOf", "anyOf", "oneOf") if isinstance(node.get(key), list) for each in node[key]]
        for each in (target_of(node, schema), *listed, *map(node.get, ("not", "if", "then", "else"))):
            visit(each, (*path, id(node)))
        cleared.add(id(node))

    for part in _parts(schema):
        visit(part, ())


def _refuse_blow_up(schema: dict[str, Any]) -> None:
    """Thirty definitions that each use the next one twice are a billion parts when written out."""
    left = MOST_WRITTEN_OUT
    target = cache(lambda reference: target_of({"$ref": reference}, schema))

    def visit(node: object, within: tuple[str, ...]) -> None:
        nonlocal left
        for part in _parts(node):
            left -= 1 + len(part) // 20 if isinstance(part, str) else 1
            if left < 0 or len(within) > MOST_DEPTH // 2:
                raise InputError("The schema is too large or too deep with its references written out; simplify it.")
            if isinstance(part, dict) and isinstance(reference := part.get("$ref"), str) and reference not in within:
                visit(target(reference), (*within, reference))

    visit(schema, ())
