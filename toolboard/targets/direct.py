"""For a task with no tools: one reply a turn, in plain text or JSON. The strategy makes no difference."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

from toolboard.llm.chat import Message
from toolboard.llm.dialects.embedded_json import embedded_json
from toolboard.llm.dialects.grammar import json_rule
from toolboard.targets.agent import AgentSession
from toolboard.targets.native import instructed
from toolboard.targets.session import Ended
from toolboard.tasks.schemas import schema_fault


def solve(session: AgentSession, asked: Sequence[Message]) -> str:
    briefing = session.briefing
    options: dict[str, Any] = {}
    if briefing.schema:
        options["is_complete"] = partial(_holds_whole_object, briefing.schema)
        options["grammar"] = f"start: {json_rule(_closed(briefing.schema))}" if session.entrant.constrained else None
    reply = session.ask(instructed(briefing, asked), "plain", **options)
    if reply.final is None:
        raise Ended("gave_up")
    return reply.final


def _holds_whole_object(schema: dict[str, Any], text: str) -> bool:
    """An object that opens the reply is its answer even with a wrong value. One after prose must fit the schema."""
    return "}" in text[-4:] and any(
        text[: found.start].strip() in ("", "```", "```json") or schema_fault(found.value, schema) is None
        for found in embedded_json(text)
        if found.fields_of(schema) and not found.is_blank_form
    )


def _closed(schema: dict[str, Any]) -> dict[str, Any]:
    """With no room for keys of the model's own invention, at any depth."""
    closed: dict[str, Any] = json.loads(
        json.dumps(schema),
        object_hook=lambda part: (
            {"additionalProperties": False, **part} if part.get("type") == "object" and "properties" in part else part
        ),
    )
    return closed
