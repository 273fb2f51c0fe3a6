"""The Berkeley Function Calling Leaderboard's single-turn cases (Apache-2.0), live ones too, from its makers' files.

Each case brings its own tools, which are not run: the calls in the first reply are checked against an answer key,
by BFCL's rules. Unlike in BFCL, a reply that cannot be read does not pass an irrelevance case.
"""

import json
import re
from itertools import permutations
from pathlib import Path
from typing import Any

from toolboard import Case, Episode, InputError, Score, Task, ToolCall, ToolSpec, read_json_lines

_SCHEMA_TYPES = {"dict": "object", "float": "number", "tuple": "array"}
_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}
Accepted = dict[str, list[Any]]
"""For each argument, the values that are right. An empty string among them means that it may be left out."""
ANY_CALL = "a call to any of the tools"
"""The reference of a relevance case, which has no key."""


def read_cases(path: Path) -> list[Case]:
    rows = read_json_lines(path)
    if any("involved_classes" in row and "initial_config" in row for row in rows):
        raise InputError(f"{path.name} holds multi-turn cases; run it with the task bfcl-multi-turn.")
    if not all({"id", "question", "function"} <= row.keys() for row in rows):
        raise InputError(f"{path.name} is not a BFCL question file; docs/bfcl.md says how to get them.")
    key_file = path.parent / "possible_answer" / path.name
    needs_key = [row["id"] for row in rows if "relevance" not in row["id"]]
    if needs_key and not key_file.is_file():
        raise InputError(f"The answers to {path.name} are missing; they belong in {key_file.parent}.")
    keys = {row.get("id"): row.get("ground_truth") for row in read_json_lines(key_file)} if needs_key else {}
    if missing := [name for name in needs_key if not keys.get(name)]:
        raise InputError(f"possible_answer/{path.name} has no answer for {missing[0]}; get both files again.")
    return [_case(row, keys.get(row["id"]) or []) for row in rows]


def _case(row: dict[str, Any], key: list[Any]) -> Case:
    if len(row["question"]) != 1 or "java" in row["id"]:
        raise InputError(f"Case {row['id']} is of a kind that is not supported; use the single-turn Python files.")
    tools = [ToolSpec(**{**tool, "parameters": _json_schema(tool["parameters"])}) for tool in row["function"]]
    required = {tool.name: tool.parameters.get("required", ()) for tool in tools}
    [messages] = row["question"]
    is_one_question = [message["role"] for message in messages] == ["user"]
    asked: dict[str, Any] = {"question": messages[0]["content"]} if is_one_question else {"messages": messages}
    if row["id"].startswith("live_relevance"):
        return Case(id=row["id"], **asked, tools=tools, reference=ANY_CALL)
    return Case(
        id=row["id"],
        **asked,
        tools=tools,
        reference=key,
        solution=[
            ToolCall(name=name, arguments=_one_answer(accepted, required.get(name, ())))
            for entry in key
            for name, accepted in entry.items()
        ],
        order_matters=False,
    )


def _json_schema(schema: dict[str, Any]) -> dict[str, Any]:
    converted = {**schema, "type": _SCHEMA_TYPES.get(schema.get("type", "any"), schema.get("type", "any"))}
    if converted["type"] == "any":
        del converted["type"]
    if "properties" in schema:
        converted["properties"] = {name: _json_schema(each) for name, each in schema["properties"].items()}
    if isinstance(schema.get("items"), dict):
        converted["items"] = _json_schema(schema["items"])
    return converted


def _one_answer(accepted: Accepted, required: Any = ()) -> dict[str, Any]:
    def concrete(value: Any) -> Any:
        if isinstance(value, dict):
            return _one_answer({name: _options(each) for name, each in value.items()})
        return [concrete(each) for each in value] if isinstance(value, list) else value

    given = {name: [each for each in options if each != ""] or options for name, options in accepted.items()}
    return {
        name: concrete(given[name][0])
        for name in given
        if given[name] and (name in required or "" not in accepted[name])
    }


