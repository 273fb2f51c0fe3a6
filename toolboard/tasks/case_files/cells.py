"""From one row to one case. Raises `ValueError` with the cause, for the caller to add the file and the row."""

import json
import math
import re
from string import ascii_uppercase
from typing import Any

import regex

from toolboard.records import Case, Rules
from toolboard.tasks.case_files.columns import assign, squeeze
from toolboard.tasks.case_files.json_rows import Row
from toolboard.tasks.schemas import check_schema, schema_fault

_FLAGS = dict.fromkeys(("true", "yes", "y", "1", "x"), True) | dict.fromkeys(("false", "no", "n", "0"), False)
_LISTS = ("choices", "rivals", "expected_steps", "expected_all", "expected_any", "forbidden")
_LEVELS = {"easy": 1, "medium": 2, "hard": 3}
_OPTION = re.compile(r"(?:option|choice|answer)?([a-j])|(?:option|choice)([1-9])")


def to_case(row: Row, schema: dict[str, Any] | None, logged: bool) -> Case:
    own = {key: name for name in (schema or {}).get("properties", ()) for key in row if squeeze(key) == squeeze(name)}
    columns = assign(key for key in row if key not in own or squeeze(key) == "question")
    fields = {field: row[key] for field, key in columns.items() if row[key] not in ("", None)}
    rest = {key: value for key, value in row.items() if key not in columns.values()}
    if "question" not in fields:
        raise ValueError("there is no question; fill it in, or remove the row")
    for field, value in list(fields.items()):
        try:
            fields[field] = _typed(field, value)
        except ValueError as error:
            if field not in ("solution", "tools", "metadata", "difficulty", "rules"):
                raise ValueError(f"{columns[field]} is {str(value)[:40]!r}: {error}") from error
            rest[columns[field]] = fields.pop(field)  # a common word that means something else in this file

    rules = {**fields.pop("rules", {}), **{key: fields.pop(key) for key in list(fields) if key in Rules.model_fields}}
    if logged and "output" not in columns:
        raise ValueError("there is no `output` column to grade; add one, or choose a model")
    if logged:
        fields.setdefault("output", "")
    elif "reference" not in columns and not rules and "output" in fields:
        fields["reference"] = fields.pop("output")
    if schema:
        fields["reference"] = _extraction(
            fields.get("reference"), {own[key]: rest.pop(key) for key in own if key in rest}, schema
        )
    _add_choices(fields, rest)
    case = Case(**{**fields, "rules": rules, "metadata": {**rest, **fields.get("metadata", {})}})
    _check_rules(case.rules)
    return case


def _typed(field: str, value: Any) -> Any:
    if field in ("order_matters", "must_refuse", "no_personal_data"):
        if str(value).lower() not in _FLAGS:
            raise ValueError("write yes or no")
        return _FLAGS[str(value).lower()]
    if field == "difficulty":
        return _LEVELS.get(str(value).lower()) or int(value)
    if field in ("solution", "tools", "metadata", "rules", "json_schema"):
        value = json.loads(value) if isinstance(value, str) else value
        if not isinstance(value, list if field in ("solution", "tools") else dict):
            raise ValueError("it is not the right kind of JSON")
    if field == "question" and isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        return value[0].get("content", value)  # one chat message
    if field == "output" and not isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    if field in ("date_from", "date_to") and not re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        raise ValueError("write it as YYYY-MM-DD, so that day and month cannot be mixed up")
    if field == "evidence":
        return _list(value, "\n")
    return _list(value, "\n|;,") if field in _LISTS else value.lower() if field == "match" else value


def _list(text: str, separators: str) -> list[str]:
    """A JSON list, or items between the first of `separators` that is there. A comma within a number is kept."""
    if re.fullmatch(r'\[\s*(".*"\s*)?\]', text, re.DOTALL):
        return list(json.loads(text))
    separator = next((each for each in separators if each in text), "\n")
    pattern = r"(?<!\d),|,(?!\d{3}\b)" if separator == "," else re.escape(separator)
    return [item.strip() for item in re.split(pattern, text) if item.strip()]


def _add_choices(fields: dict[str, Any], rest: Row) -> None:
    """Lists the options under the question, and turns the reference into a letter."""
    found = {key: _OPTION.fullmatch(squeeze(key)) for key in rest}
    lettered = sorted((match[1] or match[2], key) for key, match in found.items() if match)
    if "choices" not in fields and [name for name, _ in lettered[:2]] in (["a", "b"], ["1", "2"]):
        cells = [str(rest.pop(key) or "") for _, key in lettered]
        while cells and not cells[-1]:
            cells.pop()
        fields["choices"] = cells or None
    if isinstance(fields.get("choices"), dict):
        fields["choices"] = list(fields["choices"].values())
    if not fields.get("choices"):
        return
    options = dict(zip(ascii_uppercase, map(str, fields["choices"]), strict=False))
    listing = "\n".join(f"{letter}. {option}" for letter, option in options.items())
    given = str(fields.get("reference", "")).strip()
    by_text = [letter for letter, option in options.items() if option.lower() == given.lower()]
    letter = given.strip("().").upper()
    if letter not in options and len(by_text) != 1:
        raise ValueError(f"the answer {given!r} is not one option's letter or text; give its letter")
    fields.update(choices=list(options.values()), reference=letter if letter in options else by_text[0])
    if listing not in fields["question"]:
        fields["question"] += f"\n\n{listing}\n\nAnswer with the letter alone."


def _extraction(reference: Any, columns: Row, schema: dict[str, Any]) -> Any:
    """The expected fields: one JSON object, or a column for each."""
    if reference is None and columns:
        reference = {name: _field(value, schema["properties"][name]) for name, value in columns.items()}
    try:
        reference = json.loads(reference) if isinstance(reference, str) else reference
    except ValueError:
        reference = None
    if not isinstance(reference, dict):
        raise ValueError("the reference must be a JSON object, or each field of the schema must have a column")
    if unknown := reference.keys() - schema["properties"].keys():
        raise ValueError(f"the reference has {unknown.pop()!r}, which the schema does not")
    present = {name: value for name, value in reference.items() if value is not None}
    if fault := schema_fault(present, {**schema, "required": []}):
        raise ValueError(f"the reference does not fit the schema ({fault})")
    return reference


def _field(value: Any, schema: dict[str, Any]) -> Any:
    if not isinstance(value, str) or (value and not schema_fault(value, schema)):
        return value
    if not schema_fault([], schema) and not value.startswith("["):
        return _list(value, "\n|;,")
    if value.lower() in _FLAGS and not schema_fault(True, schema):
        return _FLAGS[value.lower()]
    try:
        return json.loads(value or "null")
    except ValueError:
        return value


def _check_rules(rules: Rules) -> None:
    if rules.json_schema is not None:
        check_schema(rules.json_schema)
    # The regex library unrolls a counted repeat as it compiles, before any time-out applies.
    if math.prod(max(1, int(count)) for count in re.findall(r"\{(\d{1,9})", rules.regex or "")) > 10**6:
        raise ValueError("the regex repeats too much; use + or * in place of large counts")
    try:
        regex.compile(rules.regex or "")
    except regex.error as error:
        raise ValueError(f"the regex is not valid ({error})") from error
