"""Finds the JSON in a reply, which may have sentences, a code fence or other brackets around it."""

from typing import Any

from toolboard.llm.dialects.embedded_json import Embedded, embedded_json, is_json
from toolboard.llm.dialects.scanner import Scanner, Unreadable
from toolboard.tasks.schemas import schema_fault


def read_json(reply: str, schema: dict[str, Any] | None = None) -> tuple[Any, bool]:
    """The value that is meant as the answer, or None; and whether it was valid JSON with no repair.

    That is the first which fits the schema, else the one with most of its fields, else the first. The right answer
    plays no part in the choice, so a reply gains nothing by offering several. With no schema, any object fits.
    """
    found = list(embedded_json(reply))
    if not found:
        return _lone_value(reply)
    wanted = {"type": "object"} if schema is None else schema
    chosen = max(found, key=lambda each: (_likelihood(each, wanted), not each.is_blank_form))
    return chosen.value, chosen.valid


def _likelihood(found: Embedded, schema: dict[str, Any]) -> tuple[bool, int]:
    if found.value is None:
        return False, 0
    if not schema.get("properties"):
        fits = schema_fault(found.value, schema) is None
        return fits, fits and bool(found.value)
    # An object with none of the fields, such as {}, fits any schema that requires nothing.
    fields = found.fields_of(schema)
    return (True, 0) if fields and schema_fault(found.value, schema) is None else (False, fields)


def _lone_value(reply: str) -> tuple[Any, bool]:
    try:
        value = Scanner(reply).value()
    except Unreadable:
        return None, False
    return (value, True) if is_json(reply) else (None, False)
