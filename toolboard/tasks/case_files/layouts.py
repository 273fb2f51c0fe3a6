"""Brings the nested layouts of benchmarks and tools to flat rows: SQuAD, ARC, OpenAI, LangSmith and promptfoo."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from toolboard.errors import InputError
from toolboard.tasks.case_files import promptfoo
from toolboard.tasks.case_files.chats import is_chat, reply_in
from toolboard.tasks.case_files.choices import option_columns
from toolboard.tasks.case_files.columns import Columns, bare, usual_role
from toolboard.tasks.case_files.rows import Row

_ASKING = ("question", "instruction", "messages", "history", "system", "passage", "context", "retrieved")
_INPUTS = (*_ASKING, "choices", "tools", "id", "difficulty")


def is_case(item: dict[str, Any], columns: Columns) -> bool:
    """Rather than a wrapper around a list of cases."""
    if isinstance(item.get("inputs"), dict) or promptfoo.is_test(item) or "qas" in item or "paragraphs" in item:
        return True
    if _logged_exchange(item) or _logged_request(item):
        return True
    return any(
        columns.role(key) == "question" or (columns.role(key) == "messages" and is_chat(value))
        for key, value in item.items()
    ) or any(name.partition(".")[0] in item for name in columns.named)


def lay_out(name: str, row: Row, columns: Columns) -> Iterator[Row]:
    item = row.cells
    if not isinstance(item, dict):
        raise InputError(f"{name}, {row.place}: a case must be an object, with a question and its answer.")
    for level, label in (("paragraphs", "paragraph"), ("qas", "question")):  # SQuAD
        if isinstance(item.get(level), list) and "question" not in map(columns.role, item):
            above = {key: value for key, value in item.items() if key not in (level, "id")}
            for number, each in enumerate(item[level], 1):
                inner = {**above, **each} if isinstance(each, dict) else each
                yield from lay_out(name, Row(f"{row.place}, {label} {number}", inner), columns)
            return
    if _logged_request(item) and not _logged_exchange(item):
        raise InputError(f"{name}, {row.place}: the request has no reply to grade by; remove those that failed.")
    if promptfoo.is_test(item):
        flat = promptfoo.to_row(name, row)
    elif isinstance(item.get("inputs"), dict):
        flat = _example(row)
    else:
        flat = replace(row, cells=_lifted(item))
    variables = [key for key, role in flat.roles.items() if role == "variable"]
    named = {path: value for path in columns.named if (value := promptfoo.look_up(item, path)) is not None}
    yield replace(flat, cells=named | flat.cells, roles=flat.roles | _input_roles(variables, flat.cells))


def _lifted(item: dict[str, Any]) -> dict[str, Any]:
    """With what a layout keeps one level down brought up."""
    rest = dict(item)
    if isinstance(item.get("item"), dict) and item.keys() <= {"item", "sample"}:  # OpenAI's Evals API
        sample = item.get("sample")
        output = {"output": sample["output_text"]} if isinstance(sample, dict) and "output_text" in sample else {}
        return {**item["item"], **output}
    if isinstance(item.get("question"), dict) and "stem" in item["question"]:  # ARC, OpenBookQA, CommonsenseQA
        inner = dict(rest.pop("question"))
        return {"question": inner.pop("stem"), **inner, **rest}
    if isinstance(item.get("input"), dict) and "messages" in item["input"]:  # OpenAI's preference tuning
        return {**rest.pop("input"), **rest}
    return _logged_exchange(item) or item


def _logged_request(item: dict[str, Any]) -> bool:
    return "response" in item and isinstance(item.get("request"), dict) and is_chat(item["request"].get("messages"))


def _logged_exchange(item: dict[str, Any]) -> dict[str, Any] | None:
    """A request to a chat API with its response, as gateways log them, becomes one chat."""
    request, response = item.get("request", item), item.get("response", item)
    if not (isinstance(request, dict) and isinstance(response, dict) and is_chat(request.get("messages"))):
        return None
    match response.get("choices"):
        case [{"message": dict(reply)}, *_]:
            rest = {key: item[key] for key in item if key not in ("request", "response", "choices")}
            tools = {key: request[key] for key in ("tools", "functions") if request.get(key)}
            return {**rest, **tools, "messages": [*request["messages"], {"role": "assistant", **reply}]}
    return None


def _example(row: Row) -> Row:
    """LangSmith's: every input is shown, and no output is. Both are kept whole, for evaluators."""
    item = row.cells
    inputs, outputs = item["inputs"], item.get("outputs") or item.get("reference_outputs") or {}
    outputs = outputs if isinstance(outputs, dict) else {"output": outputs}
    found = {key: usual_role(key) for key in outputs}
    roles = {
        key: "ignore" if role in (None, "output", "choices", *_ASKING) else str(role) for key, role in found.items()
    }
    references = [key for key in outputs if found[key] == "reference"]
    try:
        told = Columns().assign(references)
    except InputError:
        told = {}
    roles |= dict.fromkeys(references, "ignore") | {
        key: role for role in ("reference", "answers") for key in told.get(role, ())
    }
    if not references:
        unnamed = [key for key in outputs if found[key] == "output" or (len(outputs) == 1 and roles[key] == "ignore")]
        roles |= dict.fromkeys(unnamed[:1], "reference")
    cells = {
        **{key: item[key] for key in ("id",) if key in item},
        **{f"inputs.{key}": value for key, value in inputs.items()},
        **{f"outputs.{key}": reply_in(value) for key, value in outputs.items()},
    }
    places = {f"inputs.{key}": "variable" for key in inputs} | {f"outputs.{key}": roles[key] for key in outputs}
    about = item["metadata"] if isinstance(item.get("metadata"), dict) else {}
    return Row(row.place, cells, places, {**about, "inputs": inputs, "outputs": outputs})


def _input_roles(headers: list[str], cells: dict[str, Any]) -> dict[str, str]:
    """Of inputs that must all be shown. Those that are left out here remain variables."""
    if len(headers) == 1:
        return {headers[0]: "question"}
    names = {bare(header): header for header in headers}
    try:
        found = Columns().assign(name for name in names if usual_role(name) in _INPUTS)
    except InputError:
        return {}
    roles = {names[each[0]]: role for role, each in found.items()}
    roles = {key: role for key, role in roles.items() if role not in ("messages", "history") or is_chat(cells[key])}
    if "choices" not in roles.values():
        roles |= dict.fromkeys(option_columns(header for header in headers if header.startswith("inputs.")), "choices")
    return roles if {"question", "messages"} & set(roles.values()) else {}
