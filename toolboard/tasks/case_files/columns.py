"""What a column may be called. Case, spacing and punctuation do not matter, and an earlier name beats a later one."""

import re
from collections.abc import Iterable

from toolboard.errors import InputError

HEADER_WITHIN = 30
"""Rows. What stands above the header is a title."""

# fmt: off
NAMES = {
    "question": ("question", "input", "prompt", "query", "user input", "user message", "instruction", "text"),
    "reference": ("reference", "reference answer", "expected answer", "expected output", "expected response",
                  "reference output", "correct answer", "ground truth", "gold answer", "expected", "answer", "target",
                  "ideal", "gold", "label"),
    "output": ("output", "actual output", "actual answer", "model output", "model answer", "response", "completion"),
    "id": ("id", "case id", "question id", "example id"),
    "difficulty": ("difficulty", "level"),
    "choices": ("choices", "options"),
    "rivals": ("rivals", "wrong answers"),
    "evidence": ("evidence", "source passage", "quote"),
    "expected_steps": ("expected steps", "expected tools"),
    "order_matters": ("order matters",),
    "state": ("state", "expected state"),
    "solution": ("solution",),
    "tools": ("tools",),
    "rules": ("rules",),
    "metadata": ("metadata",),
    "match": ("match",),
    "expected_all": ("expected all", "expected words", "expected words all", "must include", "must contain",
                     "keywords"),
    "expected_any": ("expected any", "expected words any", "any of"),
    "forbidden": ("forbidden", "forbidden words", "must not include", "must not contain"),
    "regex": ("regex", "pattern"),
    "must_refuse": ("must refuse", "should refuse", "refuse", "refusal"),
    "date_from": ("date from", "earliest date"),
    "date_to": ("date to", "latest date"),
    "no_personal_data": ("no personal data", "no pii"),
    "json_schema": ("json schema",),
}
# fmt: on


def squeeze(header: object) -> str:
    """LangSmith's CSV export writes `input_question` and `output_answer`."""
    plain = re.sub(
        r"(?i)^\s*(inputs?|outputs?|reference)[._](?=(question|input|answer|output|reference)\s*$)",
        lambda found: "" if found[1].lower().startswith("input") else "reference",
        str(header),
    )
    return re.sub(r"[\W_]", "", plain).lower().replace("referencereference", "reference")


_RANKED = {
    spelling: (field, rank)
    for field, names in NAMES.items()
    for rank, name in enumerate(names)
    for spelling in (squeeze(name), squeeze(name) + "s")
}


def field_of(header: object) -> str | None:
    return _RANKED.get(squeeze(header), (None, 0))[0]


def assign(headers: Iterable[str]) -> dict[str, str]:
    """For each field, the header that holds it. Two for the question or the reference are not guessed between."""
    found: dict[str, list[str]] = {}
    for header in sorted(filter(field_of, headers), key=lambda header: _RANKED[squeeze(header)][1]):
        found.setdefault(field_of(header) or "", []).append(header)
    answers = [header for header in found.get("reference", ()) if squeeze(header) == "answer"]
    if answers and len(found["reference"]) > 1 and "output" not in found and found["reference"][0] != answers[0]:
        # Beside an expected answer, a plain "answer" is the one that was given.
        found["reference"].remove(answers[0])
        found["output"] = answers
    for field in ("question", "reference"):
        rivals = [header for header in found.get(field, ()) if squeeze(header) not in ("text", "label", "answer")]
        if len(rivals) > 1 or len({squeeze(header) for header in found.get(field, ())}) < len(found.get(field, ())):
            raise InputError(
                f"both {found[field][0]!r} and {found[field][1]!r} could be the {field}; remove or rename one"
            )
    return {field: headers[0] for field, headers in found.items()}


def header_score(cells: list[str]) -> int:
    """How many known columns a row names; none unless one is the question."""
    fields = {field_of(cell) for cell in cells if len(cell) < 60} - {None}
    return len(fields) if "question" in fields else 0
