"""Email extraction: the sender's details, the requests, the topic and the tone.

The fields follow LangChain Benchmarks (MIT; see NOTICE.md). The emails are written for this project, one by one, and
are model-labelled.
"""

from pathlib import Path

from toolboard import Case, Task, read_json_lines

from .generator import generate

FIELDS = {
    "sender": {
        "type": ["string", "null"],
        "description": "Full name of the person who wrote the newest message, with no title; never a company or a team",
    },
    "phone": {"type": ["string", "null"], "description": "The sender's own current phone number"},
    "address": {"type": ["string", "null"], "description": "The sender's own current postal address"},
    "action_items": {
        "type": "array",
        "items": {"type": "string"},
        "description": "What the newest message asks the reader to do",
        "x-free-text": True,
    },
    "topic": {"type": "string", "description": "Two to six words", "x-free-text": True},
    "tone": {"type": "string", "enum": ["positive", "neutral", "negative"]},
}

task = Task(
    name="email-extraction",
    description="An email into fields, some of which it lacks.",
    instructions="Extract the details of the email. Copy them as they are written, and use null for any that it lacks.",
    output_schema={"type": "object", "properties": FIELDS, "required": list(FIELDS), "additionalProperties": False},
    cases=[Case(**row) for row in read_json_lines(Path(__file__).with_name("cases.jsonl"))],
    generate=generate,
    levels=3,
)
