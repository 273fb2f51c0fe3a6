"""A reader for each shape of call. Each starts just after its dialect's marker, and stops at the end of its calls."""

import re
from dataclasses import dataclass
from typing import Any

from toolboard.llm.dialects.scanner import Scanner, Text, Unreadable

NAME = re.compile(r"[^\W\d][\w.-]{0,127}")
FENCE = re.compile(r"\s*```[a-zA-Z_]*")
ARGUMENT_KEYS = ("arguments", "parameters", "args")

_KEYWORD = re.compile(r"\s*([^\W\d]\w*)\s*=")
_NEXT_JSON = re.compile(r'\s*[;,]?\s*(?=\{\s*(?:"|$))')
_NEXT_PYTHON = re.compile(rf"\s*[;,]?\s*(?={NAME.pattern}\()")
# The value may itself hold the closing tag, so only one that is followed by more markup ends it.
_PARAMETER_END = re.compile(r"</parameter>(?=\s*+(?:<parameter=|</function>))")


@dataclass(frozen=True)
class WrittenCall:
    """A call as written: its arguments are not yet matched to any tool's schema."""

    name: str
    arguments: Any = None
    positional: tuple[Any, ...] = ()


def call_from_json(value: Any) -> WrittenCall:
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if not isinstance(value, dict) or not isinstance(value.get("name"), str):
        raise Unreadable('a call needs a "name"')
    given = [value[key] for key in ARGUMENT_KEYS if key in value]
    # Arguments that stand beside the name are the tool's to accept or refuse; dropping them would change the call.
    beside = {key: item for key, item in value.items() if key not in ("name", "type", "id")}
    return WrittenCall(value["name"], given[0] if given else beside)


def json_calls(scanner: Scanner) -> list[WrittenCall]:
    """Objects with a name and arguments: one, a list, or several in a row."""
    scanner.match(FENCE)
    calls: list[WrittenCall] = []
    while not calls or scanner.match(_NEXT_JSON):
        value = scanner.value()
        if value == []:
            raise Unreadable("the list of calls is empty")
        calls.extend(map(call_from_json, value if isinstance(value, list) else [value]))
    return calls


def python_call(scanner: Scanner) -> WrittenCall:
    """`name(key=value)`, with literals only."""
    scanner.python = True
    name = scanner.require(NAME, "a tool name")
    keywords: dict[str, Any] = {}
    positional = []
    scanner.expect("(")
    for _ in scanner.items(")"):
        if keyword := scanner.match(_KEYWORD):
            scanner.put(keywords, keyword[1], scanner.value())
        else:
            positional.append(scanner.value())
    return WrittenCall(name, keywords, tuple(positional))


def python_calls(scanner: Scanner) -> list[WrittenCall]:
    if scanner.take("["):
        return [python_call(scanner) for _ in scanner.items("]")]
    calls = [python_call(scanner)]
    while scanner.match(_NEXT_PYTHON):
        calls.append(python_call(scanner))
    return calls


def json_or_python_calls(scanner: Scanner) -> list[WrittenCall]:
    is_json = re.compile(r"\s*(?:```|\[?\s*\{)").match(scanner.text, scanner.position)
    return json_calls(scanner) if is_json else python_calls(scanner)


def function_tag(scanner: Scanner) -> list[WrittenCall]:
    """`<function=name>`, holding Qwen's parameter tags or Llama's JSON."""
    name = scanner.require(NAME, "a tool name")
    scanner.expect(">")
    if scanner.sees("{"):
        return [WrittenCall(name, scanner.value())]
    arguments: dict[str, Any] = {}
    while scanner.take("<parameter="):
        key = scanner.until(">")
        end = _PARAMETER_END.search(scanner.text, scanner.position)
        if not end:
            raise Unreadable(f"the parameter {key[:40]!r} is not closed")
        value = scanner.text[scanner.position : end.start()].removeprefix("\n").removesuffix("\n")
        scanner.put(arguments, key, Text(value))
        scanner.position = end.end()
    scanner.expect("</function>")
    return [WrittenCall(name, arguments)]


def mistral_calls(scanner: Scanner) -> list[WrittenCall]:
    if scanner.sees("[", "{"):
        return json_calls(scanner)
    name = scanner.require(NAME, "a tool name")
    if scanner.take("[CALL_ID]"):
        scanner.until("[ARGS]")
    scanner.take("[ARGS]")
    return [_named(name, scanner)]


def gemma_call(scanner: Scanner) -> list[WrittenCall]:
    scanner.python = True
    scanner.expect("call:")
    return [_named(scanner.require(NAME, "a tool name"), scanner)]


def deepseek_call(scanner: Scanner) -> list[WrittenCall]:
    name = scanner.require(NAME, "a tool name")
    scanner.expect("<｜tool▁sep｜>")
    if name == "function" and not scanner.sees("{"):
        name = scanner.require(NAME, "a tool name")
        scanner.match(FENCE)
    return [_named(name, scanner)]


def harmony_call(scanner: Scanner) -> list[WrittenCall]:
    name = scanner.require(NAME, "a tool name")
    scanner.until("<|message|>")
    return [_named(name.removeprefix("functions."), scanner)]


def _named(name: str, scanner: Scanner) -> WrittenCall:
    if not scanner.sees("{", '"'):
        raise scanner.fault("expected the arguments")
    return WrittenCall(name, scanner.value())
