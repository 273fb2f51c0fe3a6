"""The schema of an extraction: a JSON Schema or a pydantic model, from code or from a file."""

import json
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from langchain_core.utils.json_schema import dereference_refs
from pydantic import BaseModel
from referencing import Registry

from toolboard.errors import InputError, describe
from toolboard.files import import_function, read_text

FREE_TEXT = "x-free-text"
"""Marks a field whose wording may vary. It is scored by overlap, and does not decide `correct`."""


def read_schema(reference: str) -> dict[str, Any]:
    """From FILE.json or FILE.py:MODEL."""
    if ".py:" in reference:
        return plain_schema(import_function(reference))
    try:
        return plain_schema(json.loads(read_text(Path(reference))))
    except ValueError as error:
        raise InputError(
            f"{Path(reference).name} is not JSON ({error}); give a JSON Schema or FILE.py:MODEL."
        ) from error


def plain_schema(source: object) -> dict[str, Any]:
    schema = source.model_json_schema() if isinstance(source, type) and issubclass(source, BaseModel) else source
    if not isinstance(schema, dict) or not schema.get("properties"):
        raise InputError("The schema must be a pydantic model, or a JSON Schema of an object with properties.")
    check_schema(schema)
    try:
        return {key: value for key, value in dereference_refs(schema).items() if key not in ("$defs", "definitions")}
    except (KeyError, ValueError) as error:
        raise InputError(f"The schema refers to something outside itself ({describe(error)}).") from error


def check_schema(schema: dict[str, Any]) -> None:
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise InputError(f"The JSON Schema is not valid ({error.message[:200]}).") from error


def schema_fault(value: object, schema: dict[str, Any]) -> str | None:
    # An empty registry, or a `$ref` to a URL would be fetched.
    error = best_match(Draft202012Validator(schema, registry=Registry()).iter_errors(value))
    return f"{''.join(f'{part}: ' for part in error.absolute_path)}{error.message[:200]}" if error else None
