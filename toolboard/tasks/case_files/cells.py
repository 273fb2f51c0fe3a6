"""From one row to one case. Raises `ValueError` with the cause, for the caller to add the file and the row."""

import json
import re
from typing import Any

from toolboard.records import Case, Rules
from toolboard.tasks.case_files.answers import items_of, result_of, settle_answers
from toolboard.tasks.case_files.assertions import read_assertions
from toolboard.tasks.case_files.chats import (
    as_chat,
    is_chat,
    last_text,
    read_calls,
    read_chat,
    read_history,
    read_tools,
    read_turns,
)
from toolboard.tasks.case_files.choices import gather_options, option_columns, options_in, settle_choice
from toolboard.tasks.case_files.columns import Assignment, Columns, bare, squeeze
from toolboard.tasks.case_files.conventions import CONTEXTS, Conventions
from toolboard.tasks.case_files.draft import Draft
from toolboard.tasks.case_files.lists import as_text, parsed, split
from toolboard.tasks.case_files.pages import take_pages
from toolboard.tasks.case_files.prompts import compose, take_reply
from toolboard.tasks.case_files.rows import Row
from toolboard.tasks.patterns import compile_pattern
from toolboard.tasks.schemas import check_schema, schema_fault

_FLAGS = dict.fromkeys(("true", "yes", "y", "1", "x"), True) | dict.fromkeys(("false", "no", "n", "0"), False)
_LISTS = ("rivals", "expected_steps", "expected_all", "expected_any", "forbidden", "never_call", "needs_agreement")
_LEVELS = {"easy": 1, "medium": 2, "hard": 3}
_SHORTEST_STORY = 40
"""Characters. Under a header such as `article` or `paragraph`, less is a number or a title."""
_COMMON_WORDS = ("solution", "tools", "metadata", "difficulty", "rules", "messages", "history", "passage", "turns")
"""Roles whose header may well mean something else in a file."""


def sort_cells(row: Row, columns: Columns, schema: dict[str, Any] | None) -> Draft:
    names = {squeeze(name): name for name in (schema or {}).get("properties", ())}
    own = {
        key: names[squeeze(bare(key))]
        for key in (row.cells if names else ())
        if squeeze(bare(key)) in names.keys() - {"question"} and not columns.name_for(key)
        if not key.startswith("inputs.")
    }
    headers = dict(columns.assign((key for key in row.cells if key not in own), row.roles))
    if not row.roles and not any(row.cells[key] for key in headers.get("choices", ())):
        free = [key for key in row.cells if key not in own and not columns.role(key)]
        headers |= {"choices": lettered} if (lettered := option_columns(free)) else {}
    fields = _fields(row, headers, columns)
    if is_chat(chat := as_chat(parsed(fields.get("question")))):
        del fields["question"]
        fields["messages"], headers["messages"] = read_chat(chat), headers.pop("question")
    also_metadata = (*CONTEXTS, "variable", "system", "pages", "document")
    taken = {key for role, keys in headers.items() for key in keys if role not in also_metadata}
    rest = {bare(key): value for key, value in row.cells.items() if key not in taken and key not in own}
    draft = Draft(fields, headers, rest | row.kept, {name: row.cells[key] for key, name in own.items()})
    if own:
        headers["field"] = list(own)
    gather_options(draft)
    return draft


def _fields(row: Row, headers: Assignment, columns: Columns) -> dict[str, Any]:
    """A column that turns out to mean something else is taken out of `headers`."""
    fields: dict[str, Any] = {}
    for role, keys in list(headers.items()):
        cells = [row.cells[key] for key in keys if row.cells[key] not in ("", None)]
        if not cells or role == "variable":
            continue
        if role == "choices" and len(keys) > 1:
            fields[role] = options_in([row.cells[key] for key in keys])
        elif len(keys) > 1 or role in ("answers", "assertions"):
            fields[role] = cells
        else:
            [key] = keys
            try:
                fields[role] = cells[0] if role == "passage" and columns.name_for(key) else _typed(role, cells[0], key)
            except ValueError as error:
                if columns.name_for(key) or is_chat(cells[0]) or not (role in _COMMON_WORDS or key in row.roles):
                    raise ValueError(f"{key} is {str(cells[0])[:40]!r}: {error}") from error
                del headers[role]
                if key in row.roles and not key.startswith("outputs."):
                    headers["variable"] = [*headers.get("variable", ()), key]
    return fields | {"variable": {key: row.cells[key] for key in headers.get("variable", ())}}


