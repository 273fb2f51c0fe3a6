"""Scores an extraction field by field. For `correct`, a field of free text may be worded in any way."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from rapidfuzz.distance import Levenshtein

from toolboard.llm.dialects.embedded_json import embedded_json
from toolboard.records import Failure, Score
from toolboard.scoring.json_replies import read_json
from toolboard.scoring.numbers import as_number, is_close
from toolboard.tasks.schemas import FREE_TEXT, schema_fault
from toolboard.text import words

_SAME_ITEM = 0.5
"""The overlap at which two items of a free-text list count as one."""


@dataclass(frozen=True)
class Field:
    path: str
    expected: Any
    given: Any
    free: bool

    @property
    def score(self) -> float:
        if _absent(self.expected) or _absent(self.given):
            return float(_absent(self.expected) and _absent(self.given))
        if isinstance(self.expected, list):
            return _set_f1(self.expected, self.given if isinstance(self.given, list) else [self.given], self.free)
        return _overlap(self.expected, self.given) if self.free else float(_same(self.expected, self.given))

    @property
    def is_wrong(self) -> bool:
        """Free text is wrong only if it is missing, or lists something where the reference has an empty list."""
        if not self.free:
            return self.score < 1
        return not _absent(self.expected) if _absent(self.given) else self.expected == []


def score_extraction(schema: dict[str, Any], reference: Any, reply: str | None) -> dict[str, Score]:
    value, valid = read_json(reply or "", schema)
    readable = isinstance(value, dict)
    fields = list(_fields(schema, reference, value))
    fault = schema_fault(value, schema) if readable else "there is no JSON object"
    # With no object there are no fields: silence must not earn the ones that are absent.
    per_field = {
        f"field.{field.path}": Score(value=field.score * readable, explanation=_compare(field)) for field in fields
    }
    wrong = [field for field in fields if field.is_wrong]
    wrong = [field for field in wrong if not field.free] or wrong
    if not readable:
        correct = Score(value=0, explanation="the reply holds no whole JSON object", failure="invalid_json")
    elif wrong:
        correct = Score(
            value=0, explanation="; ".join(f"{each.path}: {_compare(each)}" for each in wrong), failure=_kind(wrong[0])
        )
    else:
        correct = Score(value=1, explanation="every closed field is right")
    distance = Levenshtein.normalized_distance(_canonical(reference), _canonical(value)) if readable else 1
    scores = {
        "correct": correct,
        "valid_json": Score(
            value=readable and valid, explanation="valid" if readable and valid else "not valid as it stands"
        ),
        "valid_schema": Score(value=valid and not fault, explanation=fault or ("fits" if valid else "not valid JSON")),
        "field_accuracy": Score(
            value=fmean(each.value or 0 for each in per_field.values()), explanation=f"the mean of {len(fields)} fields"
        ),
        "json_distance": Score(value=distance, explanation="character edits, as a share of the longer JSON"),
    }
    if readable and (absent := [field for field in fields if _absent(field.expected)]):
        invented = [field.path for field in absent if not _absent(field.given)]
        scores["invented"] = Score(
            value=len(invented) / len(absent), explanation=f"made up {', '.join(invented) or 'nothing'}"
        )
    return scores | per_field


def compare_fields(reference: Any, reply: str | None, explained: Mapping[str, str]) -> list[tuple[str, Any, Any]]:
    """Each path with its expected and its extracted value, to be shown side by side.

    `explained` has each path's explanation, which tells the object that was scored from any others in the reply.
    """

    def at(value: Any, path: str) -> Any:
        if not isinstance(value, dict):
            return None
        head, _, rest = path.partition(".")
        return value[path] if path in value else at(value.get(head), rest)

    def agreement(value: Any) -> int:
        fields = (Field(path, at(reference, path), at(value, path), False) for path in explained)
        return sum(_compare(field) == explained[field.path] for field in fields)

    value = max((each.value for each in embedded_json(reply or "")), key=agreement, default=None)
    return [(path, at(reference, path), at(value, path)) for path in explained]


def _fields(schema: dict[str, Any], expected: Any, given: Any, prefix: str = "") -> Iterator[Field]:
    for name, part in schema["properties"].items():
        wanted, got = (each.get(name) if isinstance(each, dict) else None for each in (expected, given))
        nested = next((each for each in (part, *part.get("anyOf", ())) if each.get("properties")), None)
        if nested:
            yield from _fields(nested, wanted, got, f"{prefix}{name}.")
        else:
            yield Field(prefix + name, wanted, got, bool(part.get(FREE_TEXT)))


def _absent(value: Any) -> bool:
    return value is None or value in ("", [], {})


def _same(expected: Any, given: Any) -> bool:
    if isinstance(expected, dict):
        return isinstance(given, dict) and all(
            Field(key, expected.get(key), given.get(key), False).score == 1 for key in expected.keys() | given.keys()
        )
    if isinstance(given, dict | list) or isinstance(expected, list):
        return bool(expected == given)
    if isinstance(expected, int | float) and not isinstance(expected, bool):
        number = as_number(str(given), loosely=True)
        return number is not None and is_close(number, expected)
    if re.fullmatch(r"[+(]?(?:\d[ ().-]{0,2}){7,15}", str(expected)) and not re.fullmatch(r"\d+\.\d+", str(expected)):
        return re.sub(r"[ ().+-]", "", str(expected)) == re.sub(r"[ ().+-]", "", str(given))  # a phone number
    return (words(str(expected)) or expected) == (words(str(given)) or given)


def _overlap(expected: Any, given: Any) -> float:
    wanted, got = Counter(words(str(expected)).split()), Counter(words(str(given)).split())
    return 2 * (wanted & got).total() / max(wanted.total() + got.total(), 1)


def _set_f1(expected: list[Any], given: list[Any], free: bool) -> float:
    expected, given = (list({_canonical(item): item for item in items}.values()) for items in (expected, given))
    unused, hits = list(given), 0
    for item in expected:
        likeness = [_overlap(item, each) if free else _same(item, each) for each in unused]
        if likeness and max(likeness) >= _SAME_ITEM:
            del unused[likeness.index(max(likeness))]
            hits += 1
    return 2 * hits / (len(expected) + len(given))


def _kind(field: Field) -> Failure:
    return "invented_value" if _absent(field.expected) else "missed_value" if _absent(field.given) else "wrong_value"


def _compare(field: Field) -> str:
    return f"gave {_canonical(field.given)[:80]}, expected {_canonical(field.expected)[:80]}"


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)
