"""Turns our Lark grammars into GBNF, which is all that most builds of llama-server read.

GBNF has neither regular expressions nor negation, so a terminal becomes an automaton, with a rule for each state.
"""

import functools
import json
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from interegular import parse_pattern
from interegular.fsm import FSM, anything_else

_WORD = re.compile(r'"(?:[^"\\]|\\.)*"|/(?:[^/\\]|\\.)+/|\w+|\S')
_DEFINITION = re.compile(r"(?P<name>\w+)(?P<lazy>\[lazy\])?:(?P<body>.*)")

SchemaConverter = Callable[[str], str]
"""From a JSON Schema's text to a GBNF grammar."""


def to_gbnf(lark: str, convert_schema: SchemaConverter) -> str:
    definitions = [found for line in lark.split("\n") if (found := _DEFINITION.fullmatch(line))]
    terminals = tuple((each["name"], each["body"]) for each in definitions if each["name"].isupper())
    rules = ["root ::= r-start"]
    for each in definitions:
        name, body = _name(each["name"]), each["body"].strip()
        if body.startswith("%json"):
            rules += _json_rules(name, json.loads(body.removeprefix("%json")), convert_schema)
        elif each["lazy"] or each["name"].isupper():
            if each["lazy"] or len(re.findall(rf"\b{each['name']}\b", lark)) > 1:
                rules += _state_rules(name, _automaton(body, terminals), lazy=bool(each["lazy"]))
        else:
            words = _WORD.findall(body)
            for index, word in enumerate(words):
                if word[0] == "/":
                    words[index] = f"{name}--{index}"
                    rules += _state_rules(words[index], _automaton(word, ()))
                elif word[0] == '"':
                    words[index] = '"' + "".join(map(_character, json.loads(word))) + '"'
                elif word[0].isalpha():
                    words[index] = _name(word)
            rules.append(f"{name} ::= {' '.join(words)}")
    return "\n".join(rules) + "\n"


def _name(name: str) -> str:
    return "r-" + name.replace("_", "-")


def _json_rules(name: str, schema: dict[str, Any], convert: SchemaConverter) -> list[str]:
    """The server's own rules for the schema, under names of their own, with at most one space at a time."""
    schema.pop("x-guidance", None)
    rules = dict(line.split(" ::= ", 1) for line in convert(json.dumps(schema)).split("\n") if " ::= " in line)
    rules["space"] = '" "?'

    def renamed(found: re.Match[str]) -> str:
        return f"{name}--{found[0]}" if found[0] in rules else found[0]

    word = re.compile(r'"(?:[^"\\]|\\.)*"|\[(?:[^\]\\]|\\.)*\]|\{[\d,]+\}|[\w-]+')
    return [f"{name} ::= {name}--root", *(word.sub(renamed, f"{key} ::= {body}") for key, body in rules.items())]


@functools.lru_cache(maxsize=64)
def _automaton(body: str, terminals: tuple[tuple[str, str], ...]) -> FSM:
    """`|` binds loosest, then `&`, then a sequence. `~` negates a whole part after the first."""

    def single(word: str) -> FSM:
        if word[0] == "/":
            return _of_pattern(word[1:-1])
        if word[0] == '"':
            return _of_pattern(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", json.loads(word)))
        return _automaton(dict(terminals)[word], terminals)

    def sequence(words: list[str]) -> FSM:
        return functools.reduce(operator.add, map(single, words))

    options = []
    for option in _split(_WORD.findall(body), "|"):
        first, *others = _split(option, "&")
        found = sequence(first)
        for part in others:
            found = found - sequence(part[1:]) if part[0] == "~" else found & sequence(part)
        options.append(found)
    return functools.reduce(operator.or_, options)


@functools.lru_cache(maxsize=64)
def _of_pattern(pattern: str) -> FSM:
    return parse_pattern(pattern).to_fsm()


def _split(words: list[str], separator: str) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    for word in words:
        if word == separator:
            parts.append([])
        else:
            parts[-1].append(word)
    return parts


def _state_rules(name: str, automaton: FSM, lazy: bool = False) -> list[str]:
    """A lazy terminal ends as soon as it can. No rule leads to a state from which the terminal cannot end."""
    moves = {state: row for state, row in automaton.map.items() if not (lazy and state in automaton.finals)}
    live = set(automaton.finals)
    while more := {state for state, row in moves.items() if state not in live and live.intersection(row.values())}:
        live |= more
    known = {symbol for symbol in automaton.alphabet if symbol is not anything_else}
    rules = [f"{name} ::= {name}--{automaton.initial}"]
    for state in sorted(live):
        symbols_to = defaultdict(set)
        for key, target in moves.get(state, {}).items():
            if target in live:
                symbols_to[target].update(automaton.alphabet.by_transition[key])
        options = [
            f"[^{_class(known - symbols)}] {name}--{target}"
            if anything_else in symbols
            else f"[{_class(symbols)}] {name}--{target}"
            for target, symbols in symbols_to.items()
        ]
        options += ['""'] if state in automaton.finals else []
        rules.append(f"{name}--{state} ::= {' | '.join(options)}")
    return rules


def _class(characters: Iterable[str]) -> str:
    """Never empty: llama.cpp generates no NUL."""
    return "".join(map(_character, sorted(characters))) or _character("\0")


def _character(character: str) -> str:
    return character if character.isascii() and character.isalnum() else f"\\U{ord(character):08X}"
