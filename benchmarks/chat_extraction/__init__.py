"""Chat extraction: a support chat about an invented job queue, into a nested ticket.

The idea follows LangChain Benchmarks (MIT; see NOTICE.md). The chats are written for this project, one by one, and
are model-labelled.
"""

from pathlib import Path
from typing import Any

from toolboard import Case, Task, read_json_lines

from .generator import generate


def group(**fields: Any) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


TICKET = group(
    summary={"type": "string", "description": "One short sentence", "x-free-text": True},
    question=group(
        category={"enum": ["how_to", "bug", "feature_request", "billing", "other"]},
        sentiment={"enum": ["positive", "neutral", "negative"], "description": "The feeling that the user shows"},
        toxic={"type": "boolean", "description": "The user insults someone"},
        programming_language={
            "enum": ["python", "javascript", "java", "go", "rust", "other", None],
            "description": "Any that is named or evident",
        },
        off_topic={"type": "boolean", "description": "It is not about Queuelark; the category is then other"},
    ),
    response=group(
        kind={
            "enum": ["solution", "clarifying_question", "escalation", "refusal"],
            "description": "What the assistant's last turn does",
        },
        follow_ups={
            "type": "array",
            "items": {"type": "string"},
            "description": "What is to happen afterwards, apart from the fix itself",
            "x-free-text": True,
        },
    ),
)

task = Task(
    name="chat-extraction",
    description="A support chat into a nested ticket.",
    instructions="Turn this support chat about Queuelark, a hosted job queue, into a ticket.",
    output_schema=TICKET,
    cases=[Case(**row) for row in read_json_lines(Path(__file__).with_name("cases.jsonl"))],
    generate=generate,
    levels=3,
)