def grade(case: Case, episode: Episode) -> Score:
    key: Any = case.reference
    calls = episode.calls
    if episode.outcome != "answered":
        return Score(value=0, explanation="the reply could not be used")
    if key == ANY_CALL:
        said = f"called {calls[0].name}, and any call will do" if calls else "made no call, though a tool fits"
        return Score(value=bool(calls), explanation=said, failure="no_tool_used")
    expected = [(name, accepted) for entry in key for name, accepted in entry.items()]
    if not expected:
        said = f"called {calls[0].name}, though no tool fits" if calls else "made no call, as no tool fits"
        return Score(value=not calls, explanation=said, failure="wrong_tool")
    if sorted(call.name for call in calls) != sorted(name for name, _ in expected):
        made, wanted = ", ".join(call.name for call in calls), ", ".join(name for name, _ in expected)
        said = f"called {made or 'nothing'}, expected {wanted}"
        unwanted = len(calls) > len(expected) or {call.name for call in calls} - {name for name, _ in expected}
        return Score(
            value=0,
            explanation=said,
            failure="wrong_tool" if unwanted else "stopped_early" if calls else "no_tool_used",
        )
    tools = {tool.name: tool for tool in case.tools or ()}
    faults = [[_fault(call, name, accepted, tools[call.name]) for call in calls] for name, accepted in expected]
    best = min(
        permutations(range(len(calls))),
        key=lambda order: sum(bool(row[at]) for row, at in zip(faults, order, strict=True)),
    )
    return next(
        (fault for row, at in zip(faults, best, strict=True) if (fault := row[at])),
        Score(value=1, explanation="the calls match the answer key"),
    )


def same_call(case: Case, expected: ToolCall, given: ToolCall) -> bool:
    """By the answer key, of which the solution shows only one reading."""
    key: Any = case.reference
    place = next(place for place, call in enumerate(case.solution or ()) if call is expected)
    tool = next((tool for tool in case.tools or () if tool.name == given.name), None)
    return tool is not None and _fault(given, expected.name, key[place][expected.name], tool) is None


def _fault(call: ToolCall, name: str, accepted: Accepted, tool: ToolSpec) -> Score | None:
    def invalid(why: str) -> Score:
        return Score(value=0, explanation=f"{call.name}: {why}", failure="invalid_arguments")

    def wrong(why: str) -> Score:
        return Score(value=0, explanation=f"{call.name}: {why}", failure="wrong_arguments")

    if call.name != name:
        return wrong("its arguments fit no expected call")
    for argument in tool.parameters.get("required", ()):
        if argument not in call.arguments:
            return invalid(f"{argument} is required")
    for argument, value in call.arguments.items():
        if argument not in tool.properties:
            return invalid(f"there is no argument {argument}")
        options = accepted.get(argument, [])
        if not _well_typed(value, tool.properties[argument], options):
            return invalid(f"{argument} is {json.dumps(value)}, which is not of the declared type")
        if not any(_matches(value, [] if option == "" and value == [] else option) for option in options):
            return wrong(f"{argument} is {json.dumps(value)}, expected one of {json.dumps(options)}")
    left_out = [
        argument for argument, options in accepted.items() if argument not in call.arguments and "" not in options
    ]
    return wrong(f"{left_out[0]} is missing") if left_out else None


def _well_typed(value: Any, schema: dict[str, Any], options: list[Any]) -> bool:
    """The declared type, or that of the key's own values, which sometimes name a variable in a string."""
    if type(value) in _PYTHON_TYPES.get(schema.get("type", ""), (type(value),)):
        items = [item for option in options if isinstance(option, list) for item in option]
        return not isinstance(value, list) or all(_well_typed(item, schema.get("items", {}), items) for item in value)
    return any(type(value) is type(option) for option in options if option != "")


def _matches(value: Any, option: Any) -> bool:
    if isinstance(option, dict):
        accepted = {name: _options(each) for name, each in option.items()}
        return (
            isinstance(value, dict)
            and all(name in value or "" in options for name, options in accepted.items())
            and all(any(_matches(item, each) for each in accepted.get(name, ())) for name, item in value.items())
        )
    if isinstance(option, list):
        return isinstance(value, list) and len(value) == len(option) and all(map(_matches, value, option))
    if isinstance(option, str):
        return isinstance(value, str) and _plain(value) == _plain(option)
    return bool(value == option) and isinstance(value, bool) == isinstance(option, bool)


def _options(accepted: Any) -> list[Any]:
    return accepted if isinstance(accepted, list) else [accepted]


def _plain(text: str) -> str:
    return re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"')


task = Task(
    name="bfcl",
    description="Single-turn function calls from the Berkeley Function Calling Leaderboard, whose files you bring.",
    instructions=(
        "Make the tool call or calls that fulfil the request, all in your first reply. "
        "If no tool fits the request, make no call and say so."
    ),
    read_cases=read_cases,
    grade=grade,
    same_call=same_call,
)
