"""For a task with no tools: one question, and one reply in plain text or JSON. The strategy makes no difference."""

import json
from typing import Any

from toolboard.llm.dialects.grammar import json_rule
from toolboard.llm.dialects.scanner import Scanner, Unreadable
from toolboard.targets.attempt import Attempt, Ended
from toolboard.targets.briefing import Briefing
from toolboard.targets.native import conversation


def solve(attempt: Attempt, briefing: Briefing) -> str:
    messages = [{"role": "system", "content": briefing.instructions}] if briefing.instructions else []
    options: dict[str, Any] = {}
    if briefing.schema:
        options["is_complete"] = _holds_whole_object
        options["grammar"] = f"start: {json_rule(_closed(briefing.schema))}" if attempt.entrant.constrained else None
    reply = attempt.ask(messages + conversation(briefing, attempt.case.conversation), "plain", **options)
    if reply.final is None:
        raise Ended("gave_up")
    return reply.final


def _holds_whole_object(text: str) -> bool:
    if "}" not in text[-4:] or "{" not in text:
        return False
    try:
        Scanner(text, text.index("{")).value()
    except Unreadable:
        return False
    return True


def _closed(schema: dict[str, Any]) -> dict[str, Any]:
    """With no room for keys of the model's own invention, at any depth."""
    closed: dict[str, Any] = json.loads(
        json.dumps(schema),
        object_hook=lambda part: (
            {"additionalProperties": False, **part} if part.get("type") == "object" and "properties" in part else part
        ),
    )
    return closed