def to_case(draft: Draft, schema: dict[str, Any] | None, conventions: Conventions) -> Case:
    fields = draft.fields
    rules = {**fields.get("rules", {}), **{key: fields.pop(key) for key in list(fields) if key in Rules.model_fields}}
    asserted, implied = read_assertions(fields.pop("assertions", []))
    fields["rules"] = rules | implied
    if asserted is not None:
        fields["reference"] = asserted
    take_reply(draft)
    take_pages(fields)
    if fields.get("turns") and not draft.headers.keys() & {"question", "messages"}:  # as MT-Bench has it
        fields["question"], *fields["turns"] = fields["turns"]
    if "messages" in fields and not fields.get("tools"):
        fields.pop("tools", None)
    if conventions.logged:
        if "output" not in draft.headers and "retrieved" in draft.headers and draft.header("reference") == "answer":
            draft.headers["output"] = draft.headers.pop("reference")  # as ragas has it
            fields["output"] = as_text(fields.pop("reference", ""))
        if "output" not in draft.headers and "output" not in fields:
            raise ValueError("there is no `output` column to grade; add one, or choose a model")
        fields.setdefault("output", "")
    if not draft.headers.keys() & {"reference", "answers"} and "reference" not in fields and not fields["rules"]:
        _stand_in(draft, conventions)
    if schema:
        fields["reference"] = _extraction(fields.get("reference"), draft.extracted, schema)
        others = [each for cell in fields.get("answers", ()) for each in items_of(cell)]
        fields["answers"] = [_extraction(each, {}, schema) for each in others]
    else:
        settle_answers(draft, conventions)
    compose(draft, conventions, settle_choice(draft, conventions.first_option) if "choices" in fields else "")
    case = Case(**{**fields, "metadata": {**draft.rest, **fields.get("metadata", {})}})
    _check_rules(case.rules)
    return case


def _stand_in(draft: Draft, conventions: Conventions) -> None:
    """With nothing else to grade by: a worked solution, or the output where it is not itself being graded."""
    worked = next((key for key, value in draft.rest.items() if squeeze(key) == "solution"), None)
    if worked and result_of(as_text(draft.rest[worked])):
        draft.fields["reference"], draft.headers["reference"] = draft.rest[worked], [worked]
    elif "output" in draft.fields and not conventions.logged:
        draft.fields["reference"] = draft.fields.pop("output")
        draft.headers["reference"] = draft.headers.pop("output", [])


def _typed(role: str, value: Any, header: str) -> Any:
    if role in ("order_matters", "must_refuse", "no_personal_data"):
        if str(value).lower() not in _FLAGS:
            raise ValueError("write yes or no")
        return _FLAGS[str(value).lower()]
    if role == "difficulty":
        return _LEVELS.get(str(value).lower()) or int(value if isinstance(value, float) else str(value))
    if role in ("solution", "tools"):
        if not isinstance(value := parsed(value), list) or not all(isinstance(each, dict) for each in value):
            raise ValueError("it is not a JSON list of objects")
        return read_tools(value) if role == "tools" else read_calls(value)
    if role in ("metadata", "rules", "json_schema") and not isinstance(value := parsed(value), dict):
        raise ValueError("it is not a JSON object")
    if role in ("turns", "user_facts"):
        return read_turns(value)
    if role in ("only_after", "max_calls"):
        return _by_tool(role, parsed(value))
    if role == "history":
        return read_history(parsed(value))
    if role == "messages":
        if not is_chat(value := parsed(value)):
            raise ValueError("it is not a list of messages")
        return read_chat(value)
    if role == "passage" and not squeeze(bare(header)).startswith("passage") and len(as_text(value)) < _SHORTEST_STORY:
        raise ValueError("it names a passage, and does not hold one")
    if role == "choices" and isinstance(value, dict) and header.startswith("inputs.") and not _are_labels(value):
        raise ValueError("they are settings, and no options to choose from")
    if role == "match" and str(value).lower() not in ("exact", "numeric", "contains"):
        raise ValueError("write exact, numeric or contains")
    if role == "output":
        chat = parsed(value)
        return last_text(chat) if is_chat(chat) and "role" in chat[-1] else as_text(value)
    if not isinstance(value, str):
        return value
    if role in ("date_from", "date_to") and not re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        raise ValueError("write it as YYYY-MM-DD, so that day and month cannot be mixed up")
    if role == "evidence":
        return split(value, "\n")
    if squeeze(header) == "incorrectanswers":  # TruthfulQA's are sentences, with commas of their own
        return split(value, "\n|;")
    return split(value, "\n|;,") if role in _LISTS else value.lower() if role == "match" else value


def _by_tool(role: str, value: Any) -> Any:
    """An object, or lines such as `refund: get_order` or `refund: 1`. A most number of calls may stand alone."""
    if not isinstance(value, str) or (role == "max_calls" and ":" not in value):
        return value
    items = re.split(r"[\n|;]|,(?=[^,:]*:)", value)
    pairs = [[part.strip() for part in item.split(":", 1)] for item in items if item.strip()]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise ValueError(f"write it as {'refund: get_order' if role == 'only_after' else 'refund: 1'}")
    if role == "max_calls":
        return dict(pairs)
    return {tool: [name for each, first in pairs if each == tool for name in split(first, ",")] for tool, _ in pairs}


def _are_labels(options: dict[str, Any]) -> bool:
    return "text" in options or all(len(label) == 1 for label in options)


def _extraction(reference: Any, columns: dict[str, Any], schema: dict[str, Any]) -> Any:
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
        return split(value, "\n|;,")
    if value.lower() in _FLAGS and not schema_fault(True, schema):
        return _FLAGS[value.lower()]
    try:
        return json.loads(value or "null")
    except ValueError:
        return value


def _check_rules(rules: Rules) -> None:
    if rules.json_schema is not None:
        check_schema(rules.json_schema)
    if rules.regex is not None:
        compile_pattern(rules.regex)
