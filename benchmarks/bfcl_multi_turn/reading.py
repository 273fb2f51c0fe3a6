"""Reads BFCL's multi-turn files. A key's calls are Python text, which is parsed and never evaluated."""

import ast
from pathlib import Path
from typing import Any

from toolboard import Case, InputError, ToolCall, read_json_lines

from .package import MODULES, Package, open_package

MORE_TOOLS = "You have more tools now. Please try my last request again."
"""What the user says in the turn in which held-back functions arrive, for which the files have no words."""


def read_cases(path: Path) -> list[Case]:
    rows = read_json_lines(path)
    if any("function" in row and "involved_classes" not in row for row in rows):
        raise InputError(f"{path.name} holds single-turn cases; run it with the task bfcl.")
    if not all({"id", "question", "initial_config", "involved_classes"} <= row.keys() for row in rows):
        raise InputError(f"{path.name} is not a BFCL multi-turn question file; docs/bfcl.md says how to get them.")
    key_file = path.parent / "possible_answer" / path.name
    if not key_file.is_file():
        raise InputError(f"The answers to {path.name} are missing; they belong in {key_file.parent}.")
    keys = {str(row.get("id")): row.get("ground_truth") for row in read_json_lines(key_file)}
    folder = path.absolute().parent.parent
    package = open_package(folder)
    cases = []
    for row in rows:
        if not (key := keys.get(str(row["id"]))):
            raise InputError(f"possible_answer/{path.name} has no answer for {row['id']}; get both files again.")
        try:
            cases.append(_case(row, key, package, folder))
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise InputError(
                f"Case {row['id']} of {path.name} cannot be read ({error}); get the file again."
            ) from error
    return cases


def _case(row: dict[str, Any], key: list[list[str]], package: Package, folder: Path) -> Case:
    if unknown := set(row["involved_classes"]) - MODULES.keys():
        raise ValueError(f"there is no service called {unknown.pop()}")
    if len(key) != len(row["question"]):
        raise ValueError(f"it has {len(row['question'])} turns, and its key has {len(key)}")
    functions = {each["name"]: each for name in row["involved_classes"] for each in package.functions[name]}
    turns = [[_call(text, functions) for text in turn] for turn in key]
    held_until = {
        name: int(turn)
        for turn, names in row.get("missed_function", {}).items()
        for name in names
        # No agent could follow a key that calls a function before it is offered.
        if not any(call.name == name for earlier in turns[: int(turn)] for call in earlier)
    }
    first, *later = map(_said, row["question"])
    reference: Any = [[call.model_dump() for call in turn] for turn in turns]
    return Case(
        id=row["id"],
        question=first,
        turns=later,
        reference=reference,
        solution=[call for turn in turns for call in turn],
        order_matters=False,
        metadata={
            "services": {name: row["initial_config"].get(name, {}) for name in row["involved_classes"]},
            "long_context": "long_context" in row["id"],
            "held_until": dict(held_until),
            "_local": str(folder),
        },
    )


def _said(messages: list[dict[str, str]]) -> str:
    if any(message["role"] != "user" for message in messages):
        raise ValueError("a turn holds a message that is not the user's")
    return "\n\n".join(message["content"] for message in messages) or MORE_TOOLS


def _call(text: str, functions: dict[str, Any]) -> ToolCall:
    fault = f"its key has {text[:80]!r}, which is not a call of a documented function with plain values"
    try:
        node = ast.parse(text.strip(), mode="eval").body
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in functions):
            raise ValueError(fault)
        names = list(functions[node.func.id]["parameters"]["properties"])[: len(node.args)]
        given = [*zip(names, node.args, strict=True), *((each.arg, each.value) for each in node.keywords)]
        arguments = {name: ast.literal_eval(value) for name, value in given}
        return ToolCall.model_validate({"name": node.func.id, "arguments": arguments})
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise ValueError(fault) from None
